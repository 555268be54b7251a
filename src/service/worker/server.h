/*
 * server.h
 *	  The service's process.
 */
#ifndef SCHEDULER_SERVICE_WORKER_SERVER_H
#define SCHEDULER_SERVICE_WORKER_SERVER_H

#include "model/options.h"

/* "settings" size the nodes' executors, which all queries share. */
extern void RunService(const Options *settings);

#endif
