/* As much of the Java heap as a thread's name needs. */
#ifndef JVM_HEAP_H
#define JVM_HEAP_H

#include "target.h"

#include <libsym/kit/text.h>

#define MAX_THREAD_NAME 256

struct jvm;

/* What stays the same for the life of a VM, so that a name that is in a sample needs no other read.
 * All is 0 until heap_prepare() succeeds. */
struct heap {
    uint64_t thread_name, thread_address, thread_id;               /* offsets of fields */
    uint64_t string_value, string_coder, array_length, array_data; /* likewise */
    uint64_t oop_base, oop_shift, klass_base, klass_shift, thread_class, string_class;
    uint64_t zgc_tables[2]; /* the forwarding tables of the young and the old generation */
};

bool heap_prepare(struct jvm *jvm);

/* `handle` holds a whole pointer to the Thread object of the JavaThread at `thread`, which is
 * checked unless it is 0. Returns the address of the object's `name` field, or 0. */
uint64_t heap_read_thread_name(struct jvm *jvm, uint64_t thread, uint64_t handle,
                               struct sym_text *name);
/* False unless the Thread object is a virtual one. One with no name is called by its number, as its
 * toString() does. */
bool heap_read_virtual_name(struct jvm *jvm, uint64_t object, char name[MAX_THREAD_NAME]);

#endif
