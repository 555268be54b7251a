/*
 * group.c
 *	  Resource groups: which queries run, and which wait their turn.
 *
 * Sharing the nodes' time by weight is the runtime's part.
 */
#include "postgres.h"

#include "service/worker/clock.h"
#include "service/worker/group.h"
#include "service/worker/sleep.h"

struct Group
{
	GroupLimits limits; /* its name is the hash key */
	int			running;
	int			queued;
	dlist_head	queue; /* of LiveQuery, oldest first */
	bool		is_due;
	dlist_node	due_link;
};

void
InitGroups(Database *database)
{
	HASHCTL control = {.keysize = NAMEDATALEN,
					   .entrysize = sizeof(Group),
					   .hcxt = database->context};

	database->groups = hash_create("scheduler groups", 16, &control,
								   HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	dlist_init(&database->due_groups);
}

static void
MakeDue(Database *database, Group *group)
{
	if (!group->is_due)
		dlist_push_tail(&database->due_groups, &group->due_link);
	group->is_due = true;
}

Group *
SetGroup(Database *database, const GroupLimits *limits)
{
	bool   found;
	Group *group =
		hash_search(database->groups, limits->name, HASH_ENTER, &found);

	if (!found)
	{
		memset(group, 0, sizeof(Group));
		dlist_init(&group->queue);
	}
	group->limits = *limits;
	MakeDue(database, group);
	return group;
}

bool
MustQueue(const Group *group)
{
	const GroupLimits *limits = &group->limits;

	/* Some of those in the queue may be about to start. */
	int64 ahead = (int64) group->running + group->queued - limits->max_running;

	if (ahead >= limits->max_queued)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many queries are queued in resource group \"%s\"",
					   limits->name),
				errdetail("Its max_running is %d, and its max_queued is %d.",
						  limits->max_running, limits->max_queued),
				errhint("Wait for a query to end, or cancel one."));
	return ahead >= 0 || group->queued > 0;
}

void
JoinGroup(LiveQuery *query, Group *group, bool queued)
{
	strlcpy(query->group_name, group->limits.name, sizeof(query->group_name));
	query->group = group;
	query->queued = queued;
	if (queued)
	{
		dlist_push_tail(&group->queue, &query->queue_link);
		group->queued++;
	}
	else
		group->running++;
}

static void
Dequeue(LiveQuery *query)
{
	dlist_delete(&query->queue_link);
	query->queued = false;
	query->group->queued--;
	query->group->running++;
}

void
LeaveGroup(LiveQuery *query)
{
	if (query->queued)
		Dequeue(query);
	query->group->running--;
	MakeDue(query->database, query->group);
	query->group = NULL;
}

void
AdmitQueries(Database *database)
{
	while (!dlist_is_empty(&database->due_groups))
	{
		Group *group =
			dlist_head_element(Group, due_link, &database->due_groups);

		while (group->queued > 0 && group->running < group->limits.max_running)
		{
			LiveQuery *query =
				dlist_head_element(LiveQuery, queue_link, &group->queue);

			Dequeue(query);
			WakeAll(&query->sleepers);
			RuntimeAdmit(query->run, RuntimeNow());
		}
		dlist_delete(&group->due_link);
		group->is_due = false;
		if (group->running + group->queued == 0)
			hash_search(database->groups, group, HASH_REMOVE, NULL);
	}
}

void
PutGroups(Database *database, StringInfo reply)
{
	long			count = hash_get_num_entries(database->groups);
	GroupLimits	   *all = palloc(sizeof(GroupLimits) * count);
	HASH_SEQ_STATUS scan;
	Group		   *group;

	hash_seq_init(&scan, database->groups);
	for (int i = 0; (group = hash_seq_search(&scan)) != NULL; i++)
		all[i] = group->limits;
	PutBlock(reply, all, sizeof(GroupLimits) * count);
}
