/* As much of the Java heap as a thread's name needs. */
#ifndef JVM_HEAP_H
#define JVM_HEAP_H

#include "reader.h"

#define MAX_THREAD_NAME 256

struct jvm;

/* Offsets of fields in objects, 0 until they are found. */
struct heap {
    uint64_t thread_name, thread_address, string_value, string_coder;
    uint64_t zgc_tables[2]; /* the forwarding tables of the young and the old generation */
};

/* `slot` holds a whole pointer to the Thread object of the JavaThread at `thread`. */
bool heap_read_thread_name(struct jvm *jvm, uint64_t thread, uint64_t slot,
                           char name[MAX_THREAD_NAME]);

#endif
