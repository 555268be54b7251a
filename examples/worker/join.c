/*
 * join.c
 *	  One task of a join that shuffles its rows through files.
 *
 * A row is a line: a key, a tab, and the rest.  A task reads its splits, and
 * its partitions of every input.  If its payload names a "build" exchange, it
 * joins the other rows with that one's.  It writes a file for each partition of
 * its output, in the payload's "folder", which all workers can read.
 *
 * The files are named after the lease, so attempts never overwrite each other,
 * and consumers are told only of the accepted one.  join.sql has the plan.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "worker.h"

typedef struct Rows
{
	char **lines; /* without their newlines */
	size_t count;
	size_t room;
} Rows;

typedef struct Task
{
	Lease *lease;
	Rows   probe; /* all rows, unless it joins */
	Rows   build;
	int	   joins;
	char  *prefix; /* of its files */
	int	   npartitions;
} Task;

static void *
Need(void *memory)
{
	if (memory == NULL)
	{
		perror("worker");
		exit(1);
	}
	return memory;
}

/* Returns 0, with errno set, if the file cannot be read. */
static int
ReadRows(Rows *rows, const char *path)
{
	FILE  *file = fopen(path, "r");
	char  *line = NULL;
	size_t size = 0;
	int	   whole;

	if (file == NULL)
		return 0;
	while (getline(&line, &size, file) >= 0)
	{
		if (rows->count == rows->room)
		{
			rows->room = 2 * rows->room + 1024;
			rows->lines =
				Need(realloc(rows->lines, rows->room * sizeof(char *)));
		}
		rows->lines[rows->count++] = Need(strndup(line, strcspn(line, "\n")));
	}
	whole = !ferror(file);
	free(line);
	fclose(file);
	return whole;
}

static void
FreeRows(Rows *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		free(rows->lines[i]);
	free(rows->lines);
}

/*
 * The files to read, with the instance that wrote each, if one did.  SQL takes
 * the JSON apart.  What goes into a gather or broadcast has only partition 0.
 */
static PGresult *
ListFiles(const Lease *lease)
{
	return Run(
		"SELECT s ->> 'path', NULL, false"
		" FROM jsonb_array_elements($1::jsonb -> 'splits') s"
		" UNION ALL"
		" SELECT (i -> 'output' ->> 'files') || p, i ->> 'instance_id',"
		"   i -> 'exchange_id' = $3::jsonb -> 'build'"
		" FROM jsonb_array_elements($2::jsonb) i, jsonb_array_elements_text("
		"   CASE WHEN i ->> 'type' IN ('gather', 'broadcast') THEN '[0]'"
		"   ELSE $1::jsonb -> 'partitions' END) p",
		3, (const char *[]){lease->task, lease->inputs, lease->payload});
}

/* Returns 0 if the lease has ended. */
static int
ReadFile(Task *task, const char *path, const char *sender, int is_build)
{
	if (ReadRows(is_build ? &task->build : &task->probe, path))
		return KeepLease(task->lease);
	if (sender[0] == '\0')
		Report(task->lease, "failed", strerror(errno));
	else
		PQclear(Run("SELECT scheduler.report_lost_input($1, $2)", 2,
					(const char *[]){task->lease->id, sender}));
	return 0;
}

static int
ReadFiles(Task *task)
{
	PGresult *files = ListFiles(task->lease);
	int		  ok = 1;

	for (int i = 0; ok && i < PQntuples(files); i++)
		ok = ReadFile(task, PQgetvalue(files, i, 0), PQgetvalue(files, i, 1),
					  PQgetvalue(files, i, 2)[0] == 't');
	PQclear(files);
	return ok;
}

static size_t
KeyLength(const char *line)
{
	return strcspn(line, "\t");
}

static int
CompareKeys(const void *a, const void *b)
{
	const char *x = *(char *const *) a;
	const char *y = *(char *const *) b;

	if (KeyLength(x) != KeyLength(y))
		return KeyLength(x) < KeyLength(y) ? -1 : 1;
	return memcmp(x, y, KeyLength(x));
}

/* Any hash will do, if every worker uses the same. */
static int
PartitionOf(const Task *task, const char *line)
{
	unsigned hash = 0;

	for (size_t i = 0; i < KeyLength(line); i++)
		hash = hash * 31 + (unsigned char) line[i];
	return (int) (hash % task->npartitions);
}

/* A merge join, so both sides must be sorted. */
static void
WriteJoined(const Task *task, FILE **files)
{
	char **next = task->build.lines;
	char **end = next + task->build.count;

	for (size_t i = 0; i < task->probe.count; i++)
	{
		char **row = &task->probe.lines[i];

		while (next < end && CompareKeys(next, row) < 0)
			next++;
		for (char **b = next; b < end && CompareKeys(b, row) == 0; b++)
			fprintf(files[PartitionOf(task, *row)], "%s%s\n", *row,
					*b + KeyLength(*b));
	}
}

static void
WriteRows(Task *task, FILE **files)
{
	Rows *probe = &task->probe;

	if (!task->joins)
	{
		for (size_t i = 0; i < probe->count; i++)
			fprintf(files[PartitionOf(task, probe->lines[i])], "%s\n",
					probe->lines[i]);
	}
	else if (probe->count > 0 && task->build.count > 0)
	{
		qsort(probe->lines, probe->count, sizeof(char *), CompareKeys);
		qsort(task->build.lines, task->build.count, sizeof(char *),
			  CompareKeys);
		WriteJoined(task, files);
	}
}

/* Returns 0, with errno set, if they could not all be written. */
static int
WriteFiles(Task *task)
{
	FILE **files = Need(calloc(task->npartitions, sizeof(FILE *)));
	char  *path = Need(malloc(strlen(task->prefix) + 16));
	int	   ok = 1;

	for (int p = 0; ok && p < task->npartitions; p++)
	{
		sprintf(path, "%s%d", task->prefix, p);
		ok = (files[p] = fopen(path, "w")) != NULL;
	}
	if (ok)
		WriteRows(task, files);
	for (int p = 0; p < task->npartitions && files[p]; p++)
	{
		ok &= !ferror(files[p]);
		ok &= fclose(files[p]) == 0;
	}
	free(path);
	free(files);
	return ok;
}

static void
WriteAndFinish(Task *task)
{
	if (WriteFiles(task))
		PQclear(Run("SELECT scheduler.finish_lease($1,"
					" jsonb_build_object('files', $2::text))",
					2, (const char *[]){task->lease->id, task->prefix}));
	else
		Report(task->lease, "failed", strerror(errno));
}

void
RunJoinTask(Lease *lease)
{
	PGresult *about = Run(
		"SELECT (p ->> 'folder') || format('/%s.%s.', $1::text, $2::text),"
		" p ? 'build', $4::jsonb ->> 'output_partitions'"
		" FROM CAST(nullif($3, '') AS jsonb) p",
		4,
		(const char *[]){lease->node, lease->id, lease->payload, lease->task});
	Task task = {.lease = lease,
				 .prefix = PQgetvalue(about, 0, 0),
				 .joins = PQgetvalue(about, 0, 1)[0] == 't',
				 .npartitions =
					 (int) strtol(PQgetvalue(about, 0, 2), NULL, 10)};

	if (PQgetisnull(about, 0, 0))
		Report(lease, "failed", "the payload names no folder");
	else if (ReadFiles(&task))
		WriteAndFinish(&task);
	FreeRows(&task.probe);
	FreeRows(&task.build);
	PQclear(about);
}
