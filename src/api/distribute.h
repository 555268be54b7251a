/*
 * distribute.h
 *	  Ordinary SQL, distributed.
 */
#ifndef SCHEDULER_API_DISTRIBUTE_H
#define SCHEDULER_API_DISTRIBUTE_H

/* Defines the setting and installs the hooks, when the library is loaded. */
extern void DefineDistribution(void);

#endif
