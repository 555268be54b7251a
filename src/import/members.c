/*
 * members.c
 *	  Access to an engine's JSON, whose shape varies between versions.
 *
 * What is absent, or of another type, is NULL.  Given NULL these return NULL.
 */
#include "postgres.h"

#include "utils/numeric.h"

#include "import/members.h"

/* Returns NULL if the member is absent, or the value no object. */
JsonbValue *
Member(const JsonbValue *object, const char *key)
{
	if (object == NULL || object->type != jbvBinary ||
		!JsonContainerIsObject(object->val.binary.data))
		return NULL;
	return getKeyJsonValueFromContainer(object->val.binary.data, key,
										(int) strlen(key), NULL);
}

/* Returns NULL past the end, or if the value is no array. */
JsonbValue *
Element(const JsonbValue *array, int index)
{
	if (array == NULL || array->type != jbvBinary ||
		!JsonContainerIsArray(array->val.binary.data))
		return NULL;
	return getIthJsonbValueFromContainer(array->val.binary.data, index);
}

/* The text of a string or a number, else NULL. */
char *
AsText(const JsonbValue *value)
{
	if (value && value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value && value->type == jbvNumeric)
		return numeric_normalize(value->val.numeric);
	return NULL;
}

char *
TextMember(const JsonbValue *object, const char *key)
{
	return AsText(Member(object, key));
}
