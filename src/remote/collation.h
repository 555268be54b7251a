/*
 * collation.h
 *	  Whether the nodes order text as this database does.
 */
#ifndef SCHEDULER_REMOTE_COLLATION_H
#define SCHEDULER_REMOTE_COLLATION_H

#include "model/options.h"
#include "model/topology.h"

/*
 * Looks at the nodes that "role" could read.  A node that has never answered
 * counts as different, unless its primary or one of its standbys has answered.
 */
extern bool NodesCollateAlike(const Topology *topology, Oid role,
							  const Options *options);

#endif
