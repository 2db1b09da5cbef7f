#include "sampler/bpf/causes.h"

#include "sampler/bpf/program.h"

#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <sys/syscall.h>

#define FUTEX_WAITV 449 /* numbers from 424 on are the same on every architecture */
#define FUTEX_WAIT2 455
#define EPOLL_PWAIT2 441
#define OPENAT2 437
#define RUNTIME_FRAMES_SEEN 2

/* The first rule whose prefix begins a frame's name gives the cause. A list ends with a rule that
 * has no prefix, and gives the cause when none does. */
struct rule {
    const char *prefix, *cause;
};

static const struct rule descriptor_rules[] = {
    {"sock_", "network"}, {"sk_", "network"},    {"tcp_", "network"},
    {"udp_", "network"},  {"unix_", "network"},  {"timerfd_", "sleep"},
    {"eventfd_", "poll"}, {"signalfd", "other"}, {NULL, "file"},
};

/* Only these calls and the sleeps are resumed after a stop through restart_syscall. */
static const struct rule restart_rules[] = {
    {"futex", "lock"}, {"do_sys_poll", "poll"}, {"do_restart_poll", "poll"}, {NULL, "sleep"}};

static const struct rule fault_rules[] = {{"filemap_", "file"},
                                          {"folio_wait", "file"},
                                          {"io_schedule", "file"},
                                          {"do_swap_page", "file"},
                                          {NULL, "other"}};

/* These runtimes sleep on a condition variable, so that the sleep can be interrupted. */
static const struct rule futex_rules[] = {{"java.lang.Thread.sleep", "sleep"},
                                          {"System.Threading.Thread.Sleep", "sleep"},
                                          {NULL, "lock"}};

struct inquiry {
    const struct blockage *blockage;
    sym_context *context;
    sym_stack *stack;
};

const struct sym_frame *frame_of(const struct sym_location *location, sym_context *context,
                                 sym_stack *stack)
{
    return sym_resolve(context, location, 1, stack)
               ? NULL
               : sym_stack_frame(stack, sym_stack_frame_count(stack) - 1);
}

/* The kernel frames of a thread that was already blocked come as names, like a runtime's. */
static bool is_in_runtime(const struct sym_location *location)
{
    return (location->flags & SYM_LOCATION_LINE) && !location_is_in_kernel(location);
}

/* Looks at up to `limit` locations that pass `test`. With no name to go by, gives `unnamed`. */
static const char *apply(const struct inquiry *inquiry, const struct rule *rules,
                         bool (*test)(const struct sym_location *), size_t limit,
                         const char *unnamed)
{
    const struct rule *rule = NULL;
    for (size_t i = 0; i < inquiry->blockage->count && limit; i++) {
        const struct sym_location *location = &inquiry->blockage->locations[i];
        if (!test(location))
            continue;
        limit--;
        const struct sym_frame *frame = frame_of(location, inquiry->context, inquiry->stack);
        if (!frame || !frame->function)
            continue;
        for (rule = rules; rule->prefix; rule++)
            if (sym_starts_with(frame->function, rule->prefix) ||
                (frame->raw && sym_starts_with(frame->raw, rule->prefix)))
                return rule->cause;
    }
    return rule ? rule->cause : unnamed;
}

static const char *by_kernel_frames(const struct inquiry *inquiry, const struct rule *rules)
{
    return apply(inquiry, rules, location_is_in_kernel, SIZE_MAX, "other");
}

static bool is_among(int64_t call, const int16_t *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (calls[i] == call)
            return true;
    return false;
}

#define IS_AMONG(call, ...)                                                                        \
    is_among(call, (const int16_t[]){__VA_ARGS__}, SYM_COUNT(((const int16_t[]){__VA_ARGS__})))

/* arm64 has only the newer form of each. */
static int64_t newer_form(int64_t call)
{
#if defined(__x86_64__)
    static const int16_t forms[][2] = {
        {SYS_poll, SYS_ppoll},       {SYS_select, SYS_pselect6}, {SYS_epoll_wait, SYS_epoll_pwait},
        {SYS_open, SYS_openat},      {SYS_creat, SYS_openat},    {SYS_stat, SYS_newfstatat},
        {SYS_lstat, SYS_newfstatat}, {SYS_unlink, SYS_unlinkat}, {SYS_rename, SYS_renameat2},
        {SYS_mkdir, SYS_mkdirat},    {SYS_rmdir, SYS_unlinkat},  {SYS_access, SYS_faccessat},
        {SYS_pause, SYS_nanosleep},
    };
    for (size_t i = 0; i < SYM_COUNT(forms); i++)
        if (forms[i][0] == call)
            return forms[i][1];
#endif
    return call;
}

const char *cause_of(const struct blockage *blockage, sym_context *context, sym_stack *stack)
{
    const struct inquiry inquiry = {blockage, context, stack};
    int64_t call = newer_form(blockage->call);
    if (call == PROGRAM_CALL_PREEMPTED)
        return STATE_RUNQUEUE;
    if (call == SYS_futex && blockage->flags & SYM_TRACE_AWAITS_LOCK)
        return "gil";
    if (IS_AMONG(call, SYS_futex, FUTEX_WAITV, FUTEX_WAIT2))
        return apply(&inquiry, futex_rules, is_in_runtime, RUNTIME_FRAMES_SEEN, "lock");
    if (IS_AMONG(call, SYS_nanosleep, SYS_clock_nanosleep))
        return "sleep";
    if (IS_AMONG(call, SYS_ppoll, SYS_pselect6)) {
        /* With no descriptors, it is a sleep, as Python's was before 3.11. */
        bool empty = blockage->has_arguments && !(uint32_t)blockage->arguments[call == SYS_ppoll];
        return empty ? "sleep" : "poll";
    }
    if (IS_AMONG(call, SYS_epoll_pwait, EPOLL_PWAIT2, SYS_io_uring_enter))
        return "poll";
    if (IS_AMONG(call, SYS_read, SYS_readv, SYS_preadv2, SYS_write, SYS_writev, SYS_pwritev2,
                 SYS_sendfile, SYS_splice))
        return by_kernel_frames(&inquiry, descriptor_rules);
    if (IS_AMONG(call, SYS_accept, SYS_accept4, SYS_connect, SYS_recvfrom, SYS_recvmsg,
                 SYS_recvmmsg, SYS_sendto, SYS_sendmsg, SYS_sendmmsg))
        return "network";
    if (IS_AMONG(call, SYS_flock, SYS_fcntl, SYS_semop, SYS_semtimedop))
        return "lock";
    if (IS_AMONG(call, SYS_pread64, SYS_preadv, SYS_pwrite64, SYS_pwritev, SYS_fsync, SYS_fdatasync,
                 SYS_sync, SYS_syncfs, SYS_sync_file_range, SYS_msync, SYS_openat, OPENAT2,
                 SYS_newfstatat, SYS_statx, SYS_getdents64, SYS_unlinkat, SYS_renameat2,
                 SYS_mkdirat, SYS_faccessat, SYS_ftruncate, SYS_fallocate, SYS_copy_file_range,
                 SYS_io_getevents))
        return "file";
    return by_kernel_frames(&inquiry, call == SYS_restart_syscall ? restart_rules : fault_rules);
}
