/*
 * presto.h
 *	  Imports the plans of Trino and Presto.
 *
 * explain.c reads the text of EXPLAIN and query_info.c the JSON of a query.
 * Both name operators and partitionings as the text does, and leave their
 * meaning to fragments.c.  tables.c finds a table's name in its handle,
 * and statistics.c reads what either form says was measured.
 */
#ifndef IMPORT_PRESTO_H
#define IMPORT_PRESTO_H

#include "import/draft.h"
#include "import/text.h"

/* explain.c */
extern bool		  StartsPrestoPlan(const TextLines *text, int index);
extern DraftPlan *ReadPrestoPlan(const TextLines *text);

/* query_info.c */
extern DraftPlan *ReadQueryInfo(const JsonbValue *query);

/* fragments.c */
extern void ClassifyPrestoOperator(DraftOperator *op);
extern void SetPrestoDistribution(DraftOperator *join, const char *word);
extern void SetPrestoPartitioning(DraftFragment *fragment, const char *handle);
extern void SetPrestoOutput(DraftFragment *fragment, const char *handle);
extern void InterpretPrestoFragments(DraftPlan *plan);

/* statistics.c */
extern void MeasurePrestoFragment(DraftFragment *fragment, const char *s,
								  int line);
extern void MeasurePrestoOperator(DraftFragment *fragment, DraftOperator *op,
								  const char *s, int line);
extern void MeasurePrestoStage(DraftFragment	*fragment,
							   const JsonbValue *stage);
extern void InterpretPrestoMeasurements(const DraftFragment *fragment);

/* tables.c */
extern void	 ReadPrestoTable(DraftOperator *scan, const char *arguments);
extern char *PrestoRelationName(const char *catalog, const char *schema,
								const char *table);

#endif
