/*
 * rel.h
 *	  A query as a tree of relational operators.
 *
 * Every column of the query has a number of its own.  An expression names it
 * by a Var whose varno is that number, whichever level it came from, and never
 * holds a subquery.  So an operator can be moved without renumbering anything.
 * A SortGroupClause, and a TargetEntry that defines a column, have the column's
 * number as their reference.
 *
 * Operators and their expressions are never changed once built.
 */
#ifndef SCHEDULER_PLANNER_ALGEBRA_REL_H
#define SCHEDULER_PLANNER_ALGEBRA_REL_H

#include "planner/tables.h"

typedef enum RelKind
{
	REL_SHARDED,  /* a sharded table */
	REL_LOCAL,	  /* the coordinator's own table, function or VALUES */
	REL_ROW,	  /* one row of no columns */
	REL_SHARED,	  /* one of the readers of a WITH query */
	REL_FILTER,	  /* quals */
	REL_PROJECT,  /* adds targets */
	REL_UNNEST,	  /* targets return sets in step; its input is a REL_ROW */
	REL_FENCE,	  /* only leakproof conditions may pass below it */
	REL_JOIN,	  /* join_type, quals; "right" may read columns of "left" */
	REL_SUBQUERY, /* adds one target, whose SubLink has "right" as its query */
	REL_GROUP,	  /* keys, sets; targets are aggregates */
	REL_WINDOW,	  /* windows; adds targets, which are window functions */
	REL_SORT,	  /* order, keys of DISTINCT ON, limit, offset */
	REL_SETOP,	  /* setop; each target is a list of the two inputs' Vars */
	REL_EXCHANGE  /* moves rows to where its spread says */
} RelKind;

typedef enum SpreadKind
{
	SPREAD_SINGLE,	   /* all rows are on the coordinator */
	SPREAD_REPLICATED, /* every instance has all rows */
	SPREAD_SCATTERED,  /* each row is in one instance */
	SPREAD_HASHED	   /* ... which its key decides */
} SpreadKind;

/* Where an operator's rows are. */
typedef struct Spread
{
	SpreadKind	kind;
	const char *bucket_map; /* as in ShardedTable, or HASH_PARTITIONS */
	int			instances;
	List	   *key; /* for each part, a Bitmapset of columns equal to it */
} Spread;

/* The bucket map of a fragment that reads hash exchanges, and no table. */
#define HASH_PARTITIONS "partitions"

/* What a leaf reads. */
typedef struct LeafSource
{
	Query			   *scan;	 /* has it as its only range entry */
	const ShardedTable *table;	 /* if it is sharded */
	PlannerInfo		   *root;	 /* for its statistics, once needed */
	struct Rel		   *shared;	 /* if it is a WITH query */
	List			   *outputs; /* ... and that query's columns, in order */
	bool				placed;	 /* "shared" has been distributed */
	int					id;		 /* ... and lowered under this number */
} LeafSource;

typedef struct RelColumn
{
	const char *name;
	Var		   *var;
	LeafSource *source; /* if a leaf makes it */
	AttrNumber	attnum;
	double		distinct; /* values in it, or 0 until estimated */
} RelColumn;

/* What the operators of one query share. */
typedef struct Algebra
{
	List		 *columns; /* RelColumns, by number less one */
	Query		 *checks;  /* has a range entry for each relation read */
	List		 *tables;  /* the ShardedTables among them */
	Oid			  user;	   /* whose mappings apply; 0 for the caller's */
	const char	 *refusal; /* why the query cannot be used, or NULL */
	ParamListInfo params;  /* for estimates only */
	List		 *rules;   /* the names of the rewrites that were used */
	bool		  asked_collation;
	bool		  nodes_collate_alike; /* once asked */
} Algebra;

typedef struct Rel
{
	RelKind		kind;
	Algebra	   *algebra;
	struct Rel *left; /* the input */
	struct Rel *right;

	LeafSource *source;
	List	   *quals;
	List	   *targets; /* TargetEntries */
	JoinType	join_type;
	List	   *results; /* the columns that a SubLink or a WITH reader gets */
	List	   *keys;	 /* SortGroupClauses, like "order" */
	List	   *sets;	 /* GroupingSets; targets then copy the keys */
	List	   *windows; /* WindowClauses */
	List	   *order;
	Node	   *limit;
	Node	   *offset;
	LimitOption limit_option;
	SetOperationStmt *setop; /* for its kind and its comparisons */

	Bitmapset *columns; /* that it returns */
	Bitmapset *outer;	/* that it reads from operators around it */

	/* Set when it is distributed. */
	Spread		spread;
	double		rows;
	double		cost;
	const char *rule; /* that put it there, for EXPLAIN; or NULL */
} Rel;

/* Columns */
extern int NewColumn(Algebra *algebra, const char *name, Oid type, int32 typmod,
					 Oid collation);
extern int NewColumnLike(Algebra *algebra, const char *name, const Node *expr);
extern TargetEntry *Define(int column, void *expr);
extern Bitmapset   *ColumnsIn(const void *expr);
extern Bitmapset   *ColumnsDefined(List *targets);
extern Bitmapset   *KeyColumns(List *clauses);
extern List		   *ColumnList(const Bitmapset *columns);
extern Bitmapset   *ColumnSet(List *columns);

/* The column that an expression is, or 0. */
extern int AsColumn(const void *expr);

/* Replaces the columns that "targets" define by their definitions. */
extern void *Substitute(void *expr, List *targets);

/* A constant, and COALESCE(expr, 0), of type bigint. */
extern Node *BigintConst(int64 value);
extern Node *OrZero(Node *expr);

static inline RelColumn *
GetColumn(const Algebra *algebra, int column)
{
	return list_nth(algebra->columns, column - 1);
}

static inline Node *
ColumnVar(const Algebra *algebra, int column)
{
	return (Node *) GetColumn(algebra, column)->var;
}

/* Operators.  MakeRel() works out "columns" and "outer" for a pattern. */
extern Rel *MakeRel(Rel pattern);
extern Rel *WithInputs(const Rel *rel, Rel *left, Rel *right);
extern Rel *MakeFilter(Rel *input, List *quals);
extern Rel *MakeProject(Rel *input, List *targets);
extern Rel *MakeJoin(JoinType type, Rel *left, Rel *right, List *quals);

/* The same operator, returning only those of its columns that are wanted. */
extern Rel *Narrow(const Rel *rel, const Bitmapset *wanted);

/* Makes "expr" a column of *rel, adding a projection unless it is one. */
extern int Compute(Rel **rel, Node *expr);

/* An operator's own expressions, and the columns that it reads itself. */
extern List		 *ExpressionsOf(const Rel *rel);
extern Bitmapset *ColumnsRead(const Rel *rel);

/* The type of the column that a REL_SUBQUERY adds. */
extern Oid SubqueryType(const Rel *subquery);

/* The columns by which every window of the operator is partitioned. */
extern Bitmapset *CommonPartitionColumns(const Rel *window);

/* The ORDER BY that its rows still follow, or NIL. */
extern List *OrderOf(const Rel *rel);

/* Is the right input evaluated anew for each row of the left? */
static inline bool
IsLateral(const Rel *rel)
{
	return bms_overlap(rel->right->outer, rel->left->columns);
}

static inline bool
IsUnionAll(const Rel *rel)
{
	return rel->kind == REL_SETOP && rel->setop->op == SETOP_UNION;
}

/* The Var of an input, 0 or 1, for a target of a set operation. */
static inline Node *
SetOperand(const TargetEntry *target, int side)
{
	return list_nth((List *) target->expr, side);
}

#endif
