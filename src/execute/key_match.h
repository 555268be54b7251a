/*
 * key_match.h
 *	  Refusing a join whose sides are hashed so that equal keys would not meet.
 */
#ifndef SCHEDULER_EXECUTE_KEY_MATCH_H
#define SCHEDULER_EXECUTE_KEY_MATCH_H

#include "schedule/bind/problem.h"

/* "keys" has, by fragment, the hash operator families of its "hash_by". */
extern void CheckKeysMatch(const FragmentInput *fragment, List *const *keys);

#endif
