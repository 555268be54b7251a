/*
 * names.h
 *	  What a foreign table and its columns are called on their node.
 */
#ifndef SCHEDULER_REMOTE_NAMES_H
#define SCHEDULER_REMOTE_NAMES_H

#include "nodes/pg_list.h"

/* Looks among the options of a foreign table, column or server. */
extern char *OptionValue(List *options, const char *name, char *otherwise);

/* Qualified and quoted.  "options" are the table's. */
extern char *RemotePath(Oid table, List *options);

/* Not quoted. */
extern char *RemoteColumnName(Oid table, char *name);

#endif
