/* What a libsym plugin sees. A plugin is a shared object that exports SYM_PLUGIN_ENTRY and does not
 * link libsym: it calls the host's table. The conventions of sym.h hold, and kit/ has header-only
 * helpers.
 *
 * State has two levels. The *plugin's* is made once for a context, and its hooks may run on several
 * threads at once. A *runtime's* is made for one process, and its hooks run one at a time.
 *
 * A runtime that compiles to machine code has `step`, and is asked about every address outside the
 * process's ELF modules. An interpreter has `walk`, and emits all of its frames after the native
 * stack is known.
 *
 * Both tables grow at their ends. A plugin that uses a service from after 1.0 checks for it with
 * SYM_HAS_FIELD(), and one that sets a hook which the library doesn't know is refused.
 */
#ifndef LIBSYM_PLUGIN_H
#define LIBSYM_PLUGIN_H

#include <libsym/plan.h>
#include <libsym/sym.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SYM_PLUGIN_ABI 1 /* changes only with the library's soname */

typedef struct sym_walk sym_walk; /* one unwinding of one sample; valid during a hook */

/* The sample's windows come first in every mode but the last. */
enum sym_read_mode {
    SYM_READ_STABLE,   /* does not change as the thread runs: code, names, tables */
    SYM_READ_VOLATILE, /* does: a later read is SYM_READ_WAS_LATE, or is refused */
    SYM_READ_CAPTURED, /* only as it was at the sample: the stack */
    SYM_READ_CURRENT,  /* as it is now, to go with other late reads; otherwise as volatile */
};

#define SYM_READ_WAS_LATE 1

/* A runtime function. Equal descriptions give the same object. */
struct sym_function {
    size_t size;
    const char *name; /* NULL if it can't be known, with a `reason` */
    const char *raw;
    const char *file;
    const char *module;
    const char *language;
    uint32_t kind;  /* enum sym_frame_kind */
    uint32_t flags; /* enum sym_frame_flags, such as _INTERNAL, for every frame of it */
    uint32_t reason;
    uint32_t reserved;
};

/* An ELF module as one process maps it. */
struct sym_mapped_module {
    size_t size;
    const char *path;
    uint64_t bias;       /* the absolute address minus the ELF address */
    uint64_t start, end; /* all of its segments, as absolute addresses */
    uint32_t object;
    uint32_t reserved;
};

struct sym_symbol {
    uint64_t address; /* an ELF address */
    uint64_t length;
    const char *name; /* the linker's; valid until trim */
};

struct sym_process_info {
    size_t size;
    int32_t pid;
    uint32_t arch;  /* never SYM_ARCH_HOST */
    uint32_t flags; /* enum sym_process_flags */
    uint32_t reserved;
    uint64_t started_ns; /* on CLOCK_REALTIME, and not after its start; 0 if unknown */
};

/* A frame of the machine's stack, which occupies the addresses from `sp` up to `cfa`. Where the
 * stack broke, the last frame's `cfa` equals its `sp`. */
struct sym_native_frame {
    struct sym_location location;
    uint64_t pc, sp, cfa;
};

/* What a step needs of a frame, on any machine. */
struct sym_step_frame {
    uint64_t pc, sp;
    uint64_t fp;   /* 0 if unknown */
    uint64_t link; /* the link register, where the frame was interrupted; else 0 */
};

/* The frame that `step` is asked about. */
struct sym_step {
    size_t size;
    struct sym_registers registers;
    uint32_t exact;   /* the pc was interrupted (the leaf, or under a signal), not returned to */
    uint32_t guessed; /* set by the hook if a heuristic found the caller */
    struct sym_step_frame frame; /* of `registers` */
    /* Set by the hook with SYM_STEP_FRAME: a bit for each other register that the frame has left
     * as its caller had it. */
    uint64_t preserved;
};

enum sym_step_result {
    SYM_STEP_NOT_MINE, /* nothing was emitted or changed */
    SYM_STEP_CALLER,   /* emitted; `registers` and `exact` are now the caller's */
    SYM_STEP_ANALYZE,  /* emitted; the core finds the caller, by code analysis or frame pointer */
    SYM_STEP_END,      /* emitted the thread's root, or a gap last */
    SYM_STEP_FRAME,    /* emitted; `frame` is now the caller's, which is returned to */
};

/* In a rule, these stand for the registers of any machine. `analyze_code` gives DWARF numbers. */
enum { SYM_RULE_SP = 64, SYM_RULE_FP };

/* Where a function's caller is, at one instruction. The CFA is the caller's stack pointer. */
struct sym_code_rule {
    uint32_t cfa_register; /* the stack pointer or the frame pointer */
    int32_t cfa_offset;
    int32_t return_offset; /* from the CFA; 0 if it is still in the link register */
    int32_t fp_offset;     /* from the CFA; 0 if the frame pointer is still the caller's */
};

/* Machine code to analyse. */
struct sym_code {
    size_t size;
    const void *bytes;
    uint64_t length;
    uint64_t address; /* of the first byte */
    uint64_t entry;   /* where the function is entered; 0 if unknown */
    uint32_t arch;
    uint32_t returned_to; /* the pc is a return address, whose call may never return */
};

struct sym_host {
    size_t size;
    sym_context *context;

    void (*log)(sym_context *context, int level, const char *message);
    /* The value of a "plugin.key=value" setting, by "plugin.key"; else NULL. The context owns it.
     */
    const char *(*setting)(sym_context *context, const char *key);
    /* Copies the strings. The object is valid until the `trim` hook runs. */
    int (*intern)(sym_context *context, const struct sym_function *function, uint32_t *object);

    /* ELF modules. `find_export` reads .dynsym alone, so it is cheap enough for `probe`. If a
     * look-up runs out of memory, the host attaches the runtime anew, so any error may be taken for
     * SYM_ENOENT. */
    int (*find_export)(sym_context *context, uint32_t object, const char *name,
                       struct sym_symbol *symbol);
    int (*find_symbol)(sym_context *context, uint32_t object, const char *name,
                       struct sym_symbol *symbol);
    int (*symbol_at)(sym_context *context, uint32_t object, uint64_t address,
                     struct sym_symbol *symbol);
    int (*find_section)(sym_context *context, uint32_t object, const char *name,
                        struct sym_symbol *section);
    /* The file's bytes at an ELF address. */
    int (*read_module)(sym_context *context, uint32_t object, uint64_t address, void *buffer,
                       size_t length);
    int (*open_module)(sym_context *context, const struct sym_object_options *options,
                       uint32_t *object);

    /* The process. `read` is all or nothing: 0, SYM_READ_WAS_LATE or SYM_EFAULT. After a late read,
     * all that the hook emits is flagged SYM_FRAME_LATE. Outside a walk every mode reads memory as
     * it is now. Within one call of the library, small reads of one page cost one system call. */
    int (*read)(sym_process *process, uint64_t address, void *buffer, size_t length, int mode);
    /* Makes the next reads fetch their pages again, to check that something has not changed. */
    void (*forget_reads)(sym_process *process);
    void (*process_info)(sym_process *process, struct sym_process_info *info);
    /* A thread's ID inside the process's own PID namespace. */
    int32_t (*inner_tid)(sym_process *process, int32_t tid);
    /* Strings in the results are valid until the hook returns. */
    int (*mapping_at)(sym_process *process, uint64_t address, struct sym_mapping *mapping);
    int (*module_at)(sym_process *process, uint64_t address, struct sym_mapped_module *module);
    /* Both return a descriptor of a regular file, which the plugin closes: a path inside the
     * process's root, and the file that is mapped at an address, even if it was deleted. */
    int (*open_file)(sym_process *process, const char *path);
    int (*open_mapped)(sym_process *process, uint64_t address);

    /* The walk. Frames are emitted leaf first. `anchor` counts in the `walk` hook only: it is a
     * stack address inside the native frame that runs this frame, which is placed just leafward of
     * that one. Frames with anchor 0 go with the next that has one. An error means stop. */
    const struct sym_sample *(*sample)(sym_walk *walk);
    sym_process *(*process)(sym_walk *walk); /* NULL for a lone kernel address */
    int (*emit)(sym_walk *walk, struct sym_location location, uint64_t anchor);
    void (*set_thread)(sym_walk *walk, const char *name, uint32_t flags); /* `name` may be NULL */
    /* In `walk`: the machine's frames, leaf first. The hook may add SYM_FRAME_INTERNAL to their
     * flags. */
    struct sym_native_frame *(*native_frames)(sym_walk *walk, size_t *count);
    /* In `walk`: the first `count` of those frames are the whole stack, as in a coroutine that runs
     * on a borrowed one. The rest are dropped, with their gap. */
    void (*end_native)(sym_walk *walk, size_t count);
    /* In `step`: above the leaf, the core tracks pc, sp and the frame pointer only. This recovers
     * the callee-saved registers too, as far as it can. */
    void (*recover_registers)(sym_walk *walk, struct sym_registers *registers);
    /* Emits the address as the process's perf map or jitdump names it. SYM_ENOENT if they don't. */
    int (*emit_from_perf_map)(sym_walk *walk, uint64_t address, uint32_t kind);

    /* Code analysis takes microseconds, so cache its results. SYM_ENOENT means "can't tell". */
    int (*analyze_code)(const struct sym_code *code, uint64_t pc, struct sym_code_rule *rule);
    /* Whether a call instruction ends just before `address`. */
    int (*follows_call)(sym_process *process, uint64_t address);

    /* In `walk`: the registers of one of the native frames. The leaf has all that the sample has.
     * Any other has its pc, its stack pointer, and those that calls preserve, as far as they can be
     * recovered. Going from the leaf to the root is cheapest. */
    int (*native_registers)(sym_walk *walk, size_t index, struct sym_registers *registers);
    /* As `symbol_at`, but a function without a symbol is found by its unwinding rules, and has a
     * NULL name. */
    int (*function_at)(sym_context *context, uint32_t object, uint64_t address,
                       struct sym_symbol *function);

    /* In `step` and `switch_stack`: the locations so far, leaf first. Valid until the next emit. */
    const struct sym_location *(*emitted)(sym_walk *walk, size_t *count);
    /* In `threads`: unwinds a suspended task that has a machine stack of its own, from the
     * registers that it saved. The locations are valid until the next call. */
    int (*unwind_task)(sym_process *process, const struct sym_step *start,
                       const struct sym_location **locations, size_t *count);

    /* In `step`: finds the caller of any frame on the stack, taking the return address from the
     * link register if the rule says so, and stripping its signature. `caller` may be `frame`.
     * Returns 0, or an enum sym_reason and leaves `caller` alone. */
    uint32_t (*apply_rule)(sym_walk *walk, const struct sym_code_rule *rule,
                           const struct sym_step_frame *frame, struct sym_step_frame *caller);
    /* In `step`: the native frames that come next are flagged SYM_FRAME_INTERNAL, for as long as
     * `is_own` is non-zero for their modules. It is asked later in the same walk. */
    void (*fold_callers)(sym_walk *walk, int (*is_own)(void *runtime, uint32_t object),
                         void *runtime);
    /* What the thread runs: the name of a virtual thread, and what awaits its async method. Either
     * may be NULL. */
    void (*set_task)(sym_walk *walk, const char *virtual_thread, const char *awaited_by);
    /* As `mapping_at`, but where nothing is mapped, the next mapping above. */
    int (*mapping_from)(sym_process *process, uint64_t address, struct sym_mapping *mapping);
    /* All of a file inside the process's root, with a NUL after it, which the plugin frees. Unlike
     * a read of its own, this doesn't wait for a file server that hangs. `changed_ns` is the file's
     * change time on CLOCK_REALTIME. SYM_ELIMIT if it is larger than `most`. */
    int (*load_file)(sym_process *process, const char *path, size_t most, char **bytes,
                     size_t *length, uint64_t *changed_ns);
};

/* A thread or task as its runtime knows it. */
struct sym_runtime_thread {
    size_t size;
    int32_t inner_tid;       /* 0 if unknown */
    uint32_t flags;          /* enum sym_thread_flags */
    uint64_t thread_pointer; /* identifies the thread where `inner_tid` is unknown */
    const char *name;
    const char *awaited_by;
    const struct sym_location *locations;
    size_t location_count;
    const char *virtual_thread;
    const char *waits_for;
    /* The runtime's own numbers for it, and for the holder of what it waits for; 0 if unknown. From
     * these the host names holders and finds deadlocks. */
    uint64_t id, holder_id;
};

/* Every hook is optional. One that returns an int returns 0 or a SYM_E code, unless it says
 * otherwise. What a hook is given is valid until it returns, but for `host` and `process`. */
struct sym_plugin {
    size_t size;
    uint32_t abi; /* SYM_PLUGIN_ABI */
    uint32_t reserved;
    const char *name;

    /* Without `create`, the plugin's state is `host`. That outlives the plugin, and a `process`
     * outlives its runtime. */
    int (*create)(const struct sym_host *host, void **plugin);
    void (*destroy)(void *plugin);

    /* Non-zero if the module holds this plugin's runtime. Asked once for each module. */
    int (*probe)(void *plugin, uint32_t object);
    /* Returns SYM_EAGAIN, to be asked again, while the runtime is starting. A version that can't be
     * read attaches all the same, and says so in `status`. */
    int (*attach)(void *plugin, sym_process *process, const struct sym_mapped_module *module,
                  void **runtime);
    /* The child's state from the parent's, for a child that may be gone before it can be read. */
    int (*fork)(void *runtime, sym_process *process, void **child);
    void (*detach)(void *runtime);
    void (*refresh)(void *runtime);
    /* Fills in `version`, `remedy` and `state`. The strings live as long as the runtime. */
    void (*status)(void *runtime, struct sym_runtime *status);

    /* Emits the frames at one address of a ready call chain. SYM_ENOENT if it isn't this runtime's.
     * `kind` is an enum sym_address_kind. */
    int (*describe)(void *runtime, sym_walk *walk, uint64_t address, uint32_t kind);
    /* Emits one machine frame, inlined calls first. Returns an enum sym_step_result or an error. */
    int (*step)(void *runtime, sym_walk *walk, struct sym_step *step);
    /* Emits all of the thread's interpreted frames, with a gap wherever some are missing. */
    int (*walk)(void *runtime, sym_walk *walk);
    /* SYM_ENOENT if nothing needs copying. The host joins the plans of a process's runtimes. */
    int (*capture_plan)(void *runtime, struct sym_plan *plan);

    /* As sym_process_threads() and sym_process_modules(). The host copies what it keeps. */
    int (*threads)(void *runtime, uint32_t flags,
                   int (*visit)(void *user, const struct sym_runtime_thread *), void *user);
    int (*modules)(void *runtime, int (*visit)(void *user, const struct sym_module *), void *user);

    /* Interns a name from a perf map or jitdump, or returns SYM_ENOENT if the spelling is not this
     * runtime's. `present` says that the process holds the runtime. `file` may be NULL. */
    int (*spell)(void *plugin, const char *name, const char *file, int present, uint32_t *object);

    /* The kernel's plugin has these instead of `attach`. */
    int (*describe_kernel)(void *plugin, sym_walk *walk, uint64_t address, uint32_t kind);
    int (*find_kernel_symbol)(void *plugin, const char *name, uint64_t *address);

    /* Interned objects may be about to go: forget their numbers, and whatever else can be reread.
     */
    void (*trim_plugin)(void *plugin);
    void (*trim)(void *runtime);

    /* An interpreter's answer to sym_function_role(). Where `walk` can't run, as on a recording,
     * the host puts a gap at each call of the loop. Without this hook, any stack that passes
     * through the runtime's module gets one gap. */
    uint32_t (*function_role)(void *plugin, const char *name);

    /* About how many bytes the caches hold, for the memory budget. A runtime's are those that
     * `trim` frees. These are asked often, so add up counts, and walk no table. */
    size_t (*plugin_bytes)(void *plugin);
    size_t (*runtime_bytes)(void *runtime);

    /* As `threads`, for SYM_LIST_AWAITS. It may be called a hundred times a second. */
    int (*awaits)(void *runtime, int (*visit)(void *user, const struct sym_runtime_thread *),
                  void *user);

    /* As `step`, for a frame of an ELF module whose code has moved the stack pointer to another
     * stack. The host has emitted the frame, so the hook emits nothing but a gap. */
    int (*switch_stack)(void *runtime, sym_walk *walk, struct sym_step *step);

    /* Generated code that was linked into the runtime's module, as ELF addresses. `step` is asked
     * about it too, wherever the process maps it, and one runtime serves all of those mappings.
     * Asked once, after `attach` or `fork`. */
    void (*claim)(void *runtime, uint64_t *start, uint64_t *end);

    /* As sym_object_allocators(), for a module that `probe` accepted. */
    int (*allocators)(void *plugin, uint32_t object,
                      int (*visit)(void *user, const struct sym_entry *), void *user);
};

/* Defines the entry point. For static linking, build with -DSYM_PLUGIN_STATIC: the function is then
 * named after the plugin, as in sym_plugin_python(), for sym_context_add_plugin(). */
#ifdef SYM_PLUGIN_STATIC
#define SYM_PLUGIN_FUNCTION(name) sym_plugin_##name
#else
#define SYM_PLUGIN_FUNCTION(name) sym_plugin_v1
#endif
#ifdef __cplusplus
#define SYM_PLUGIN_LINKAGE extern "C"
#else
#define SYM_PLUGIN_LINKAGE
#endif
#define SYM_PLUGIN_ENTRY(name, table)                                                              \
    SYM_PLUGIN_LINKAGE SYM_API const struct sym_plugin *SYM_PLUGIN_FUNCTION(name)(void);           \
    const struct sym_plugin *SYM_PLUGIN_FUNCTION(name)(void)                                       \
    {                                                                                              \
        return &(table);                                                                           \
    }

/* Declares that function, for a program that links the plugin in. libsym.a holds the shipped ones.
 */
#define SYM_PLUGIN_DECLARE(name) SYM_PLUGIN_LINKAGE const struct sym_plugin *sym_plugin_##name(void)

static inline struct sym_location sym_location_gap(uint32_t reason)
{
    struct sym_location location = {reason, 0, SYM_LOCATION_GAP};
    return location;
}

static inline struct sym_location sym_location_line(uint32_t object, uint32_t line, uint32_t flags)
{
    struct sym_location location = {line, object, flags | SYM_LOCATION_LINE};
    return location;
}

static inline int sym_register_known(const struct sym_registers *registers, unsigned number)
{
    return (int)(registers->known >> number & 1);
}

static inline void sym_register_set(struct sym_registers *registers, unsigned number,
                                    uint64_t value)
{
    registers->value[number] = value;
    registers->known |= (uint64_t)1 << number;
}

#ifdef __cplusplus
}
#endif
#endif
