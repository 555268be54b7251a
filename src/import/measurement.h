/*
 * measurement.h
 *	  What an engine measured of a fragment, a task or an operator.
 */
#ifndef IMPORT_MEASUREMENT_H
#define IMPORT_MEASUREMENT_H

#include "nodes/pg_list.h"

#include "model/topology.h"

#define MAX_MEASUREMENTS 1000000

/* A quantity, with its extremes over the parts that it was merged from */
typedef struct Figure
{
	double value; /* their sum or, of a time, their mean */
	double min;
	double max;
} Figure;

#define UNKNOWN_FIGURE ((Figure){UNKNOWN, UNKNOWN, UNKNOWN})

/* What decides how many rows each part gets */
typedef enum Division
{
	DIVIDED_OTHERWISE,
	DIVIDED_BY_STORAGE,
	DIVIDED_BY_GROUP_KEY,
	DIVIDED_BY_JOIN_KEY
} Division;

/* What the text does not say is UNKNOWN, or NULL. */
typedef struct Measurement
{
	int			fragment_id;
	int			instance_no;
	int			operator_id;
	const char *name; /* of the operator */
	const char *relation;

	const char *node_name;
	const char *host;
	int			port;
	int64		node_id; /* from the catalog */

	int	   instance_count; /* that the figures cover */
	int	   driver_count;
	Figure rows;
	Figure bytes;
	Figure time; /* in milliseconds, like cpu_time */
	double cpu_time;
	double mean_rows; /* of the input of a task, or of an operator's driver */
	double stddev_rows;

	/* Evidence of a cause */
	Division	division;
	const char *key;
	Figure		tablets;
	bool		called_skewed; /* by the engine */

	/* An operator's input, a scan's before any filter, or a task's output */
	Figure other_rows;
} Measurement;

/* Both give one of which nothing else is known; the second appends it. */
extern Measurement	UnknownMeasurement(int fragment_id);
extern Measurement *AddMeasurement(List **measurements, int fragment_id);

/* Takes the host and port that an address or a URI starts with. */
extern void SetMeasuredAddress(Measurement *measurement, const char *address);

/* Refuses a value that its scanner failed on, or that is out of range. */
extern double CheckedValue(const char *end, double value, const char *what,
						   int line);

/* Fills in the names and ids of the nodes that the catalog has. */
extern void IdentifyNodes(List *measurements);

#endif
