/*
 * question.h
 *	  Asking many nodes one question at once.
 */
#ifndef SCHEDULER_REMOTE_QUESTION_H
#define SCHEDULER_REMOTE_QUESTION_H

#include "remote/request.h"

typedef struct Question
{
	Request request; /* first, so that one pointer serves for both */
	char   *answer;	 /* the one value that the query returned, or NULL */
} Question;

/*
 * Runs "sql" with each login, giving it params[i] as $1 unless "params" is
 * NULL. A node that fails is left with its request's failure; an SQL error is
 * thrown.
 */
extern Question *AskNodes(Login *const *logins, const char *const *params,
						  int count, const char *sql, const Options *options);

#endif
