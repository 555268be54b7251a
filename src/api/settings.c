/*
 * settings.c
 *	  Options as settings, which a call's own options override.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"

#include "api/call.h"
#include "api/name_list.h"

/* Most settings are stored straight into their field of this struct. */
static Options Settings;

/* The others are kept as text, and parsed by each call. */
typedef struct TextSetting
{
	const OptionDefinition *option;
	char				   *value;
} TextSetting;

static List *TextSettings = NIL;
static bool	 SettingsAreDefined = false;

static bool
ParseSeed(const char *value, int64 *seed)
{
	char *rest;

	errno = 0;
	*seed = strtoi64(value, &rest, 10);
	return errno == 0 && *rest == '\0';
}

/*
 * The server would drop a bad value that was set before the library was loaded,
 * and an excluded node would get work.  So that one stays, and fails each call.
 */
static bool
CheckNames(char **value, void **extra, GucSource source)
{
	if (!SettingsAreDefined || IsNameList(*value))
		return true;
	GUC_check_errdetail("List syntax is invalid.");
	return false;
}

static bool
CheckSeed(char **value, void **extra, GucSource source)
{
	int64 seed;

	if (**value == '\0' || ParseSeed(*value, &seed))
		return true;
	GUC_check_errdetail("The seed must be a bigint, or empty.");
	return false;
}

static struct config_enum_entry *
EnumEntries(const char *const *choices)
{
	struct config_enum_entry *entries;
	int						  count = 0;

	while (choices[count])
		count++;
	entries = palloc0(sizeof(*entries) * (count + 1));
	for (int i = 0; i < count; i++)
		entries[i] = (struct config_enum_entry){choices[i], i, false};
	return entries;
}

static void
DefineTextSetting(const char *name, const OptionDefinition *option, int flags,
				  GucStringCheckHook check)
{
	TextSetting *setting = palloc0(sizeof(TextSetting));

	setting->option = option;
	TextSettings = lappend(TextSettings, setting);
	DefineCustomStringVariable(name, option->description,
							   DescribeScope(option->scope), &setting->value,
							   "", PGC_USERSET, flags, check, NULL, NULL);
}

static void
DefineSetting(const OptionDefinition *option)
{
	const char *name = psprintf("scheduler.%s", option->name);
	void	   *field = (char *) &Settings + option->offset;
	int			unit = option->type == OPTION_BYTES	 ? GUC_UNIT_BYTE
					   : option->type == OPTION_TIME ? GUC_UNIT_MS
													 : 0;

	switch (option->type)
	{
		case OPTION_BOOLEAN:
			DefineCustomBoolVariable(
				name, option->description, DescribeScope(option->scope), field,
				option->initial != 0, PGC_USERSET, 0, NULL, NULL, NULL);
			break;
		case OPTION_INTEGER:
		case OPTION_BYTES:
		case OPTION_TIME:
			DefineCustomIntVariable(
				name, option->description, DescribeScope(option->scope), field,
				(int) option->initial, (int) option->min, (int) option->max,
				PGC_USERSET, unit, NULL, NULL, NULL);
			break;
		case OPTION_REAL:
			DefineCustomRealVariable(name, option->description,
									 DescribeScope(option->scope), field,
									 option->initial, option->min, option->max,
									 PGC_USERSET, 0, NULL, NULL, NULL);
			break;
		case OPTION_CHOICE:
			/* Servers assert that the variable starts as its default. */
			*(int *) field = (int) option->initial;
			DefineCustomEnumVariable(
				name, option->description, DescribeScope(option->scope), field,
				(int) option->initial, EnumEntries(option->choices),
				PGC_USERSET, 0, NULL, NULL, NULL);
			break;
		case OPTION_STRING:
			DefineCustomStringVariable(name, option->description,
									   DescribeScope(option->scope), field, "",
									   PGC_USERSET, 0, NULL, NULL, NULL);
			break;
		case OPTION_NAMES:
			DefineTextSetting(name, option, GUC_LIST_INPUT, CheckNames);
			break;
		case OPTION_SEED:
			DefineTextSetting(name, option, 0, CheckSeed);
			break;
		case OPTION_QUERY_ID:
			/* As a setting, it would give many queries the same id. */
			break;
	}
}

void
DefineSettings(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	for (const OptionDefinition *option = OptionTable; option->name; option++)
		DefineSetting(option);
	SettingsAreDefined = true;
	MemoryContextSwitchTo(caller);
}

/* The settings.  Lists of names outside the scope are left empty. */
static Options *
ReadSettings(OptionScope scope)
{
	Options	 *options = palloc(sizeof(Options));
	ListCell *cell;

	*options = Settings;
	options->prefer_location = pstrdup(Settings.prefer_location);
	options->resource_group = pstrdup(Settings.resource_group);
	foreach(cell, TextSettings)
	{
		const TextSetting	   *setting = lfirst(cell);
		const OptionDefinition *option = setting->option;

		if (setting->value[0] == '\0')
			continue;
		if (option->type == OPTION_SEED)
			options->has_seed = ParseSeed(setting->value, &options->seed);
		else if (option->scope & scope)
			*(List **) ((char *) options + option->offset) =
				ReadNameSetting(option->name, setting->value);
	}
	return options;
}

Options *
SettingsAsOptions(void)
{
	return ReadSettings(0);
}

Options *
OptionsForCall(CallKind call, Jsonb *overrides)
{
	Options *options = ReadSettings(SCOPE_OF_CALLS(1 << call));
	JsonItem root;

	if (overrides == NULL)
		return options;
	JsonRoot(overrides, "options", &root);
	ApplyOptions(options, &root);
	WarnOfUnreadOptions(&root, call, options->policy);
	return options;
}
