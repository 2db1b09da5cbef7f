/* All that the plugin knows of one VM. */
#ifndef JVM_JVM_H
#define JVM_JVM_H

#include "blobs.h"
#include "heap.h"
#include "history.h"
#include "interpreter.h"
#include "layout.h"
#include "machine.h"
#include "stubs.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>
#include <libsym/kit/thread_names.h>

/* The VM's options that change how it is read. */
struct options {
    bool compressed_oops, compressed_classes, compact_headers;
    bool zgc, generational_zgc, shenandoah;
    bool describes_every_pc;
    bool jvmci; /* Graal may have compiled some methods */
};

struct jvm {
    struct target target;
    uint32_t state; /* enum sym_runtime_state */
    char version[64], remedy[256];
    int error; /* SYM_ENOMEM, once memory has run out in the current hook */

    const struct jvm_machine *machine;
    struct layout layout;
    struct options options;
    struct history history;
    struct code_heaps code_heaps;
    struct interpreter interpreter;
    struct stubs stubs;
    struct heap heap;
    struct sym_thread_names names;
    uint64_t call_stub_return;
    uint32_t launcher, not_launcher; /* modules that were last found to be libjli, and not to be */
    bool has_continuations;          /* a sample has shown one */
    uint64_t carrier_ns, carrier_sp; /* of the latest step that looked for a virtual thread */
    struct sym_map field_offsets;    /* by class and name, within one listing */

    /* The caches, by address. Their entries are in the arena, and are dropped all at once. */
    struct sym_map blobs, sites, methods;
    struct sym_arena arena;
};

static inline struct sym_reader jvm_reader(const struct jvm *jvm)
{
    return target_reader(&jvm->target);
}

/* Copies an entry into one of the caches. NULL when memory ran out. */
static inline void *jvm_keep(struct jvm *jvm, struct sym_map *cache, uint64_t key,
                             const void *entry, size_t size)
{
    void *kept = sym_arena_alloc(&jvm->arena, size);
    if (kept && sym_map_put_pointer(cache, key, kept))
        return memcpy(kept, entry, size);
    jvm->error = SYM_ENOMEM;
    return NULL;
}

/* 0 when memory ran out. */
static inline uint32_t jvm_intern(struct jvm *jvm, struct sym_function function)
{
    const struct sym_host *host = jvm->target.host;
    uint32_t object = 0;
    function.size = sizeof function;
    if (host->intern(host->context, &function, &object))
        jvm->error = SYM_ENOMEM;
    return object;
}

#endif
