/* One process's Lua, and the hooks that have files of their own. */
#ifndef LUA_RUNTIME_H
#define LUA_RUNTIME_H

#include "layout.h"

#include <libsym/kit/map.h>
#include <libsym/kit/vector.h>
#include <libsym/plugin.h>

/* Between these lie the addresses at which a state may be. */
#define LOWEST_POINTER UINT64_C(0x10000)
#define HIGHEST_POINTER (UINT64_C(1) << 48)

struct extent {
    uint64_t start, length;
};

/* What is known from attaching on. */
struct binary {
    uint32_t object;
    bool supported;
    char version[16];
    struct extent execute, resume; /* luaV_execute and lua_resume, as absolute addresses */
};

struct runtime {
    const struct sym_host *host;
    sym_process *process;
    struct binary binary;
    struct sym_map functions; /* a proto's digest to its struct function */
    struct sym_map objects;   /* a hash of a callee and its call site, to the interned frame */
    struct sym_map machinery; /* an ELF address to 1, or to 2 if views should fold it */

    /* Of the current walk, and kept so that a warm one allocates nothing. */
    SYM_VECTOR(struct state) states;
    SYM_VECTOR(struct call) calls;
    SYM_VECTOR(struct holder) holders;
};

/* Code and names don't change, so they are read whenever they are first needed. */
static inline bool read_stable(const struct runtime *runtime, uint64_t address, void *buffer,
                               size_t length)
{
    return runtime->host->read(runtime->process, address, buffer, length, SYM_READ_STABLE) >= 0;
}

/* Frames must be as they were at the sample. If they were read later, the host flags them. */
static inline bool read_volatile(const struct runtime *runtime, uint64_t address, void *buffer,
                                 size_t length)
{
    return runtime->host->read(runtime->process, address, buffer, length, SYM_READ_VOLATILE) >= 0;
}

int runtime_walk(void *attached, sym_walk *walk);
int runtime_capture_plan(void *attached, struct sym_plan *plan);

#endif
