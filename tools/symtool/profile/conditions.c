/* Runtimes build their locks on condition variables and their conditions on locks. So the frames
 * are read from the leaf up, and each layer may overrule the one below, until the program's own
 * code. */
#include "profile/conditions.h"

#include <libsym/kit/text.h>

enum verdict {
    UNDECIDED,
    MAYBE_CONDITION, /* unless a caller makes a lock of it */
    CONDITION,
    LOCK,
};

/* The first rule whose text is in a frame's name applies. A list ends with UNDECIDED. */
struct rule {
    const char *text;
    enum verdict verdict;
};

static const struct rule native_rules[] = {
    {"lll_lock_wait", LOCK},
    {"pthread_mutex_", LOCK},
    {"pthread_rwlock_", LOCK},
    {"take_gil", LOCK},
    {"ObjectMonitor::enter", LOCK},
    {"ObjectMonitor::EnterI", LOCK},
    {"ObjectMonitor::ReenterI", LOCK},
    {"ObjectMonitor::reenter", LOCK},
    {"AwareLock::Enter", LOCK},
    {"lock_contended", LOCK}, /* Rust */
    {"RawMutex::lock", LOCK},
    {"RawRwLock::lock", LOCK},
    {"runtime.lock2", LOCK}, /* Go */
    {"pthread_cond_", MAYBE_CONDITION},
    {"sem_wait", MAYBE_CONDITION},
    {"sem_timedwait", MAYBE_CONDITION},
    {"sem_clockwait", MAYBE_CONDITION},
    {"pthread_join", CONDITION},
    {"pthread_clockjoin", CONDITION},
    {"barrier_wait", CONDITION},        /* POSIX's and OpenMP's */
    {"_M_futex_wait_until", CONDITION}, /* std::future */
    {"Condvar::wait", CONDITION},
    {"thread::park", MAYBE_CONDITION},
    {"Parker::park", MAYBE_CONDITION},
    {"runtime.notesleep", CONDITION},
    {"runtime.notetsleep", CONDITION},
    {0},
};

static const struct rule library_rules[] = {
    {"ConditionObject.await", CONDITION},
    {"ReentrantLock", LOCK},
    {"ReentrantReadWriteLock", LOCK},
    {"StampedLock", LOCK},
    {"Unsafe.park", MAYBE_CONDITION},
    {"Object.wait", CONDITION},
    {"Reference.waitForReferencePendingList", CONDITION},
    {"Monitor.Wait", CONDITION},
    {"Monitor.ObjWait", CONDITION},
    {"Monitor.Enter", LOCK},
    {"Monitor.ReliableEnter", LOCK},
    {"Lock.TryEnterSlow", LOCK},
    {"ReaderWriterLockSlim", LOCK},
    {"LowLevelLifoSemaphore", CONDITION},
    {"WaitHandle.Wait", MAYBE_CONDITION},
    {"Thread.Join", CONDITION},
    {0},
};

/* Python waits in these functions of its standard library, with no further frame of its own. Before
 * 3.11 their names lack the class. */
static bool is_python_wait(const struct sym_frame *frame)
{
    static const char *const waits[][2] = {
        {"/threading.py", "wait"},
        {"/threading.py", "join"},
        {"/threading.py", "_wait_for_tstate_lock"},
        {"/threading.py", "_shutdown"},
        {"/concurrent/futures/thread.py", "_worker"},
        {"/multiprocessing/pool.py", "worker"},
        {"/multiprocessing/pool.py", "_handle_tasks"},
        {"/multiprocessing/pool.py", "_handle_results"},
    };
    for (size_t i = 0; frame->file && i < SYM_COUNT(waits); i++)
        if (sym_ends_with(frame->file, waits[i][0]) && sym_ends_with(frame->function, waits[i][1]))
            return true;
    return false;
}

static enum verdict apply(const struct rule *rule, const char *name)
{
    while (rule->text && !strstr(name, rule->text))
        rule++;
    return rule->verdict;
}

static bool is_standard_library(const struct sym_frame *frame)
{
    static const char *const packages[] = {"java.", "jdk.", "sun.", "System."};
    for (size_t i = 0; frame->raw && i < SYM_COUNT(packages); i++)
        if (sym_starts_with(frame->raw, packages[i]))
            return true;
    return false;
}

static bool is_runtime_module(const char *module)
{
    static const char *const names[] = {"python", "libpython", "libjvm", "libcoreclr"};
    for (size_t i = 0; module && i < SYM_COUNT(names); i++)
        if (sym_starts_with(sym_base_name(module), names[i]))
            return true;
    return false;
}

bool stack_awaits_condition(const struct tables *tables, uint32_t stack)
{
    struct frame_list frames = tables_stack(tables, stack);
    bool awaits = false, is_runtimes_own = true; /* no library stands between it and the wait */
    const char *lowest_module = NULL;
    for (size_t i = 0; i < frames.count; i++) {
        const struct sym_frame *frame = tables_frame(tables, frames.ids[i]);
        bool is_managed = frame->kind == SYM_KIND_INTERPRETED || frame->kind == SYM_KIND_JIT;
        if (frame->kind == SYM_KIND_NATIVE && frame->module) {
            lowest_module = lowest_module ? lowest_module : frame->module;
            is_runtimes_own &= frame->module == lowest_module || is_runtime_module(frame->module);
        }
        if (!frame->function || !(is_managed || frame->kind == SYM_KIND_NATIVE))
            continue;
        if (is_managed && is_runtimes_own) /* what it is for is now the managed frames' to say */
            awaits = is_runtimes_own = false;
        enum verdict verdict = !is_managed             ? apply(native_rules, frame->function)
                               : is_python_wait(frame) ? CONDITION
                                                       : apply(library_rules, frame->function);
        if (verdict == CONDITION || verdict == LOCK)
            return verdict == CONDITION;
        awaits |= verdict == MAYBE_CONDITION;
        if (is_managed && !is_standard_library(frame))
            break;
    }
    return awaits;
}
