/*
 * hooks.h
 *	  Where PostgreSQL calls the planner.
 */
#ifndef SCHEDULER_PLANNER_HOOKS_H
#define SCHEDULER_PLANNER_HOOKS_H

/* Called when the library is loaded. */
extern void InstallPlanner(void);

#endif
