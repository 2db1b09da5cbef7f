/* One process's CPython: what its file says, and what has been learnt from its memory. */
#ifndef PYTHON_RUNTIME_H
#define PYTHON_RUNTIME_H

#include "layout.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>
#include <libsym/kit/reader.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <libsym/plugin.h>

#define LANGUAGE "python"
#define INTERPRETERS_MAX 1024
#define THREADS_MAX 65536

/* What is known from the interpreter's ELF file alone. Addresses are absolute. */
struct binary {
    uint32_t object, arch;
    bool supported; /* if not, `layout` and what follows from it are unset */
    char version[40];
    uint64_t start, end;           /* of the whole file */
    uint64_t runtime;              /* _PyRuntime */
    uint64_t eval_start, eval_end; /* the eval loop, less any part that the compiler split off */
    uint64_t code_type, string_type, bytes_type;
    struct layout layout;
    uint32_t state_span, frame_span, code_span, string_span;
    uint64_t code_identity;
};

/* One frame of a thread, or a gap among them. */
struct frame {
    uint64_t address;
    uint64_t anchor; /* on the C stack, in the call of the eval loop that runs it; 0 if unknown */
    uint32_t object; /* 0 for a gap, and for a frame that a traceback would leave out */
    uint32_t line;
    uint16_t gap; /* an enum sym_reason */
    bool suspended, in_generator;
};

struct code_cache {
    struct sym_map by_digest; /* to a struct code */
    struct sym_arena arena;
};

struct name_cache {
    struct sym_map by_thread_id; /* to a struct thread_name */
    struct sym_map registries;   /* an interpreter, to its threading._active */
    struct sym_map searched;     /* an interpreter with none, to how many modules it had */
    struct sym_map entries; /* pthread_self(), to its slot in the main interpreter's registry */
    struct sym_map sampled; /* a thread's ID, to a struct name_place */
    struct sym_arena arena;
};

struct runtime {
    const struct sym_host *host;
    sym_process *process;
    struct binary binary;

    struct code_cache codes;
    struct name_cache names;
    struct sym_map states;         /* a thread's pointer or ID, to its thread state */
    struct sym_map roles;          /* an ELF address in the interpreter, to an enum native_role */
    struct sym_map greenlets;      /* a module, to 1 plus whether it is greenlet's */
    struct sym_map task_registers; /* an interpreter, to a struct task_registers */
    uint64_t anchor_depth;         /* how far below its CFA the eval loop keeps an anchor */

    struct sym_map trampolines;       /* an address, to 1 plus the number of its form, if any */
    struct sym_map trampoline_arenas; /* the start of a mapping, to that number */
    uint64_t jit_return;              /* where the JIT's code returns to, once that has been seen */
    uint32_t jit_object, trampoline_object;

    /* Buffers that each walk fills anew. */
    SYM_VECTOR(struct frame) frames;
    SYM_VECTOR(uint8_t) native_roles;
};

/* The plugin's hooks of the same names. */
int runtime_probe(void *plugin, uint32_t object);
int runtime_allocators(void *plugin, uint32_t object,
                       int (*visit)(void *user, const struct sym_entry *), void *user);
int runtime_attach(void *plugin, sym_process *process, const struct sym_mapped_module *module,
                   void **attached);
int runtime_fork(void *parent, sym_process *process, void **child);
void runtime_detach(void *attached);
void runtime_status(void *attached, struct sym_runtime *status);
void runtime_trim(void *attached);
size_t runtime_bytes(void *attached);
int runtime_walk(void *attached, sym_walk *walk);
int runtime_step(void *attached, sym_walk *walk, struct sym_step *step);
int runtime_capture_plan(void *attached, struct sym_plan *plan);

static inline struct sym_reader reader_in(const struct runtime *runtime, enum sym_read_mode mode)
{
    return sym_reader_of(runtime->host, runtime->process, (int)mode);
}

/* Members of a structure that has been read whole. */
static inline uint64_t word_in(const void *structure, int32_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)structure + offset, sizeof word);
    return word;
}

static inline int32_t int_in(const void *structure, int32_t offset)
{
    return (int32_t)word_in(structure, offset);
}

static inline uint8_t byte_in(const void *structure, int32_t offset)
{
    return ((const uint8_t *)structure)[offset];
}

#endif
