/*
 * catalog_triggers.c
 *	  What the triggers on the catalog's tables need from C.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "tcop/pquery.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "catalog/stamps.h"

PG_FUNCTION_INFO_V1(scheduler_stamp);
PG_FUNCTION_INFO_V1(scheduler_is_lone_copy);

static void
StampTuple(HeapTuple tuple, TupleDesc desc)
{
	bool  isnull;
	Datum relation_id = heap_getattr(tuple, 1, desc, &isnull);

	if (!isnull)
		StampRelation(DatumGetInt64(relation_id));
}

/*
 * A plan made for a tiny table scans all of it, and a session would keep that
 * plan, for foreign keys too, while it fills the table.  So plans on a table
 * are made again each time that it doubles.
 */
static void
ReplanIfDoubled(Relation table, HeapTuple tuple)
{
	BlockNumber page = ItemPointerGetBlockNumber(&tuple->t_self);

	if (ItemPointerGetOffsetNumber(&tuple->t_self) == FirstOffsetNumber &&
		page >= 4 && (page & (page - 1)) == 0)
		CacheInvalidateRelcache(table);
}

/* Stamps the relation in the first column or, given an argument, the nodes. */
Datum
scheduler_stamp(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	TupleDesc	 desc;

	if (!CALLED_AS_TRIGGER(fcinfo) ||
		!TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
		!TRIGGER_FIRED_AFTER(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("_stamp must be fired after each row"));
	desc = RelationGetDescr(trigger->tg_relation);

	ReplanIfDoubled(trigger->tg_relation,
					TRIGGER_FIRED_BY_UPDATE(trigger->tg_event)
						? trigger->tg_newtuple
						: trigger->tg_trigtuple);
	if (trigger->tg_trigger->tgnargs > 0)
		StampRelation(NODE_LIST_ID);
	else if (desc->natts > 0 && TupleDescAttr(desc, 0)->atttypid == INT8OID)
	{
		StampTuple(trigger->tg_trigtuple, desc);
		if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
			StampTuple(trigger->tg_newtuple, desc);
	}
	return PointerGetDatum(NULL);
}

/* Is the running command a COPY that is a transaction of its own? */
Datum
scheduler_is_lone_copy(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(ActivePortal != NULL &&
				   ActivePortal->commandTag == CMDTAG_COPY &&
				   !IsTransactionBlock());
}
