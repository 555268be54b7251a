/*
 * call.h
 *	  What the SQL entry points share: their options, and their problem.
 */
#ifndef SCHEDULER_API_CALL_H
#define SCHEDULER_API_CALL_H

#include "schedule/bind/problem.h"

/* Registers every option as a setting; called when the library is loaded. */
extern void DefineSettings(void);

/* The settings alone, less those that name nodes.  Not yet finished. */
extern Options *SettingsAsOptions(void);

/*
 * The settings, overridden by the members of "overrides", which may be NULL.
 * A member that this kind of call does not read draws a warning.
 */
extern Options *OptionsForCall(CallKind call, Jsonb *overrides);

/* Gives unfinished options a random query id, unless they have one. */
extern void DrawQueryId(Options *options);

/* Loads what the plan reads from the catalog, and binds the plan to it. */
extern Problem *LoadProblem(const QueryPlan *plan, const Options *options);

/* All of the above, for a function that takes (plan jsonb, options jsonb). */
extern Problem *CallProblem(Jsonb *plan, Jsonb *overrides);

#endif
