/*
 * prepare.h
 *	  From a plan whose fragments are SQL to its program.
 */
#ifndef SCHEDULER_EXECUTE_PREPARE_H
#define SCHEDULER_EXECUTE_PREPARE_H

#include "execute/program.h"

/* The program is in the current memory context. */
extern Program *PrepareProgram(const PlanCall *call);

#endif
