/*
 * starrocks.h
 *	  Imports the text of StarRocks' EXPLAIN, EXPLAIN VERBOSE and EXPLAIN COSTS.
 *
 * explain.c reads the lines into trees and notes what they say; fragments.c
 * works out what they leave unsaid; scans.c decides which shards a scan reads,
 * from what tables.c finds in the catalog and settle.c concludes from that.
 */
#ifndef IMPORT_STARROCKS_H
#define IMPORT_STARROCKS_H

#include "import/draft.h"
#include "import/text.h"
#include "common/hash.h"
#include "model/topology.h"

/* A table that the plan names, shared by all its scans */
typedef struct KnownTable
{
	Hash128			key; /* of the name */
	const char	   *name;
	const ShardMap *map;	/* NULL if the catalog lacks it */
	int32		   *by_id;	/* the map's positions, once RankOfTablet() ran */
	bool			warned; /* that the catalog is out of date */
} KnownTable;

/* Both are -1 where the plan does not say. */
typedef struct Ratio
{
	int read;
	int total;
} Ratio;

/* An operator, with the details printed under it; NULL where one is absent */
typedef struct ExplainedOperator
{
	DraftOperator *op;
	bool		   has_first_input;
	bool		   expects_input; /* a bar leads down from it */
	int			   detail_count;
	bool		   ends_text; /* it is the plan's last operator */
	const char	  *constants; /* the rows of a UNION that is a VALUES list */
	const char	  *join_op;	  /* "INNER JOIN (BROADCAST)" */
	const char	  *colocate;  /* "true", or "false, reason: ..." */
	const char	  *exchange_type;
	const char	  *table;
	const char	  *rollup;
	const char	  *partition_ratio; /* "2/7": read, and in the table */
	const char	  *tablet_ratio;	/* "4/36": read, and in those partitions */
	const char	  *tablet_list;
	bool may_be_cut;   /* its last detail is the table or the tablet ratio */
	bool ends_in_list; /* its last detail is the tablet list */

	/* What scans.c makes of a scan of tablets */
	KnownTable *known;
	Ratio		partitions;
	Ratio		tablets;
	const char *bucket_fault; /* how the catalog's buckets are not the plan's */
} ExplainedOperator;

/* One stream that a fragment sends */
typedef struct ExplainedStream
{
	int			exchange_id;
	int			line;
	const char *partition; /* "UNPARTITIONED", "RANDOM" and so on */
} ExplainedStream;

typedef struct ExplainedFragment
{
	DraftFragment *fragment;
	const char	  *partition; /* of its own input */
	bool		   multicast;
	List		  *streams;	  /* ExplainedStreams */
	List		  *operators; /* ExplainedOperators, as printed */
} ExplainedFragment;

/* explain.c */
extern bool		  StartsStarRocksPlan(const TextLines *text, int index);
extern DraftPlan *ReadStarRocksPlan(const TextLines *text);

/* fragments.c */
extern void InterpretStarRocksFragments(List *fragments);

/* scans.c */
extern bool ReadsTablets(const ExplainedOperator *scan);
extern void InterpretStarRocksScan(ExplainedOperator *scan);

/* tables.c */
extern void LookUpTables(List *scans);
extern int	RankOfTablet(KnownTable *table, int64 id);

/* settle.c */
extern bool SettleTablets(const ExplainedOperator *scan, const List *ranks);

static inline int
PartitionOfShard(const ShardMap *map, int shard)
{
	return map->shards.partitions ? map->shards.partitions[shard] : 0;
}

#endif
