/*
 * spool.h
 *	  The outputs of a plan's attempts, in memory and then in a temporary file.
 */
#ifndef SCHEDULER_EXECUTE_SPOOL_H
#define SCHEDULER_EXECUTE_SPOOL_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef struct Spool Spool;

/*
 * One column's values in some rows, as in the body of a binary array: each has
 * a length of four bytes in network order, which is -1 for NULL.
 */
typedef struct Values
{
	char *data;
	int	  size;
} Values;

/* Some rows of one partition, stored as the Values of each column. */
typedef struct Piece
{
	int64 position;
	int32 size; /* 0 stands for no piece */
	int32 nrows;
} Piece;

typedef struct Partition
{
	Piece last; /* each piece leads to the one before it */
	int64 bytes;
	int64 rows;
} Partition;

/* What one attempt wrote. */
typedef struct Output
{
	Spool	   *spool;
	const char *node_name; /* NULL for the calling backend */
	int			ncolumns;
	int			npartitions;
	Partition  *partitions; /* NULL while it has no rows */
	int64		bytes;
	int64		rows;
	bool		dropped; /* it no longer counts */

	/* Rows that are not yet a piece. */
	StringInfoData *pending; /* by column */
	int				pending_rows;
	int64			pending_bytes;
} Output;

/* It lives in the current memory context and resource owner. */
extern Spool *CreateSpool(void);
extern void	  CloseSpool(Spool *spool);

extern Output *CreateOutput(Spool *spool, const char *node_name, int ncolumns,
							int npartitions);

/* Add rows a piece at a time, */
extern void AddPiece(Output *output, int partition, int nrows,
					 const Values *columns);

/* or a value at a time.  A size of -1 means NULL. */
extern void AddValue(Output *output, int column, const char *data, int size);
extern void EndRows(Output *output, int partition, int nrows);
extern void FlushRows(Output *output, int partition);

/* Appends the partition's pieces to a list of Piece, in the order written. */
extern List *AppendPieces(List *pieces, const Output *output, int partition);

/*
 * Fills in "columns" with pointers into the buffer, which it overwrites.  The
 * byte after each column's values may be written to.
 */
extern void ReadPiece(Spool *spool, const Piece *piece, StringInfo buffer,
					  int ncolumns, Values *columns);

#endif
