/*
 * matches.c
 *	  Rule: a subquery reads only the rows that match its outer row.
 *
 * Exchanged rows have no index, so a correlated filter would read them all for
 * each outer row.  If it has equalities, there are two ways around that.  The
 * outer rows go to the buckets of a table, and use its indexes.  Or the rows
 * are grouped into arrays, and a join gives each outer row its own.  Either
 * way the rest of the subquery stays as it is, with its limits and its errors.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "planner/algebra/equality.h"
#include "planner/algebra/shippable.h"
#include "planner/rewrite/rewrite.h"
#include "planner/rules/rules.h"

/* Under a guard, an outer row's expression must not be computed ahead of it. */
static List *
UsableEqualities(const Rel *filter, const Host *host)
{
	List *usable = NIL;

	foreach_ptr(Equality, equality,
				EqualitiesBetween(filter->quals, host->rel->columns,
								  filter->left->columns))
	{
		if (!host->guarded || AsColumn(equality->left))
			usable = lappend(usable, equality);
	}
	return usable;
}

/* The outer rows, moved to the buckets where their matches are; or NULL. */
static Rel *
GoToTable(Rel *outer, const Rel *input, List *equalities)
{
	const Rel *table = input->kind == REL_FILTER ? input->left : input;
	List	  *key = MatchKey(input, equalities);

	if (table->kind != REL_SHARDED || key == NIL || !CanSendRows(outer))
		return NULL;
	foreach_ptr(Node, part, key)
	{
		if (!AsColumn(part))
			return NULL;
	}
	return ShuffleRows(outer, key, input);
}

/* Defines arrays of the columns, and the columns again as their elements. */
static bool
DefineArrays(Algebra *algebra, const Bitmapset *columns, List **arrays,
			 List **elements)
{
	foreach_int(column, ColumnList(columns))
	{
		Var		 *var = GetColumn(algebra, column)->var;
		Aggref	 *call;
		FuncExpr *unnest;
		int		  array;

		if (!OidIsValid(get_array_type(var->vartype)) ||
			type_is_array_domain(var->vartype) ||
			get_typtype(var->vartype) == TYPTYPE_PSEUDO)
			return false;
		call = MakeAggregate("array_agg", (Node *) var, NULL);
		array = NewColumnLike(algebra, "matches", (Node *) call);
		unnest =
			makeFuncExpr(F_UNNEST_ANYARRAY, var->vartype,
						 list_make1(ColumnVar(algebra, array)), var->varcollid,
						 var->varcollid, COERCE_EXPLICIT_CALL);
		unnest->funcretset = true;
		*arrays = lappend(*arrays, Define(array, call));
		*elements = lappend(*elements, Define(column, unnest));
	}
	return true;
}

/*
 * The outer rows with arrays of their matches, or NULL.  *filter then reads
 * those arrays.
 */
static Rel *
JoinToArrays(const Host *host, Rel **filter, List *equalities)
{
	Rel		  *input = (*filter)->left;
	Rel		  *join = host->rel;
	Rel		   unnest = {REL_UNNEST};
	List	  *arrays = NIL;
	List	  *quals = NIL;
	List	  *rest;
	Bitmapset *read;
	Rel		  *groups;

	foreach_ptr(Equality, equality, equalities)
		quals = lappend(quals, equality->qual);
	rest = list_difference_ptr((*filter)->quals, quals);
	read = bms_int_members(bms_add_members(ColumnsIn(rest), (*filter)->columns),
						   input->columns);

	/* If none is read, the number of rows still counts. */
	if (bms_is_empty(read))
		read = ColumnsIn(((Equality *) linitial(equalities))->right);
	if (OrderOf(input) != NIL ||
		!DefineArrays(input->algebra, read, &arrays, &unnest.targets) ||
		!JoinToGroups(&join, MakeFilter(input, quals), arrays, NIL))
		return NULL;

	unnest.left = MakeRel((Rel){REL_ROW, input->algebra});
	*filter = Narrow(MakeFilter(MakeRel(unnest), rest), (*filter)->columns);
	groups = host->distribute(join->right);
	join = host->stays ? PlaceOnCoordinator(join, host->rel, groups)
					   : PlaceJoin(join, host->rel, groups);
	return Narrow(join, bms_union(host->rel->columns, ColumnsDefined(arrays)));
}

Rel *
MeetMatches(Rel *filter, Host *host)
{
	List *equalities = UsableEqualities(filter, host);
	Rel	 *over_arrays = filter;
	Rel	 *moved;
	Rel	 *joined;

	if (equalities == NIL || HashedAlike(host->rel, filter->left, equalities))
		return filter;
	moved = host->stays ? NULL : GoToTable(host->rel, filter->left, equalities);
	joined = JoinToArrays(host, &over_arrays, equalities);
	if (moved == NULL && joined == NULL)
		return filter;

	host->rel = Cheaper(moved, joined);
	NoteRewrite(filter->algebra, host->rel == moved
									 ? "outer rows shuffled to subquery"
									 : "subquery reads arrays of matches");
	return host->rel == moved ? filter : over_arrays;
}
