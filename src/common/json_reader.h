/*
 * json_reader.h
 *	  Typed access to jsonb input, with errors that give the path.
 */
#ifndef SCHEDULER_COMMON_JSON_READER_H
#define SCHEDULER_COMMON_JSON_READER_H

#include "utils/jsonb.h"

/* A value and the way to it.  Keep it on the stack, below its parent. */
typedef struct JsonItem
{
	JsonbValue			   value;
	const struct JsonItem *parent;
	const char *key; /* NULL in an array; at the root, what the document is */
	int			index;
} JsonItem;

/* "document" is what errors call it, as in "invalid plan at $.fragments". */
extern void JsonRoot(Jsonb *jsonb, const char *document, JsonItem *root);

/* Requires an object with no member outside the NULL-terminated list. */
extern void JsonCheckMembers(const JsonItem *object, const char *const *names);

/* A member that is null counts as absent. */
extern bool JsonMember(const JsonItem *object, const char *key,
					   JsonItem *member);
extern void JsonRequiredMember(const JsonItem *object, const char *key,
							   JsonItem *member);

/* Visits every member of an object, null ones too. */
extern JsonbIterator *JsonIterate(const JsonItem *object);
extern bool JsonNextMember(JsonbIterator **members, const JsonItem *object,
						   JsonItem *member);

extern int	JsonArrayLength(const JsonItem *array);
extern void JsonElement(const JsonItem *array, int index, JsonItem *element);

extern int64  JsonInteger(const JsonItem *item, int64 min, int64 max);
extern double JsonReal(const JsonItem *item, double min, double max);
extern bool	  JsonBoolean(const JsonItem *item);
extern char	 *JsonString(const JsonItem *item);

/* Returns a position in the NULL-terminated list.  Letter case is ignored. */
extern int JsonChoice(const JsonItem *item, const char *const *names);

/* Optional members: "absent" is returned for one that is not there. */
extern int64  JsonIntegerMember(const JsonItem *object, const char *key,
								int64 min, int64 max, int64 absent);
extern double JsonRealMember(const JsonItem *object, const char *key,
							 double min, double max, double absent);
extern bool	  JsonBooleanMember(const JsonItem *object, const char *key,
								bool absent);
extern char	 *JsonStringMember(const JsonItem *object, const char *key);
extern int	  JsonChoiceMember(const JsonItem *object, const char *key,
							   const char *const *names, int absent);

/* Supplies the SQLSTATE and the message inside an ereport(ERROR, ...). */
extern int errjson(const JsonItem *item, const char *format, ...)
	pg_attribute_printf(2, 3);

/* The item's path, such as "$.fragments[1].root". */
extern char *JsonPathOf(const JsonItem *item);

/* The entry of the NULL-terminated list that is spelled most like "name". */
extern const char *NearestName(const char *name, const char *const *names);

#endif
