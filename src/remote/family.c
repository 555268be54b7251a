/*
 * family.c
 *	  Spreading statements over standbys that have what their primary has.
 *
 * A standby has all that was committed once it has replayed up to where its
 * primary was inserting WAL.  A quiet primary may not send the last of that for
 * many seconds, though.  So it also suffices to have replayed what was flushed,
 * if no transaction that had ended there is still running here.
 *
 * The check comes before the statement's snapshot, in a transaction of its own.
 */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "remote/family.h"
#include "remote/question.h"

/* How long a standby gets to catch up, if its primary could serve instead. */
#define BRIEF_WAIT_MS 100

/*
 * Returns the members of a Position.  Received WAL that ends with a page may
 * end in mid-record, where replay has to stop for good if the primary has gone.
 */
static const char *const position_sql =
	"SELECT pg_catalog.concat_ws(' ', standby::int,"
	" pg_catalog.pg_snapshot_xmin(s), pg_catalog.pg_snapshot_xmax(s),"
	" CASE WHEN standby THEN pg_catalog.concat_ws(' ',"
	"  pg_catalog.pg_last_wal_replay_lsn() - '0/0',"
	"  CASE WHEN received % pg_catalog.current_setting('wal_block_size')::int > 0"
	"   OR pg_catalog.pg_is_wal_replay_paused() THEN COALESCE(received, 0) ELSE 0 END,"
	"  COALESCE(pg_catalog.ceil(1000 * EXTRACT(epoch FROM pg_catalog.now()"
	"   - pg_catalog.pg_last_xact_replay_timestamp())), 1e15))"
	" ELSE pg_catalog.concat_ws(' ', pg_catalog.pg_current_wal_flush_lsn() - '0/0',"
	"  pg_catalog.pg_current_wal_insert_lsn() - '0/0', 0) END)"
	" FROM pg_catalog.pg_is_in_recovery() standby, pg_catalog.pg_current_snapshot() s,"
	"  pg_catalog.pg_wal_lsn_diff(pg_catalog.pg_last_wal_receive_lsn(), '0/0') received";

typedef struct Position
{
	bool   in_recovery;
	uint64 xmin;
	uint64 xmax;
	uint64 done;   /* WAL that a standby has replayed, or a primary flushed */
	uint64 due;	   /* WAL that a standby has received, or a primary inserted */
	int64  age_ms; /* of a standby's last commit */
} Position;

typedef enum Standing
{
	STANDING_NONE, /* may not be read */
	STANDING_UNTRIED,
	STANDING_ON_TRIAL,
	STANDING_CHOSEN,
	STANDING_DROPPED
} Standing;

typedef struct Member
{
	NodeIndex	 node;
	const Login *login; /* or NULL */
	Standing	 standing;
	double		 rank; /* the lowest is tried first */
	const char	*why_unfit;
	bool		 located; /* is "position" known? */
	Position	 position;
} Member;

typedef struct Family
{
	Member	   *primary;
	List	   *members; /* those that may be read, by rank */
	bool		primary_asked;
	const char *why_unverified; /* why no standby can be checked, or NULL */
	uint64		furthest;		/* see FurthestKnown; or 0 */
} Family;

struct Families
{
	MemoryContext	context;
	const Topology *topology;
	const Options  *options;
	Member		   *members;  /* by NodeIndex */
	Family		   *families; /* by the primary's NodeIndex */
};

static Family *
FamilyOf(const Families *families, NodeIndex index)
{
	const ClusterNode *node = &families->topology->nodes[index];

	return &families->families[node->is_standby ? node->primary : index];
}

static List *
UntriedMembers(const Family *family)
{
	List	 *untried = NIL;
	ListCell *cell;

	foreach(cell, family->members)
	{
		if (((Member *) lfirst(cell))->standing == STANDING_UNTRIED)
			untried = lappend(untried, lfirst(cell));
	}
	return untried;
}

static void
Drop(Member *member, const char *why)
{
	member->standing = STANDING_DROPPED;
	member->why_unfit = why;
}

static void
ReadPosition(Member *member, char *text)
{
	Position *position = &member->position;

	position->in_recovery = strtou64(text, &text, 10) != 0;
	position->xmin = strtou64(text, &text, 10);
	position->xmax = strtou64(text, &text, 10);
	position->done = strtou64(text, &text, 10);
	position->due = strtou64(text, &text, 10);
	position->due = Max(position->due, position->done);
	position->age_ms = strtoi64(text, &text, 10);
	member->located = true;
}

/* A primary that is there but does not say can still be read itself. */
static void
NoteNoPosition(Families *families, Member *member, const Failure *failure)
{
	if (families->topology->nodes[member->node].is_standby)
		ereport(WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("node \"%s\" failed: %s", member->login->node_name,
					   failure->message));
	else if (!NodeIsLost(failure))
	{
		FamilyOf(families, member->node)->why_unverified = psprintf(
			"its primary did not give its position: %s", failure->message);
		return;
	}
	Drop(member, failure->message);
}

/* Ask these members for their positions. */
static void
Locate(Families *families, List *members)
{
	int		  count = list_length(members);
	Question *questions = palloc(sizeof(Question) * count);

	for (int i = 0; i < count; i++)
	{
		const Member *member = list_nth(members, i);

		InitQuestion(&questions[i], member->login, position_sql, NULL);
	}
	AskNodes(questions, count, families->options);
	for (int i = 0; i < count; i++)
	{
		const Failure *failure = questions[i].request.failure;

		if (failure != NULL)
			NoteNoPosition(families, list_nth(members, i), failure);
		else
			ReadPosition(list_nth(members, i), questions[i].answer);
	}
}

/*
 * Find out how far these standbys have got and, once, their families.  Without
 * its primary, a family has got as far as the furthest of its standbys.
 */
static void
LocateFamilies(Families *families, List *standbys)
{
	List	 *asked = NIL;
	List	 *to_locate = NIL;
	ListCell *cell;

	foreach(cell, standbys)
	{
		const Member	  *standby = lfirst(cell);
		Family			  *family = FamilyOf(families, standby->node);
		Member			  *primary = family->primary;
		const ClusterNode *node = &families->topology->nodes[primary->node];

		if (family->primary_asked)
			continue;
		family->primary_asked = true;
		asked = lappend(asked, family);
		if (primary->login == NULL)
			primary->login =
				FindTableLogin(standby->login->role, node->name, node->server);
		if (node->state == NODE_DOWN)
			Drop(primary, "it is marked down");
		else if (primary->login == NULL)
			Drop(primary, "the role has no login to it");
		else
			to_locate = lappend(to_locate, primary);
	}
	Locate(families, to_locate);

	to_locate = NIL;
	foreach(cell, asked)
	{
		const Family *family = lfirst(cell);
		const Member *primary = family->primary;

		if (primary->located)
			NoteLastXmax(&primary->login->key, primary->position.xmax);
		else if (family->why_unverified == NULL)
			to_locate = list_concat(to_locate, UntriedMembers(family));
	}
	Locate(families, list_concat(to_locate, standbys));
}

/* Without a primary, the WAL that any standby had when it was first asked. */
static uint64
FurthestKnown(Family *family)
{
	ListCell *cell;

	if (family->furthest != 0)
		return family->furthest;
	foreach(cell, family->members)
	{
		const Position *position = &((Member *) lfirst(cell))->position;

		if (position->in_recovery)
			family->furthest = Max(family->furthest, position->due);
	}
	return family->furthest;
}

static bool
HasCaughtUp(Family *family, const Position *standby)
{
	const Position *primary = &family->primary->position;
	const Login	   *login = family->primary->login;

	if (!family->primary->located)
		return standby->done >= FurthestKnown(family) &&
			   (login == NULL || standby->xmax >= LastXmax(&login->key));
	return standby->done >= primary->due ||
		   (standby->done >= primary->done && standby->xmin >= primary->xmax);
}

static void
ChooseStandby(const Families *families, Family *family, Member *standby)
{
	const ClusterNode *nodes = families->topology->nodes;

	standby->standing = STANDING_CHOSEN;
	if (!family->primary->located)
		ereport(
			WARNING, errcode(ERRCODE_CONNECTION_FAILURE),
			errmsg("standby \"%s\" may lack the last commits of node \"%s\"",
				   nodes[standby->node].name,
				   nodes[family->primary->node].name),
			errdetail("The primary could not be asked: %s.",
					  family->primary->why_unfit));
}

/* Choose a standby, drop it, or leave it on trial for a little longer. */
static void
Judge(Families *families, Member *standby, long waited_ms)
{
	const Options *options = families->options;
	Family		  *family = FamilyOf(families, standby->node);
	Standing	   of_primary = family->primary->standing;
	int			   patience =
		   of_primary == STANDING_UNTRIED || of_primary == STANDING_CHOSEN
					   ? BRIEF_WAIT_MS
					   : options->connect_timeout;

	if (family->why_unverified != NULL)
		Drop(standby, family->why_unverified);
	else if (!standby->position.in_recovery && family->primary->located)
		Drop(standby, "it has been promoted");
	else if (!standby->position.in_recovery ||
			 HasCaughtUp(family, &standby->position) ||
			 (options->max_lag > 0 &&
			  standby->position.age_ms <= options->max_lag))
		ChooseStandby(families, family, standby);
	else if (waited_ms >= patience)
		Drop(standby, "it has not replayed all that was committed");
}

/* Returns when each of the standbys is chosen or dropped. */
static void
TryStandbys(Families *families, List *standbys)
{
	TimestampTz start;

	LocateFamilies(families, standbys);
	start = GetCurrentTimestamp();
	for (;;)
	{
		long waited_ms =
			TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
		ListCell *cell;

		foreach(cell, standbys)
		{
			Member *standby = lfirst(cell);

			if (standby->standing == STANDING_ON_TRIAL)
				Judge(families, standby, waited_ms);
			if (standby->standing != STANDING_ON_TRIAL)
				standbys = foreach_delete_current(standbys, cell);
		}
		if (standbys == NIL)
			return;

		(void) WaitLatch(
			MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			Min(waited_ms / 2 + 1, BRIEF_WAIT_MS), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		Locate(families, standbys);
	}
}

/* A primary is chosen at once.  Returns "on_trial", with a standby added. */
static List *
Nominate(const Families *families, Member *member, List *on_trial)
{
	if (!families->topology->nodes[member->node].is_standby)
	{
		member->standing = STANDING_CHOSEN;
		return on_trial;
	}
	member->standing = STANDING_ON_TRIAL;
	return lappend(on_trial, member);
}

static Member *
ChosenMember(const Family *family)
{
	ListCell *cell;

	foreach(cell, family->members)
	{
		if (((Member *) lfirst(cell))->standing == STANDING_CHOSEN)
			return lfirst(cell);
	}
	return NULL;
}

/* Go down each family's ranks until a member is chosen or none is left. */
static void
ChooseOneOfEach(Families *families, List *of)
{
	for (;;)
	{
		List	 *on_trial = NIL;
		ListCell *cell;

		foreach(cell, of)
		{
			List *untried = UntriedMembers(lfirst(cell));

			if (untried != NIL && ChosenMember(lfirst(cell)) == NULL)
				on_trial = Nominate(families, linitial(untried), on_trial);
		}
		if (on_trial == NIL)
			return;
		TryStandbys(families, on_trial);
	}
}

static void
ChooseAll(Families *families)
{
	List *on_trial = NIL;

	for (int n = 0; n < families->topology->nnodes; n++)
	{
		if (families->members[n].standing == STANDING_UNTRIED)
			on_trial = Nominate(families, &families->members[n], on_trial);
	}
	if (on_trial != NIL)
		TryStandbys(families, on_trial);
}

/* Preferred nodes come first.  Among equals, chances go by capacity. */
static double
RankOf(const ClusterNode *node, const Options *options,
	   ServerPreference preference, pg_prng_state *random)
{
	double rank = 1 - pow(pg_prng_double(random),
						  (double) CAPACITY_SCALE / node->capacity);

	if (preference == PREFER_PRIMARY && node->is_standby)
		rank += 2;
	if (options->prefer_location[0] != '\0' &&
		(node->location == NULL ||
		 !LocationIsWithin(node->location, options->prefer_location)))
		rank += 4;
	return rank;
}

static int
CompareRanks(const ListCell *a, const ListCell *b)
{
	double first = ((Member *) lfirst(a))->rank;
	double second = ((Member *) lfirst(b))->rank;

	return (first > second) - (first < second);
}

Families *
ChooseServers(const Topology *topology, const Options *options,
			  Login *const *logins, ServerPreference preference)
{
	Families	 *families = palloc(sizeof(Families));
	List		 *all = NIL;
	pg_prng_state random;
	ListCell	 *cell;

	families->context = CurrentMemoryContext;
	families->topology = topology;
	families->options = options;
	families->members = palloc0(sizeof(Member) * topology->nnodes);
	families->families = palloc0(sizeof(Family) * topology->nnodes);
	pg_prng_seed(&random, options->has_seed
							  ? (uint64) options->seed
							  : pg_prng_uint64(&pg_global_prng_state));

	for (int n = 0; n < topology->nnodes; n++)
	{
		Member *member = &families->members[n];
		Family *family = FamilyOf(families, n);

		member->login = logins[n];
		families->families[n].primary = member;
		member->node = n;
		if (logins[n] == NULL)
			continue;
		member->standing = STANDING_UNTRIED;
		member->rank =
			RankOf(&topology->nodes[n], options, preference, &random);
		if (family->members == NIL)
			all = lappend(all, family);
		family->members = lappend(family->members, member);
	}
	foreach(cell, all)
		list_sort(((Family *) lfirst(cell))->members, CompareRanks);

	if (preference == PREFER_ALL)
		ChooseAll(families);
	else
		ChooseOneOfEach(families, all);
	return families;
}

bool
ServerIsChosen(const Families *families, NodeIndex node)
{
	return families->members[node].standing == STANDING_CHOSEN;
}

NodeIndex
ReplaceServer(Families *families, NodeIndex lost)
{
	MemoryContext caller = MemoryContextSwitchTo(families->context);
	Family		 *family = FamilyOf(families, lost);
	const Member *chosen;

	families->members[lost].standing = STANDING_DROPPED;
	ChooseOneOfEach(families, list_make1(family));
	MemoryContextSwitchTo(caller);
	chosen = ChosenMember(family);
	return chosen ? chosen->node : NO_NODE;
}

const char *
WhyServerIsUnfit(const Families *families, NodeIndex node)
{
	return families->members[node].why_unfit;
}
