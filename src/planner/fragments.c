/*
 * fragments.c
 *	  Making each part between exchanges a fragment, with a query of its own.
 */
#include "postgres.h"

#include "planner/algebra/estimate.h"
#include "planner/algebra/lower.h"
#include "planner/algebra/shippable.h"
#include "planner/fragments.h"
#include "planner/rules/spread.h"

typedef struct Cutting
{
	Lowering   lowering; /* first, so that one pointer serves for both */
	Fragments *all;
	Fragment  *fragment;
} Cutting;

static int AddLeaf(Lowering *lowering, const Rel *rel, List *quals);

static Fragment *
AddFragment(Fragments *all, const Rel *rel, List *outputs)
{
	Fragment *fragment = palloc0(sizeof(Fragment));
	Cutting	  cutting = {
		  {AddLeaf, IsSingle(rel) ? NULL : &all->params}, all, fragment};

	fragment->id = list_length(all->fragments);
	fragment->rel = rel;
	fragment->outputs = outputs;
	all->fragments = lappend(all->fragments, fragment);
	fragment->query = LowerFragment(&cutting.lowering, rel, outputs);
	return fragment;
}

static const char *
ExchangeType(const Spread *spread)
{
	if (spread->kind == SPREAD_SINGLE)
		return "gather";
	if (spread->kind == SPREAD_REPLICATED)
		return "broadcast";
	return strcmp(spread->bucket_map, HASH_PARTITIONS) == 0 ? "hash"
															: "bucket_shuffle";
}

/* The filter in the table's own terms, with the nodes' parameters. */
static List *
PruningQuals(Fragments *all, const Rel *leaf, List *quals)
{
	List *own = NIL;

	foreach_ptr(Node, qual, quals)
	{
		if (bms_is_subset(ColumnsIn(qual), leaf->columns))
			own = lappend(own, qual);
	}
	return InTableTerms(all->algebra,
						Parameterize(all->algebra, own, &all->params));
}

static int
AddLeaf(Lowering *lowering, const Rel *rel, List *quals)
{
	Fragments	 *all = ((Cutting *) lowering)->all;
	Fragment	 *reader = ((Cutting *) lowering)->fragment;
	FragmentLeaf *leaf = palloc0(sizeof(FragmentLeaf));
	LeafSource	 *source = rel->source;

	leaf->id = ++all->nleaves;
	leaf->rel = rel;
	reader->leaves = lappend(reader->leaves, leaf);
	if (rel->kind == REL_SHARDED)
		leaf->quals = PruningQuals(all, rel, quals);
	else if (rel->kind == REL_SHARED)
	{
		if (source->id == 0)
			source->id = AddFragment(all, source->shared, source->outputs)->id;
		leaf->type = "multicast";
		leaf->sender = source->id;
	}
	else
	{
		Fragment *sender = AddFragment(all, rel->left, InputColumns(rel));

		foreach_ptr(Bitmapset, part, rel->spread.key)
			sender->hash_by =
				lappend_int(sender->hash_by, bms_singleton_member(part));
		leaf->type = ExchangeType(&rel->spread);
		leaf->sender = sender->id;
	}
	return leaf->id;
}

Fragments *
CutFragments(Rel *root, List *outputs)
{
	Fragments *all = palloc0(sizeof(Fragments));

	all->algebra = root->algebra;
	AddFragment(all, GatherRows(root), outputs);
	return all;
}
