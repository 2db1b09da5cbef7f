#include "sampler/perf/exec_watch.h"

#include "sampler/priority.h"
#include "sampler/sampler.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#define MOST_HELD 1024
#define SHARE_OF_DESCRIPTORS 8 /* at most one in this many is held */
#define YOUNG_PROCESSES 64
#define YOUTH_NS SYM_SECOND_NS
#define LEAST_REST_NS (SYM_MILLISECOND_NS / 2)
#define REST_FACTOR 4 /* so it takes at most a fifth of one CPU, whatever its priority */

/* The start of PERF_RECORD_MMAP2. PERF_RECORD_COMM has its name in place of the address. */
struct record_head {
    struct perf_event_header header;
    int32_t pid, tid;
    union {
        char name[16];
        struct {
            uint64_t start, length, offset, device, inode;
        };
    };
};

struct young_process {
    int32_t pid;
    uint64_t exec_ns;
    bool has_mapped;
};

struct exec_watch {
    const struct rings *rings;
    const struct sampler *sampler;
    pthread_t thread;
    int news, stop; /* eventfds */
    atomic_bool has_news;

    /* The thread's own. */
    struct pollfd *polled;      /* the rings, and then `stop` */
    uint64_t *execs, *mappings; /* its two positions in each ring */
    struct young_process young[YOUNG_PROCESSES];
    size_t exec_count;

    pthread_mutex_t lock;
    size_t held_count, most_held;
    struct held held[MOST_HELD];
};

/* ---- What is held ---------------------------------------------------------------------------- */

void held_release(const struct held *held)
{
    if (held->file >= 0)
        close(held->file);
    free(held->cgroups);
}

static void hold(struct exec_watch *watch, struct held held)
{
    pthread_mutex_lock(&watch->lock);
    bool has_room = watch->held_count < watch->most_held;
    if (has_room)
        watch->held[watch->held_count++] = held;
    pthread_mutex_unlock(&watch->lock);
    if (!has_room)
        held_release(&held);
}

/* Its `pid` is 0 if there is none. */
static struct held take_oldest(struct exec_watch *watch, uint64_t until_ns)
{
    pthread_mutex_lock(&watch->lock);
    struct held taken = {.file = -1}, *oldest = NULL;
    for (struct held *one = watch->held; one < watch->held + watch->held_count; one++)
        if (one->time_ns <= (oldest ? oldest->time_ns : until_ns))
            oldest = one;
    if (oldest) {
        taken = *oldest;
        *oldest = watch->held[--watch->held_count];
    }
    pthread_mutex_unlock(&watch->lock);
    return taken;
}

bool exec_watch_take(struct exec_watch *watch, const struct sym_event *event, struct held *held)
{
    bool is_exec = event->type == SYM_EVENT_EXEC, is_mapping = event->type == SYM_EVENT_MAP;
    *held = (struct held){.file = -1};
    if (!watch)
        return false;
    for (;;) {
        struct held oldest = take_oldest(watch, event->time_ns);
        if (!oldest.pid)
            return false;
        if (oldest.pid == event->pid && oldest.time_ns == event->time_ns &&
            (oldest.start ? is_mapping && oldest.start == event->mapping->start : is_exec)) {
            *held = oldest;
            return true;
        }
        held_release(&oldest);
    }
}

/* ---- The thread ------------------------------------------------------------------------------ */

static struct young_process *find_young(struct exec_watch *watch, int32_t pid, uint64_t time_ns)
{
    for (size_t back = 1; back <= SYM_MIN(watch->exec_count, YOUNG_PROCESSES); back++) {
        struct young_process *young = &watch->young[(watch->exec_count - back) % YOUNG_PROCESSES];
        if (young->pid == pid)
            return time_ns - young->exec_ns < YOUTH_NS ? young : NULL;
    }
    return NULL;
}

static void see_exec(struct exec_watch *watch, const struct record_head *record, uint64_t time_ns)
{
    const struct selection *selection = watch->sampler->selection;
    char cgroups[PROCFS_CGROUPS_SIZE];
    if ((selection && !selection_wants(selection, record->pid, record->name)) ||
        !procfs_read(record->pid, record->pid, "cgroup", cgroups, sizeof cgroups))
        return;
    watch->young[watch->exec_count++ % YOUNG_PROCESSES] =
        (struct young_process){record->pid, time_ns};
    hold(watch, (struct held){record->pid, time_ns, .file = -1, .cgroups = strdup(cgroups)});
}

/* The tracker checks that it is the mapped file. */
static void see_mapping(struct exec_watch *watch, const struct record_head *record,
                        uint64_t time_ns)
{
    struct young_process *young = record->inode ? find_young(watch, record->pid, time_ns) : NULL;
    if (!young)
        return;
    char path[80];
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, record->pid,
             record->start, record->start + record->length);
    int file = open(path, O_PATH | O_CLOEXEC);
    /* That needs a privilege. The program's own file is mapped first, and its link needs none. */
    if (file < 0 && !young->has_mapped) {
        snprintf(path, sizeof path, "/proc/%d/exe", record->pid);
        file = open(path, O_PATH | O_CLOEXEC);
    }
    young->has_mapped = true;
    if (file >= 0)
        hold(watch, (struct held){record->pid, time_ns, record->start, file});
}

/* Execs come first, since a process's mappings may be in another CPU's ring. */
static void read_rings(struct exec_watch *watch)
{
    struct record_head record;
    uint64_t time_ns;
    for (size_t i = 0; i < watch->rings->cpus.count; i++)
        while (rings_peek(watch->rings, i, &watch->execs[i], &record, sizeof record, &time_ns))
            if (record.header.type == PERF_RECORD_COMM && record.pid > 0 &&
                (record.header.misc & PERF_RECORD_MISC_COMM_EXEC))
                see_exec(watch, &record, time_ns);
    for (size_t i = 0; i < watch->rings->cpus.count; i++)
        while (watch->mappings[i] < watch->execs[i] &&
               rings_peek(watch->rings, i, &watch->mappings[i], &record, sizeof record, &time_ns))
            if (record.header.type == PERF_RECORD_MMAP2)
                see_mapping(watch, &record, time_ns);
}

static void *run(void *argument)
{
    struct exec_watch *watch = argument;
    size_t count = watch->rings->cpus.count;
    pthread_setname_np(pthread_self(), "sym-execs");
    if (sampler_has(watch->sampler, SYM_SAMPLER_MAY_HURRY))
        priority_wake_at_once();
    while (poll(watch->polled, count + 1, -1) < 0 || !watch->polled[count].revents) {
        uint64_t began_ns = sym_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        read_rings(watch);
        if (!atomic_exchange(&watch->has_news, true))
            eventfd_write(watch->news, 1);
        uint64_t work_ns = sym_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
        uint64_t least_ns =
            watch->sampler->event ? 0 : LEAST_REST_NS; /* a child needs its probes */
        struct timespec rest = sym_timespec(SYM_MAX(least_ns, REST_FACTOR * work_ns));
        ppoll(&watch->polled[count], 1, &rest, NULL);
    }
    return NULL;
}

void exec_watch_acknowledge(struct exec_watch *watch)
{
    if (watch && watch->has_news && !eventfd_read(watch->news, &(eventfd_t){0}))
        watch->has_news = false;
}

/* ---- Starting and stopping ------------------------------------------------------------------- */

static void destroy(struct exec_watch *watch)
{
    while (watch->held_count)
        held_release(&watch->held[--watch->held_count]);
    if (watch->news >= 0) {
        sampler_unwatch(watch->sampler, watch->news);
        close(watch->news);
    }
    if (watch->stop >= 0)
        close(watch->stop);
    free(watch->polled);
    free(watch->execs);
    free(watch);
}

static bool start_thread(struct exec_watch *watch)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(&watch->thread, NULL, run, watch);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

struct exec_watch *exec_watch_start(const struct rings *rings, const struct sampler *sampler)
{
    struct exec_watch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return NULL;
    size_t count = rings->cpus.count;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    watch->rings = rings;
    watch->sampler = sampler;
    watch->most_held = SYM_MIN(MOST_HELD, limit.rlim_cur / SHARE_OF_DESCRIPTORS);
    /* The sampling thread may lose its CPU while it has the lock. */
    pthread_mutexattr_t lending;
    pthread_mutexattr_init(&lending);
    pthread_mutexattr_setprotocol(&lending, PTHREAD_PRIO_INHERIT);
    watch->news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    watch->stop = eventfd(0, EFD_CLOEXEC);
    watch->polled = calloc(count + 1, sizeof *watch->polled);
    watch->execs = calloc(2 * count, sizeof *watch->execs);
    if (!pthread_mutex_init(&watch->lock, &lending) && watch->news >= 0 && watch->stop >= 0 &&
        watch->polled && watch->execs) {
        watch->mappings = watch->execs + count;
        for (size_t i = 0; i <= count; i++)
            watch->polled[i] =
                (struct pollfd){i < count ? rings->cpus.items[i].fd : watch->stop, POLLIN};
        if (sampler_watch(sampler, watch->news) && start_thread(watch)) {
            rings_watch(rings, sampler, false);
            return watch;
        }
    }
    destroy(watch);
    return NULL;
}

void exec_watch_stop(struct exec_watch *watch)
{
    if (!watch)
        return;
    eventfd_write(watch->stop, 1);
    pthread_join(watch->thread, NULL);
    destroy(watch);
}
