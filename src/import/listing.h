/*
 * listing.h
 *	  Reads rows of named columns, as a client printed them.
 */
#ifndef IMPORT_LISTING_H
#define IMPORT_LISTING_H

#include "import/text.h"

#define MAX_LISTING_COLUMNS 24

/* What NextListingRow leaves for its caller */
typedef struct ListingRow
{
	int line;		 /* where the row starts */
	int header_line; /* where its columns are named */

	/* The names asked for, and their values: NULL if there is no such column */
	const char *const *names;
	const char		  *values[MAX_LISTING_COLUMNS];
} ListingRow;

typedef struct Listing Listing;

extern Listing *OpenListing(const text *source, const char *const *names,
							const char *default_header);
extern const ListingRow *NextListingRow(Listing *listing);

#endif
