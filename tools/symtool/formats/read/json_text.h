/* Finding the parts of a JSON text without building it. A profile's numbers would take twenty times
 * their text as jansson's values, so jansson gets only the small objects. */
#ifndef SYMTOOL_FORMATS_READ_JSON_TEXT_H
#define SYMTOOL_FORMATS_READ_JSON_TEXT_H

#include <jansson.h>
#include <stdbool.h>

/* These go past the value that begins at `at`, or give NULL if the text ends first. */
const char *json_skip_string(const char *at);
const char *json_skip_container(const char *at);

/* The value of a member of the object at `object`, or NULL. Both these take NULL for "absent". */
const char *json_find(const char *object, const char *key);
/* The first item of the array at `array`, or NULL. */
const char *json_first(const char *array);
/* The item after the one at `item`, or NULL. */
const char *json_next(const char *item);

/* `otherwise` unless a finite number is there. `at` may be NULL, here and below. */
long double json_number_at(const char *at, long double otherwise);
/* The caller owns the result. NULL unless a sound value is there. */
json_t *json_load_at(const char *at);

static inline const char *json_text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

#endif
