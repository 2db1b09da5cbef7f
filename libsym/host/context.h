/* The context, a process with its runtimes, and one walk: the three handles that plugins see. */
#ifndef HOST_CONTEXT_H
#define HOST_CONTEXT_H

#include "host/functions.h"
#include "process/space.h"

#define MAX_PLUGINS 16

struct plugin {
    struct sym_plugin hooks;
    void *state;
    void *library; /* from dlopen, or NULL */
};

struct sym_context {
    struct sym_host host;
    struct logger logger;
    uint32_t flags;
    struct objects objects;
    struct module_store *modules;
    struct functions functions;
    SYM_VECTOR(char *) settings;
    struct plugin plugins[MAX_PLUGINS];
    size_t plugin_count;
    _Atomic uint64_t shortages; /* look-ups in modules, for a plugin, that ran out of memory */
    atomic_bool warned_of_perf_maps;
    _Atomic(uint8_t *) spare_pages; /* see struct memory */

    pthread_mutex_t lock;   /* guards the rest */
    struct sym_map probed;  /* a module's number to 1 | (the plugins that want it) << 1 */
    struct sym_map pinned;  /* modules that sym_object_open() keeps, by number */
    sym_process *processes; /* a list */
};

struct runtime {
    const struct plugin *plugin;
    void *state;
    bool attached;
    int error; /* why it isn't */
    uint64_t asked_ns;
    struct sym_mapped_module module;
    uint64_t claim_start, claim_end; /* as the plugin's `claim` hook gave them */
};

struct sym_process {
    sym_context *context;
    sym_process *next, **link;
    struct space space;
    SYM_VECTOR(struct runtime) runtimes;
    uint64_t modules_seen, generation_seen, shortages_seen, stalls_seen;
    uint64_t claims_made;          /* by its runtimes, so far */
    struct rule_cache *rule_cache; /* the unwinder's */
    size_t rule_bytes;
    uint64_t unwindings;
    _Atomic size_t bytes; /* all that it holds, as of footprint_update() */
    sym_stack *scratch;   /* for sym_capture() and unwind_task() */
    struct self *self;    /* NULL unless sym_process_self() made it */
    struct {
        struct planned *planned; /* or NULL */
        uint64_t count, walks_until, backoff;
    } stops; /* see unwind/planned.c */
};

/* A handle whose space has yet to be set up, or NULL. */
sym_process *process_allocate(sym_context *context);
/* As sym_process_create(). With a `relative`, see space_borrow_mappings(). */
int process_create(sym_context *context, const struct sym_process_options *options,
                   const sym_process *relative, sym_process **process);

/* As sym_process_open_mapped(). */
int process_open_mapped(sym_process *process, uint64_t address);

/* One unwinding. What a plugin emits goes to `stack->locations`, or with `interpreting` to
 * `stack->interpreted`. */
struct sym_walk {
    sym_context *context;
    sym_process *process;            /* NULL for a lone kernel address */
    const struct sym_sample *sample; /* never NULL */
    sym_stack *stack;
    bool interpreting;
    uint32_t flags;    /* added to all that is emitted */
    int error;         /* SYM_ENOMEM, once it happened */
    size_t native_end; /* if not 0, an interpreter says that this many native frames are all */
    struct {
        int (*is_own)(void *runtime, uint32_t object); /* NULL unless a fold is due */
        void *runtime;
        size_t first; /* of the stack's locations */
    } fold;
    /* Set by the unwinder, for the host's services of these names; may be NULL. */
    void (*recover_registers)(sym_walk *walk, struct sym_registers *registers);
    uint32_t (*apply_rule)(sym_walk *walk, const struct sym_code_rule *rule,
                           const struct sym_step_frame *frame, struct sym_step_frame *caller);
    void (*native_registers)(sym_walk *walk, size_t index, struct sym_registers *registers);
};

#endif
