#include "threads.h"

#define MAX_THREADS (1U << 16)
#define MAX_TID (1U << 22)
#define MAX_NAME_UNITS 256
#define ATTEMPTS 3
#define MAX_SEARCHED 4096 /* threads, which keeps a plan's search within SYM_PLAN_STEPS */

/* In a MethodTable's flags: it has components of two bytes, and is no array. */
#define STRING_MASK 0x800cffff
#define STRING_FLAGS 0x80000002

/* Follows the thread's handle to its System.Threading.Thread, and that to a string, or to 0. */
static uint64_t find_name(const struct runtime *runtime, uint64_t thread)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t handle = sym_read_nonnull(&reader, thread + runtime->layout.thread.handle);
    uint64_t object = sym_read_nonnull(&reader, handle);
    return sym_read_pointer(&reader, object + runtime->layout.thread.name);
}

static bool is_string_type(struct runtime *runtime, uint64_t type)
{
    struct sym_reader reader = runtime_reader(runtime);
    if (type != runtime->string_type &&
        (sym_read_u32(&reader, type + runtime->layout.type.flags) & STRING_MASK) == STRING_FLAGS)
        runtime->string_type = type;
    return type && type == runtime->string_type;
}

static bool read_units(struct runtime *runtime, uint64_t string, uint16_t units[MAX_NAME_UNITS],
                       uint64_t *length)
{
    struct sym_reader reader = runtime_reader(runtime);
    const struct layout *layout = &runtime->layout;
    /* The collector marks an object in the low bits of its type. */
    uint64_t type = sym_read_pointer(&reader, string) & ~UINT64_C(7);
    sym_reader_require(&reader, is_string_type(runtime, type));
    *length = sym_read_u32(&reader, string + layout->string.length);
    *length = SYM_MIN(*length, MAX_NAME_UNITS);
    return sym_read_bytes(&reader, string + layout->string.chars, units, *length * sizeof *units);
}

/* The collector may move either object meanwhile, so the way to the string is checked afterwards.
 */
static void read_name(struct runtime *runtime, uint64_t thread, struct sym_text *name)
{
    uint64_t string, length;
    uint16_t units[MAX_NAME_UNITS];
    for (unsigned i = 0; i < ATTEMPTS && (string = find_name(runtime, thread)); i++) {
        bool read = read_units(runtime, string, units, &length);
        runtime->target.host->forget_reads(runtime->target.process);
        if (read && find_name(runtime, thread) == string) {
            sym_text_add_utf16(name, units, length);
            return;
        }
    }
}

static int each_thread(struct runtime *runtime,
                       int (*visit)(struct runtime *, uint64_t thread, int32_t tid, void *user),
                       void *user)
{
    struct sym_reader reader = runtime_reader(runtime);
    const struct layout *layout = &runtime->layout;
    uint64_t link =
        sym_read_nonnull(&reader, runtime->globals[GLOBAL_THREAD_STORE]) + layout->thread.first;
    int result = 0;
    for (unsigned i = 0; !result && i < MAX_THREADS && (link = sym_read_pointer(&reader, link));
         i++) {
        /* A thread that hasn't started, or has ended, has no ID that the kernel would give. */
        uint64_t thread = link - layout->thread.link;
        uint64_t tid = sym_read_u64(&reader, thread + layout->thread.tid);
        if (tid && tid <= MAX_TID)
            result = visit(runtime, thread, (int32_t)tid, user);
    }
    return result;
}

struct visitor {
    int (*visit)(void *user, const struct sym_runtime_thread *);
    void *user;
};

static int list_thread(struct runtime *runtime, uint64_t thread, int32_t tid, void *user)
{
    const struct visitor *visitor = user;
    char buffer[3 * MAX_NAME_UNITS + 1];
    struct sym_text name = sym_text_in(buffer, sizeof buffer);
    read_name(runtime, thread, &name);
    struct sym_runtime_thread found = {
        .size = sizeof found, .inner_tid = tid, .name = name.length ? buffer : NULL};
    return visitor->visit(visitor->user, &found);
}

int threads_visit(struct runtime *runtime,
                  int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    return each_thread(runtime, list_thread, &(struct visitor){visit, user});
}

/* ---- The sampled thread ---------------------------------------------------------------------- */

static int add_record(struct runtime *runtime, uint64_t thread, int32_t tid, void *records)
{
    (void)runtime;
    return sym_map_put(records, (uint64_t)tid, thread) ? 0 : SYM_ENOMEM;
}

static int scan(void *runtime, struct sym_map *records)
{
    return each_thread(runtime, add_record, records);
}

static uint64_t find_handle(void *state, uint64_t thread, int32_t tid)
{
    const struct runtime *runtime = state;
    struct sym_reader reader = runtime_reader(runtime);
    sym_reader_require(&reader,
                       sym_read_u64(&reader, thread + runtime->layout.thread.tid) == (uint64_t)tid);
    return sym_read_pointer(&reader, thread + runtime->layout.thread.handle);
}

/* A thread with no name has a field all the same, so that its first name is noticed. */
static uint64_t read_sampled(void *state, uint64_t thread, uint64_t handle, struct sym_text *name)
{
    (void)thread;
    struct runtime *runtime = state;
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t length = 0;
    uint16_t units[MAX_NAME_UNITS];
    uint64_t field = sym_read_nonnull(&reader, handle) + runtime->layout.thread.name;
    uint64_t string = sym_read_pointer(&reader, field);
    if (reader.failed || (string && !read_units(runtime, string, units, &length)))
        return 0;
    sym_text_add_utf16(name, units, length);
    return field;
}

void threads_prepare(struct runtime *runtime)
{
    static const struct sym_name_source source = {scan, find_handle, read_sampled};
    runtime->names = (struct sym_thread_names){.host = runtime->target.host,
                                               .process = runtime->target.process,
                                               .source = &source,
                                               .runtime = runtime,
                                               .key = runtime->descriptor ? runtime->descriptor
                                                                          : runtime->dac_table,
                                               .field_width = 8};
}

/* ---- The capture plan ------------------------------------------------------------------------ */

enum plan_register {
    ZERO = SYM_PLAN_ZERO,
    THREAD = SYM_NAMES_RECORD,
    HANDLE = SYM_NAMES_HANDLE,
    LINK = SYM_NAMES_FIRST_REGISTER,
    SEARCHED,
    OBJECT,
    A,
};

enum plan_label { FAILED = SYM_NAMES_FAILED, NEXT_THREAD = SYM_NAMES_FIRST_LABEL, FOUND, COPIED };

static void unless_sampled(struct sym_planner *p, const struct layout *layout, int label)
{
    sym_planner_load(p, A, THREAD, layout->thread.tid, label);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, A, SYM_PLAN_THREAD_ID, 0, label);
}

static void plan_search(struct sym_planner *p, const struct runtime *runtime)
{
    const struct layout *layout = &runtime->layout;
    sym_planner_label(p, SYM_NAMES_SEARCH);
    sym_planner_set(p, LINK, ZERO, runtime->globals[GLOBAL_THREAD_STORE]);
    sym_planner_load(p, LINK, LINK, 0, FAILED);
    sym_planner_set(p, LINK, LINK, layout->thread.first);
    sym_planner_label(p, NEXT_THREAD);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, SEARCHED, ZERO, MAX_SEARCHED, FAILED);
    sym_planner_set(p, SEARCHED, SEARCHED, 1);
    sym_planner_load(p, LINK, LINK, 0, FAILED);
    sym_planner_set(p, THREAD, LINK, -(uint64_t)layout->thread.link);
    unless_sampled(p, layout, NEXT_THREAD);
    sym_planner_remember(p, SYM_NAMES_KEY, THREAD);
    sym_planner_goto(p, FOUND);
}

int threads_capture_plan(const struct runtime *runtime, struct sym_plan *plan)
{
    const struct layout *layout = &runtime->layout;
    struct sym_planner planner, *p = &planner;
    sym_planner_init(p, plan);
    sym_thread_names_plan_begin(&runtime->names, p);
    plan_search(p, runtime);
    sym_planner_label(p, SYM_NAMES_CHECK);
    unless_sampled(p, layout, SYM_NAMES_STALE);
    sym_planner_label(p, FOUND);
    sym_planner_load(p, HANDLE, THREAD, layout->thread.handle, FAILED);
    sym_planner_copy(p, HANDLE, 0, 8, FAILED);
    sym_planner_field(p, OBJECT, 0, UINT64_MAX);
    sym_planner_copy(p, OBJECT, layout->thread.name, 8, FAILED);
    sym_planner_field(p, OBJECT, 0, UINT64_MAX);
    sym_planner_if(p, SYM_PLAN_IF_EQUAL, OBJECT, ZERO, 0, COPIED);
    sym_planner_copy(p, OBJECT, 0, layout->string.length + 4, FAILED);
    sym_planner_field(p, A, layout->string.length, UINT32_MAX);
    sym_planner_add(p, A, A, A, 1);
    sym_planner_copy_sized(p, OBJECT, layout->string.chars, A, 2 * MAX_NAME_UNITS, FAILED);
    sym_planner_label(p, COPIED);
    return sym_thread_names_plan_end(&runtime->names, p);
}
