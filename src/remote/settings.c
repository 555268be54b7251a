/*
 * settings.c
 *	  The settings that nodes are given.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"

#include "remote/settings.h"

/* Not search_path: the nodes have schemas of their own. */
static const char *const settings_that_change_results[] = {
	"timezone",
	"timezone_abbreviations",
	"datestyle",
	"intervalstyle",
	"extra_float_digits",
	"bytea_output",
	"xmlbinary",
	"xmloption",
	"lc_monetary",
	"lc_numeric",
	"lc_time",
	"default_text_search_config",
	"quote_all_identifiers",
};

List *
AddSetting(List *settings, const char *name, const char *value)
{
	return lappend(
		settings,
		makeDefElem(pstrdup(name), (Node *) makeString(pstrdup(value)), -1));
}

List *
StandardSettings(void)
{
	List *settings = AddSetting(NIL, "timezone", "UTC");

	settings = AddSetting(settings, "datestyle", "ISO");
	settings = AddSetting(settings, "intervalstyle", "postgres");
	return AddSetting(settings, "extra_float_digits", "3");
}

List *
CallerSettings(void)
{
	List *settings = NIL;

	for (int i = 0; i < lengthof(settings_that_change_results); i++)
	{
		const char *name = settings_that_change_results[i];

		settings =
			AddSetting(settings, name, GetConfigOption(name, false, false));
	}
	return settings;
}

/*
 * Other date styles print a zone's abbreviation, which can be ambiguous.
 * Setting the style alone keeps the order of day and month.
 */
List *
CallerSettingsForText(void)
{
	List *settings = AddSetting(CallerSettings(), "datestyle", "ISO");

	return AddSetting(settings, "extra_float_digits", "3");
}

List *
ResetSettings(const List *settings)
{
	List	 *resets = NIL;
	ListCell *cell;

	foreach(cell, settings)
		resets = lappend(
			resets, makeDefElem(lfirst_node(DefElem, cell)->defname, NULL, -1));
	return resets;
}

/* A FROM item, with the columns "key" and "value". */
static char *
PairsSql(const List *settings)
{
	StringInfoData members;
	ListCell	  *cell;

	initStringInfo(&members);
	foreach(cell, settings)
	{
		DefElem *setting = lfirst_node(DefElem, cell);

		if (members.len > 0)
			appendStringInfoChar(&members, ',');
		escape_json(&members, setting->defname);
		appendStringInfoChar(&members, ':');
		if (setting->arg != NULL)
			escape_json(&members, defGetString(setting));
		else
			appendStringInfoString(&members, "null");
	}
	return psprintf("pg_catalog.json_each_text(%s)",
					quote_literal_cstr(psprintf("{%s}", members.data)));
}

/* Most are right already, and some are slow to set: one reads a file. */
char *
SettingsSql(const List *settings)
{
	return psprintf(
		"SELECT pg_catalog.set_config(key, value, true) FROM %s"
		" WHERE pg_catalog.current_setting(key, true) IS DISTINCT FROM value",
		PairsSql(settings));
}

/*
 * The node must find literals where we did, read arrays as they were printed,
 * and notice when we hang up.  A connection that holds a snapshot may be idle
 * for long.  Keepalives end the session if the network is cut; on a Unix socket
 * they are ignored.
 */
static List *
WithOwnSettings(const List *settings)
{
	List *all = list_copy(settings);

	all = AddSetting(all, "standard_conforming_strings", "on");
	all = AddSetting(all, "array_nulls", "on");
	all = AddSetting(all, "client_connection_check_interval", "50ms");
	all = AddSetting(all, "idle_in_transaction_session_timeout", "0");
	all = AddSetting(all, "tcp_keepalives_idle", "10");
	return AddSetting(all, "tcp_keepalives_interval", "5");
}

char *
TransactionSettingsSql(const List *settings)
{
	return SettingsSql(WithOwnSettings(settings));
}

/* Even one that is right is set, or a reload on the node could change it. */
char *
SessionSettingsSql(const List *settings)
{
	return psprintf("SELECT pg_catalog.set_config(key, value, false) FROM %s",
					PairsSql(WithOwnSettings(settings)));
}

static uint64
HashString(const char *string, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) string,
							   (int) strlen(string), seed);
}

Preamble
MakePreamble(List *settings)
{
	Preamble  preamble = {.settings = settings, .hash = 1};
	ListCell *cell;

	foreach(cell, settings)
	{
		DefElem *setting = lfirst_node(DefElem, cell);

		preamble.hash = HashString(defGetString(setting),
								   HashString(setting->defname, preamble.hash));
	}
	return preamble;
}

const char *
PreambleSql(Preamble *preamble)
{
	if (preamble->sql == NULL)
		preamble->sql = TransactionSettingsSql(preamble->settings);
	return preamble->sql;
}
