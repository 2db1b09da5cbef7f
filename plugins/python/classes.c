#include "classes.h"

#include "objects.h"

#define WORK_MAX 20000 /* dictionary entries, for one code object */
#define WRAPPERS_MAX 4
#define NESTING_MAX 2
#define PROPERTY_FUNCTIONS 3 /* the getter, setter and deleter follow the object's head */

/* Looks through properties, class and static methods, and decorators that use functools.wraps. */
static uint64_t function_in(struct runtime *runtime, const struct method_search *search,
                            uint64_t object, int depth)
{
    const struct layout *layout = &runtime->binary.layout;
    uint64_t type = type_of(runtime, object);
    if (!type || depth > WRAPPERS_MAX)
        return 0;
    if (type_is(runtime, type, "function") &&
        pointer_at(runtime, object + layout->function_code) == search->code)
        return object;

    int held = type_is(runtime, type, "property") ? PROPERTY_FUNCTIONS
                                                  : type_is(runtime, type, "classmethod") ||
                                                        type_is(runtime, type, "staticmethod");
    for (int i = 0; i < held; i++) {
        uint64_t inner = pointer_at(runtime, object + layout->object_head + 8 * i);
        uint64_t function = function_in(runtime, search, inner, depth + 1);
        if (function)
            return function;
    }
    return function_in(runtime, search, attribute_get(runtime, object, "__wrapped__"), depth + 1);
}

static uint64_t function_under_name(struct runtime *runtime, struct method_search *search,
                                    uint64_t dict)
{
    struct items items = dict_items(runtime, dict);
    uint64_t key, value;
    while (search->work++ < WORK_MAX && dict_next(runtime, &items, &key, &value))
        if (key == search->name)
            return function_in(runtime, search, value, 0);
    return 0;
}

/* The dictionary of a class that was written in Python, or 0. */
static uint64_t class_dict(struct runtime *runtime, uint64_t object)
{
    const struct layout *layout = &runtime->binary.layout;
    return object_has(runtime, object, TYPE_IS_TYPE) &&
                   pointer_at(runtime, object + layout->type_flags) & TYPE_IS_HEAP
               ? pointer_at(runtime, object + layout->type_dict)
               : 0;
}

static uint64_t function_in_bases(struct runtime *runtime, struct method_search *search,
                                  uint64_t type)
{
    if (!class_dict(runtime, type))
        return 0;
    struct items bases =
        items_of(runtime, pointer_at(runtime, type + runtime->binary.layout.type_mro));
    uint64_t base, function = 0;
    while (!function && search->work < WORK_MAX && items_next(runtime, &bases, &base))
        function = function_under_name(runtime, search, class_dict(runtime, base));
    return function;
}

static uint64_t function_in_classes(struct runtime *runtime, struct method_search *search,
                                    uint64_t scope, int nesting)
{
    struct items items = dict_items(runtime, scope);
    uint64_t key, value, function = 0;
    while (!function && search->work++ < WORK_MAX && dict_next(runtime, &items, &key, &value)) {
        uint64_t dict = class_dict(runtime, value);
        if (dict)
            function = nesting ? function_in_classes(runtime, search, dict, nesting - 1)
                               : function_under_name(runtime, search, dict);
    }
    return function;
}

uint64_t classes_qualified_name(struct runtime *runtime, struct method_search *search)
{
    uint64_t function = function_under_name(runtime, search, search->globals);
    if (!function)
        function = function_in_bases(runtime, search, type_of(runtime, search->first_argument));
    if (!function)
        function = function_in_bases(runtime, search, search->first_argument);
    for (int nesting = 0; !function && nesting < NESTING_MAX; nesting++)
        function = function_in_classes(runtime, search, search->globals, nesting);
    return function ? pointer_at(runtime, function + runtime->binary.layout.function_qualname) : 0;
}
