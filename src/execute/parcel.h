/*
 * parcel.h
 *	  Spooled rows on their way to a node, and the SQL by which it reads them.
 */
#ifndef SCHEDULER_EXECUTE_PARCEL_H
#define SCHEDULER_EXECUTE_PARCEL_H

#include "execute/program.h"
#include "execute/spool.h"

/* Dimensions, flags, element type, length and lower bound. */
#define ARRAY_HEADER_SIZE 20

/* A run of a lease's partitions. */
typedef struct Batch
{
	const int32 *partitions;
	int			 count;
} Batch;

/* Pieces of a channel, sent as one parameter for each of its columns. */
typedef struct Parcel
{
	const Columns *columns;
	List		  *pieces;
	int64		   bytes;
	int64		   rows;
} Parcel;

/* Adds the size of what the batch reads of the channel. */
extern void MeasureChannel(const Channel *channel, Batch batch,
						   Partition *total);

extern Parcel *ParcelOfChannel(const Channel *channel, Batch batch);

/* Cuts it into a list of parcels that each fit in a message. */
extern List *SplitParcel(const Parcel *parcel);

/* Fills in a parameter's value and type for each column. */
extern void PackParcel(Spool *spool, const Parcel *parcel, StringInfo arrays,
					   Oid *types);

/* A subquery for its rows, if its parameters are numbered from "first". */
extern char *ParameterRowsSql(const Parcel *parcel, int first);

/* A statement that keeps its parameters as a table's part, counting from 1. */
extern char *StashSql(const Columns *columns, int table, int part);

/* A subquery for the rows of all the parts that were so kept. */
extern char *StashedRowsSql(const Columns *columns, int table,
							const List *parts);

#endif
