/*
 * scenario.c
 *	  One node's dispatcher, run through a script.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/json_reader.h"
#include "runtime/dispatcher.h"
#include "simulator/events.h"
#include "simulator/scenario.h"

#define MAX_SETTING 1000000
#define MAX_MULTIPLIER 100

typedef struct Scenario
{
	Clock	   clock;
	Dispatcher dispatcher;
	int		   runners;
	int		   idle_runners;
	List	  *quanta;

	int					 ntasks;
	struct ScriptedTask *tasks; /* sorted by id */
} Scenario;

typedef struct ScriptedTask
{
	const char *id;
	int			position; /* in the input */
	double		utilization;
	Account		account;
	DriverSet	drivers;
} ScriptedTask;

typedef struct Step
{
	int64 run;
	int64 block;
} Step;

typedef struct ScriptedSplit
{
	Event			 event; /* its arrival, end of quantum or unblocking */
	Driver			 driver;
	Scenario		*scenario;
	const char		*id;
	ScriptedTask	*task;
	bool			 intermediate;
	Step			*step; /* the current one */
	Step			*last_step;
	ScriptedQuantum *quantum;
} ScriptedSplit;

static int
CompareTasks(const void *a, const void *b)
{
	return strcmp(((const ScriptedTask *) a)->id,
				  ((const ScriptedTask *) b)->id);
}

static void
Arrive(Event *event)
{
	ScriptedSplit *split = (ScriptedSplit *) event;

	AddDriver(&split->task->drivers, &split->driver, !split->intermediate);
}

static void
Unblock(Event *event)
{
	UnblockDriver(&((ScriptedSplit *) event)->driver);
}

static void
EndQuantum(Event *event)
{
	ScriptedSplit *split = (ScriptedSplit *) event;
	Scenario	  *scenario = split->scenario;
	const Step	  *step = split->step++;

	ChargeDriver(&split->driver, step->run, split->task->utilization);
	split->quantum->after = split->task->account.rank;
	if (step == split->last_step)
		FinishDriver(&split->driver, split->task->utilization);
	else if (step->block == 0)
		YieldDriver(&split->driver);
	else
	{
		BlockDriver(&split->driver);
		ScheduleEvent(&scenario->clock, event, step->block, Unblock);
	}
	memcpy(split->quantum->level_times, scenario->dispatcher.queue.time,
		   sizeof(split->quantum->level_times));
	scenario->idle_runners++;
}

static void
FillRunners(Scenario *scenario)
{
	while (scenario->idle_runners > 0 &&
		   DispatcherHasWork(&scenario->dispatcher))
	{
		Driver		  *driver = TakeDriver(&scenario->dispatcher);
		ScriptedSplit *split =
			(ScriptedSplit *) ((char *) driver -
							   offsetof(ScriptedSplit, driver));

		ScheduleEvent(&scenario->clock, &split->event, split->step->run,
					  EndQuantum);
		split->quantum = palloc(sizeof(ScriptedQuantum));
		*split->quantum = (ScriptedQuantum){.split = split->id,
											.start = scenario->clock.now,
											.end = split->event.time,
											.taken = driver->entry.rank};
		scenario->quanta = lappend(scenario->quanta, split->quantum);
		scenario->idle_runners--;
	}
}

static int
ReadSetting(const JsonItem *object, const char *key, int absent)
{
	return (int) JsonIntegerMember(object, key, 1, MAX_SETTING, absent);
}

static void
ReadConfig(Scenario *scenario, const JsonItem *root)
{
	static const char *const members[] = {
		"runners",		"min_drivers", "guaranteed_per_task",
		"max_per_task", "multiplier",  NULL};
	DispatcherConfig config = {0};
	JsonItem		 item;

	/* The root has none of these members, so it stands in for an empty one. */
	if (JsonMember(root, "config", &item))
		JsonCheckMembers(&item, members);
	else
		item = *root;
	scenario->runners = ReadSetting(&item, "runners", 1);
	config.min_drivers =
		ReadSetting(&item, "min_drivers", 2 * scenario->runners);
	config.guaranteed_per_set = ReadSetting(&item, "guaranteed_per_task", 3);
	config.max_per_set = (int) JsonIntegerMember(&item, "max_per_task", 1,
												 PG_INT32_MAX, PG_INT32_MAX);
	config.multiplier =
		JsonRealMember(&item, "multiplier", 1, MAX_MULTIPLIER, 2);
	DispatcherInit(&scenario->dispatcher, &config, CurrentMemoryContext);
}

static char *
ReadName(const JsonItem *object, const char *key)
{
	JsonItem member;

	JsonRequiredMember(object, key, &member);
	return JsonString(&member);
}

static void
ReadTasks(Scenario *scenario, const JsonItem *root)
{
	static const char *const members[] = {"id", "initial_concurrency",
										  "utilization", NULL};
	JsonItem				 array;
	JsonItem				 item;
	ScriptedTask			*tasks;

	JsonRequiredMember(root, "tasks", &array);
	scenario->ntasks = JsonArrayLength(&array);
	tasks = scenario->tasks = palloc0(sizeof(ScriptedTask) * scenario->ntasks);
	for (int i = 0; i < scenario->ntasks; i++)
	{
		CHECK_FOR_INTERRUPTS();
		JsonElement(&array, i, &item);
		JsonCheckMembers(&item, members);
		tasks[i].id = ReadName(&item, "id");
		tasks[i].position = i;
		tasks[i].utilization =
			JsonRealMember(&item, "utilization", 0, 1, STEADY_UTILIZATION);
	}

	/* A task must not move once it is set up, so sort first. */
	qsort(tasks, scenario->ntasks, sizeof(ScriptedTask), CompareTasks);
	for (int i = 0; i < scenario->ntasks; i++)
	{
		JsonElement(&array, tasks[i].position, &item);
		if (i > 0 && CompareTasks(&tasks[i - 1], &tasks[i]) == 0)
			ereport(ERROR, errjson(&item, "two tasks have the id \"%s\"",
								   tasks[i].id));
		DriverSetInit(
			&tasks[i].drivers, &scenario->dispatcher, &tasks[i].account,
			ReadSetting(&item, "initial_concurrency", scenario->runners));
		tasks[i].drivers.turn = tasks[i].position;
	}
}

static void
ReadSteps(ScriptedSplit *split, const JsonItem *object)
{
	JsonItem array;
	int		 count;

	JsonRequiredMember(object, "steps", &array);
	count = JsonArrayLength(&array);
	if (count == 0)
		ereport(ERROR, errjson(&array, "expected at least one step"));
	split->step = palloc(sizeof(Step) * count);
	split->last_step = &split->step[count - 1];
	for (int i = 0; i < count; i++)
	{
		JsonItem pair;
		JsonItem time;

		CHECK_FOR_INTERRUPTS();
		JsonElement(&array, i, &pair);
		if (JsonArrayLength(&pair) != 2)
			ereport(ERROR, errjson(&pair, "expected [run_ms, block_ms]"));
		JsonElement(&pair, 0, &time);
		split->step[i].run = JsonInteger(&time, 0, MAX_INPUT_MS) * NS_PER_MS;
		JsonElement(&pair, 1, &time);
		split->step[i].block = JsonInteger(&time, 0, MAX_INPUT_MS) * NS_PER_MS;
	}
}

static void
ReadSplit(Scenario *scenario, const JsonItem *item)
{
	static const char *const members[] = {"id",			  "task",  "arrival_ms",
										  "intermediate", "steps", NULL};
	ScriptedSplit			*split = palloc0(sizeof(ScriptedSplit));
	ScriptedTask			 wanted;

	JsonCheckMembers(item, members);
	split->scenario = scenario;
	split->id = ReadName(item, "id");
	wanted.id = ReadName(item, "task");
	split->task = bsearch(&wanted, scenario->tasks, scenario->ntasks,
						  sizeof(ScriptedTask), CompareTasks);
	if (split->task == NULL)
		ereport(ERROR, errjson(item, "there is no task \"%s\"", wanted.id));
	split->intermediate = JsonBooleanMember(item, "intermediate", false);
	ReadSteps(split, item);
	ScheduleEvent(&scenario->clock, &split->event,
				  JsonIntegerMember(item, "arrival_ms", 0, MAX_INPUT_MS, 0) *
					  NS_PER_MS,
				  Arrive);
}

List *
RunScenario(Jsonb *jsonb)
{
	static const char *const members[] = {
		"name", "about", "config", "tasks", "splits", "expected", NULL};
	Scenario scenario = {0};
	JsonItem root;
	JsonItem splits;

	JsonRoot(jsonb, "scenario", &root);
	JsonCheckMembers(&root, members);
	ClockInit(&scenario.clock, 0);
	ReadConfig(&scenario, &root);
	ReadTasks(&scenario, &root);
	JsonRequiredMember(&root, "splits", &splits);
	for (int i = 0; i < JsonArrayLength(&splits); i++)
	{
		JsonItem item;

		JsonElement(&splits, i, &item);
		ReadSplit(&scenario, &item);
	}

	scenario.idle_runners = scenario.runners;
	while (FireNextEvent(&scenario.clock))
		FillRunners(&scenario);
	return scenario.quanta;
}
