/*
 * module.c
 *	  What runs when the library is loaded.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "api/call.h"
#include "api/distribute.h"
#include "catalog/catalog.h"

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 160000
extern void _PG_init(void);
#endif

void
_PG_init(void)
{
	DefineSettings();
	InitCatalog();
	DefineDistribution();
	MarkGUCPrefixReserved("scheduler");
}
