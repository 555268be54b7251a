/*
 * partial.c
 *	  Splitting aggregates into a step for each instance and a final one.
 *
 * Nodes cannot return an aggregate's internal state, so both steps are ordinary
 * aggregates.  Results keep their exact types and scales: PostgreSQL's own
 * avg() is the same division of the same sum.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_func.h"
#include "parser/parse_oper.h"
#include "parser/parser.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "planner/algebra/equality.h"
#include "planner/rules/rules.h"

typedef struct Split
{
	Rel	 *input;
	List *computed; /* what must be added to its columns first */
	Rel	  partial;
	Rel	  final;
	bool  adds_distinct_counts;
} Split;

/* Aggregates that give their result when applied to their partial results. */
static const char *const SelfCombining[] = {"sum",		"min",	   "max",
											"bool_and", "bool_or", "every",
											"bit_and",	"bit_or",  "bit_xor"};

static ParseState *
Parser(void)
{
	ParseState *parser = make_parsestate(NULL);

	parser->p_expr_kind = EXPR_KIND_SELECT_TARGET;
	return parser;
}

Aggref *
MakeAggregate(const char *name, Node *arg, Expr *filter)
{
	List   *qualified = SystemFuncName(pstrdup(name));
	Aggref *call = castNode(
		Aggref,
		ParseFuncOrColumn(
			Parser(), qualified, list_make1(arg), NULL,
			makeFuncCall(qualified, NIL, COERCE_EXPLICIT_CALL, -1), false, -1));

	call->aggfilter = filter;
	call->inputcollid = exprCollation(arg);
	call->aggcollid =
		type_is_collatable(call->aggtype) ? call->inputcollid : InvalidOid;
	return call;
}

static Node *
Cast(Node *expr, Oid type)
{
	return coerce_to_target_type(NULL, expr, exprType(expr), type, -1,
								 COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
}

/* Has a step compute an aggregate, unless it does already; returns its Var. */
static Node *
AddAggregate(Rel *step, Aggref *call)
{
	int column;

	foreach_node(TargetEntry, target, step->targets)
	{
		if (equal(target->expr, call))
			return ColumnVar(step->algebra, (int) target->ressortgroupref);
	}
	column = NewColumnLike(step->algebra, get_func_name(call->aggfnoid),
						   (Node *) call);
	step->targets = lappend(step->targets, Define(column, call));
	return ColumnVar(step->algebra, column);
}

static Node *
Combine(Split *split, Aggref *partial, const char *name)
{
	return AddAggregate(
		&split->final,
		MakeAggregate(name, AddAggregate(&split->partial, partial), NULL));
}

/* There may be no instance at all, and the sum of no counts is NULL. */
static Node *
CombineCounts(Split *split, Aggref *partial)
{
	return OrZero(Cast(Combine(split, partial, "sum"), INT8OID));
}

static Node *
SplitAverage(Split *split, Aggref *call)
{
	Node *arg = (Node *) linitial_node(TargetEntry, call->args)->expr;
	Node *count =
		CombineCounts(split, MakeAggregate("count", arg, call->aggfilter));
	Node *sum;

	if (exprType(arg) == FLOAT4OID)
		arg = Cast(arg, FLOAT8OID);
	sum = Combine(split, MakeAggregate("sum", arg, call->aggfilter), "sum");
	count = Cast(count, call->aggtype == NUMERICOID ? NUMERICOID : FLOAT8OID);
	return (Node *) make_op(Parser(), SystemFuncName("/"), sum, count, NULL,
							-1);
}

static int
InputColumn(Split *split, Node *expr)
{
	int column = AsColumn(expr);

	if (column == 0)
	{
		column = NewColumnLike(split->input->algebra, "expr", expr);
		split->computed = lappend(split->computed, Define(column, expr));
	}
	return column;
}

static Node *
AddPartialKey(Split *split, Node *expr)
{
	int column = InputColumn(split, expr);

	if (!bms_is_member(column, KeyColumns(split->partial.keys)))
		split->partial.keys =
			lappend(split->partial.keys, GroupKey(column, exprType(expr)));
	return ColumnVar(split->input->algebra, column);
}

/* The first step only removes duplicates, by grouping by the argument too. */
static Node *
SplitDistinct(Split *split, Aggref *call)
{
	call = copyObject(call);
	foreach_node(TargetEntry, arg, call->args)
	{
		if (!OidIsValid(HashFamily(exprType((Node *) arg->expr))))
			return NULL;

		/* A key is computed for every row, even one that FILTER drops. */
		if (call->aggfilter != NULL &&
			!AsColumn(StripRelabel((Node *) arg->expr)))
			return NULL;
		arg->expr = (Expr *) AddPartialKey(split, (Node *) arg->expr);
	}
	if (call->aggfilter != NULL)
		call->aggfilter =
			(Expr *) AddPartialKey(split, (Node *) call->aggfilter);
	return AddAggregate(&split->final, call);
}

/*
 * No value of the hash key is in two instances, so their counts of its distinct
 * values add up.  Those of two groups within an instance do not.
 */
static bool
DistinctCountsAddUp(const Rel *group, const Rel *input)
{
	foreach_node(TargetEntry, target, group->targets)
	{
		Aggref *call = (Aggref *) target->expr;
		Node   *arg;

		if (!IsA(call, Aggref) || call->aggdistinct == NIL)
			continue;
		arg =
			StripRelabel((Node *) linitial_node(TargetEntry, call->args)->expr);
		if (call->aggfnoid != F_COUNT_ANY ||
			!KeyIsAmong(input, bms_make_singleton(AsColumn(arg))))
			return false;
	}
	return group->sets == NIL;
}

/* An expression of the final step's columns, or NULL. */
static Node *
SplitAggregate(Split *split, Aggref *call)
{
	const char *name = get_func_name(call->aggfnoid);

	if (call->aggfnoid >= FirstGenbkiObjectId ||
		call->aggkind != AGGKIND_NORMAL || call->aggorder != NIL)
		return NULL;
	if (strcmp(name, "count") == 0 &&
		(call->aggdistinct == NIL || split->adds_distinct_counts))
		return CombineCounts(split, call);
	if (call->aggdistinct != NIL)
		return SplitDistinct(split, call);
	if (strcmp(name, "avg") == 0)
		return SplitAverage(split, call);
	for (int i = 0; i < lengthof(SelfCombining); i++)
	{
		if (strcmp(name, SelfCombining[i]) == 0)
			return Cast(Combine(split, call, name), call->aggtype);
	}
	return NULL;
}

bool
SplitGrouping(const Rel *group, Rel *input, TwoSteps *steps)
{
	Split split = {
		input,
		.partial = {REL_GROUP, input->algebra, .keys = list_copy(group->keys)},
		.final = {REL_GROUP, input->algebra, .keys = group->keys,
				  .sets = group->sets},
		.adds_distinct_counts = DistinctCountsAddUp(group, input)};

	steps->results = NIL;
	foreach_node(TargetEntry, target, group->targets)
	{
		Node *result;

		/* The others are the keys and GROUPING() of grouping sets. */
		if (!IsA(target->expr, Aggref))
		{
			split.final.targets = lappend(split.final.targets, target);
			continue;
		}
		result = SplitAggregate(&split, (Aggref *) target->expr);
		if (result == NULL)
			return false;
		steps->results = lappend(steps->results,
								 Define((int) target->ressortgroupref, result));
	}

	split.partial.left = MakeProject(input, split.computed);
	split.final.left = steps->partial = MakeRel(split.partial);
	steps->final = MakeRel(split.final);
	return true;
}
