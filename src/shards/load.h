/*
 * load.h
 *	  Sending a query's rows to the shards of a table.
 */
#ifndef SCHEDULER_SHARDS_LOAD_H
#define SCHEDULER_SHARDS_LOAD_H

#include "model/options.h"

/*
 * Both return the number of rows.  Appended rows commit with the caller's
 * transaction.  Shards to fill must have been created since the last
 * CommitOnNodes(), and their rows will be visible to every snapshot.
 */
extern int64 AppendToShards(Oid table, const char *sql, const Options *options);
extern int64 FillShards(Oid table, const char *sql, const Options *options);

#endif
