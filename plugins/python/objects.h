/* Python objects in the target's memory. They are read as they are now, while the target may be
 * changing them, so each function takes any address and answers "none" for what is not as it should
 * be. 0 is no object. */
#ifndef PYTHON_OBJECTS_H
#define PYTHON_OBJECTS_H

#include "runtime.h"

#define STRING_MAX 4096 /* bytes of a string's own storage; a longer one is cut */
#define ITEMS_MAX (1U << 20)
#define KEYS_GENERAL 0 /* the dk_kind whose entries begin with a hash */

/* Bits of tp_flags that every version shares. */
enum type_flag {
    TYPE_IS_HEAP = 1 << 9,
    TYPE_IS_LONG = 1 << 24,
    TYPE_IS_LIST = 1 << 25,
    TYPE_IS_TUPLE = 1 << 26,
    TYPE_IS_BYTES = 1 << 27,
    TYPE_IS_STRING = 1 << 28,
    TYPE_IS_DICT = 1 << 29,
};
#define TYPE_IS_TYPE (1U << 31)

/* A string's characters as Python stores them. */
struct raw_string {
    __u64 words[STRING_MAX / 8];
    uint32_t length; /* in bytes */
    uint32_t width;  /* of a character */
};

/* The members of a tuple, list, set or dictionary, or an instance's attributes. */
struct items {
    uint64_t next, left, stride;
    uint64_t values; /* of a dictionary that shares its keys */
};

bool read_stable(struct runtime *runtime, uint64_t address, void *buffer, size_t length);
/* The object that a member points to. */
uint64_t pointer_at(struct runtime *runtime, uint64_t address);
/* The same for a member that no header declares, by its word after the object's head. */
uint64_t object_member(struct runtime *runtime, uint64_t object, int word);

uint64_t type_of(struct runtime *runtime, uint64_t object);
/* Whether the object's type has any of these flags. */
bool object_has(struct runtime *runtime, uint64_t object, uint32_t flags);
/* By tp_name. */
bool type_is(struct runtime *runtime, uint64_t type, const char *name);
bool object_is(struct runtime *runtime, uint64_t object, const char *type_name);

bool string_read_raw(struct runtime *runtime, uint64_t object, struct raw_string *string);
void string_decode(const struct raw_string *string, struct sym_text *utf8);
bool string_read(struct runtime *runtime, uint64_t object, struct sym_text *utf8);

/* False too for a negative number, or one beyond 64 bits. */
bool long_value(struct runtime *runtime, uint64_t object, uint64_t *value);

/* Of a tuple, list or set; none for anything else. */
struct items items_of(struct runtime *runtime, uint64_t object);
bool items_next(struct runtime *runtime, struct items *items, uint64_t *item);

struct items dict_items(struct runtime *runtime, uint64_t dict);
bool dict_next(struct runtime *runtime, struct items *items, uint64_t *key, uint64_t *value);
/* The address of the value that dict_next() has just given. */
uint64_t dict_slot(const struct items *items);
uint64_t dict_get(struct runtime *runtime, uint64_t dict, const char *ascii_key);

/* One of the instance's own attributes. Its class is not consulted. */
uint64_t attribute_get(struct runtime *runtime, uint64_t object, const char *ascii_name);
/* The address of its value, or 0. It stays there while the word at `*guard` stays the same. */
uint64_t attribute_slot(struct runtime *runtime, uint64_t object, const char *ascii_name,
                        uint64_t *guard);

/* len(sys.modules) */
uint64_t module_count(struct runtime *runtime, uint64_t interpreter);
/* sys.modules[name], and one of that module's globals. */
uint64_t module_get(struct runtime *runtime, uint64_t interpreter, const char *name);
uint64_t module_global(struct runtime *runtime, uint64_t module, const char *name);

#endif
