/*
 * refusals.h
 *	  Names the texts that look like a plan or a profile, but are not read.
 */
#ifndef IMPORT_REFUSALS_H
#define IMPORT_REFUSALS_H

#include "import/text.h"

#define WHAT_TO_RUN \
	"Run EXPLAIN (TYPE DISTRIBUTED) in Trino or Presto, or EXPLAIN, EXPLAIN VERBOSE or EXPLAIN COSTS in StarRocks."

/* Returns unless the text is a plan or profile of Apache Doris. */
extern void RefuseDoris(const TextLines *text);

/* Takes a text that no reader took.  Returns unless it can say what that is. */
extern void RefuseNearMiss(const TextLines *text);

#endif
