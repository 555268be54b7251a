/*
 * family.h
 *	  Which server of a primary and its standbys a statement reads.
 *
 * A family is a node and those that are "standby_of" it.  Most have one member.
 */
#ifndef SCHEDULER_REMOTE_FAMILY_H
#define SCHEDULER_REMOTE_FAMILY_H

#include "model/options.h"
#include "model/topology.h"
#include "remote/login.h"

typedef struct Families Families;

typedef enum ServerPreference
{
	PREFER_ANY,		/* spread statements over the family */
	PREFER_PRIMARY, /* for a read too short to repay checking a standby */
	PREFER_ALL		/* every fit server, for reads that share no snapshot */
} ServerPreference;

/*
 * Chooses one server of each family, among the nodes that have a login in
 * "logins", an array by NodeIndex.  A standby is chosen only once it has what
 * its primary had committed, which may mean a short wait.
 */
extern Families *ChooseServers(const Topology *topology, const Options *options,
							   Login *const	   *logins,
							   ServerPreference preference);

extern bool ServerIsChosen(const Families *families, NodeIndex node);

/* Gives up a chosen server.  Returns the one chosen instead, or NO_NODE. */
extern NodeIndex ReplaceServer(Families *families, NodeIndex lost);

/* Why a standby was tried and passed over, in words, or NULL. */
extern const char *WhyServerIsUnfit(const Families *families, NodeIndex node);

#endif
