/*
 * progress.h
 *	  How far a long operation has come.
 */
#ifndef SCHEDULER_SHARDS_PROGRESS_H
#define SCHEDULER_SHARDS_PROGRESS_H

/* An abort ends the report, too. */
extern void BeginProgress(Oid table);
extern void EndProgress(void);

/* Counts rows and bytes as copied; sends a notice every few seconds. */
extern void AddProgress(int64 rows, int64 bytes);

#endif
