/* Before 3.11 only a function knows its qualified name, and a frame does not know its function. So
 * a method's function is looked for in the classes that the frame leads to. */
#ifndef PYTHON_CLASSES_H
#define PYTHON_CLASSES_H

#include "runtime.h"

struct method_search {
    uint64_t code;
    uint64_t name; /* the code's, which is interned and so is also the key in its class */
    uint64_t globals, first_argument; /* either may be 0 */
    uint32_t work;                    /* starts at 0 */
};

/* The __qualname__ of a function that has this very code object, or 0. */
uint64_t classes_qualified_name(struct runtime *runtime, struct method_search *search);

#endif
