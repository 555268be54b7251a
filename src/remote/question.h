/*
 * question.h
 *	  Asking many nodes one question at once.
 */
#ifndef SCHEDULER_REMOTE_QUESTION_H
#define SCHEDULER_REMOTE_QUESTION_H

#include "model/options.h"
#include "remote/request.h"

typedef struct Question
{
	Request request; /* first, so that one pointer serves for both */
	char   *answer;	 /* the one value that the query returned, or NULL */
} Question;

/* "params" is NULL, or points to the value of $1. */
extern void InitQuestion(Question *question, const Login *login,
						 const char *sql, const char *const *params);

/* Gets each question its answer, or its request a failure. */
extern void AskNodes(Question *questions, int count, const Options *options);

#endif
