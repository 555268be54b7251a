/*
 * local.h
 *	  Running a coordinator fragment in the calling backend.
 */
#ifndef SCHEDULER_EXECUTE_LOCAL_H
#define SCHEDULER_EXECUTE_LOCAL_H

#include "execute/program.h"
#include "execute/spool.h"

extern void RunLocally(const Program *program, const Stage *stage,
					   const PrivateLease *lease, Output *output);

#endif
