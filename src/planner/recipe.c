/*
 * recipe.c
 *	  From fragments to a list of nodes, and from that to a plan that can run.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "planner/recipe.h"
#include "planner/rules/spread.h"

List *
PackRecipe(const Fragments *fragments)
{
	Algebra *algebra = fragments->algebra;
	Recipe	 recipe = {0};

	recipe.plan =
		makeConst(JSONBOID, -1, InvalidOid, -1,
				  JsonbPGetDatum(PlanForScan(fragments)), false, false);
	recipe.user = makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
							ObjectIdGetDatum(algebra->user), false, true);
	for (int id = 0; id <= fragments->nleaves; id++)
	{
		recipe.tables = lappend_oid(recipe.tables, InvalidOid);
		recipe.filters = lappend(recipe.filters, NIL);
	}
	foreach_ptr(Fragment, fragment, fragments->fragments)
	{
		/* The root's query is planned with the statement. */
		bool supplied = fragment->id > 0 && IsSingle(fragment->rel);

		recipe.queries =
			lappend(recipe.queries, supplied ? fragment->query : NULL);
		foreach_ptr(FragmentLeaf, leaf, fragment->leaves)
		{
			if (leaf->type != NULL)
				continue;
			lfirst_oid(list_nth_cell(recipe.tables, leaf->id)) =
				leaf->rel->source->table->relid;
			lfirst(list_nth_cell(recipe.filters, leaf->id)) = leaf->quals;
		}
	}
	foreach_ptr(char, name, algebra->rules)
		recipe.rewrites = list_append_unique(recipe.rewrites, makeString(name));

	return lappend(list_make5(recipe.plan, recipe.queries, recipe.tables,
							  recipe.filters, recipe.rewrites),
				   recipe.user);
}

Recipe
UnpackRecipe(List *packed)
{
	return (Recipe){list_nth(packed, 0), list_nth(packed, 1),
					list_nth(packed, 2), list_nth(packed, 3),
					list_nth(packed, 4), list_nth(packed, 5)};
}

QueryPlan *
InstantiatePlan(const Recipe *recipe, List *values)
{
	QueryPlan *plan = ParsePlan(DatumGetJsonbP(recipe->plan->constvalue));

	for (int i = 0; i < plan->nscans; i++)
	{
		PlanScan		   *scan = plan->scans[i];
		Oid					relid = list_nth_oid(recipe->tables, scan->id);
		List			   *filter = list_nth(recipe->filters, scan->id);
		const ShardedTable *table = FindShardedTable(relid);

		if (table == NULL || table->obstacle != NULL ||
			strcmp(table->relation, scan->relation) != 0)
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("the shards of table \"%s\" have changed since the "
						   "statement was planned",
						   get_rel_name(relid)),
					errhint("Run the statement again."));
		if (filter != NIL)
			scan->nshards =
				PruneShards(table, BindParams(filter, values), &scan->shards);
	}
	return plan;
}
