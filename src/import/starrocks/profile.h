/*
 * profile.h
 *	  Imports the text of StarRocks' query profile.
 */
#ifndef IMPORT_STARROCKS_PROFILE_H
#define IMPORT_STARROCKS_PROFILE_H

#include "import/measurement.h"
#include "import/text.h"

/* An operator, with its counters as the text has them */
typedef struct ProfiledOperator
{
	Measurement *measured;
	int			 pipeline; /* counted through the whole text */
	Figure		 pulled;
	Figure		 pushed;
	Figure		 stored_rows;
	Figure		 tablets;
	Figure		 moved_bytes; /* read, sent or received */
	Figure		 output_bytes;
	Figure		 own_time;
	Figure		 scan_time;
	const char	*table;
	const char	*source; /* of a connector's scan */
	const char	*join_mode;
	const char	*key;
	const char	*partition; /* of an exchange's sink */
} ProfiledOperator;

/* profile.c reads the lines.  The result is a list of Measurements. */
extern bool	 HoldsStarRocksProfile(const TextLines *text);
extern List *ReadStarRocksProfile(const TextLines *text);

/* counters.c completes the measurements of operators, and of tables by host. */
extern void InterpretCounters(List *operators, List *hosts);

#endif
