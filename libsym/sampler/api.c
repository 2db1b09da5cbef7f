/* The entry points of sampler.h that have a sampler. They drive its steps, or collect from its
 * worker. */
#include "sampler/choice.h"
#include "sampler/targets/access.h"
#include "sampler/worker.h"

#include "base/sized.h"

#include <errno.h>
#include <libsym/plan.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define DEFAULT_FREQUENCY 99
#define KNOWN_FLAGS (2 * SYM_SAMPLER_LIVE - 1)
#define COLLECTION_INTERVAL_NS (100 * SYM_MILLISECOND_NS)

struct sym_sampler {
    struct sampler *sampler;
    struct worker *worker; /* or NULL */
    struct selection selection;
    struct event event;
    struct sym_sampler_stats stats;
    /* `fd` is an epoll descriptor of the others. `target` is a pidfd, or -1 before Linux 5.3. */
    int fd, timer, target, watched;
    bool is_resting; /* `fd` ignores `watched` */
    bool has_ended;
};

/* ---- Steps ----------------------------------------------------------------------------------- */

static int deliver(void *driver, const struct sym_stack_trace *trace)
{
    sym_sampler *self = driver;
    const struct sym_sampler_options *options = &self->sampler->options;
    self->stats.samples += trace->count;
    return options->on_stack ? options->on_stack(options->user, trace) : 0;
}

static void take_stats(sym_sampler *self, struct sym_sampler_stats stats)
{
    stats.samples = self->stats.samples;
    self->stats = stats;
}

static void set_timer(const sym_sampler *self, uint64_t time_ns)
{
    struct itimerspec setting = {.it_value = sym_timespec(SYM_MAX(time_ns, 1))};
    timerfd_settime(self->timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void set_resting(sym_sampler *self, bool resting)
{
    if (resting != self->is_resting)
        epoll_ctl(self->fd, EPOLL_CTL_MOD, self->watched,
                  &(struct epoll_event){resting ? 0 : EPOLLIN});
    self->is_resting = resting;
}

/* A rest ends before the step, since watching a perf ring again uses up its wake-up. */
static int step(sym_sampler *self)
{
    struct sampler *sampler = self->sampler;
    set_resting(self, false);
    sampler->rest_until_ns = 0;
    uint64_t due_ns = sampler->method->step(sampler);
    set_resting(self, sampler->rest_until_ns);
    set_timer(self, sampler->rest_until_ns ? SYM_MIN(due_ns, sampler->rest_until_ns) : due_ns);
    take_stats(self, sampler_stats(sampler));
    int error = sampler->error;
    sampler->error = 0;
    return error;
}

static int deliver_harvest(sym_sampler *self, bool *wants_trim)
{
    struct harvest harvest = worker_collect(self->worker);
    for (size_t i = 0; i < harvest.outbox.traces.count; i++) {
        int error = deliver(self, &harvest.outbox.traces.items[i]);
        harvest.error = harvest.error ?: error;
    }
    outbox_free(&harvest.outbox);
    take_stats(self, harvest.stats);
    *wants_trim = harvest.wants_trim;
    return harvest.error;
}

/* A trim needs the caller's thread, and that the caller has had every location so far. */
static int collect(sym_sampler *self)
{
    bool wants_trim;
    int error = deliver_harvest(self, &wants_trim);
    if (wants_trim && !self->has_ended) {
        worker_hold(self->worker);
        int later_error = deliver_harvest(self, &wants_trim);
        error = error ?: later_error;
        sym_tracker_flush(self->sampler->tracker, 0);
        worker_release(self->worker);
    }
    set_timer(self, sym_now_ns() + COLLECTION_INTERVAL_NS);
    return error;
}

static int set_paused(sym_sampler *self, bool paused)
{
    if (self->has_ended)
        return 0;
    if (self->worker) {
        worker_set_paused(self->worker, paused);
        return collect(self);
    }
    self->sampler->paused = paused;
    return step(self);
}

static int end(sym_sampler *self)
{
    if (self->has_ended)
        return 0;
    struct sampler *sampler = self->sampler;
    int error = self->worker ? 0 : set_paused(self, true);
    self->has_ended = true;
    if (self->worker) {
        worker_stop(self->worker);
        return collect(self);
    }
    if (sampler->method->finish)
        sampler->method->finish(sampler);
    return error;
}

static bool target_has_exited(const sym_sampler *self)
{
    int32_t pid = self->sampler->options.pid;
    if (self->target >= 0)
        return poll(&(struct pollfd){self->target, POLLIN}, 1, 0) > 0;
    return pid && !procfs_live_thread(pid);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static int before_trim(void *user)
{
    const struct sampler *sampler = user;
    if (sampler->stops_threads && !worker_may_trim(sampler->driver))
        return SYM_EAGAIN;
    if (sampler->holds_locations)
        return SYM_ELIMIT;
    int refusal =
        sampler->options.before_trim ? sampler->options.before_trim(sampler->options.user) : 0;
    return refusal == SYM_EAGAIN && sampler->stops_threads ? SYM_ELIMIT : refusal;
}

static void after_trim(void *user)
{
    const struct sampler *sampler = user;
    if (sampler->options.after_trim)
        sampler->options.after_trim(sampler->options.user);
}

static int create_tracker(struct sampler *sampler, const char *root, const char *spill_dir,
                          struct sym_text *problem)
{
    const struct sampler_method *method = sampler->method;
    uint64_t budget = sampler->options.memory_budget;
    bool is_whole = sampler_has(sampler, SYM_SAMPLER_WHOLE_PROCESS); /* with the mapped buffers */
    struct sym_tracker_options options = {
        .size = sizeof options,
        .flags = method->tracker_flags | SYM_TRACKER_THREADS |
                 (is_whole ? SYM_TRACKER_WHOLE_PROCESS : 0) |
                 (sampler_has(sampler, SYM_SAMPLER_ENDLESS) ? SYM_TRACKER_ENDLESS : 0),
        .root = root,
        .memory_budget = is_whole ? budget : budget - SYM_MIN(sampler->buffer_bytes, budget / 2),
        .user = sampler,
        .on_stack = method->on_stack ?: sampler_emit,
        .on_perf = method->on_perf,
        .on_stale = method->on_stale,
        .on_plan = method->on_plan,
        .plan_format = SYM_PLAN_FORMAT,
        .before_trim = sampler->options.before_trim || sampler->stops_threads ||
                               sampler_has(sampler, SYM_SAMPLER_LIVE)
                           ? before_trim
                           : NULL,
        .after_trim = after_trim,
        .spill_dir = spill_dir,
    };
    int error = sym_tracker_create(sampler->context, &options, &sampler->tracker);
    if (error && error != SYM_ENOMEM && root)
        sym_text_printf(problem, "can't use %s as the root: ", root);
    if (error)
        sym_text_add(problem, sym_strerror(error));
    return error;
}

static int check_options(struct sym_sampler_options *options, struct sym_text *problem)
{
    int targets = (options->pid != 0) + (options->cgroup != NULL) + (options->pattern != NULL) +
                  ((options->flags & SYM_SAMPLER_ALL) != 0);
    options->frequency = options->frequency ?: DEFAULT_FREQUENCY;
    if ((options->flags & ~(uint32_t)KNOWN_FLAGS) || options->method > SYM_SAMPLER_PTRACE) {
        sym_text_add(problem, "this libsym-sampler doesn't know that flag or method; upgrade it");
        return SYM_EUNSUPPORTED;
    }
    if (targets != 1)
        sym_text_add(problem, "give one target: a PID, a cgroup, a pattern or all processes");
    else if ((options->flags & (SYM_SAMPLER_TASKS | SYM_SAMPLER_WALL)) == SYM_SAMPLER_TASKS)
        sym_text_add(problem, "tasks are sampled only in wall mode");
    else if (options->frequency > SYM_SAMPLER_MAX_FREQUENCY)
        sym_text_printf(problem, "the frequency can be at most %d Hz", SYM_SAMPLER_MAX_FREQUENCY);
    else
        return access_find_process(options->pid ?: getpid(),
                                   options->pid ? &options->pid : &(int32_t){0}, problem);
    return SYM_EINVAL;
}

static int select_targets(const struct sym_sampler_options *options, struct selection *selection,
                          struct sym_text *problem)
{
    /* Each wait or event of our own would make work for us, and so another. */
    if (options->flags & SYM_SAMPLER_WALL || options->event)
        selection->excluded_pid = getpid();
    if (options->flags & SYM_SAMPLER_ALL)
        selection->kind = SELECT_ALL;
    if (options->cgroup)
        return selection_of_cgroup(selection, options->cgroup, problem);
    return options->pattern
               ? selection_of_pattern(selection, options->pattern, options->pattern_option, problem)
               : 0;
}

static bool add_to_epoll(int epoll, int fd)
{
    return !epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN});
}

static int open_descriptors(sym_sampler *self, int32_t pid, struct sym_text *problem)
{
    if ((self->fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (self->watched = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (self->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0 ||
        !add_to_epoll(self->fd, self->timer) ||
        (pid && (self->target = (int)syscall(SYS_pidfd_open, pid, 0)) >= 0 &&
         !add_to_epoll(self->fd, self->target))) {
        int error = errno == EMFILE || errno == ENFILE ? SYM_EMFILE : SYM_ENOMEM;
        sampler_describe_shortage(errno, problem);
        return error;
    }
    return 0;
}

/* Reading the kernel's symbols takes tens of milliseconds. At the first kernel frame, that would
 * hold up a starting interpreter's capture plan, and fill a small ring. */
static void preload_kernel_symbols(sym_context *context)
{
    struct sym_address address = {sizeof address, UINT64_MAX, .space = SYM_SPACE_KERNEL};
    sym_stack *stack;
    if (sym_stack_create(&stack))
        return;
    sym_locate(context, NULL, &address, stack);
    sym_stack_destroy(stack);
}

/* The first poll is due at once: adding `fd` to an epoll descriptor may use up a wake-up. */
static bool start(sym_sampler *self, struct sym_text *problem)
{
    struct sampler *sampler = self->sampler;
    self->stats.method = sampler->method->number;
    set_timer(self, 0);
    if (sampler->stops_threads)
        return (self->worker = worker_start(sampler, problem));
    sampler->emit = deliver;
    sampler->driver = self;
    return (add_to_epoll(self->fd, self->watched) || sampler_describe_shortage(errno, problem)) &&
           sampler->method->start(sampler, problem);
}

static int open_sampler(sym_sampler *self, sym_context *context, struct sym_sampler_options options,
                        struct sym_text *problem)
{
    int error = check_options(&options, problem);
    error = error ?: event_parse(&self->event, &options, problem);
    error = error ?: select_targets(&options, &self->selection, problem);
    error = error ?: open_descriptors(self, options.pid, problem);
    if (error)
        return error;
    const char *root = options.root, *spill_dir = options.spill_dir;
    options.spill_dir = options.event = NULL;
    options.cgroup = options.pattern = options.pattern_option = options.root = NULL;
    if (options.method != SYM_SAMPLER_PTRACE)
        preload_kernel_symbols(context);
    struct sampler settings = {.options = options,
                               .selection = self->selection.kind ? &self->selection : NULL,
                               .event = self->event.kind ? &self->event : NULL,
                               .context = context,
                               .watched = self->watched,
                               .paused = options.flags & SYM_SAMPLER_PAUSED};
    if (!(self->sampler = sampler_choose(&settings, problem)))
        return SYM_EPERM;
    *problem = sym_text_in(problem->chars, problem->capacity);
    error = create_tracker(self->sampler, root, spill_dir, problem);
    if (!error && settings.event)
        sampler_begin_event_problem(&settings, problem);
    return error ?: start(self, problem) ? 0 : target_has_exited(self) ? SYM_ESRCH : SYM_EPERM;
}

static void destroy(sym_sampler *self)
{
    worker_destroy(self->worker);
    sampler_free(self->sampler);
    selection_free(&self->selection);
    const int fds[] = {self->fd, self->timer, self->target, self->watched};
    for (size_t i = 0; i < SYM_COUNT(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    free(self);
}

int sym_sampler_open(sym_context *context, const struct sym_sampler_options *theirs,
                     sym_sampler **sampler, struct sym_problem *problem)
{
    struct sym_problem unwanted;
    struct sym_text text = sym_text_in((problem ?: &unwanted)->text, sizeof problem->text);
    struct sym_sampler_options options;
    *sampler = NULL;
    int error = sized_copy_in(&options, sizeof options, theirs);
    sym_sampler *self = error ? NULL : malloc(sizeof *self);
    if (!self) {
        sym_text_add(&text, sym_strerror(error ?: SYM_ENOMEM));
        return error ?: SYM_ENOMEM;
    }
    *self = (sym_sampler){.fd = -1, .timer = -1, .target = -1, .watched = -1};
    error = open_sampler(self, context, options, &text);
    if (error) {
        destroy(self);
        return error;
    }
    *text.chars = '\0';
    *sampler = self;
    return 0;
}

/* ---- The rest -------------------------------------------------------------------------------- */

void sym_sampler_close(sym_sampler *sampler)
{
    if (!sampler)
        return;
    end(sampler);
    destroy(sampler);
}

int sym_sampler_fd(const sym_sampler *sampler)
{
    return sampler->fd;
}

int sym_sampler_poll(sym_sampler *sampler, int timeout_ms)
{
    if (sampler->has_ended)
        return SYM_ESRCH;
    if (timeout_ms)
        poll(&(struct pollfd){sampler->fd, POLLIN}, 1, timeout_ms);
    if (target_has_exited(sampler))
        return end(sampler) ?: SYM_ESRCH;
    return sampler->worker ? collect(sampler) : step(sampler);
}

int sym_sampler_pause(sym_sampler *sampler)
{
    return set_paused(sampler, true);
}

int sym_sampler_resume(sym_sampler *sampler)
{
    return set_paused(sampler, false);
}

int sym_sampler_stats(const sym_sampler *sampler, struct sym_sampler_stats *stats)
{
    return sized_copy_out(stats, &sampler->stats, sizeof sampler->stats);
}

int sym_sampler_targets(const sym_sampler *sampler, int (*visit)(void *user, int32_t pid),
                        void *user)
{
    id_list pids = {0};
    int32_t pid = sampler->sampler->options.pid;
    int result = 0;
    if (!pid)
        selection_list(&sampler->selection, &pids);
    else if (sym_vector_push(&pids, pid))
        procfs_descendants(pid, &pids);
    else
        result = SYM_ENOMEM;
    for (size_t i = 0; i < pids.count && !result; i++)
        result = visit(user, pids.items[i]);
    sym_vector_free(&pids);
    return result;
}
