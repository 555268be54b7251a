/*
 * server.h
 *	  The service's process.
 */
#ifndef SCHEDULER_SERVICE_WORKER_SERVER_H
#define SCHEDULER_SERVICE_WORKER_SERVER_H

#include "model/options.h"

/* "settings" say how nodes share their time, which is the same for all. */
extern void RunService(const Options *settings);

#endif
