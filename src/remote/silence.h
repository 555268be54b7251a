/*
 * silence.h
 *	  Telling a frozen node from a long query, or from a pooler's queue.
 */
#ifndef SCHEDULER_REMOTE_SILENCE_H
#define SCHEDULER_REMOTE_SILENCE_H

#include "remote/site.h"

/* When a silence of the site's is next to be looked into, or DT_NOEND. */
extern TimestampTz NextSilenceCheck(const Site *site);

/* Call it only if, at "now" or later, the sockets had nothing to read. */
extern void CheckSilences(Site *site, TimestampTz now);

/* Takes the site's probe forward, and acts on what it has found. */
extern void TendProbe(Site *site);

#endif
