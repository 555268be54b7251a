/*
 * column.h
 *	  The columns of a plan, and the form in which their values travel.
 */
#ifndef SCHEDULER_EXECUTE_COLUMN_H
#define SCHEDULER_EXECUTE_COLUMN_H

#include "access/tupdesc.h"

#include "model/plan.h"

typedef struct Column
{
	const char *name;
	Oid			type;	   /* never a domain */
	Oid			collation; /* InvalidOid unless the plan states one */
	Oid			wire_type; /* "type", or text */
	bool		binary; /* what its send function writes, or else characters */
	int width; /* the most bytes that a value travels in; -1 if unbounded */
} Column;

typedef struct Columns
{
	int	   count;
	Column items[FLEXIBLE_ARRAY_MEMBER];
} Columns;

extern Columns	*ResolveColumns(const PlanColumn *columns, int count);
extern Columns	*ColumnsOfTuples(TupleDesc tuples);
extern Columns	*TextColumns(int count); /* without names or types */
extern TupleDesc TuplesOfColumns(const Columns *columns);

/* The type's name, for any search_path. */
extern char *TypeSql(Oid type);

/* Do values that are printed under the present settings read back the same? */
extern bool TextIsExact(void);

/* Each of these takes and returns an SQL expression. */
extern const char *CollatedSql(const Column *column, const char *value);
extern const char *SentSql(const Column *column, const char *value);
extern const char *ReceivedSql(const Column *column, const char *sent);
extern char		  *ExactTextSql(const char *value);

/* A subquery with these columns and no rows. */
extern char *EmptyRowsSql(const Columns *columns);

/* A value as a constant of its type, which means the same on any node. */
extern char *ParameterLiteral(Oid type, Datum value, bool isnull);

#endif
