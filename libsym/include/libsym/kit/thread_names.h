/* The sampled thread's name. `struct sym_known_name` suits any runtime. The rest is for one whose
 * collector moves objects. There the runtime's record of a thread has a *handle*, a word that
 * points to the thread's object. A *field* of that object points to an immutable string.
 *
 * A name is exact if those two words are in the sample: the thread was stopped, or a capture plan
 * copied them. Otherwise they are read now, and the name is flagged SYM_THREAD_NAME_LATE.
 *
 * Strict ISO C has no clock: define _POSIX_C_SOURCE. */
#ifndef LIBSYM_KIT_THREAD_NAMES_H
#define LIBSYM_KIT_THREAD_NAMES_H

#include <libsym/kit/clock.h>
#include <libsym/kit/map.h>
#include <libsym/kit/planner.h>
#include <libsym/kit/text.h>
#include <libsym/plugin.h>

#ifdef CLOCK_MONOTONIC

#define SYM_NAMES_MAX 4096
#define SYM_NAMES_LONGEST_REST_NS 100000000U
#define SYM_NAMES_SCAN_PAUSE_NS 400000U /* for each thread, so scans take about 1% of a CPU */

/* Without a plan, a look at a name costs system calls, and most threads never change theirs. So
 * until a thread is seen to be renamed, a name rests for 1/64 of the time that it has been known.
 */
struct sym_known_name {
    char text[256];
    uint64_t first_ns, due_ns; /* times of samples */
    bool renamed, late;
};

static inline bool sym_name_is_due(const struct sym_known_name *known, uint64_t time_ns)
{
    return !time_ns || time_ns >= known->due_ns;
}

/* Takes note of a look for the sample from `time_ns`. */
static inline void sym_name_seen(struct sym_known_name *known, const char *text, uint64_t time_ns,
                                 bool late)
{
    if (strcmp(text, known->text) != 0) {
        known->renamed |= known->text[0] != '\0';
        struct sym_text copy = sym_text_in(known->text, sizeof known->text);
        sym_text_add(&copy, text);
    }
    if (!known->first_ns || time_ns < known->first_ns)
        known->first_ns = time_ns;
    uint64_t rest_ns = (time_ns - known->first_ns) / 64;
    if (rest_ns > SYM_NAMES_LONGEST_REST_NS)
        rest_ns = SYM_NAMES_LONGEST_REST_NS;
    known->due_ns = known->renamed ? 0 : time_ns + rest_ns;
    known->late = late;
}

struct sym_name_source {
    /* Maps each thread's ID, in the process's own PID namespace, to its record. The only
     * error is SYM_ENOMEM. */
    int (*scan)(void *runtime, struct sym_map *records);
    /* The address of the handle, or 0 if the record is not that thread's. */
    uint64_t (*find_handle)(void *runtime, uint64_t record, int32_t inner_tid);
    /* Returns the address of the field, or 0. `record` is 0 if a plan found the handle. */
    uint64_t (*read)(void *runtime, uint64_t record, uint64_t handle, struct sym_text *name);
};

struct sym_name_entry {
    struct sym_known_name name;
    uint64_t looked_ns; /* when it was last read late */
    bool is_read;       /* the last look succeeded */
};

/* Set the first six members, and leave the rest zero. */
struct sym_thread_names {
    const struct sym_host *host;
    sym_process *process;
    const struct sym_name_source *source;
    void *runtime;
    uint64_t key;       /* an address that the runtime owns, for the plan's note and memory */
    size_t field_width; /* 4 or 8 */

    struct sym_map entries, records;
    int error; /* of the current step */
    uint64_t scan_at_ns;
    uint64_t step_ns, step_sp; /* of the latest step */
};

static inline void sym_thread_names_clear(struct sym_thread_names *names)
{
    sym_map_free_with(&names->entries, free);
    sym_map_free(&names->records);
    names->scan_at_ns = 0;
}

static inline size_t sym_thread_names_bytes(const struct sym_thread_names *names)
{
    return names->entries.count * sizeof(struct sym_name_entry) + sym_map_bytes(&names->entries) +
           sym_map_bytes(&names->records);
}

static inline bool sym_names_read_words(const struct sym_thread_names *names, uint64_t handle,
                                        uint64_t field, int mode, uint64_t words[2])
{
    words[1] = 0;
    return names->host->read(names->process, handle, &words[0], 8, mode) >= 0 &&
           names->host->read(names->process, field, &words[1], names->field_width, mode) >= 0;
}

/* Whether a collector or a rename has changed either word since its page was fetched. */
static inline bool sym_names_have_moved(const struct sym_thread_names *names, uint64_t handle,
                                        uint64_t field)
{
    uint64_t words[2], again[2];
    if (!sym_names_read_words(names, handle, field, SYM_READ_STABLE, words))
        return true;
    names->host->forget_reads(names->process);
    return !sym_names_read_words(names, handle, field, SYM_READ_STABLE, again) ||
           words[0] != again[0] || words[1] != again[1];
}

static inline uint64_t sym_names_find_handle(struct sym_thread_names *names,
                                             const struct sym_sample *sample, uint64_t *record)
{
    int32_t tid = names->host->inner_tid(names->process, sample->tid);
    for (;;) {
        *record = sym_map_get(&names->records, (uint64_t)tid);
        uint64_t handle = *record ? names->source->find_handle(names->runtime, *record, tid) : 0;
        if (handle || sample->time_ns < names->scan_at_ns)
            return handle;
        sym_map_free(&names->records);
        if ((names->error = names->source->scan(names->runtime, &names->records)))
            return 0;
        uint64_t pause_ns = (names->records.count + 1) * SYM_NAMES_SCAN_PAUSE_NS;
        if (__builtin_add_overflow(sample->time_ns, pause_ns, &names->scan_at_ns))
            return 0;
    }
}

/* Reads the name anew, from the plan's `handle` if there is one. */
static inline bool sym_names_look(struct sym_thread_names *names, const struct sym_sample *sample,
                                  struct sym_name_entry *entry, uint64_t handle)
{
    uint64_t record = 0, words[2];
    char buffer[sizeof entry->name.text];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    if (!handle)
        handle = sym_names_find_handle(names, sample, &record);
    uint64_t field = handle ? names->source->read(names->runtime, record, handle, &text) : 0;
    if (!field)
        return false;
    bool late = !sym_names_read_words(names, handle, field, SYM_READ_CAPTURED, words);
    if (late && sym_names_have_moved(names, handle, field))
        return false;
    entry->looked_ns = late ? sym_now_ns() : 0;
    sym_name_seen(&entry->name, buffer, sample->time_ns, late);
    return true;
}

static inline struct sym_name_entry *sym_names_entry(struct sym_thread_names *names, int32_t tid)
{
    void *entry = sym_map_get_pointer(&names->entries, (uint32_t)tid);
    if (!entry) {
        if (names->entries.count >= SYM_NAMES_MAX)
            sym_map_free_with(&names->entries, free);
        entry = calloc(1, sizeof(struct sym_name_entry));
        if (entry && !sym_map_put_pointer(&names->entries, (uint32_t)tid, entry)) {
            free(entry);
            return NULL;
        }
    }
    return (struct sym_name_entry *)entry;
}

static inline void sym_names_update(struct sym_thread_names *names, const struct sym_sample *sample,
                                    struct sym_name_entry *entry)
{
    uint64_t handle = 0;
    if (sample->flags & SYM_SAMPLE_PLAN_RAN &&
        names->host->read(names->process, SYM_PLAN_NOTE_ADDRESS(names->key), &handle, sizeof handle,
                          SYM_READ_CAPTURED))
        handle = 0;
    /* One late look serves all the samples that were waiting for it. */
    if (handle ||
        (sym_name_is_due(&entry->name, sample->time_ns) && entry->looked_ns <= sample->time_ns))
        entry->is_read = sym_names_look(names, sample, entry, handle);
}

/* Call it from `step`, for each frame that is the runtime's, with that frame's stack pointer. It
 * names the thread at a walk's first. A sample with no time is left alone: it belongs to a dump,
 * whose maker lists the threads. Returns 0 or SYM_ENOMEM. */
static inline int sym_thread_names_step(struct sym_thread_names *names, sym_walk *walk, uint64_t sp)
{
    const struct sym_sample *sample = names->host->sample(walk);
    bool same_walk = sample->time_ns == names->step_ns && sp > names->step_sp;
    names->step_ns = sample->time_ns;
    names->step_sp = sp;
    if (same_walk || !sample->time_ns)
        return 0;
    struct sym_name_entry *entry = sym_names_entry(names, sample->tid);
    if (!entry)
        return SYM_ENOMEM;
    names->error = 0;
    sym_names_update(names, sample, entry);
    if (entry->is_read && entry->name.text[0])
        names->host->set_thread(walk, entry->name.text,
                                entry->name.late ? SYM_THREAD_NAME_LATE : 0);
    if (names->error)
        sym_thread_names_clear(names);
    return names->error;
}

/* ---- The capture plan ------------------------------------------------------------------------ */

enum sym_names_register {
    SYM_NAMES_RECORD = SYM_PLAN_FIRST_FREE,
    SYM_NAMES_HANDLE,
    SYM_NAMES_KEY,
    SYM_NAMES_MARK,
    SYM_NAMES_FIRST_REGISTER /* of the plugin's own */
};

enum sym_names_label {
    SYM_NAMES_CHECK,  /* the plugin places it, before its test of a record that was recalled */
    SYM_NAMES_SEARCH, /* likewise, before its search for the record */
    SYM_NAMES_STALE,  /* where that test goes if the record is another thread's */
    SYM_NAMES_FAILED,
    SYM_NAMES_MISSED,
    SYM_NAMES_COUNTED,
    SYM_NAMES_DONE,
    SYM_NAMES_FIRST_LABEL /* of the plugin's own */
};

/* Begins a plan. For a thread that has no record, a count of its samples is remembered instead, so
 * that only the first three and then one in about 256 cost a search. */
static inline void sym_thread_names_plan_begin(const struct sym_thread_names *names,
                                               struct sym_planner *p)
{
    const uint64_t eager = 3, period = 256;
    const int zero = SYM_PLAN_ZERO, record = SYM_NAMES_RECORD;
    sym_planner_mark(p, SYM_NAMES_MARK);
    sym_planner_set(p, SYM_NAMES_KEY, SYM_PLAN_THREAD_ID, names->key);
    sym_planner_recall(p, record, SYM_NAMES_KEY, SYM_NAMES_STALE);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, record, zero, period, SYM_NAMES_CHECK);
    sym_planner_label(p, SYM_NAMES_MISSED);
    sym_planner_set(p, record, record, 1);
    sym_planner_if(p, SYM_PLAN_IF_NOT_EQUAL, record, zero, period, SYM_NAMES_COUNTED);
    sym_planner_set(p, record, zero, eager);
    sym_planner_label(p, SYM_NAMES_COUNTED);
    sym_planner_remember(p, SYM_NAMES_KEY, record);
    sym_planner_if(p, SYM_PLAN_IF_ABOVE, record, zero, eager, SYM_NAMES_DONE);
    sym_planner_goto(p, SYM_NAMES_SEARCH);
    sym_planner_label(p, SYM_NAMES_STALE);
    sym_planner_set(p, record, zero, 0);
    sym_planner_goto(p, SYM_NAMES_MISSED);
}

/* Ends a plan that has copied all that `read` needs, from the handle in SYM_NAMES_HANDLE on. */
static inline int sym_thread_names_plan_end(const struct sym_thread_names *names,
                                            struct sym_planner *p)
{
    sym_planner_set(p, SYM_NAMES_KEY, SYM_PLAN_ZERO, names->key);
    sym_planner_note(p, SYM_NAMES_KEY, SYM_NAMES_HANDLE);
    sym_planner_stop(p, false);
    sym_planner_label(p, SYM_NAMES_FAILED);
    sym_planner_rewind(p, SYM_NAMES_MARK);
    sym_planner_label(p, SYM_NAMES_DONE);
    sym_planner_stop(p, false);
    return sym_planner_finish(p) ? 0 : SYM_EUNSUPPORTED;
}

#endif
#endif
