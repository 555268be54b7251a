/*
 * control.h
 *	  Starting the service and finding it.
 */
#ifndef SCHEDULER_SERVICE_CONTROL_H
#define SCHEDULER_SERVICE_CONTROL_H

#include "storage/dsm.h"
#include "storage/shm_mq.h"

/* For backends. */
extern bool ServiceIsRunning(void);
extern bool IntroduceChannel(dsm_segment *segment, shm_mq *requests);
extern void AnnounceNodeChangeAtEnd(void);

/* For the service. */
extern bool			ClaimService(void);
extern dsm_segment *AcceptChannel(void);
extern bool			NodeChangeWasAnnounced(void);

#endif
