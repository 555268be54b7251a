/*
 * cells.h
 *	  Typed values from a row of a listing, with errors that give the line.
 */
#ifndef IMPORT_CELLS_H
#define IMPORT_CELLS_H

#include "import/listing.h"

/* Stands for a number that the listing does not give */
#define NO_NUMBER (-1)

extern const char *RequiredCell(const ListingRow *row, int column);
extern const char *OptionalCell(const ListingRow *row, int column);
extern int64	   IdCell(const ListingRow *row, int column);
extern int64	   NumberCell(const ListingRow *row, int column, int64 max);
extern int64	   SizeCell(const ListingRow *row, int column);
extern bool		   BooleanCell(const ListingRow *row, int column);
extern bool		   IsSet(const ListingRow *row, int column);

/* Supplies the SQLSTATE and the message inside an ereport(ERROR, ...). */
extern int errcell(const ListingRow *row, int column, const char *expected);

#endif
