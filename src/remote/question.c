/*
 * question.c
 *	  One query on each of many nodes, for probes and sizes.
 */
#include "postgres.h"

#include "remote/fanout.h"
#include "remote/question.h"
#include "remote/settings.h"

/* Each wait looks at all of them. */
#define MAX_IN_FLIGHT 200

static void
ReceiveAnswer(Request *request, const PGresult *rows)
{
	if (PQntuples(rows) > 0 && PQnfields(rows) > 0 && !PQgetisnull(rows, 0, 0))
		((Question *) request)->answer = pstrdup(PQgetvalue(rows, 0, 0));
}

void
InitQuestion(Question *question, const Login *login, const char *sql,
			 const char *const *params)
{
	*question = (Question){.request = {.login = login,
									   .sql = sql,
									   .nparams = params ? 1 : 0,
									   .params = params,
									   .receive_rows = ReceiveAnswer}};
}

static void
AskAll(Fanout *fanout, Question *questions, int count)
{
	int started = 0;

	for (int ended = 0; ended < count;
		 ended += list_length(AwaitRequests(fanout, DT_NOEND)))
	{
		while (started < count && started - ended < MAX_IN_FLIGHT)
			StartRequest(fanout, &questions[started++].request);
	}
}

void
AskNodes(Question *questions, int count, const Options *options)
{
	Fanout *fanout = CreateFanout(options, StandardSettings());

	PG_TRY();
	{
		AskAll(fanout, questions, count);
	}
	PG_FINALLY();
	{
		CloseFanout(fanout);
	}
	PG_END_TRY();
}
