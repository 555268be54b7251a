/*
 * spread.h
 *	  Refusing a plan whose rows are spread so that it would give wrong ones.
 */
#ifndef SCHEDULER_EXECUTE_SPREAD_H
#define SCHEDULER_EXECUTE_SPREAD_H

#include "execute/program.h"

/* Every stage must have its columns. */
extern void CheckSpreads(const Program *program);

#endif
