#include "tracker/threads.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>

#define FIRST_INTERVAL_NS (20 * SYM_MILLISECOND_NS)
#define LAST_INTERVAL_NS (10 * SYM_SECOND_NS)
#define IDLE_INTERVAL_NS SYM_SECOND_NS
/* A look vouches for a nearby moment if a rename had at most 1 chance in this to fall between. */
#define ODDS 64
/* However fast threads come and go, listing them takes at most 1 part in this of one CPU. */
#define REST_FACTOR 100

void replace_name(char **owned, const char *name)
{
    if (!name || !*name || (*owned && !strcmp(*owned, name)))
        return;
    char *copy = strdup(name);
    free(*owned);
    *owned = copy;
}

static void free_names(struct thread *thread)
{
    free(thread->kernel_name);
    free(thread->latest.name);
    free(thread->earlier.name);
}

static void destroy_thread(void *thread)
{
    free_names(thread);
    free(thread);
}

struct thread *threads_get(struct thread_set *set, int32_t tid)
{
    struct thread *thread = sym_map_get_pointer(&set->threads, (uint32_t)tid);
    if (!thread) {
        thread = calloc(1, sizeof *thread);
        if (!thread || !sym_map_put_pointer(&set->threads, (uint32_t)tid, thread)) {
            free(thread);
            return NULL;
        }
    }
    thread->recent = true;
    return thread;
}

struct thread *threads_start(struct thread_set *set, int32_t tid, const char *name)
{
    struct thread *thread = threads_get(set, tid);
    if (!thread)
        return NULL;
    set->alive += !thread->alive;
    free_names(thread);
    *thread = (struct thread){.alive = true, .recent = true};
    replace_name(&thread->kernel_name, name);
    return thread;
}

void threads_exit(struct thread_set *set, int32_t tid)
{
    struct thread *thread = sym_map_get_pointer(&set->threads, (uint32_t)tid);
    if (thread && thread->alive) {
        thread->alive = false;
        thread->recent = true; /* it is still sampled on its way out */
        set->alive--;
    }
}

/* ---- Names over time ------------------------------------------------------------------------- */

static uint64_t since(uint64_t then_ns, uint64_t now_ns)
{
    return now_ns - SYM_MIN(then_ns, now_ns);
}

/* Looks miss some renames, so the pace falls at once and rises slowly. */
static void note_change(struct thread *thread, uint64_t previous_ns, uint64_t time_ns)
{
    uint64_t pace_ns = since(previous_ns, time_ns);
    if (pace_ns)
        thread->pace_ns = thread->pace_ns ? SYM_MIN(pace_ns, thread->pace_ns / 8 * 9) : pace_ns;
    thread->changed_ns = SYM_MAX(thread->changed_ns, time_ns);
}

/* The first rename is no sign of more: most threads are named once, as they start. */
void thread_rename(struct thread *thread, const char *name, uint64_t time_ns)
{
    replace_name(&thread->kernel_name, name);
    if (thread->renamed_ns) {
        thread->pace_ns = 0; /* records miss nothing, so the pace may rise at once */
        note_change(thread, thread->renamed_ns, time_ns);
    }
    thread->renamed_ns = time_ns;
    thread->ask_at_ns = thread->ask_interval_ns = 0;
}

static bool was_renamed_between(const struct thread *thread, uint64_t from_ns, uint64_t to_ns)
{
    return from_ns < thread->renamed_ns && thread->renamed_ns <= to_ns;
}

/* How long its names last, as far as was known at `time_ns`. Looks that agree may have missed other
 * names, so their run counts for half. */
static uint64_t usual_length(const struct thread *thread, uint64_t time_ns)
{
    return SYM_MAX(thread->pace_ns, since(thread->changed_ns, time_ns) / 2);
}

/* Whether another name may have come and gone since the latest look. */
static bool may_have_strayed(const struct thread *thread, uint64_t time_ns)
{
    uint64_t last_ns = thread->latest.last_ns;
    return thread->changed_ns && (since(last_ns, time_ns) > usual_length(thread, last_ns) / 2 ||
                                  was_renamed_between(thread, last_ns, time_ns));
}

void thread_look(struct thread *thread, const char *name, uint64_t time_ns)
{
    struct sighting *latest = &thread->latest;
    bool same = latest->name && !strcmp(latest->name, name);
    if (same && !may_have_strayed(thread, time_ns)) {
        latest->first_ns = SYM_MIN(latest->first_ns, time_ns);
        latest->last_ns = SYM_MAX(latest->last_ns, time_ns);
        return;
    }
    if (latest->name && !same && !was_renamed_between(thread, latest->last_ns, time_ns))
        note_change(thread, thread->changed_ns ? thread->changed_ns : latest->first_ns, time_ns);
    struct sighting reused = thread->earlier;
    thread->earlier = *latest;
    *latest = (struct sighting){reused.name, time_ns, time_ns};
    replace_name(&latest->name, name);
}

static const char *runtime_name_at(const struct thread *thread, uint64_t time_ns)
{
    const struct sighting *latest = &thread->latest, *earlier = &thread->earlier;
    const struct sighting *before = time_ns < latest->first_ns ? earlier : latest;
    if (before->name && before->first_ns <= time_ns && time_ns <= before->last_ns)
        return before->name;
    if (before == latest) {
        bool steady = !thread->changed_ns || since(latest->last_ns, time_ns) <=
                                                 since(thread->changed_ns, latest->last_ns) / ODDS;
        return steady && !was_renamed_between(thread, latest->last_ns, time_ns) ? latest->name
                                                                                : NULL;
    }
    if (!earlier->name && !thread->changed_ns)
        return latest->name;
    /* The sample lies between the latest look and whatever was last known before it. */
    uint64_t known_ns = earlier->name ? earlier->last_ns : thread->renamed_ns;
    uint64_t span_ns = since(known_ns, latest->first_ns);
    if (thread->changed_ns && thread->pace_ns)
        span_ns = SYM_MIN(span_ns, usual_length(thread, known_ns));
    return latest->first_ns - time_ns <= span_ns / ODDS ? latest->name : NULL;
}

const char *thread_name_at(const struct thread *thread, uint64_t time_ns)
{
    const char *name = runtime_name_at(thread, time_ns);
    return name ? name : thread->kernel_name;
}

/* ---- Looks ----------------------------------------------------------------------------------- */

struct listing {
    struct thread_set *set;
    uint64_t now_ns;
};

/* A runtime names a thread soon after it starts, so it is asked at first, and then ever more
 * rarely. */
static void schedule_ask(struct thread *thread, uint64_t now_ns)
{
    if (now_ns < thread->ask_at_ns)
        return;
    uint64_t interval = SYM_MAX(thread->ask_interval_ns * 3, FIRST_INTERVAL_NS);
    thread->ask_interval_ns = SYM_MIN(interval, LAST_INTERVAL_NS);
    thread->ask_at_ns = now_ns + thread->ask_interval_ns;
}

/* A listing also answers for the threads that it leaves out, such as a collector's. */
static bool is_time_to_ask(const struct thread_set *set, const struct thread *thread,
                           uint64_t time_ns)
{
    return time_ns >= thread->ask_at_ns &&
           (!thread->ask_interval_ns || time_ns >= set->listed_ns + thread->ask_interval_ns);
}

static int take_name(void *user, const struct sym_thread *listed)
{
    const struct listing *listing = user;
    struct thread *thread = threads_get(listing->set, listed->tid);
    if (thread) {
        thread_look(thread, listed->name, listing->now_ns);
        schedule_ask(thread, listing->now_ns);
    }
    return 0;
}

/* If the listing fails, the process has gone, and the names that are known are the best there are.
 */
static void list_names(struct thread_set *set, struct thread *thread, sym_process *process,
                       uint64_t now_ns)
{
    uint64_t started_ns = sym_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    sym_process_threads(process, SYM_LIST_MANAGED_ONLY, take_name, &(struct listing){set, now_ns});
    set->listed_ns = now_ns;
    set->quiet_until_ns =
        now_ns + (sym_clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) * REST_FACTOR;
    schedule_ask(thread, now_ns);
}

const char *threads_name_sample(struct thread_set *set, struct thread *thread, sym_process *process,
                                const sym_stack *stack, uint64_t time_ns)
{
    const char *walked = sym_stack_thread_name(stack);
    if (walked) {
        bool late = sym_stack_thread_flags(stack) & SYM_THREAD_NAME_LATE;
        thread_look(thread, walked, late ? sym_now_ns() : time_ns);
        return late ? thread_name_at(thread, time_ns) : walked;
    }
    /* The stack had none of the runtime's frames, or its plugin only lists names. */
    bool due = is_time_to_ask(set, thread, time_ns) ||
               (thread->latest.name && time_ns > thread->latest.last_ns &&
                !runtime_name_at(thread, time_ns));
    if (process && due && time_ns >= set->quiet_until_ns)
        list_names(set, thread, process, sym_now_ns());
    return thread_name_at(thread, time_ns);
}

const char *threads_name_now(struct thread_set *set, struct thread *thread, sym_process *process,
                             uint64_t now_ns)
{
    bool due = now_ns >= thread->ask_at_ns || now_ns >= set->listed_ns + IDLE_INTERVAL_NS ||
               (thread->latest.name && !runtime_name_at(thread, now_ns));
    if (process && due && now_ns >= set->quiet_until_ns)
        list_names(set, thread, process, now_ns);
    /* A thread that is blocked does not go from task to task, so its latest look stands. */
    bool stands = thread->latest.name && thread->renamed_ns <= thread->latest.last_ns;
    return stands ? thread->latest.name : thread->kernel_name;
}

void threads_sweep(struct thread_set *set)
{
    for (size_t i = 0; i < set->threads.capacity; i++) {
        /* A removal may move another thread into the slot. */
        for (struct thread *thread; (thread = sym_map_pointer_at(&set->threads, i));) {
            if (thread->alive || thread->recent)
                break;
            sym_map_remove(&set->threads, set->threads.slots[i].key);
            destroy_thread(thread);
        }
    }
    for (size_t i = 0; i < set->threads.capacity; i++)
        if (set->threads.slots[i].value)
            ((struct thread *)sym_map_pointer_at(&set->threads, i))->recent = false;
}

void threads_free(struct thread_set *set)
{
    sym_map_free_with(&set->threads, destroy_thread);
    *set = (struct thread_set){0};
}
