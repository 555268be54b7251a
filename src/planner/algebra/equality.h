/*
 * equality.h
 *	  Equalities that hashing and grouping agree with.
 */
#ifndef SCHEDULER_PLANNER_ALGEBRA_EQUALITY_H
#define SCHEDULER_PLANNER_ALGEBRA_EQUALITY_H

#include "nodes/parsenodes.h"

/* A condition that is true only of values that hash alike, and not of NULL. */
typedef struct Equality
{
	OpExpr *qual;
	Node   *left;
	Node   *right;
} Equality;

/* The type's default family; InvalidOid unless it hashes alike everywhere. */
extern Oid	HashFamily(Oid type);
extern bool IsDeterministic(Oid collation);

/* Drops casts that change neither the bits of a value nor its hash. */
extern Node *StripRelabel(Node *expr);

/* NULL unless the condition is such an equality. */
extern Equality *AsEquality(Node *qual);

/*
 * Those of the top-level conjuncts "quals" that equate an expression of "left"
 * columns to one of "right" columns, turned that way round.
 */
extern List *EqualitiesBetween(List *quals, const Bitmapset *left,
							   const Bitmapset *right);

/* The condition a = b, for two of one family; NULL if it lacks the operator. */
extern Node *MakeEquality(Node *a, Node *b, Oid collation);

/* Groups by a column of the type, under its default equality. */
extern SortGroupClause *GroupKey(int column, Oid type);

#endif
