/* One process's Ruby. */
#ifndef RUBY_RUNTIME_H
#define RUBY_RUNTIME_H

#include "layout.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>
#include <libsym/kit/reader.h>

#define LANGUAGE "ruby"
#define CACHE_ENTRIES_MAX 65536 /* of a map that is only a cache */

/* glibc's thread pointer leads to a vector, which has a pointer for each module's variables. */
#define TLS_VECTOR 8
#define TLS_VECTOR_ENTRY 16

/* What libruby's file tells. Addresses are absolute. */
struct binary {
    const struct layout *layout; /* NULL if this Ruby can't be read */
    uint32_t object;
    uint64_t bias, start, end;
    bool is_arm64;
    /* Two words about ruby_current_ec: its module's number and its offset there. On arm64 they are
     * a TLS descriptor, whose second is the offset from the thread pointer. */
    uint64_t context_index;
    uint64_t exec_start, exec_end; /* vm_exec() */
    uint64_t data_start, data_end;
    uint64_t sole_ractor; /* ruby_single_main_ractor, or 0 */
    uint64_t zjit_entry;  /* a pointer that is set while ZJIT is on; 0 in a stripped library */
    bool has_zjit;
    char version[24];
};

struct function;

/* A control frame, or a gap. */
struct frame {
    const struct function *function; /* NULL if a backtrace leaves the frame out */
    uint32_t gap, line, flags;
    bool is_native;  /* of a method or a block that is written in C */
    bool is_entry;   /* a call of vm_exec() began with it */
    bool is_unbegun; /* it has yet to run its first instruction */
    size_t holder;   /* it goes just leafward of this native frame */
};

/* The IDs of a class's hidden variables, up to 3.2. */
struct class_ids {
    uint64_t path, attached;
};

/* The tables of lines that were read last, as Ruby has them. */
struct line_tables {
    SYM_VECTOR(__u64) entries, ranks;
    uint32_t count;
    size_t ranks_size;
    bool is_left_out; /* of the digest, and not read */
};

struct runtime {
    const struct sym_host *host;
    sym_process *process;
    struct binary binary;
    bool layout_fits, layout_misfits; /* what the latest check against the process found */
    uint64_t names_address;           /* of the table of the IDs' names; 0 until it is found */
    uint32_t names_searches;
    struct class_ids class_ids;
    uint64_t jit_low, jit_high; /* the outermost addresses at which compiled code was seen */
    bool uses_zjit;

    struct sym_map functions; /* by digest, and by key */
    struct sym_arena arena;
    struct sym_map natives;     /* by pc: what anchors.c knows of a native function */
    struct sym_map jit_returns; /* by address in libruby: what jit.c knows of it */
    struct sym_map threads;     /* by TID: the thread that its latest sample was of */
    uint32_t jit_object;
    SYM_VECTOR(struct frame) frames;
    struct line_tables tables;
};

/* A thread's execution context, which is its current fiber's. */
struct context {
    uint64_t address;
    uint64_t stack, stack_end; /* the VM's stack */
    uint64_t frame;            /* the innermost */
    uint64_t tag;              /* the innermost setjmp(), on the machine's stack */
    uint64_t thread;
};

static inline struct sym_reader stable_reader(const struct runtime *runtime)
{
    return sym_reader_of(runtime->host, runtime->process, SYM_READ_STABLE);
}

/* For what changes as the thread runs. What a plan did not copy is not read later. */
static inline struct sym_reader sample_reader(const struct runtime *runtime,
                                              const struct sym_sample *sample)
{
    return sym_reader_of(runtime->host, runtime->process,
                         sample->flags & SYM_SAMPLE_PLAN_RAN ? SYM_READ_CAPTURED
                                                             : SYM_READ_VOLATILE);
}

static inline uint64_t word_in(const void *bytes, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)bytes + offset, sizeof word);
    return word;
}

static inline void cache_put(struct sym_map *cache, uint64_t key, uint64_t value)
{
    if (cache->count >= CACHE_ENTRIES_MAX)
        sym_map_free(cache);
    sym_map_put(cache, key, value);
}

/* binary.c. Reads no memory, so it serves a process that has yet to start Ruby. */
void binary_read(const struct sym_host *host, sym_process *process,
                 const struct sym_mapped_module *module, struct binary *binary);

/* jit.c. The innermost control frame that is whole, of a thread that is in compiled code. */
uint64_t jit_current_frame(const struct runtime *runtime, const struct sym_sample *sample,
                           const struct context *context);

/* The hooks that have files of their own. */
int runtime_walk(void *attached, sym_walk *walk);
int runtime_step(void *attached, sym_walk *walk, struct sym_step *step);
int runtime_capture_plan(void *attached, struct sym_plan *plan);

#endif
