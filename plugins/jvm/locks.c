#include "locks.h"

#include <inttypes.h>

#define BLOCKED_ON_MONITOR 0x401 /* a Thread's status */
#define MAX_LOCK_STACK 64

/* In place of an owner: the thread has the object on its stack of locks; the VM frees the monitor.
 */
enum { OWNER_ANONYMOUS = 1, OWNER_DEFLATER };

/* The versions from which a monitor has a weak handle for its object, and a number for its owner.
 */
enum { HAS_HANDLE_FROM = 16, HAS_OWNER_ID_FROM = 24 };

/* A thread that was notified in Object.wait() is blocked until it has the monitor again. */
static bool is_blocked(struct jvm *jvm, uint64_t thread)
{
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t own = class_field(jvm, jvm->heap.thread_class, "threadStatus");
    uint64_t holder =
        own ? 0
            : object_in_field(jvm, &reader,
                              thread + class_field(jvm, jvm->heap.thread_class, "holder"));
    return sym_read_u32(&reader, own ? thread + own : object_slot(jvm, holder, "threadStatus")) ==
           BLOCKED_ON_MONITOR;
}

static bool has_on_lock_stack(const struct jvm *jvm, uint64_t thread, uint64_t object)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t stack = thread + layout->thread.lock_stack.offset;
    uint64_t slot = stack + layout->thread.locks_base.offset;
    uint64_t top = thread + sym_read_field(&reader, stack, layout->thread.locks_top);
    for (unsigned i = 0; slot < top && i < MAX_LOCK_STACK; i++, slot += 8)
        if (sym_read_pointer(&reader, slot) == object)
            return true;
    return false;
}

/* A thread that locked the object before it had a monitor is known only by its record of that. */
static bool is_owner(const struct jvm *jvm, uint64_t thread, uint64_t owner, uint64_t object)
{
    if (owner == OWNER_ANONYMOUS)
        return has_on_lock_stack(jvm, thread, object);
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t base = sym_read_field(&reader, thread, jvm->layout.thread.stack_base);
    return owner == thread ||
           (owner < base &&
            base - owner <= sym_read_field(&reader, thread, jvm->layout.thread.stack_size));
}

static struct lock_wait read_monitor(struct jvm *jvm, const java_threads *all, uint64_t monitor)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t slot = monitor + layout->monitor.object.offset;
    if (layout->version >= HAS_HANDLE_FROM)
        slot = sym_read_pointer(&reader, slot);
    struct lock_wait wait = {.object = object_in_root(jvm, &reader, slot)};
    uint64_t owner = sym_read_field(&reader, monitor, layout->monitor.owner);
    if (!wait.object || !owner || owner == OWNER_DEFLATER)
        return wait;
    if (layout->version >= HAS_OWNER_ID_FROM && owner != OWNER_ANONYMOUS)
        return (struct lock_wait){wait.object, owner};
    uint64_t record = sym_read_field(&reader, monitor, layout->monitor.stack_locker);
    for (size_t i = 0; i < all->count && !wait.holder_id; i++)
        if (is_owner(jvm, all->items[i].address, record ? record : owner, wait.object))
            wait.holder_id = all->items[i].id;
    return wait;
}

/* A thread that waits for a condition has a blocker too, but that is no lock. */
static struct lock_wait read_blocker(struct jvm *jvm, uint64_t thread)
{
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t field = class_field(jvm, jvm->heap.thread_class, "parkBlocker");
    uint64_t blocker = field ? object_in_field(jvm, &reader, thread + field) : 0;
    uint64_t owner = object_follow(jvm, &reader, blocker, "exclusiveOwnerThread");
    uint64_t id = owner ? sym_read_u64(&reader, owner + jvm->heap.thread_id) : 0;
    return reader.failed ? (struct lock_wait){0} : (struct lock_wait){blocker, id};
}

struct lock_wait lock_find_wait(struct jvm *jvm, const java_threads *all,
                                const struct java_thread *thread)
{
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t monitor = 0;
    if (thread->address &&
        !(monitor = sym_read_field(&reader, thread->address, jvm->layout.thread.entering))) {
        monitor = sym_read_field(&reader, thread->address, jvm->layout.thread.waiting);
        if (monitor && !is_blocked(jvm, thread->object))
            return (struct lock_wait){0};
    }
    if (!monitor)
        return read_blocker(jvm, thread->object);
    struct lock_wait wait = read_monitor(jvm, all, monitor);
    return wait.holder_id == thread->id ? (struct lock_wait){0} : wait; /* it has just entered */
}

const char *lock_describe(const struct jvm *jvm, struct lock_wait wait, char buffer[MAX_LOCK_NAME])
{
    struct sym_reader reader = jvm_reader(jvm);
    if (!wait.object ||
        !class_read_name(jvm, &reader, object_class(jvm, &reader, wait.object), buffer))
        return NULL;
    for (char *slash = buffer; (slash = strchr(slash, '/'));)
        *slash = '.';
    size_t length = strlen(buffer);
    snprintf(buffer + length, MAX_LOCK_NAME - length, "@0x%" PRIx64, wait.object);
    return buffer;
}
