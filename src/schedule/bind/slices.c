/*
 * slices.c
 *	  Cuts large files into splits, for the presto policy, as Hive's
 *	  connector does.
 */
#include "postgres.h"

#include "common/int.h"
#include "miscadmin.h"

#include "common/hash.h"
#include "common/limits.h"
#include "schedule/bind/binder.h"

/* A scan's slices, one array a column */
typedef struct Slices
{
	int32 *files; /* positions in the scan's splits */
	int64 *offsets;
	int64 *bytes;
} Slices;

/*
 * How much of a file's remainder the next slice takes.  A scan's first slices
 * are smaller, so that a small scan still reaches many nodes.  A file's last
 * two are equal halves, so that neither is tiny.
 */
static int64
SliceSize(const Options *options, int slice, int64 remainder)
{
	int64 limit = slice < options->max_initial_splits
					  ? options->max_initial_split_size
					  : options->max_split_size;

	if (remainder <= limit)
		return remainder;
	return remainder <= 2 * limit ? remainder / 2 : limit;
}

/* Count a scan's slices, at most "room"; list them unless "slices" is NULL. */
static int
ListSlices(const Options *options, const ScanInput *scan, int room,
		   const Slices *slices)
{
	const SplitColumns *files = &scan->splits.columns;
	int					count = 0;

	for (int file = 0; file < scan->splits.units.count; file++)
	{
		int64 remainder = SplitBytes(files, file);
		int64 done = 0;

		do
		{
			int64 size = SliceSize(options, count, remainder);

			CHECK_FOR_INTERRUPTS();
			if (count >= room)
				ereport(
					ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("cutting the files of %s gives more than %d splits",
						   DescribeScan(scan), MAX_SPLITS),
					errhint("Raise max_split_size."));
			if (slices != NULL)
			{
				slices->files[count] = file;
				slices->bytes[count] = size;
				if (pg_add_s64_overflow(SplitOffset(files, file), done,
										&slices->offsets[count]))
					ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
							errmsg("end of %s is out of range",
								   DescribeSplit(scan, &scan->splits, file)));
			}
			count++;
			done += size;
			remainder -= size;
		} while (remainder > 0);
	}
	return count;
}

/* Give each slice a key of its own, and forget the rows of its file. */
static void
AdjustColumns(SplitSet *splits, const Slices *slices, const SplitColumns *files)
{
	int		count = splits->units.count;
	uint32 *keys = (uint32 *) splits->columns.keys;
	int64  *row_counts = (int64 *) splits->columns.row_counts;

	for (int i = 0; i < count; i++)
	{
		int	  file = slices->files[i];
		int64 file_bytes = SplitBytes(files, file);

		if (slices->bytes[i] == file_bytes)
			continue;
		if (keys != NULL)
			keys[i] = SliceKey(keys[i],
							   slices->offsets[i] - SplitOffset(files, file));
		if (row_counts != NULL)
			row_counts[i] = UNKNOWN;
	}
	splits->columns.bytes = splits->units.bytes = slices->bytes;
	splits->columns.offsets = slices->offsets;
	if (splits->units.keys != NULL)
		splits->units.keys = keys;
}

void
CutLargeFiles(Problem *problem)
{
	int room = MAX_SPLITS;

	for (int s = 0; s < problem->plan->nscans; s++)
		room -= problem->scans[s].splits.units.count;

	for (int s = 0; s < problem->plan->nscans; s++)
	{
		ScanInput *scan = &problem->scans[s];
		SplitSet   files = scan->splits;
		Slices	   slices;
		int		   count;

		if (!scan->plan->splittable || !scan->external ||
			files.columns.bytes == NULL)
			continue;
		count =
			ListSlices(problem->options, scan, room + files.units.count, NULL);
		if (count == files.units.count)
			continue;
		room -= count - files.units.count;

		slices.files = palloc(sizeof(int32) * count);
		slices.offsets = palloc(sizeof(int64) * count);
		slices.bytes = palloc(sizeof(int64) * count);
		ListSlices(problem->options, scan, count, &slices);
		scan->splits = SelectSplits(&files, slices.files, count);
		AdjustColumns(&scan->splits, &slices, &files.columns);
		pfree(slices.files);
	}
}
