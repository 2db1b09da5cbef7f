/* What the plugin knows of one process's runtime. */
#ifndef DOTNET_RUNTIME_H
#define DOTNET_RUNTIME_H

#include "layout.h"
#include "target.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>
#include <libsym/kit/thread_names.h>
#include <libsym/kit/vector.h>

#define LANGUAGE "dotnet"
#define DAC_TABLE_SYMBOL "g_dacTable"
#define DESCRIPTOR_SYMBOL "DotNetRuntimeContractDescriptor"

#define MAX_WITNESSES 16

struct range_entry {
    uint64_t begin;
    struct range *range;
};

/* The latest frame of an async method's state machine, in the walk of a stopped thread. */
struct running_async {
    uint64_t time_ns, sp; /* of the latest step that was looked at */
    int32_t tid;
    bool done; /* the walk has passed the innermost method that was resumed */
    uint64_t module, frame_begin, frame_end;
    uint32_t row;
    struct sym_registers registers; /* that it has, if it was interrupted */
};

struct runtime {
    struct target target;
    char *path; /* of the runtime's library, or of the program that contains it */
    char version[40];
    enum sym_runtime_state state;
    const char *remedy;
    bool version_known; /* if so, a refusal isn't final: the runtime may have been starting */
    uint64_t checked_ns;

    uint32_t object; /* that ELF module */
    uint64_t bias;
    uint64_t dac_table, descriptor; /* 0 if not exported */
    struct layout layout;
    uint64_t globals[GLOBAL_COUNT]; /* their addresses; 0 until the layout is complete */

    uint64_t core_library; /* where its image is */

    struct running_async running;
    struct sym_thread_names names;
    uint64_t string_type; /* System.String's MethodTable, once a name has been read */

    /* Caches, which are dropped together. */
    SYM_VECTOR(struct range_entry) ranges; /* those that are never freed, sorted */
    struct sym_map assemblies;             /* by the address of the runtime's Module */
    struct sym_map compilations;           /* by the address of their code */
    struct sym_map sites;
    struct sym_map returns;     /* addresses that follow a call */
    struct sym_map async_types; /* by the address of their MethodTable */
    struct sym_arena arena;     /* holds the compilations and the sites */

    /* What the survey of collectible code found: each heap's used end by its start, and some of its
     * methods. */
    struct sym_map surveyed;
    struct compilation *witnesses[MAX_WITNESSES];
    size_t witness_count;
    bool frees_code; /* it has been seen to free a dynamic method or a collectible assembly */
};

static inline struct sym_reader runtime_reader(const struct runtime *runtime)
{
    return target_reader(&runtime->target);
}

int runtime_create(const struct sym_host *host, sym_process *process,
                   const struct sym_mapped_module *module, struct runtime **runtime);
void runtime_destroy(struct runtime *runtime);

/* Whether the runtime can be read. If it couldn't be before `time_ns` (0 for now), it is checked
 * again. `running` says that managed code has been seen, so that it can't still be starting. */
bool runtime_is_ready(struct runtime *runtime, uint64_t time_ns, bool running);

/* The address of the variable that a slot of g_dacTable stands for, or 0. */
uint64_t runtime_find_variable(const struct runtime *runtime, uint32_t dac_slot);

void runtime_forget(struct runtime *runtime);
/* Forgets if the caches are over their budget. Call it where nothing points into them. */
void runtime_bound(struct runtime *runtime);

#endif
