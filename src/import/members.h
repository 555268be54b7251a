/*
 * members.h
 *	  Access to an engine's JSON, whose shape varies between versions.
 */
#ifndef IMPORT_MEMBERS_H
#define IMPORT_MEMBERS_H

#include "utils/jsonb.h"

extern JsonbValue *Member(const JsonbValue *object, const char *key);
extern JsonbValue *Element(const JsonbValue *array, int index);
extern char		  *AsText(const JsonbValue *value);
extern char		  *TextMember(const JsonbValue *object, const char *key);

#endif
