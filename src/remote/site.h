/*
 * site.h
 *	  A fanout's dealings with one node.
 */
#ifndef SCHEDULER_REMOTE_SITE_H
#define SCHEDULER_REMOTE_SITE_H

#include "model/options.h"
#include "remote/conversation.h"

/* What the sites of one fanout share. */
typedef struct Statement
{
	const Options *options;
	Preamble	   preamble;
	TimestampTz began_at;  /* the client's statement, which nested ones share */
	bool		for_loans; /* will its connections be taken over? */
	bool		shares_snapshots;
	bool		reserved;		 /* does it hold them until it ends? */
	int			npermits;		 /* asked for and not given up */
	bool		sockets_changed; /* has a conversation ended? */
	List	   *ended;			 /* requests not yet handed back */
} Statement;

typedef struct Site
{
	Statement	*statement;
	const Login *login;
	Failure		*failure; /* once the node is lost */

	List		 *queued; /* requests that have no conversation yet */
	List		 *conversations;
	int			  ndropped; /* conversations, so far */
	Conversation *exporter; /* the one that holds the snapshot, or NULL */

	TimestampTz waiting_since; /* for its first connection; or 0 */
	TimestampTz connect_after; /* when to ask for another */
	int			backoff_ms;
	Failure	   *refusal; /* the node's last word that it is full, or NULL */
	bool		cannot_widen; /* did another fail for some other reason? */

	Conversation *probe; /* or NULL */
	TimestampTz	  probed_at;
	bool		  probes_pooler;
	dlist_node	  link; /* among the session's */
} Site;

extern Site *OpenSite(Statement *statement, const Login *login);

/* Once it has no conversations. */
extern void CloseSite(Site *site);

/* Adds a conversation that waits for this permit. */
extern Conversation *AddConversation(Site *site, Permit *permit);

/* Ends one, and queues its request again. */
extern void DropConversation(Site *site, Conversation *conversation);

/* Fails all of the node's requests, now and later. */
extern void LoseSite(Site *site, Failure *failure);

/* May the statement queue for a permit, with no risk of deadlock? */
extern bool MayWait(const Statement *statement);

/* Loses the site if there is no point in waiting longer for this permit. */
extern bool GiveUpWaiting(Site *site, const Permit *permit);

/* Collects ended requests, starts queued ones, and connects for them. */
extern void TendSite(Site *site);

/* Gives back the connections that have nothing to do. */
extern void TrimSite(Site *site);

/* When the site must be tended though no socket is ready, or DT_NOEND. */
extern TimestampTz NextTending(const Site *site);

extern void CancelAtSite(Site *site, Request *request);

#endif
