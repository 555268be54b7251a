/*
 * login.c
 *	  Connection options from a foreign server and the caller's user mapping.
 *
 * The rules are those of postgres_fdw.  A role that is no superuser must not
 * borrow the identity of the server process (its peer login, password file or
 * certificates), so it has to give a password and the node has to ask for it.
 * Only servers of postgres_fdw are accepted, because its validator is what
 * keeps such a role from waiving the password or naming a key file.
 */
#include "postgres.h"

#include "catalog/pg_foreign_server.h"
#include "commands/defrem.h"
#include "common/hashfn.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "remote/login.h"

#if PG_VERSION_NUM >= 160000
#define pg_foreign_server_aclcheck(server, role, mode) \
	object_aclcheck(ForeignServerRelationId, server, role, mode)
#endif

/* 0 until we listen for changes. */
static uint64 generation = 0;

static void
NoteChangedLogins(Datum arg, int cache_id, uint32 hash_value)
{
	generation++;
}

/* A number that grows when any foreign server or user mapping changes. */
uint64
LoginGeneration(void)
{
	if (generation == 0)
	{
		CacheRegisterSyscacheCallback(FOREIGNSERVEROID, NoteChangedLogins, 0);
		CacheRegisterSyscacheCallback(USERMAPPINGOID, NoteChangedLogins, 0);
		generation = 1;
	}
	return generation;
}

static bool
BelongsToPostgresFdw(const ForeignServer *server)
{
	char *validator =
		get_func_name(GetForeignDataWrapper(server->fdwid)->fdwvalidator);

	return validator != NULL &&
		   strcmp(validator, "postgres_fdw_validator") == 0;
}

/* Find a node's server, and check that the role may use it. */
static ForeignServer *
LookUpServer(Oid role, const char *node_name, const char *server_name)
{
	ForeignServer *server;
	AclResult	   access;

	if (server_name == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("node \"%s\" has no server", node_name),
			errhint(
				"Set its \"server\" in scheduler.nodes to the name of a foreign server."));

	server = GetForeignServerByName(server_name, true);
	if (server == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("server \"%s\" of node \"%s\" does not exist",
					   server_name, node_name));

	access = pg_foreign_server_aclcheck(server->serverid, role, ACL_USAGE);
	if (access != ACLCHECK_OK)
		aclcheck_error(access, OBJECT_FOREIGN_SERVER, server->servername);

	if (!BelongsToPostgresFdw(server))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg(
				"server \"%s\" of node \"%s\" does not belong to postgres_fdw",
				server_name, node_name));
	return server;
}

/* Tell libpq's options from those that postgres_fdw keeps for itself. */
static bool
IsLibpqOption(const char *name)
{
	static PQconninfoOption *known = NULL;

	if (known == NULL)
		known = PQconninfoParse("", NULL);
	if (known == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));

	for (const PQconninfoOption *option = known; option->keyword; option++)
	{
		if (strcmp(option->keyword, name) == 0)
			return strchr(option->dispchar, 'D') == NULL;
	}
	return false;
}

/* A hash of the values of some of a login's options. */
static uint64
HashOptions(const Login *login, const char *const *names, uint64 hash)
{
	for (; *names != NULL; names++)
	{
		const char *value = "";

		for (int i = 0; login->keywords[i] != NULL; i++)
		{
			if (strcmp(login->keywords[i], *names) == 0)
				value = login->values[i];
		}
		hash = hash_bytes_extended((const unsigned char *) value,
								   (int) strlen(value) + 1, hash);
	}
	return hash;
}

static NodeKey
KeyOfLogin(const Login *login)
{
	static const char *const address[] = {"host", "hostaddr", "port", "service",
										  NULL};
	static const char *const pool[] = {"dbname", "user", NULL};
	uint64					 hash = HashOptions(login, address, 0);

	return (NodeKey){hash, HashOptions(login, pool, hash)};
}

/* "looked_up_in" is the generation from before the server was looked up. */
static Login *
MakeLogin(Oid role, const char *node_name, const ForeignServer *server,
		  uint64 looked_up_in)
{
	UserMapping *mapping = GetUserMapping(role, server->serverid);
	List		*options = list_concat(server->options, mapping->options);
	Login		*login = palloc0(sizeof(Login));
	int			 count = 0;
	ListCell	*cell;

	login->node_name = node_name;
	login->server_name = server->servername;
	login->role = role;
	login->mapping_id = mapping->umid;
	login->generation = looked_up_in;
	login->keywords = palloc0(sizeof(char *) * (list_length(options) + 3));
	login->values = palloc0(sizeof(char *) * (list_length(options) + 3));
	login->needs_password = !superuser_arg(role);
	login->keeps_connections = true;

	/* libpq takes the last of equal keywords, so the mapping's win. */
	foreach(cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, "password") == 0)
			login->has_password = defGetString(option)[0] != '\0';

		if (strcmp(option->defname, "password_required") == 0)
			login->needs_password &= defGetBoolean(option);
		else if (strcmp(option->defname, "keep_connections") == 0)
			login->keeps_connections = defGetBoolean(option);
		else if (IsLibpqOption(option->defname))
		{
			login->keywords[count] = option->defname;
			login->values[count++] = defGetString(option);
		}
	}
	login->keywords[count] = "fallback_application_name";
	login->values[count++] = "scheduler";
	login->keywords[count] = "client_encoding";
	login->values[count++] = GetDatabaseEncodingName();
	login->key = KeyOfLogin(login);
	return login;
}

Login *
LookUpLogin(const char *node_name, const char *server_name)
{
	return LookUpLoginAs(GetUserId(), node_name, server_name);
}

Login *
LookUpLoginAs(Oid role, const char *node_name, const char *server_name)
{
	uint64 looked_up_in = LoginGeneration();
	Login *login =
		MakeLogin(role, node_name, LookUpServer(role, node_name, server_name),
				  looked_up_in);

	if (login->needs_password && !login->has_password)
		ereport(
			ERROR, errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
			errmsg("password is required for node \"%s\"", node_name),
			errdetail(
				"A role that is not a superuser needs a password in its user mapping for server \"%s\".",
				server_name));
	return login;
}

static bool
HasMapping(Oid role, Oid server)
{
	return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(role),
								 ObjectIdGetDatum(server));
}

Login *
FindTableLogin(Oid role, const char *node_name, const char *server_name)
{
	uint64		   looked_up_in = LoginGeneration();
	ForeignServer *server =
		server_name ? GetForeignServerByName(server_name, true) : NULL;
	Login *login;

	/* A mapping for PUBLIC has no role. */
	if (server == NULL || !BelongsToPostgresFdw(server) ||
		!(HasMapping(role, server->serverid) ||
		  HasMapping(InvalidOid, server->serverid)))
		return NULL;
	login = MakeLogin(role, node_name, server, looked_up_in);
	return login->needs_password && !login->has_password ? NULL : login;
}

/*
 * Refuse a connection that got in without the password.  Kept connections need
 * this too: a superuser may have opened one through a PUBLIC mapping.
 */
void
CheckPasswordWasUsed(const Login *login, const PGconn *conn)
{
	if (login->needs_password && !PQconnectionUsedPassword(conn))
		ereport(
			ERROR, errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
			errmsg("password is required for node \"%s\"", login->node_name),
			errdetail(
				"Server \"%s\" did not ask for a password, so only a superuser may connect to it.",
				login->server_name),
			errhint(
				"Change the node's authentication method, or have a superuser set password_required to false in the user mapping."));
}

/* A copy that shares no memory with the original. */
Login *
CopyLogin(const Login *login)
{
	Login *copy = palloc(sizeof(Login));
	int	   count = 0;

	while (login->keywords[count] != NULL)
		count++;
	*copy = *login;
	copy->node_name = pstrdup(login->node_name);
	copy->server_name = pstrdup(login->server_name);
	copy->keywords = palloc0(sizeof(char *) * (count + 1));
	copy->values = palloc0(sizeof(char *) * (count + 1));
	for (int i = 0; i < count; i++)
	{
		copy->keywords[i] = pstrdup(login->keywords[i]);
		copy->values[i] = pstrdup(login->values[i]);
	}
	return copy;
}
