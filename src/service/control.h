/*
 * control.h
 *	  Starting the service and finding it.
 */
#ifndef SCHEDULER_SERVICE_CONTROL_H
#define SCHEDULER_SERVICE_CONTROL_H

#include "storage/dsm.h"
#include "storage/shm_mq.h"

/*
 * Channels are spread over this many bells.  The service looks only at those
 * whose bell has rung, so quiet backends cost it nothing.
 */
#define BELLS 64

static inline int
BellOfChannel(dsm_segment *segment)
{
	/* Handles are random, but for their lowest bit. */
	return (dsm_segment_handle(segment) >> 1) % BELLS;
}

/* For backends. */
extern void FindControl(void);
extern bool ServiceIsRunning(void);
extern bool IntroduceChannel(dsm_segment *segment, shm_mq *commands);
extern void RingBell(dsm_segment *segment);
extern void AnnounceNodeChangeAtEnd(void);

/* Sleeps for about 10 ms, and checks for interrupts. */
extern void Nap(void);

/* For the service. */
extern bool			ClaimService(void);
extern dsm_segment *AcceptChannel(void);
extern uint64		RungBells(void); /* since the last call, a bit for each */
extern bool			NodeChangeWasAnnounced(void);

#endif
