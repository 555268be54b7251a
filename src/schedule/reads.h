/*
 * reads.h
 *	  A fragment's splits and buckets, listed by instance.
 *
 * A schedule records an instance for each split, which is the cheaper way
 * round to compute.  Output needs the other.
 */
#ifndef SCHEDULER_SCHEDULE_READS_H
#define SCHEDULER_SCHEDULE_READS_H

#include "schedule/schedule.h"

typedef struct Read
{
	int32 scan; /* among the fragment's */
	int32 split;
} Read;

/* What one instance reads: scan by scan, and each in its order of reading. */
typedef struct InstanceReads
{
	int	   nreads;
	Read  *reads;
	int	   nbuckets;
	int32 *buckets; /* ascending */
} InstanceReads;

/* By instance. */
extern InstanceReads *ListReads(const FragmentSchedule *fragment);
extern void			  FreeReads(InstanceReads *lists);

/* The driver whose list holds the split, or NO_DRIVER. */
extern int ReadDriver(const FragmentSchedule *fragment, int instance,
					  Read read);

/* The name of the split's partition, or NULL. */
extern const char *SplitPartition(const ScanInput *scan, int split);

#endif
