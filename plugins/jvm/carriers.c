/* A carrier changes threads within microseconds, so its record of the current one is of no use
 * later. Only what the sample holds will do. */
#include "carriers.h"

#include "objects.h"
#include "threads.h"

#define MAX_ENTRY_WORDS 24

static uint64_t find_captured_handle(struct jvm *jvm, const struct sym_sample *sample)
{
    struct sym_reader reader =
        sym_reader_of(jvm->target.host, jvm->target.process, SYM_READ_CAPTURED);
    if (!sym_sample_was_stopped(sample))
        return sym_read_pointer(&reader, SYM_PLAN_NOTE_ADDRESS(carrier_note(jvm)));
    uint64_t thread = 0;
    uint64_t handle = sym_names_find_handle(&jvm->names, sample, &thread)
                          ? threads_current_handle(jvm, thread)
                          : 0;
    return sym_read_pointer(&reader, handle) ? handle : 0;
}

int carrier_step(struct jvm *jvm, sym_walk *walk, uint64_t sp)
{
    const struct sym_sample *sample = jvm->target.host->sample(walk);
    bool same_walk = sample->time_ns == jvm->carrier_ns && sp > jvm->carrier_sp;
    jvm->carrier_ns = sample->time_ns;
    jvm->carrier_sp = sp;
    if (same_walk || !sample->time_ns || !heap_prepare(jvm))
        return 0;
    struct sym_reader reader = jvm_reader(jvm);
    char name[MAX_THREAD_NAME];
    if (heap_read_virtual_name(jvm, object_in_root(jvm, &reader, find_captured_handle(jvm, sample)),
                               name))
        jvm->target.host->set_task(walk, name, NULL);
    return jvm->names.error;
}

/* A virtual thread's continuation runs a task, which refers to the thread. */
static uint64_t thread_of(struct jvm *jvm, uint64_t continuation)
{
    struct sym_reader reader = jvm_reader(jvm);
    char name[MAX_JVM_NAME];
    if (continuation % 8 ||
        !class_read_name(jvm, &reader, object_class(jvm, &reader, continuation), name) ||
        strcmp(name, "java/lang/VirtualThread$VThreadContinuation") != 0)
        return 0;
    uint64_t thread = object_follow(
        jvm, &reader, object_follow(jvm, &reader, continuation, "target"), "val$vthread");
    return object_follow(jvm, &reader, thread, "cont") == continuation ? thread : 0;
}

/* The VM's record of the entry lies just below the caller's frame, and points to the continuation.
 * That address holds until the next collection, unless the collector runs beside the program. */
void carrier_name_by_stack(struct walker *walker)
{
    struct jvm *jvm = walker->jvm;
    const struct sym_sample *sample = jvm->target.host->sample(walker->walk);
    if (sample->flags & SYM_SAMPLE_PLAN_RAN || sym_sample_was_stopped(sample) || !sample->time_ns ||
        jvm->options.zgc || jvm->options.shenandoah || !heap_prepare(jvm))
        return;
    jvm->history.counts_collections = true;
    struct walker trial = *walker;
    uint64_t word, thread = 0;
    for (uint64_t i = 3;
         !thread && i < MAX_ENTRY_WORDS && walker_read(&trial, walker->caller.sp - 8 * i, &word);
         i++)
        thread = thread_of(jvm, word);
    char name[MAX_THREAD_NAME];
    bool named = heap_read_virtual_name(jvm, thread, name);
    jvm->target.host->forget_reads(jvm->target.process);
    if (named && history_count_collections(jvm) == jvm->history.before.collections)
        jvm->target.host->set_task(walker->walk, name, NULL);
}
