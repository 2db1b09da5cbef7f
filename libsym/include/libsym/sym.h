/* libsym: one stack of named frames from a sample of any Linux thread.
 *
 * A profiler captures a sample, unwinds it promptly into locations, and resolves those into frames
 * whenever and wherever it likes.
 *
 * Conventions:
 *  - A function returns 0 or a negative SYM_E code, unless it says otherwise. After SYM_ENOMEM or
 *    SYM_EMFILE the same call may be made again: such a failure is not remembered.
 *  - A struct that begins with `size` may grow. Zero it, set `size` to its sizeof, and leave at
 *    zero what you don't need. A non-zero field that the library doesn't know is refused.
 *  - A struct without `size` never changes, and only those are passed in arrays.
 *  - Every enum may gain values, so be ready for an error, reason, kind or flag that is new.
 *  - The library copies what it keeps. Strings that it returns are UTF-8 only if the target's were,
 *    and stay valid until the context is trimmed or destroyed.
 *  - A pointer may be NULL only where a comment says so, and in the destroy functions.
 *  - A context may be shared between threads. A process or a stack belongs to one thread at a time.
 */
#ifndef LIBSYM_SYM_H
#define LIBSYM_SYM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of these headers. sym_version() gives the library's, as "1.1.0". */
#define SYM_VERSION_MAJOR 1
#define SYM_VERSION_MINOR 1

#define SYM_API __attribute__((visibility("default")))

/* Whether a sized struct that the library filled has a field, which an older library may lack. */
#define SYM_HAS_FIELD(pointer, field) ((pointer)->size > offsetof(__typeof__(*(pointer)), field))

typedef struct sym_context sym_context; /* caches and plugins */
typedef struct sym_process sym_process; /* one address space, from exec to exit */
typedef struct sym_stack sym_stack;     /* a reusable buffer of locations and frames */
struct sym_plugin;                      /* plugin.h */
struct sym_plan;                        /* plan.h */

/* ---- Errors and reasons ---------------------------------------------------------------------- */

enum sym_error {
    SYM_ENOMEM = -1,
    SYM_EINVAL = -2,
    SYM_ENOENT = -3, /* no such file, symbol or plan */
    SYM_ESRCH = -4,  /* no such process or thread */
    SYM_EPERM = -5,
    SYM_EIO = -6,
    SYM_EFORMAT = -7,    /* not the format that was expected */
    SYM_ETRUNCATED = -8, /* the right format, cut short */
    SYM_EMISMATCH = -9,  /* a file is not the one that was asked for */
    SYM_EFAULT = -10,    /* the target's memory can't be read there */
    SYM_EAGAIN = -11,    /* not ready yet */
    SYM_EUNSUPPORTED = -12,
    SYM_ELIMIT = -13,
    SYM_EMFILE = -14,   /* no descriptor is left */
    SYM_ESTALLED = -15, /* a file system doesn't answer; see SYM_TRACKER_THREADS */
};

/* Why a stack has a gap, or a frame has no name. */
enum sym_reason {
    SYM_REASON_NONE,
    SYM_REASON_NO_SYMBOL,
    SYM_REASON_NO_MAPPING,
    SYM_REASON_NO_FILE,
    SYM_REASON_BAD_FILE,
    SYM_REASON_BUILD_ID_MISMATCH,
    SYM_REASON_DEBUG_FILE_MISMATCH, /* may stand beside a name that the binary itself gave */
    SYM_REASON_UNKNOWN_CODE,        /* generated code that no runtime or perf map names */
    SYM_REASON_KALLSYMS_RESTRICTED,
    SYM_REASON_NO_KERNEL_SYMBOLS,
    SYM_REASON_EVICTED,
    SYM_REASON_NO_UNWIND_INFO,
    SYM_REASON_BAD_FRAME,
    SYM_REASON_MISSING_REGISTER,
    SYM_REASON_STACK_COPY_EXHAUSTED,
    SYM_REASON_MEMORY_UNREADABLE,
    SYM_REASON_TOO_DEEP,
    SYM_REASON_NOT_CAPTURED,      /* the sample holds none of the runtime's frames */
    SYM_REASON_CAPTURE_TRUNCATED, /* it holds only the innermost */
    SYM_REASON_UNANCHORED,        /* the order of interpreted and native frames isn't known */
    SYM_REASON_UNSUPPORTED_RUNTIME,
    SYM_REASON_RUNTIME_NOT_READY,
    SYM_REASON_INCONSISTENT_RUNTIME, /* caught in the middle of an update, or corrupt */
    SYM_REASON_BAD_METADATA,
    SYM_REASON_CODE_UNLOADED,
    SYM_REASON_FROZEN_FRAMES,
    SYM_REASON_TOO_MANY_FILES, /* these two may stand beside a name too */
    SYM_REASON_NO_SPLIT_DWARF,
    SYM_REASON_INCOMPLETE_CHAIN,      /* a ready call chain ends short of a root */
    SYM_REASON_NO_FRAME_POINTER,      /* a chain of frame pointers passed over a caller */
    SYM_REASON_NO_INTERPRETER_FRAMES, /* the sample is of the machine's stack alone */
    SYM_REASON_FILE_STALLED,          /* may stand beside a name, and holds only for the moment */
    SYM_REASON_FOREIGN_AWAITABLE,     /* a task awaits something that doesn't show what it awaits */
    SYM_REASON_OTHER_STACK,           /* the caller is on a stack that the sample lacks */
    SYM_REASON_GENERATED_CODE,        /* no way was found out of code that a JIT made */
    SYM_REASON_UPROBE,                /* the kernel holds the return address */
    SYM_REASON_32_BIT_CODE,
};

/* These return static strings. Reasons and kinds are numbered without holes, and the name of any
 * past the last is "unknown". */
SYM_API const char *sym_version(void);
SYM_API const char *sym_strerror(int error);
SYM_API const char *sym_reason_name(uint32_t reason);   /* "stack-copy-exhausted" */
SYM_API const char *sym_reason_remedy(uint32_t reason); /* one sentence, for a person */
SYM_API const char *sym_kind_name(uint32_t kind);       /* "interpreted" */

/* A language's colour as 0xRRGGBB. Every name has one. */
SYM_API uint32_t sym_language_color(const char *language);

/* ---- Context --------------------------------------------------------------------------------- */

enum sym_log_level { SYM_LOG_WARNING = 1, SYM_LOG_INFO, SYM_LOG_DEBUG };

enum sym_file_kind { SYM_FILE_BINARY = 1, SYM_FILE_DEBUG };

struct sym_file_request {
    size_t size;
    const char *path;     /* as the target knows the binary; may be NULL */
    const char *build_id; /* lower-case hexadecimal; may be NULL */
    uint32_t kind;        /* enum sym_file_kind */
    uint32_t reserved;
};

enum sym_context_flags {
    SYM_CONTEXT_NO_PLUGINS = 1 << 0,    /* don't load the installed plugins */
    SYM_CONTEXT_NO_DEMANGLE = 1 << 1,   /* `function` is the linker's name */
    SYM_CONTEXT_NO_DEBUG_INFO = 1 << 2, /* symbol tables only: no lines, no inlined calls */
};

struct sym_context_options {
    size_t size;
    uint32_t flags; /* enum sym_context_flags */
    /* Descriptors kept for modules. The default is 256, or a quarter of RLIMIT_NOFILE if less. */
    uint32_t max_open_files;
    /* Searched before /usr/lib/debug. Ends with NULL. */
    const char *const *debug_dirs;
    /* "plugin.key=value" strings, which each plugin's page lists. Ends with NULL. */
    const char *const *settings;
    /* Asked for a file that the library could not find. Returns a descriptor, which the library
     * checks against the build ID and closes, or a negative number. SYM_EAGAIN says that a debug
     * file may come later: each sym_resolve() in that module then asks again, so answer quickly. */
    int (*find_file)(void *user, const struct sym_file_request *request);
    /* The message may quote a target's text. Both callbacks run on whichever thread called the
     * library, so perhaps on several at once, and must not call it again. */
    void (*log)(void *user, int level, const char *message);
    void *user; /* for both callbacks, until the context is destroyed */
    /* An existing folder, which only this user may write to, for the indexes of modules with much
     * DWARF. They are read from it when needed, and written by sym_context_save_cache(). */
    const char *cache_dir;
    uint64_t cache_limit; /* of that folder's indexes, in bytes; the default is 1 GiB */
};

struct sym_stats {
    size_t size;
    uint64_t bytes;     /* in tables, processes and plugins: what sym_context_trim() budgets */
    uint64_t modules;   /* distinct ELF files */
    uint64_t functions; /* distinct runtime functions */
    uint64_t open_files;
    uint64_t units_indexed;
    uint64_t unsaved_indexes; /* what sym_context_save_cache() would write */
};

/* `options` may be NULL. Destroy a context's processes before the context. */
SYM_API int sym_context_create(const struct sym_context_options *options, sym_context **context);
SYM_API void sym_context_destroy(sym_context *context);

/* Add plugins before the first process. One replaces an earlier one of the same name. Loading runs
 * the file's code, and logs why it failed. A plugin that is linked in must outlive the context. */
SYM_API int sym_context_load_plugin(sym_context *context, const char *path);
SYM_API int sym_context_add_plugin(sym_context *context, const struct sym_plugin *plugin);

SYM_API int sym_context_stats(sym_context *context, struct sym_stats *stats);

/* Completes the indexes that are in use and writes them to `cache_dir`. That takes seconds for a
 * large module, during which its look-ups may wait. SYM_EPERM if the folder can't be trusted. */
SYM_API int sym_context_save_cache(sym_context *context);

/* Evicts down to `budget` bytes. No other thread may use the context or its processes meanwhile.
 * Earlier strings become invalid. An earlier location resolves as before or, if its object went, to
 * SYM_REASON_EVICTED: object numbers are never reused. */
SYM_API void sym_context_trim(sym_context *context, uint64_t budget);
/* Evicts the runtime functions alone, on the same terms. They are what grows where a runtime keeps
 * making code. Those that are still in use are read again. */
SYM_API void sym_context_trim_functions(sym_context *context);

/* ---- Locations and frames -------------------------------------------------------------------- */

enum sym_frame_kind {
    SYM_KIND_NATIVE,
    SYM_KIND_KERNEL,
    SYM_KIND_INTERPRETED,
    SYM_KIND_JIT, /* compiled managed code, ahead of time too */
    SYM_KIND_STUB,
    SYM_KIND_GAP,
};

/* Of frames, and of the locations that give them. */
enum sym_frame_flags {
    SYM_FRAME_INLINED = 1 << 0,
    SYM_FRAME_INTERNAL = 1 << 1, /* runtime machinery, which views fold by default */
    SYM_FRAME_LATE = 1 << 2,     /* read after the thread ran on, so perhaps not what was sampled */
    SYM_FRAME_GUESSED = 1 << 3,  /* found by a heuristic, or named by a file that may be stale */
    /* The function is right, but its line, or a call inlined there, may not be. */
    SYM_FRAME_APPROXIMATE = 1 << 4,
    SYM_FRAME_AMBIGUOUS = 1 << 5, /* other functions share this code */
    SYM_FRAME_MASK = 0xff,        /* the bits of a location's flags that are a frame's */
};

/* How to read a location's `value`. With none, it is an exact address. */
enum sym_location_flags {
    SYM_LOCATION_RETURN = 1 << 8,  /* a return address: the call is just before it */
    SYM_LOCATION_LINE = 1 << 9,    /* a line of a runtime function; 0 if unknown */
    SYM_LOCATION_OFFSET = 1 << 10, /* an offset in the module's file */
    SYM_LOCATION_GAP = 1 << 11,    /* an enum sym_reason; there is no object */
    SYM_LOCATION_KERNEL = 1 << 12, /* the object is kernel code */
};

/* An object is an ELF module or a runtime function, numbered within its context. In a module,
 * `value` is an ELF address. With object 0, it is an absolute address that nothing maps. */
struct sym_location {
    uint64_t value;
    uint32_t object;
    uint32_t flags; /* enum sym_location_flags and enum sym_frame_flags */
};

struct sym_frame {
    size_t size;
    const char *function; /* as its programmer wrote it; if NULL, `reason` says why */
    const char *raw;      /* the linker's or runtime's name, or NULL if it is the same */
    const char *file;     /* or NULL */
    const char *module;   /* or NULL */
    const char *build_id; /* lower-case hexadecimal, or NULL */
    const char *language; /* NULL only for a gap */
    uint64_t address;     /* the location's `value` if that is an address; else 0 */
    uint32_t line;        /* 0 if unknown */
    uint32_t color;       /* 0xRRGGBB */
    uint32_t location;    /* the index of the location that gave this frame */
    uint16_t reason;      /* enum sym_reason */
    uint8_t kind;         /* enum sym_frame_kind */
    uint8_t flags;        /* enum sym_frame_flags */
};

enum sym_thread_flags {
    SYM_THREAD_HOLDS_LOCK = 1 << 0, /* its interpreter's global lock (the GIL) */
    SYM_THREAD_TASK = 1 << 1,       /* a suspended async task, not a thread */
    SYM_THREAD_NAME_LATE = 1 << 2,  /* the name was read after the sample, and may be a later one */
    SYM_THREAD_AWAITS_LOCK = 1 << 3, /* it is blocked until it can have that global lock */
    SYM_THREAD_DEADLOCKED = 1 << 4,  /* it waits for a lock in a cycle of such waits */
};

SYM_API int sym_stack_create(sym_stack **stack);
SYM_API void sym_stack_destroy(sym_stack *stack);

/* What the last sym_unwind() or sym_locate() gave, leaf first. Valid until the next of them. */
SYM_API const struct sym_location *sym_stack_locations(const sym_stack *stack, size_t *count);
SYM_API uint32_t sym_stack_thread_flags(const sym_stack *stack); /* enum sym_thread_flags */
/* The runtime's name for the thread, if the walk came across it; else NULL. It is the name at the
 * sample's moment, unless the thread's flags have SYM_THREAD_NAME_LATE. Without a capture plan, a
 * thread's first rename may go unseen for 1/64 of the time since its first sample, up to 0.1 s. */
SYM_API const char *sym_stack_thread_name(const sym_stack *stack);
/* The virtual thread that the thread carried at the sample's moment, if that is known; else NULL.
 */
SYM_API const char *sym_stack_virtual_thread(const sym_stack *stack);
/* Likewise, the async methods that await the one that it ran, nearest first: "Validate < Handle".
 */
SYM_API const char *sym_stack_awaited_by(const sym_stack *stack);

/* What the last sym_resolve() gave: leaf first, and the innermost inlined call first. A frame is
 * valid until the next sym_resolve() on this stack; past the end it is NULL. */
SYM_API size_t sym_stack_frame_count(const sym_stack *stack);
SYM_API const struct sym_frame *sym_stack_frame(const sym_stack *stack, size_t index);

/* Gives each location one frame or more. `locations` may be the stack's own. */
SYM_API int sym_resolve(sym_context *context, const struct sym_location *locations, size_t count,
                        sym_stack *stack);

/* ---- Processes ------------------------------------------------------------------------------- */

enum sym_arch { SYM_ARCH_HOST, SYM_ARCH_X86_64, SYM_ARCH_ARM64, SYM_ARCH_OTHER };

enum sym_process_flags {
    /* The process isn't running here. /proc is never read, and `pid` only finds its perf map. */
    SYM_PROCESS_OFFLINE = 1 << 0,
    /* The caller reports mappings with sym_process_map(). They are read from /proc only by
     * sym_process_refresh(), and it is no error if the process has already gone. */
    SYM_PROCESS_EVENTS = 1 << 1,
};

struct sym_process_options {
    size_t size;
    int32_t pid;    /* in the caller's PID namespace */
    uint32_t flags; /* enum sym_process_flags */
    uint32_t arch;  /* enum sym_arch; SYM_ARCH_OTHER takes ready call chains only */
    uint32_t reserved;
    const char *root;     /* paths are resolved inside it; the default is the process's own */
    const char *perf_map; /* a perf map or jitdump, in place of the process's own */
    /* In place of /proc/<pid>/mem. Returns how many of the first bytes it could read. */
    size_t (*read)(void *user, uint64_t address, void *buffer, size_t length);
    void *user; /* for `read`, until the process and those forked from it are destroyed */
};

enum sym_mapping_flags {
    SYM_MAPPING_EXECUTABLE = 1 << 0,
    SYM_MAPPING_WRITABLE = 1 << 1,
    SYM_MAPPING_REMOVED = 1 << 2, /* munmap */
    /* Nothing shows that the file at `path` is the one that was mapped, so the frames that it names
     * are flagged SYM_FRAME_GUESSED. */
    SYM_MAPPING_UNVERIFIED = 1 << 3,
};

struct sym_mapping {
    size_t size;
    uint64_t start, end, offset;
    uint64_t time_ns;       /* on the samples' clock; 0 for "from the beginning" */
    uint64_t device, inode; /* as in struct stat; 0 if unknown */
    const char *path;       /* as the target knows it; NULL for anonymous memory */
    const char *build_id;   /* hexadecimal, or NULL. A file with another one is never used. */
    uint32_t flags;         /* enum sym_mapping_flags */
    uint32_t reserved;
};

enum sym_runtime_state { SYM_RUNTIME_READY, SYM_RUNTIME_STARTING, SYM_RUNTIME_UNSUPPORTED };

enum sym_runtime_flags {
    SYM_RUNTIME_STACK_SUFFICES = 1 << 0, /* a copy of the machine's stack holds all its frames */
};

struct sym_runtime {
    size_t size;
    const char *name;    /* the plugin's */
    const char *version; /* or NULL */
    const char *module;
    const char *remedy; /* or NULL */
    uint32_t state;     /* enum sym_runtime_state */
    uint32_t reserved;
    uint64_t flags; /* enum sym_runtime_flags */
};

struct sym_thread {
    size_t size;
    int32_t tid;                          /* in the caller's PID namespace; 0 for a task */
    uint32_t flags;                       /* enum sym_thread_flags */
    const char *name;                     /* the runtime's if it has one, else the kernel's */
    const char *awaited_by;               /* the task that awaits this one, or NULL */
    const struct sym_location *locations; /* a task's chain of awaits, innermost first */
    size_t location_count;
    const char *virtual_thread; /* the one that this thread carries, or NULL */
    const char *waits_for;      /* a lock, in the runtime's words, or NULL */
    const char *held_by;        /* the name of that lock's holder, or NULL */
    int32_t holder_tid;         /* 0 unless the holder is a thread */
    uint32_t reserved;
};

enum sym_module_flags {
    SYM_MODULE_SYMBOLS = 1 << 0, /* a full symbol table, not only the exported names */
    SYM_MODULE_LINES = 1 << 1,
    SYM_MODULE_UNWIND = 1 << 2,
    SYM_MODULE_MANAGED = 1 << 3, /* a runtime's unit of code, such as an assembly */
};

struct sym_module {
    size_t size;
    const char *path;
    const char *name;     /* managed only */
    const char *version;  /* managed only */
    const char *build_id; /* or NULL */
    uint32_t flags;       /* enum sym_module_flags */
    uint32_t reason;      /* what is wrong with its file or debug file, if anything */
};

/* When an offline process ran, on CLOCK_REALTIME. Each time is 0 if it is unknown. */
struct sym_lifetime {
    size_t size;
    uint64_t not_before_ns;               /* it had not started before this */
    uint64_t seen_from_ns, seen_until_ns; /* no other process had its PID between these */
};

/* A handle serves one address space: after exec, or when a PID is reused, make a new one. */
SYM_API int sym_process_create(sym_context *context, const struct sym_process_options *options,
                               sym_process **process);
/* The child starts with its parent's mappings, and lives on without the parent. */
SYM_API int sym_process_fork(sym_process *parent, int32_t pid, sym_process **child);
SYM_API void sym_process_destroy(sym_process *process);

/* Perf maps and jitdumps outlive their processes, and PIDs are used again. An offline process does
 * not use a file that was last written before it started. Unless the file was last written while
 * the process was seen, or the caller gave `root` or `perf_map`, its names are flagged
 * SYM_FRAME_GUESSED. Call this before the first sample. SYM_EINVAL for a live process. */
SYM_API int sym_process_set_lifetime(sym_process *process, const struct sym_lifetime *lifetime);

/* A later mapping replaces what it overlaps, for samples from its time on. */
SYM_API int sym_process_map(sym_process *process, const struct sym_mapping *mapping);
/* Reports every line of text in the format of /proc/<pid>/maps. SYM_EFORMAT if none is. */
SYM_API int sym_process_map_text(sym_process *process, const char *text, size_t length);
/* Reads /proc again. SYM_ESRCH once the address space has gone; the handle keeps what it knew. */
SYM_API int sym_process_refresh(sym_process *process);

/* Opens a path that the target controls, inside its root and only if it is a regular file. Returns
 * a descriptor, which the caller closes, or an error. */
SYM_API int sym_process_open_file(sym_process *process, const char *path);
/* Likewise the file that is mapped at an address, even if it was deleted. */
SYM_API int sym_process_open_mapped(sym_process *process, uint64_t address);

enum sym_list_flags {
    SYM_LIST_MANAGED_ONLY =
        1 << 0,              /* only the runtimes' own modules, or the threads that they name */
    SYM_LIST_TASKS = 1 << 1, /* threads: suspended tasks follow them */
    /* threads, by itself: only suspended async tasks, and with no names, so that it is quick. */
    SYM_LIST_AWAITS = 1 << 2,
    SYM_LIST_LOCKS = 1 << 3, /* threads: what each waits for, who holds that, and deadlocks */
    /* threads, with SYM_LIST_TASKS: also the tasks that may be slow to find, such as parked virtual
     * threads. */
    SYM_LIST_ALL_TASKS = 1 << 4,
};

/* These call `visit` for each item, which with its strings is valid during the call. A non-zero
 * result ends the listing and is returned. `visit` may resolve, but must not use the process. */
SYM_API int sym_process_runtimes(sym_process *process,
                                 int (*visit)(void *user, const struct sym_runtime *), void *user);
/* Describing an ELF module reads its unwinding rules and looks for its debug file. */
SYM_API int sym_process_modules(sym_process *process, uint32_t flags,
                                int (*visit)(void *user, const struct sym_module *), void *user);
SYM_API int sym_process_threads(sym_process *process, uint32_t flags,
                                int (*visit)(void *user, const struct sym_thread *), void *user);

/* What an eBPF sampler must copy, besides the stack, for this process's runtimes. `format` is
 * the SYM_PLAN_FORMAT that the sampler was built with. SYM_ENOENT if nothing. SYM_EAGAIN if a
 * runtime is still starting: `plan` then serves the others, unless its `op_count` is 0. Ask again
 * after that, and after new executable mappings. */
SYM_API int sym_process_capture_plan(sym_process *process, uint32_t format, struct sym_plan *plan);

/* ---- Samples --------------------------------------------------------------------------------- */

/* Registers have their DWARF numbers. The instruction pointer has one slot on every machine. */
enum sym_register {
    SYM_X86_RAX = 0,
    SYM_X86_RDX,
    SYM_X86_RCX,
    SYM_X86_RBX,
    SYM_X86_RSI,
    SYM_X86_RDI,
    SYM_X86_RBP,
    SYM_X86_RSP,
    SYM_X86_R8,
    SYM_X86_R9,
    SYM_X86_R10,
    SYM_X86_R11,
    SYM_X86_R12,
    SYM_X86_R13,
    SYM_X86_R14,
    SYM_X86_R15,
    SYM_ARM64_X0 = 0, /* and so on to x28 */
    SYM_ARM64_FP = 29,
    SYM_ARM64_LR,
    SYM_ARM64_SP,
    SYM_REGISTER_PC = 32,
    SYM_REGISTER_COUNT /* never changes */
};

struct sym_registers {
    uint64_t known; /* bit N says that value[N] is */
    uint64_t value[SYM_REGISTER_COUNT];
};

/* The target's memory as it was at the sample. */
struct sym_window {
    uint64_t address;
    uint64_t length;
    const void *bytes;
};

enum sym_sample_flags {
    /* The thread has not run since, so its memory is as good as a window. */
    SYM_SAMPLE_STOPPED = 1 << 0,
    /* An interpreter's frames that the windows lack become a gap, instead of being read late. */
    SYM_SAMPLE_NO_LATE_READS = 1 << 1,
    SYM_SAMPLE_PLAN_RAN = 1 << 2,       /* the windows include the capture plan's */
    SYM_SAMPLE_PLAN_TRUNCATED = 1 << 3, /* which hit a limit */
    /* `user_chain` followed frame pointers, as the kernel's does. The caller of a function that
     * keeps none is missing from it, and becomes a gap. */
    SYM_SAMPLE_FRAME_POINTERS = 1 << 4,
};

/* Give registers and windows, or a ready `user_chain`. In a chain, leaf first, the first address is
 * exact and the others are return addresses. A chain that reaches no root gets a gap. What the
 * sample points to is needed only during sym_unwind(). */
struct sym_sample {
    size_t size;
    int32_t tid;             /* in the caller's PID namespace */
    uint32_t flags;          /* enum sym_sample_flags */
    uint64_t time_ns;        /* CLOCK_MONOTONIC for a live process; 0 for "now" */
    uint64_t thread_pointer; /* fs base or TPIDR_EL0; 0 if unknown */
    uint64_t pac_mask;       /* arm64: the bits of a code pointer that hold a signature, if known */
    struct sym_registers registers;   /* of user mode */
    const struct sym_window *windows; /* the stack copy first */
    size_t window_count;
    const uint64_t *kernel_chain;
    size_t kernel_count;
    const uint64_t *user_chain;
    size_t user_count;
};

/* Fills `sample` from a thread that the caller has stopped with ptrace, and may then resume. Set
 * `sample->size` first. The windows belong to the process, until its next capture. */
SYM_API int sym_capture(sym_process *process, int32_t tid, struct sym_sample *sample);

/* Fills `sample` from a record that capture.bpf.h made. The sample points into `record`, which must
 * be aligned to 8 bytes, and into the process, until its next capture. */
SYM_API int sym_capture_decode(sym_process *process, const void *record, size_t length,
                               struct sym_sample *sample);

/* Replaces the stack's locations. A stack that breaks is no error: it holds a gap. Runtimes reuse
 * their code, so call this promptly. */
SYM_API int sym_unwind(sym_process *process, const struct sym_sample *sample, sym_stack *stack);

/* ---- Single addresses and objects ------------------------------------------------------------ */

enum sym_address_space {
    SYM_SPACE_ABSOLUTE, /* in the process */
    SYM_SPACE_ELF,      /* in `object`, as its symbol table counts */
    SYM_SPACE_FILE,     /* an offset in the file of `object` */
    SYM_SPACE_KERNEL,
};

enum sym_address_kind {
    SYM_ADDRESS_EXACT,
    SYM_ADDRESS_RETURN,   /* follows a call */
    SYM_ADDRESS_ADJUSTED, /* a return address that was already moved back into its call */
};

struct sym_address {
    size_t size;
    uint64_t value;
    uint64_t time_ns;
    const char *symbol; /* SYM_SPACE_ELF and _KERNEL: if set, `value` counts from this symbol */
    uint32_t space;     /* enum sym_address_space */
    uint32_t kind;      /* enum sym_address_kind */
    uint32_t object;
    uint32_t reserved;
};

/* Replaces the stack's locations with those of one address: several, where a runtime inlined calls.
 * `process` is needed for SYM_SPACE_ABSOLUTE only. SYM_ENOENT if `symbol` isn't found. */
SYM_API int sym_locate(sym_context *context, sym_process *process,
                       const struct sym_address *address, sym_stack *stack);

/* A location for a name that another tool printed. It resolves to that name demangled, or as its
 * runtime's plugin spells it, with the language that the spelling shows. */
SYM_API int sym_locate_name(sym_context *context, const char *name, struct sym_location *location);

enum sym_function_role {
    SYM_ROLE_NONE,
    SYM_ROLE_ROOT,          /* a stack that reaches it is whole */
    SYM_ROLE_INTERPRETS,    /* an interpreter's loop: each call of it runs interpreted frames */
    SYM_ROLE_MAY_INTERPRET, /* runs them, or leads to a loop that may have no name */
};

/* The role of a native function, by the linker's name for it. This is for finding the holes in a
 * stack that another tool printed; sym_unwind() marks those of its own stacks. */
SYM_API uint32_t sym_function_role(sym_context *context, const char *name);

/* The ELF addresses at which the function around a location begins and ends, by its module's
 * .eh_frame, which a stripped binary keeps. So functions that have no name can be told apart. A
 * part that the compiler moved away has bounds of its own. SYM_ENOENT if the table doesn't say. */
SYM_API int sym_function_bounds(sym_context *context, const struct sym_location *location,
                                uint64_t *start, uint64_t *end);

struct sym_object_options {
    size_t size;
    const char *path;
    const char *root;     /* `path` is resolved inside it */
    const char *build_id; /* hexadecimal. A file with another one is never used. */
};

/* Opens an ELF file, which then stays in the context. If the file is missing or unusable, the error
 * says why, and `object` is still set: it gives frames with no name and that reason. */
SYM_API int sym_object_open(sym_context *context, const struct sym_object_options *options,
                            uint32_t *object);

/* Describes an object in bytes that any context, on any machine, can import; a location then needs
 * only its new number. Sets `length`, and returns SYM_ELIMIT if that is over `capacity`. */
SYM_API int sym_object_export(sym_context *context, uint32_t object, void *buffer, size_t capacity,
                              size_t *length);
SYM_API int sym_object_import(sym_context *context, const void *bytes, size_t length,
                              uint32_t *object);

/* ---- An ELF file's own words ------------------------------------------------------------------
 *
 * These give what addr2line and llvm-symbolizer print and a frame lacks. They take ELF addresses,
 * and build tables of their own on first use, which `cache_dir` does not keep. They return
 * SYM_EINVAL unless the object is an ELF module. */

/* A path in DWARF's three parts. Each may be NULL, and an absolute one replaces those before it. */
struct sym_source_file {
    const char *build_folder, *folder, *name;
};

struct sym_source {
    size_t size;
    const char *name;         /* unqualified, or NULL */
    const char *linkage_name; /* or NULL */
    struct sym_source_file file;
    struct sym_source_file start_file; /* where the function or variable is declared */
    uint64_t start_address;            /* 0 if unknown, as for code that lies in several ranges */
    uint32_t line, column, discriminator, start_line; /* 0 if unknown */
};

enum sym_object_symbol_flags {
    /* The binary's own table lists it. Others come from a debug file, a PLT or Go's table. */
    SYM_SYMBOL_IN_BINARY = 1 << 0,
    SYM_SYMBOL_CODE = 1 << 1,
};

struct sym_object_symbol {
    size_t size;
    const char *name;       /* the linker's */
    const char *first_name; /* of its aliases of that size, in the table's order; or the same */
    const char *file;       /* of a local symbol, if its table says; else NULL */
    uint64_t start, length; /* `length` is 0 if the table gives none */
    uint32_t flags;         /* enum sym_object_symbol_flags */
    uint32_t reserved;
};

/* Calls `visit` for each inlined call at the address, innermost first, and then for the function.
 * A non-zero result ends the listing and is returned. SYM_ENOENT if no debug information covers
 * the address. */
SYM_API int sym_object_sources(sym_context *context, uint32_t object, uint64_t address,
                               int (*visit)(void *user, const struct sym_source *), void *user);
/* The declaration of the variable that starts at the address. The first call reads all DWARF. Set
 * the result's `size` first, here and in the next two. All three may return SYM_ENOENT. */
SYM_API int sym_object_variable(sym_context *context, uint32_t object, uint64_t address,
                                struct sym_source *variable);
/* The function or variable that holds the address. Of aliases, the largest and last is given. */
SYM_API int sym_object_symbol_at(sym_context *context, uint32_t object, uint64_t address,
                                 struct sym_object_symbol *symbol);
SYM_API int sym_object_section(sym_context *context, uint32_t object, const char *name,
                               struct sym_object_symbol *section);

/* ---- Places for probes ----------------------------------------------------------------------- */

/* What a call means for memory. The arguments of a function are numbered from 0. */
enum sym_entry_kind {
    SYM_ENTRY_PLAIN,          /* nothing that is known */
    SYM_ENTRY_MALLOC,         /* returns a block of as many bytes as `size_argument` says */
    SYM_ENTRY_CALLOC,         /* likewise, times argument 0 */
    SYM_ENTRY_REALLOC,        /* likewise, in place of the block in argument 0 */
    SYM_ENTRY_POSIX_MEMALIGN, /* likewise, but returns 0 and stores the block through argument 0 */
    SYM_ENTRY_FREE,           /* ends the block in argument 0 */
    SYM_ENTRY_MMAP,           /* is an allocation only if a module with SYM_ENTRY_ARENAS calls it */
    /* No function, but a mark on a runtime that maps the arenas of an allocator of its own. */
    SYM_ENTRY_ARENAS,
    SYM_ENTRY_COLLECTED, /* takes those bytes from a heap that is garbage-collected */
    /* Likewise, from the thread's buffer if they fit. Argument 1 points to the buffer's next and
     * last addresses. If they don't fit, the call takes at least `buffer_bytes`. */
    SYM_ENTRY_BUFFERED,
};

/* The start of a function. */
struct sym_entry {
    size_t size;
    uint64_t address; /* an ELF address */
    uint64_t length;  /* 0 if unknown */
    uint64_t offset;  /* in the file, as a uprobe needs it; a plugin leaves this 0 */
    uint32_t kind;    /* enum sym_entry_kind */
    uint32_t size_argument;
    uint64_t buffer_bytes;
};

/* These call `visit` for each entry of an ELF module. A non-zero result ends the listing and is
 * returned. They keep nothing, so keep what you need again.
 *
 * The first gives the functions that have this linker's name. SYM_ENOENT if there is none,
 * SYM_EINVAL if the name is not of code, and SYM_EUNSUPPORTED if it is of an indirect function,
 * whose code is chosen when it is loaded. */
SYM_API int sym_object_entries(sym_context *context, uint32_t object, const char *name,
                               int (*visit)(void *user, const struct sym_entry *), void *user);
/* The module's malloc family, and where a runtime in it allocates. After the rest, it returns
 * SYM_ENOENT if the runtime's can't be found, or SYM_EUNSUPPORTED if its plugin knows none. */
SYM_API int sym_object_allocators(sym_context *context, uint32_t object,
                                  int (*visit)(void *user, const struct sym_entry *), void *user);

#ifdef __cplusplus
}
#endif
#endif
