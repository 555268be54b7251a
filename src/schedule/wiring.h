/*
 * wiring.h
 *	  Who sends rows to whom.
 *
 * Nothing is stored.  Every answer follows from the instances that exist, so
 * all senders into a fragment agree, and stay right as the runtime adds more.
 */
#ifndef SCHEDULER_SCHEDULE_WIRING_H
#define SCHEDULER_SCHEDULE_WIRING_H

#include "schedule/schedule.h"

/* An entry of a sender's list. */
typedef struct Destination
{
	const FragmentSchedule *fragment;
	int32 instance; /* NO_INSTANCE: a pruned bucket, whose rows are dropped */
	int32 driver;	/* or NO_DRIVER */
} Destination;

/* The instances that each receiving instance hears from. */
extern int SenderCount(const Schedule *schedule, const PlanExchange *exchange);

/* The length of a sender's list for the exchange. */
extern int DestinationCount(const Schedule	   *schedule,
							const PlanExchange *exchange);

/* The entries of all lists, counting once a list that senders share. */
extern int64 TotalDestinations(const Schedule *schedule);

/* The sending instance matters only under multicast. */
extern Destination GetDestination(const Schedule	 *schedule,
								  const PlanExchange *exchange,
								  int from_instance, int ordinal);

/* A destination, and its place in a fragment's lists. */
typedef struct ListEntry
{
	const PlanFragment *sender;
	int from_instance; /* NO_INSTANCE: all instances share the list */
	const PlanExchange *exchange;
	int					ordinal;
	Destination			to;
} ListEntry;

typedef void (*ListVisitor)(void *arg, const Schedule *schedule,
							const ListEntry *entry);

extern void VisitDestinations(const Schedule		 *schedule,
							  const FragmentSchedule *fragment,
							  ListVisitor visit, void *arg);

/* Each instance of a fragment has one output buffer for each reader. */
extern BufferKind OutputBufferKind(const PlanFragment *fragment);
extern int		  OutputBufferCount(const Schedule	   *schedule,
									const PlanFragment *fragment);

#endif
