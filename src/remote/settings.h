/*
 * settings.h
 *	  Settings for a transaction on a node, as lists of DefElem.
 */
#ifndef SCHEDULER_REMOTE_SETTINGS_H
#define SCHEDULER_REMOTE_SETTINGS_H

#include "nodes/pg_list.h"

/* The settings that each of a statement's transactions starts with. */
typedef struct Preamble
{
	List  *settings;
	uint64 hash;
	char  *sql; /* see PreambleSql(); NULL until it is needed */
} Preamble;

/* UTC and ISO, as with postgres_fdw. */
extern List *StandardSettings(void);

/* The caller's value of every setting that can change a query's result. */
extern List *CallerSettings(void);

/* The same, except where values printed under them would not read back. */
extern List *CallerSettingsForText(void);

/* Appends to the list.  The last value of a name counts. */
extern List *AddSetting(List *settings, const char *name, const char *value);

/* A list that puts these settings back to the session's values. */
extern List *ResetSettings(const List *settings);

/* A SELECT that sets them until the transaction or savepoint ends. */
extern char *SettingsSql(const List *settings);

/* The same, with those that every transaction of ours needs. */
extern char *TransactionSettingsSql(const List *settings);

/* The same again, but they outlast the transaction if it commits. */
extern char *SessionSettingsSql(const List *settings);

extern Preamble MakePreamble(List *settings);

/* Its TransactionSettingsSql(), made once. */
extern const char *PreambleSql(Preamble *preamble);

#endif
