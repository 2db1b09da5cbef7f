#include "jvm.h"

#include <libsym/kit/clock.h>

#define MAX_COUNTERS 4096
/* Code that is on a stack outlives the sweep or marking that is under way, and the next one. */
#define SWEEPS_BEFORE_REUSE 2

/* The address of one of the counters that jstat shows. 0 under -XX:-UsePerfData. */
static uint64_t find_counter(const struct jvm *jvm, const char *wanted)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t prologue = sym_read_field(&reader, 0, layout->vm.counters);
    uint64_t entry = prologue + sym_read_field(&reader, prologue, layout->counters.first_entry);
    uint64_t count = sym_read_field(&reader, prologue, layout->counters.entry_count);
    for (uint64_t i = 0; i < count && i < MAX_COUNTERS && !reader.failed; i++) {
        char name[64];
        sym_read_string(&reader, entry + sym_read_field(&reader, entry, layout->counters.name),
                        name, sizeof name);
        if (!strcmp(name, wanted))
            return entry + sym_read_field(&reader, entry, layout->counters.data);
        entry += sym_read_field(&reader, entry, layout->counters.entry_length);
    }
    return 0;
}

static const struct observation *latest(const struct history *history)
{
    return &history->observations[(history->count - 1) % HISTORY_LENGTH];
}

uint32_t history_count_collections(const struct jvm *jvm)
{
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t heap = sym_read_field(&reader, 0, jvm->layout.vm.collected_heap);
    return (uint32_t)sym_read_field(&reader, heap, jvm->layout.vm.collections);
}

static struct observation look(struct jvm *jvm)
{
    struct history *history = &jvm->history;
    struct sym_reader reader = jvm_reader(jvm);
    jvm->target.host->forget_reads(jvm->target.process);
    struct observation seen = {
        .time_ns = history->sample_ns,
        .unloads = (uint32_t)sym_read_number(&reader, history->unloads_at, 4),
        .sweeps = history->sweeps_at ? (uint32_t)sym_read_number(&reader, history->sweeps_at, 4)
                                     : history->vanished * SWEEPS_BEFORE_REUSE,
        .newest_compile_id = history->newest_compile_id,
        .collections = history->counts_collections ? history_count_collections(jvm) : 0,
    };
    if (history->compile_id_at)
        seen.newest_compile_id = (uint32_t)sym_read_number(&reader, history->compile_id_at, 4);
    if (reader.failed) {
        history->gone = target_is_gone(&jvm->target, jvm->layout.vm.major.offset);
        seen = *latest(history);
    }
    /* The time comes last, so that the counts are no newer than it. */
    if (!history->stopped || !history->sample_ns)
        seen.time_ns = sym_now_ns();
    return seen;
}

static void record(struct history *history, struct observation observation)
{
    history->observations[history->count++ % HISTORY_LENGTH] = observation;
}

struct observation history_now(struct jvm *jvm)
{
    struct observation now = look(jvm);
    if (now.unloads != history_unloads(&jvm->history))
        record(&jvm->history, now);
    return now;
}

void history_start(struct jvm *jvm)
{
    struct history *history = &jvm->history;
    struct sym_reader reader = jvm_reader(jvm);
    history->sweeps_at = target_variable(&jvm->target, jvm->layout.release->sweep_counter);
    history->compile_id_at = target_variable(&jvm->target, "_ZN13CompileBroker15_compilation_idE");
    history->unloads_at = find_counter(jvm, "java.cls.unloadedClasses");
    /* Failing that, any collection may have unloaded classes. */
    if (!history->unloads_at)
        history->unloads_at = sym_read_field(&reader, 0, jvm->layout.vm.collected_heap) +
                              jvm->layout.vm.collections.offset;
    history->first = look(jvm);
    record(history, history->first);
}

void history_turn_to(struct jvm *jvm, const struct sym_sample *sample)
{
    struct history *history = &jvm->history;
    uint64_t time_ns = history->offline ? 0 : sample->time_ns;
    history->stopped = sample->flags & SYM_SAMPLE_STOPPED;
    if (time_ns && time_ns == history->sample_ns)
        return;
    history->sample_ns = time_ns;
    if (sym_needs_look(latest(history)->time_ns, time_ns))
        record(history, look(jvm));
    history->before = history->first.time_ns <= time_ns ? history->first : (struct observation){0};
    for (uint64_t age = 1; age <= history->count && age <= HISTORY_LENGTH; age++) {
        const struct observation *observation =
            &history->observations[(history->count - age) % HISTORY_LENGTH];
        if (!time_ns || observation->time_ns <= time_ns) {
            history->before = *observation;
            return;
        }
    }
}

uint32_t history_unloads(const struct history *history)
{
    return latest(history)->unloads;
}

bool history_is_calm(const struct history *history)
{
    return history->before.unloads == history_unloads(history);
}

/* A sample from before the first observation, as from a file, may be of any age. */
static enum sym_reuse in_doubt(const struct history *history)
{
    return history->before.time_ns ? SYM_REUSE_POSSIBLE : SYM_REUSE_UNLIKELY;
}

enum sym_trust history_trust_method(const struct history *history, const struct observation *seen)
{
    bool calm = seen->unloads == history->before.unloads;
    return sym_trust_of(seen->time_ns, history->sample_ns,
                        calm ? SYM_REUSE_RULED_OUT : in_doubt(history));
}

enum sym_trust history_trust_code(const struct history *history, const struct observation *seen,
                                  uint32_t compile_id)
{
    const struct observation *before = &history->before;
    if (history->gone && (!history->sample_ns || seen->time_ns <= history->sample_ns))
        return SYM_TRUST_LATE; /* it was not seen after the sample */
    bool calm =
        seen->unloads == before->unloads && seen->sweeps - before->sweeps < SWEEPS_BEFORE_REUSE;
    /* IDs are given as methods join the compilers' queues, so a lower one is nearly always older.
     */
    bool older = compile_id <= before->newest_compile_id;
    return sym_trust_of(seen->time_ns, history->sample_ns,
                        calm    ? SYM_REUSE_RULED_OUT
                        : older ? SYM_REUSE_UNLIKELY
                                : in_doubt(history));
}
