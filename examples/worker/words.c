/*
 * words.c
 *	  Counts the words of a file, into the table that schema.sql creates.
 */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "worker.h"

/* Returns -1 if the lease was lost on the way. */
static long long
WordsOf(FILE *file, Lease *lease)
{
	unsigned char block[65536];
	size_t		  length;
	long long	  words = 0;
	int			  in_word = 0;

	while ((length = fread(block, 1, sizeof(block), file)) > 0)
	{
		for (size_t i = 0; i < length; i++)
		{
			words += !in_word && !isspace(block[i]);
			in_word = !isspace(block[i]);
		}
		if (!KeepLease(lease))
			return -1;
	}
	return words;
}

/*
 * A split may be leased twice, so store its result in a way that can be
 * repeated, and only then report it finished.
 */
void
CountWords(Lease *lease)
{
	FILE	 *file = fopen(lease->path, "rb");
	long long words = file ? WordsOf(file, lease) : 0;
	char	  number[32];

	if (file == NULL || ferror(file))
		Report(lease, "failed", strerror(errno));
	else if (words >= 0)
	{
		snprintf(number, sizeof(number), "%lld", words);
		PQclear(Run("INSERT INTO word_counts (query_id, path, words, node)"
					" VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
					4,
					(const char *[]){lease->query_id, lease->path, number,
									 lease->node}));
		Report(lease, "finished", NULL);
	}
	if (file)
		fclose(file);
}
