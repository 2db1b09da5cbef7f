/* A thread's instance of V8. Two things in it tell what the collector has done since a sample: the
 * list of scripts that are alive, and the count of full collections. */
#ifndef NODE_ISOLATE_H
#define NODE_ISOLATE_H

#include "heap.h"

/* Words of class Heap. The first has the count of full collections, and above it that of all. */
enum { HEAP_COUNTS, HEAP_INEFFECTIVE, HEAP_MMAP_BASE, HEAP_UNMAPPED_INDEX, HEAP_UNMAPPED };
#define MMAP_BASE_BITS UINT64_C(0x7fff00000000)
#define UNMAPPED_PAGES 128
#define UNMAPPED_TAG 5 /* the low bits of both constants that V8 marks such a page with */
#define SOME_ROOT 2048 /* from the root: among the pointers to V8's read-only objects */
#define ISOLATE_BYTES (96U << 10) /* from the root, which hold those words */

struct isolate {
    uint64_t root;        /* what generated code keeps in a register */
    uint64_t script_list; /* the address of the pointer to it; 0 until that has been found */
    uint64_t counter;     /* the address of the count; 0 if that wasn't found */
    uint64_t searched_ns;
    bool is_in_doubt;    /* the list was unreadable, so the thread may be another one by now */
    int32_t script_hint; /* where in the list the last search ended */

    /* The count was this at both times, which is to say all the while. */
    uint32_t collections;
    uint64_t since_ns, seen_ns;

    /* What the plan noted of the count, in the sample of this time. */
    uint64_t sample_ns;
    bool is_noted;
    uint32_t noted;
};

/* Sets the walker's isolate, if that is known or this frame leads to it. */
void isolate_enter(struct walker *walker, const struct sym_step *step);

/* Makes later reads fetch their pages again, and reads the count. False if it can't. */
bool isolate_count(struct walker *walker);

/* The count at the moment of the sample. False if that isn't known. */
bool isolate_count_then(struct walker *walker, uint32_t *collections);

/* The script of this number. A pointer to an object that has died is never updated, so only what is
 * reached from here is known to be alive. Sets the heap's `is_gone` if the list lacks it. */
uint64_t isolate_find_script(struct heap *heap, int32_t id);

#endif
