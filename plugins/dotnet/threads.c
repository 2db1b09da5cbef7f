#include "threads.h"

#define MAX_THREADS (1U << 16)
#define MAX_TID (1U << 22)
#define MAX_NAME_UNITS 256
#define ATTEMPTS 3

/* In a MethodTable's flags: it has components of two bytes, and is no array. */
#define STRING_MASK 0x800cffff
#define STRING_FLAGS 0x80000002

/* Follows the thread's handle to its System.Threading.Thread, and that to a string. */
static bool find_name(const struct runtime *runtime, uint64_t thread, uint64_t *string)
{
    const struct target *target = &runtime->target;
    uint64_t handle, object;
    return read_pointer(target, thread + runtime->layout.thread.handle, &handle) &&
           read_pointer(target, handle, &object) &&
           read_pointer(target, object + runtime->layout.thread.name, string);
}

static bool read_units(const struct runtime *runtime, uint64_t string,
                       uint16_t units[MAX_NAME_UNITS], uint64_t *length)
{
    const struct target *target = &runtime->target;
    const struct layout *layout = &runtime->layout;
    uint64_t type, flags;
    /* The collector marks an object in the low bits of its type. */
    if (!read_pointer(target, string, &type) ||
        !read_number(target, (type & ~UINT64_C(7)) + layout->type.flags, 4, &flags) ||
        (flags & STRING_MASK) != STRING_FLAGS ||
        !read_number(target, string + layout->string.length, 4, length))
        return false;
    *length = SYM_MIN(*length, MAX_NAME_UNITS);
    return read_bytes(target, string + layout->string.chars, units, *length * sizeof *units);
}

/* The collector may move either object meanwhile, so the way to the string is checked afterwards.
 */
static void read_name(const struct runtime *runtime, uint64_t thread, struct sym_text *name)
{
    uint64_t string, again, length;
    uint16_t units[MAX_NAME_UNITS];
    for (unsigned i = 0; i < ATTEMPTS && find_name(runtime, thread, &string); i++) {
        bool read = read_units(runtime, string, units, &length);
        runtime->target.host->forget_reads(runtime->target.process);
        if (read && find_name(runtime, thread, &again) && again == string) {
            sym_text_add_utf16(name, units, length);
            return;
        }
    }
}

int threads_visit(struct runtime *runtime,
                  int (*visit)(void *user, const struct sym_runtime_thread *), void *user)
{
    const struct target *target = &runtime->target;
    const struct layout *layout = &runtime->layout;
    uint64_t link, tid;
    if (!read_pointer(target, runtime->globals[GLOBAL_THREAD_STORE], &link))
        return 0;
    link += layout->thread.first;
    int result = 0;
    for (unsigned i = 0; !result && i < MAX_THREADS && read_pointer(target, link, &link); i++) {
        /* A thread that hasn't started, or has ended, has no ID that the kernel would give. */
        uint64_t thread = link - layout->thread.link;
        if (!read_number(target, thread + layout->thread.tid, 8, &tid) || !tid || tid > MAX_TID)
            continue;
        char buffer[3 * MAX_NAME_UNITS + 1];
        struct sym_text name = sym_text_in(buffer, sizeof buffer);
        read_name(runtime, thread, &name);
        struct sym_runtime_thread found = {
            .size = sizeof found, .inner_tid = (int32_t)tid, .name = name.length ? buffer : NULL};
        result = visit(user, &found);
    }
    return result;
}
