/*
 * buffers.h
 *	  Events from workers that report on their exchanges' buffers.
 *
 * With Submission.reports_buffers, rows stream under "none" as they do in an
 * engine.  An instance has "dop" pieces of work for its exchanges, which start
 * at once, block while there is nothing to read, and say when they have read it
 * all.  Receivers may be added while their senders run.
 *
 * These events take effect at the next advance.
 */
#ifndef SCHEDULER_RUNTIME_BUFFERS_H
#define SCHEDULER_RUNTIME_BUFFERS_H

#include "runtime/runtime.h"

/* How full the buffers that feed an exchange are, from 0 to 1. */
extern void RuntimeReportBuffer(RunQuery *query, int exchange,
								double utilization);
extern void RuntimeReportWritten(RunQuery *query, int fragment, int64 bytes);

/* The instance has read all that the exchange will ever bring it. */
extern void RuntimeReportDrained(RunQuery *query, int exchange, int instance);

/* Offers the fragment's blocked work again. */
extern void RuntimeUnblock(RunQuery *query, int fragment);

/* A scan or exchange, as one instance sees it. */
typedef struct InputStatus
{
	const PlanExchange *exchange; /* NULL for a scan, or once it is drained */
	bool open;	  /* the build sides that it waits for have been read */
	bool sending; /* some sender may yet produce rows */
} InputStatus;

/* Inputs are numbered from 0, build sides before probe sides. */
extern InputStatus GetInputStatus(const Attempt *attempt, int input);

#endif
