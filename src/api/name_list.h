/*
 * name_list.h
 *	  Settings that list names: nodes, locations or labels.
 */
#ifndef SCHEDULER_API_NAME_LIST_H
#define SCHEDULER_API_NAME_LIST_H

#include "nodes/pg_list.h"

/* Is this a list of names, each perhaps in double quotes, between commas? */
extern bool IsNameList(const char *value);

/* The names in a setting, read in the light of the catalog; or an error. */
extern List *ReadNameSetting(const char *option, const char *value);

#endif
