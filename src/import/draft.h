/*
 * draft.h
 *	  A plan while it is being imported.
 *
 * An engine's reader fills these structs, and DraftToJsonb writes them in the
 * plan format.  Strings are the format's own values, and a member that is
 * NULL, zero or false is left out.
 */
#ifndef IMPORT_DRAFT_H
#define IMPORT_DRAFT_H

#include "nodes/pg_list.h"
#include "utils/hsearch.h"
#include "utils/jsonb.h"

#include "import/measurement.h"

typedef enum DraftKind
{
	DRAFT_OTHER,
	DRAFT_SCAN,
	DRAFT_EXCHANGE,
	DRAFT_JOIN,
	DRAFT_UNION,
	DRAFT_AGGREGATE,
	DRAFT_VALUES
} DraftKind;

#define NO_OPERATOR_ID (-1)

typedef struct DraftOperator
{
	DraftKind	kind;
	int			id;
	const char *name;	/* the engine's */
	int			line;	/* for messages; 0 if not read from lines */
	int			depth;	/* 1 at a fragment's root */
	List	   *inputs; /* DraftOperators; a join's are probe, then build */

	const char *type;		  /* of an exchange or a join */
	List	   *from;		  /* fragment ids, as integers */
	const char *distribution; /* of a join */
	bool		index;
	bool		ordered; /* of a union */
	bool		final;	 /* of an aggregate */
	bool		colocated;

	const char *relation; /* NULL: the scan has no splits */
	bool		external;
	bool		in_colocation_group; /* not a member */
	int			bucket_count;
	List	   *partitions; /* names */
	List	   *buckets;	/* integers */
	int64	   *shards;		/* NULL unless the scan is narrowed to these */
	int			shard_count;

	Measurement *measured; /* or NULL */
} DraftOperator;

typedef struct DraftPlan
{
	const char *engine;
	List	   *fragments;
	int			operator_count;
	List	   *measurements;
} DraftPlan;

typedef struct DraftFragment
{
	DraftPlan	  *plan;
	int			   id;
	int			   line;
	const char	  *label;
	const char	  *partitioning;
	const char	  *sink;
	int			   partition_count;
	int			   bucket_count;
	bool		   per_driver;
	DraftOperator *root;
	List		  *operators; /* all of them, each before its inputs */
	const char	  *output;	  /* the type of the exchange that reads it */

	double		task_rows_mean;
	double		task_rows_stddev;
	List	   *measured;  /* Measurements of it as a whole, or of its tasks */
	const char *input_key; /* the columns that rows are hashed by, or NULL */
	const char *output_key;
} DraftFragment;

extern DraftFragment *AddDraftFragment(DraftPlan *plan, int id, int line);
extern DraftOperator *AddDraftOperator(DraftFragment *fragment,
									   DraftOperator *parent, const char *name,
									   int line);
extern DraftOperator *LeftmostLeaf(DraftOperator *op);
extern bool	  FragmentHolds(const DraftFragment *fragment, DraftKind kind);
extern Jsonb *DraftToJsonb(const DraftPlan *plan);

/* A hash table with binary keys, in the current memory context. */
extern HTAB *CreateLookupTable(Size key_size, Size entry_size);

extern int errplan(const char *problem, int line, const char *cause);

/* Both take a line number, and the cause as for printf. */
#define PlanInvalid(line, ...) \
	ereport(ERROR, errplan("is invalid", line, psprintf(__VA_ARGS__)))

#define PlanCutOff(line, ...) \
	ereport(ERROR, errplan("is cut off", line, psprintf(__VA_ARGS__)), \
			errhint("Copy the whole output of EXPLAIN."))

#endif
