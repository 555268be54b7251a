/*
 * switch.h
 *	  Pointing a foreign table at another server while it is being read.
 */
#ifndef SCHEDULER_SHARDS_SWITCH_H
#define SCHEDULER_SHARDS_SWITCH_H

/* The caller has checked its rights, and blocked the table's writers. */
extern void SwitchServer(Oid table, Oid server);

/* Waits until no transaction can read the foreign table's former server. */
extern void AwaitOldReaders(Oid table);

/* Makes sure that no commit that we can see is lost in a crash. */
extern void FlushCommits(void);

#endif
