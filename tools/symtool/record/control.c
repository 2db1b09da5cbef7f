#include "record/control.h"

#include "cli/messages.h"
#include "formats/text/lines.h"
#include "record/ledger.h"
#include "record/thread_ids.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct control_options, name)
#define FIFO_SIZE (1 << 20)
#define TURN_NS (250 * SYM_MILLISECOND_NS)
/* Turning a sampler on takes a moment, which spans that follow each other closely are spared. */
#define LINGER_NS (500 * SYM_MILLISECOND_NS)
#define LONGEST_DELAY_NS                                                                           \
    (3600 * SYM_SECOND_NS) /* of a time_ns=; beyond it, the clock is another                       \
                            */
#define MOST_COMPLAINTS 10 /* in a period of: */
#define COMPLAINT_PERIOD_NS (3600 * SYM_SECOND_NS)

const struct option_spec control_option_specs[] = {
    {0, "control", "FIFO", OPTION_STRING, FIELD(path),
     "read 'begin NAME', 'end NAME', 'pause' and 'resume' from FIFO"},
    {0, "only-span", "NAME", OPTION_STRINGS, FIELD(only_spans),
     "sample only while such a span is open; may be a pattern, and repeated"},
    {0},
};

struct control {
    const struct control_options *options;
    int fifo, events, stop, wake; /* the last two are the reader's and the sampler's eventfd */
    bool made_fifo, is_reading;
    struct profile *profile;
    pthread_t reader;
    atomic_bool stopping;

    /* The reader's. */
    char line[PIPE_BUF]; /* a longer write may be mixed with another's */
    size_t length;       /* which goes on counting past the room */
    struct thread_ids threads;
    uint64_t complaints, unreported, complaints_since_ns;

    pthread_mutex_t lock; /* for what follows */
    struct ledger ledger;
    bool held; /* as the sampler was last told */
};

/* ---- The reader ------------------------------------------------------------------------------ */

static void complain(struct control *control, const char *line, const char *problem)
{
    if (sym_now_ns() - control->complaints_since_ns >= COMPLAINT_PERIOD_NS) {
        control->complaints_since_ns = sym_now_ns();
        control->complaints = 0;
    }
    if (control->complaints++ < MOST_COMPLAINTS)
        message_warning("%s: '%.80s%s': %s", control->options->path, line,
                        strlen(line) > 80 ? "..." : "", problem);
    else
        control->unreported++;
}

/* Call this with the lock. */
static bool should_hold(const struct control *control)
{
    const struct ledger *ledger = &control->ledger;
    if (ledger->paused || !ledger->sampled.count)
        return true;
    return !ledger_is_sampling(ledger) &&
           sym_now_ns() >= ledger->sampled.items[ledger->sampled.count - 1].end_ns + LINGER_NS;
}

static const char *check_time(struct order *order, uint64_t now_ns)
{
    if (!order->time_ns)
        order->time_ns = now_ns;
    return order->time_ns > now_ns + SYM_SECOND_NS || order->time_ns + LONGEST_DELAY_NS < now_ns
               ? "time_ns= is not a recent time on CLOCK_MONOTONIC"
               : NULL;
}

static void refuse_span(struct control *control)
{
    pthread_mutex_lock(&control->lock);
    ledger_refuse(&control->ledger);
    pthread_mutex_unlock(&control->lock);
}

static const char *obey(struct control *control, const struct order *order)
{
    struct thread_id thread = {0};
    const char *unknown = order->verb == VERB_BEGIN && order->tid
                              ? thread_ids_find(&control->threads, order->tid, &thread)
                              : NULL;
    pthread_mutex_lock(&control->lock);
    const char *problem =
        ledger_apply(&control->ledger, order, unknown ? (struct thread_id){0} : thread);
    if (should_hold(control) != control->held)
        eventfd_write(control->wake, 1);
    pthread_mutex_unlock(&control->lock);
    return unknown ? unknown : problem;
}

static void end_line(struct control *control, uint64_t now_ns)
{
    char text[sizeof control->line + 1], words[sizeof text];
    size_t length = SYM_MIN(control->length, sizeof control->line);
    control->length = 0;
    lines_clean(text, control->line, length);
    stpcpy(words, text);
    struct order order;
    const char *problem = order_parse(words, &order);
    if (length == sizeof control->line)
        problem = "the line is too long";
    else if (memchr(control->line, '\0', length))
        problem = "the line is not text in UTF-8";
    else if (!problem)
        problem = check_time(&order, now_ns);
    if (problem && order.verb == VERB_BEGIN)
        refuse_span(control);
    else if (!problem && order.verb)
        problem = obey(control, &order);
    if (problem)
        complain(control, text, problem);
}

/* Returns what read() did. When the last writer has gone, its line is complete. */
static ssize_t read_some(struct control *control)
{
    char bytes[65536];
    ssize_t length = read(control->fifo, bytes, sizeof bytes);
    uint64_t now_ns = sym_now_ns();
    for (ssize_t i = 0; i < length; i++) {
        if (bytes[i] == '\n' || bytes[i] == '\r')
            end_line(control, now_ns);
        else if (control->length++ < sizeof control->line)
            control->line[control->length - 1] = bytes[i];
    }
    if (!length && control->length)
        end_line(control, now_ns);
    return length;
}

static void *read_lines(void *argument)
{
    struct control *control = argument;
    while (!control->stopping)
        if (read_some(control) <= 0)
            epoll_wait(control->events, &(struct epoll_event){0}, 1, -1);
    /* Only what is there by now, since a writer may never stop. */
    int left = 0;
    ioctl(control->fifo, FIONREAD, &left);
    for (ssize_t length = 1; left >= 0 && length > 0; left -= (int)length)
        length = read_some(control);
    return NULL;
}

static void stop_reading(struct control *control)
{
    if (!control->is_reading)
        return;
    control->stopping = true;
    eventfd_write(control->stop, 1);
    pthread_join(control->reader, NULL);
    control->is_reading = false;
}

/* ---- The sampler's side ---------------------------------------------------------------------- */

static bool take_turn(void *user, bool was_held)
{
    (void)was_held;
    struct control *control = user;
    eventfd_read(control->wake, &(eventfd_t){0});
    pthread_mutex_lock(&control->lock);
    bool held = control->held = should_hold(control);
    ledger_spans ended = ledger_take_ended(&control->ledger);
    profile_add_losses(control->profile, (struct losses){.spans = control->ledger.lost});
    control->ledger.lost = 0;
    pthread_mutex_unlock(&control->lock);
    for (size_t i = 0; i < ended.count; i++) {
        struct thread_id thread = ended.items[i].thread;
        profile_add_span(control->profile, &(struct origin){.pid = thread.pid, .tid = thread.tid},
                         &ended.items[i].span);
    }
    ledger_free_spans(&ended);
    return held;
}

struct loop_hook control_attach(struct control *control, struct profile *profile)
{
    control->profile = profile;
    control->held = should_hold(control);
    return (struct loop_hook){take_turn, control, TURN_NS, control->wake, control->held};
}

int control_start(struct control *control, const sym_sampler *sampler)
{
    control->threads.sampler = sampler;
    control->complaints_since_ns = sym_now_ns();
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&control->reader, NULL, read_lines, control);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    control->is_reading = !error;
    return error ? message_error("can't start a thread to read %s: %s; raise `ulimit -u`",
                                 control->options->path, strerror(error))
                 : STATUS_OK;
}

static bool find_sampled(struct control *control, uint64_t time_ns, struct period *period)
{
    pthread_mutex_lock(&control->lock);
    const struct period *found = periods_find(&control->ledger.sampled, time_ns);
    if (found)
        *period = *found;
    pthread_mutex_unlock(&control->lock);
    return found;
}

int control_add(struct control *control, const struct sample *sample,
                const struct sym_location *locations, size_t count)
{
    uint64_t last_ns = sample->time_ns + sample_length(sample);
    struct period period = {.end_ns = sample->time_ns};
    int error = 0;
    while (!error && period.end_ns <= last_ns && find_sampled(control, period.end_ns, &period)) {
        struct sample piece = *sample;
        if (sample_clip(&piece, period.begin_ns, period.end_ns))
            error = profile_add(control->profile, &piece, locations, count);
    }
    return error;
}

void control_finish(struct control *control)
{
    struct ledger *ledger = &control->ledger;
    const char *path = control->options->path;
    stop_reading(control);
    take_turn(control, control->held);
    ledger_end_all(ledger, sym_now_ns());
    take_turn(control, control->held);
    if (control->unreported)
        message_warning("%s: %" PRIu64 " more lines had faults", path, control->unreported);
    if (ledger->overflowed)
        message_warning("%s: %" PRIu64 " spans came too fast to be kept; mark fewer", path,
                        ledger->overflowed);
    if (ledger->unended)
        message_info("%" PRIu64 " span%s had no end, and last%s as long as recorded",
                     ledger->unended, ledger->unended == 1 ? "" : "s",
                     ledger->unended == 1 ? "s" : "");
}

/* ---- The FIFO -------------------------------------------------------------------------------- */

static int open_fifo(struct control *control)
{
    const char *path = control->options->path;
    struct stat *file = &control->threads.channel;
    bool made = mkfifo(path, S_IRUSR | S_IWUSR) == 0;
    if (!made && errno != EEXIST)
        return message_error("can't make the FIFO %s: %s; choose a folder that you may write to",
                             path, strerror(errno));
    /* Looked at first, since merely opening a device can have effects. */
    if (!stat(path, file) && !S_ISFIFO(file->st_mode))
        return message_error("%s is not a FIFO; remove it, or give --control another path", path);
    control->fifo = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (control->fifo < 0 || fstat(control->fifo, file))
        return message_error("can't open %s: %s", path, strerror(errno));
    if (flock(control->fifo, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return message_error("another symtool reads %s; give each a FIFO of its own", path);
    /* A writer that must not block drops what doesn't fit. If this is refused, 64 KB must do. */
    fcntl(control->fifo, F_SETPIPE_SZ, FIFO_SIZE);
    thread_ids_watch(&control->threads, path);
    control->made_fifo = made;
    return STATUS_OK;
}

/* A FIFO whose writers have gone is always ready, so only changes are waited for. */
static int prepare_waiting(struct control *control)
{
    if ((control->events = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (control->stop = eventfd(0, EFD_CLOEXEC)) < 0 ||
        (control->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
        epoll_ctl(control->events, EPOLL_CTL_ADD, control->fifo,
                  &(struct epoll_event){EPOLLIN | EPOLLET}) ||
        epoll_ctl(control->events, EPOLL_CTL_ADD, control->stop, &(struct epoll_event){EPOLLIN}))
        return message_error("can't wait for %s: %s", control->options->path, strerror(errno));
    return STATUS_OK;
}

int control_open(const struct control_options *options, struct control **opened)
{
    struct control *control = malloc(sizeof *control);
    *opened = NULL;
    if (!control)
        return message_out_of_memory();
    *control = (struct control){options,
                                -1,
                                -1,
                                -1,
                                -1,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .ledger = {&options->only_spans, options->paused}};
    int status = ledger_start(&control->ledger) ? open_fifo(control) : message_out_of_memory();
    status = status ? status : prepare_waiting(control);
    if (status)
        control_close(control);
    else
        *opened = control;
    return status;
}

void control_close(struct control *control)
{
    if (!control)
        return;
    stop_reading(control);
    struct stat now;
    const struct stat *made = &control->threads.channel;
    if (control->made_fifo && !lstat(control->options->path, &now) && now.st_dev == made->st_dev &&
        now.st_ino == made->st_ino)
        unlink(control->options->path);
    int descriptors[] = {control->fifo, control->events, control->stop, control->wake};
    for (size_t i = 0; i < SYM_COUNT(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    thread_ids_free(&control->threads);
    ledger_free(&control->ledger);
    free(control);
}
