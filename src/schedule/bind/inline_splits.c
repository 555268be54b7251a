/*
 * inline_splits.c
 *	  Splits that are spelled out, and the nodes that their addresses mean.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/hash.h"
#include "schedule/bind/binder.h"
#include "schedule/bind/eligibility.h"

typedef struct Address
{
	const char *text;
	bool		is_name; /* a name hides the hosts that are spelled like it */
	NodeIndex	node;
} Address;

typedef struct AddressBook
{
	int		 count;
	Address *entries; /* sorted */
} AddressBook;

static int
CompareAddresses(const void *a, const void *b)
{
	const Address *x = a;
	const Address *y = b;
	int			   order = strcmp(x->text, y->text);

	if (order != 0)
		return order;
	return x->is_name != y->is_name ? y->is_name - x->is_name
									: x->node - y->node;
}

static AddressBook *
MakeAddressBook(const Topology *topology)
{
	AddressBook *book = palloc0(sizeof(AddressBook));

	book->entries = palloc(sizeof(Address) * 3 * topology->nnodes);
	for (int i = 0; i < topology->nnodes; i++)
	{
		const ClusterNode *node = &topology->nodes[i];

		book->entries[book->count++] = (Address){node->name, true, i};
		if (node->host)
			book->entries[book->count++] = (Address){node->host, false, i};
		if (node->host && node->port != UNKNOWN)
			book->entries[book->count++] =
				(Address){psprintf("%s:%d", node->host, node->port), false, i};
	}
	qsort(book->entries, book->count, sizeof(Address), CompareAddresses);
	return book;
}

/* Returns the first of the entries that "text" means, and their number. */
static const Address *
LookUpAddress(Binder *binder, const char *text, int *count)
{
	const AddressBook *book;
	int				   low = 0;
	int				   high;

	if (binder->addresses == NULL)
		binder->addresses = MakeAddressBook(binder->problem->topology);
	book = binder->addresses;

	for (high = book->count; low < high;)
	{
		int middle = (low + high) / 2;

		if (strcmp(book->entries[middle].text, text) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < book->count && strcmp(book->entries[high].text, text) == 0 &&
		   book->entries[high].is_name == book->entries[low].is_name)
		high++;
	*count = high - low;
	return &book->entries[low];
}

/* Host lists under construction. */
typedef struct HostLists
{
	NodeIndex *hosts;
	uint32	   count;
	uint32	   allocated;
	int32	  *last_split; /* by node: the last split to list it, plus 1 */
} HostLists;

static void
AddHosts(Binder *binder, HostLists *lists, const InlineSplit *split, int i)
{
	for (int h = 0; h < split->nhosts; h++)
	{
		int			   count;
		const Address *matches = LookUpAddress(binder, split->hosts[h], &count);

		CHECK_FOR_INTERRUPTS();
		for (int m = 0; m < count; m++)
		{
			NodeIndex node = matches[m].node;

			if (lists->last_split[node] == i + 1)
				continue;
			CheckHostCount(++binder->nhosts);
			if (lists->count == lists->allocated)
			{
				lists->allocated *= 2;
				lists->hosts = repalloc_huge(
					lists->hosts, sizeof(NodeIndex) * lists->allocated);
			}
			lists->hosts[lists->count++] = node;
			lists->last_split[node] = i + 1;
		}
	}
}

static void
ReportUnreadableSplit(Binder *binder, const ScanInput *scan,
					  const SplitSet *set, const InlineSplit *split, int i)
{
	const Problem *problem = binder->problem;
	StringInfoData detail;

	initStringInfo(&detail);
	for (int h = 0; h < split->nhosts && detail.len < MAX_DETAIL_LENGTH; h++)
	{
		int			   count;
		const Address *matches = LookUpAddress(binder, split->hosts[h], &count);

		if (count == 0)
			AppendNodeSentence(&detail, split->hosts[h], "does not exist");
		for (int m = 0; m < count && detail.len < MAX_DETAIL_LENGTH; m++)
		{
			const ClusterNode *node =
				&problem->topology->nodes[matches[m].node];
			const char *reason = WhyNodeIsOut(node, problem->options);

			AppendNodeSentence(&detail, node->name,
							   reason ? reason : "cannot run the fragment");
		}
	}
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("no usable node for %s", DescribeSplit(scan, set, i)),
			errdetail("%s", detail.data));
}

static void
BindHosts(Binder *binder, const ScanInput *scan, SplitSet *set,
		  const InlineSplit *splits)
{
	int		  count = set->units.count;
	uint32	 *host_start = AllocArray(uint32, count + 1);
	HostLists lists = {.allocated = 16};
	int		  stranded;

	lists.hosts = palloc(sizeof(NodeIndex) * lists.allocated);
	lists.last_split =
		palloc0(sizeof(int32) * binder->problem->topology->nnodes);
	for (int i = 0; i < count; i++)
	{
		host_start[i] = lists.count;
		AddHosts(binder, &lists, &splits[i], i);
	}
	host_start[count] = lists.count;
	set->units.host_start = host_start;
	set->units.hosts = lists.hosts;
	pfree(lists.last_split);

	if ((lists.count > 0 || !set->units.all_remote) &&
		(stranded = KeepUsableHosts(binder, set)) >= 0)
		ReportUnreadableSplit(binder, scan, set, &splits[stranded], stranded);
}

SplitSet
MakeSplitSet(Binder *binder, const ScanInput *scan, const InlineSplit *splits,
			 int count)
{
	int32		  *buckets = AllocArray(int32, count);
	int64		  *bytes = AllocArray(int64, count);
	int64		  *offsets = AllocArray(int64, count);
	uint32		  *keys = AllocArray(uint32, count);
	uint32		  *paths = AllocArray(uint32, count);
	bool		  *remote = AllocArray(bool, count);
	int			   nremote = 0;
	StringInfoData path_text;
	SplitSet	   set = {0};

	initStringInfo(&path_text);
	for (int i = 0; i < count; i++)
	{
		const InlineSplit *split = &splits[i];
		size_t			   length = split->path ? strlen(split->path) : 0;

		CHECK_FOR_INTERRUPTS();
		buckets[i] = split->bucket;
		bytes[i] = split->bytes;
		offsets[i] = split->offset;
		keys[i] =
			SliceKey(split->path ? PathKey(split->path, length) : ShardKey(i),
					 split->offset);
		paths[i] = split->path ? path_text.len : NO_PATH;
		if (split->path)
			appendBinaryStringInfo(&path_text, split->path, (int) length + 1);
		remote[i] = split->remote;
		nremote += split->remote;
	}

	set.columns = (SplitColumns){.buckets = buckets,
								 .bytes = bytes,
								 .offsets = offsets,
								 .keys = keys,
								 .paths = paths,
								 .path_text = path_text.data};
	set.units =
		(Units){.count = count,
				.bytes = bytes,
				.keys = keys,
				.remote = nremote > 0 && nremote < count ? remote : NULL,
				.all_remote = nremote == count};
	BindHosts(binder, scan, &set, splits);
	return set;
}

static InlineSplit *
SplitOnEachNode(const Binder *binder)
{
	const NodeSet *nodes = binder->usable;
	InlineSplit	  *splits = palloc(sizeof(InlineSplit) * nodes->count);
	const char	 **names = palloc(sizeof(char *) * nodes->count);

	for (int i = 0; i < nodes->count; i++)
	{
		names[i] = binder->problem->topology->nodes[nodes->nodes[i]].name;
		splits[i] = (InlineSplit){.bytes = UNKNOWN,
								  .bucket = UNKNOWN,
								  .nhosts = 1,
								  .hosts = &names[i]};
	}
	return splits;
}

void
BindInlineSplits(Binder *binder, ScanInput *scan)
{
	const PlanScan *plan = scan->plan;
	int count = plan->on_all_nodes ? binder->usable->count : plan->nsplits;
	InlineSplit *splits;

	CountSplits(binder, count);
	splits = plan->on_all_nodes ? SplitOnEachNode(binder) : plan->splits;
	scan->splits = MakeSplitSet(binder, scan, splits, count);
	scan->external =
		scan->splits.units.all_remote || scan->splits.units.remote != NULL;
	if (plan->on_all_nodes)
		pfree(splits);
}
