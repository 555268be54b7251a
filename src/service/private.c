/*
 * private.c
 *	  A private query's progress, as part of a reply.
 */
#include "postgres.h"

#include "service/private.h"

void
PutProgress(StringInfo message, const Progress *progress)
{
	PutStruct(message, progress);
	PutString(message, progress->error);
	PutBlock(message, progress->revoked, sizeof(int32) * progress->nrevoked);
	PutBlock(message, progress->leases,
			 sizeof(PrivateLease) * progress->nleases);
	for (int i = 0; i < progress->nleases; i++)
	{
		const PrivateLease *lease = &progress->leases[i];

		PutBlock(message, lease->splits, sizeof(LeasedSplit) * lease->nsplits);
		PutBlock(message, lease->partitions,
				 sizeof(int32) * lease->npartitions);
	}
}

Progress
GetProgress(StringInfo message)
{
	Progress progress = *GetStruct(message, Progress);

	progress.error = GetString(message);
	progress.revoked = GetBlock(message, NULL);
	progress.leases = GetBlock(message, NULL);
	for (int i = 0; i < progress.nleases; i++)
	{
		progress.leases[i].splits = GetBlock(message, NULL);
		progress.leases[i].partitions = GetBlock(message, NULL);
	}
	return progress;
}
