/*
 * spread.h
 *	  How an operator's work was spread, whatever form its profile has.
 */
#ifndef IMPORT_SKEW_SPREAD_H
#define IMPORT_SKEW_SPREAD_H

#include "import/measurement.h"

/* Of one operator, or one fragment; what is not known is UNKNOWN, or NULL. */
typedef struct Spread
{
	const Measurement *first; /* for what all its measurements share */
	int				   instances;
	int				   drivers;

	/* The parts that the figures' extremes are over */
	int	 parts;
	bool by_node; /* they are instances, and not drivers */

	Figure rows;
	Figure other_rows; /* by driver; "rows" stand in if there are none */
	Figure tablets;	   /* by instance */
	Figure time;

	/* Where only a deviation is known, rows.max is the least that fits it. */
	double most_rows;
	double deviation; /* over the mean */

	/* Where each part has a measurement of its own */
	Figure			   other_rows_by_node;
	const Measurement *busiest;
	const Measurement *other_busiest;
	const Measurement *slowest;
	double			   slowest_rows;
} Spread;

/* Returns Spreads, by fragment and then by operator id. */
extern List *ListSpreads(List *measurements);

#endif
