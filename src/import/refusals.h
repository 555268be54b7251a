/*
 * refusals.h
 *	  Names the texts that look like a plan or a profile, but are not read.
 */
#ifndef IMPORT_REFUSALS_H
#define IMPORT_REFUSALS_H

#include "import/text.h"

/* Returns unless the text is a plan or profile of Apache Doris. */
extern void RefuseDoris(const TextLines *text);

/* Never returns. */
extern void ReportNoPlan(const TextLines *text);

#endif
