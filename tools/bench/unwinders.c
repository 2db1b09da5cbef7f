/* Usage: unwinders SECONDS PID...
 * Captures each process once, and then feeds a tracker those samples as fast as it takes them.
 * Prints the samples a second, and the fewest locations that any had. */
#include <libsym/kit/clock.h>
#include <libsym/record.h>
#include <libsym/tracker.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define BATCH 256

static struct sym_record *encode(pid_t pid, const struct sym_sample *sample)
{
    struct sym_record *record = calloc(1, SYM_RECORD_MAX);
    if (!record)
        exit(1);
    *record = (struct sym_record){SYM_RECORD_FORMAT,
                                  sizeof *record,
                                  (__u32)pid,
                                  (__u32)pid,
                                  sample->flags & SYM_RECORD_PLAN_RAN,
                                  .window_count = (__u16)sample->window_count,
                                  .thread_pointer = sample->thread_pointer,
                                  .known = sample->registers.known};
    memcpy(record->registers, sample->registers.value, sizeof record->registers);
    for (size_t i = 0; i < sample->window_count; i++) {
        struct sym_record_window window = {sample->windows[i].address,
                                           (__u32)sample->windows[i].length};
        char *end = (char *)record + record->length;
        if ((record->length += sizeof window + (window.length + 7) / 8 * 8) > SYM_RECORD_MAX)
            exit(1);
        memcpy(mempcpy(end, &window, sizeof window), sample->windows[i].bytes, window.length);
    }
    return record;
}

static struct sym_record *capture(sym_tracker *tracker, pid_t pid)
{
    struct sym_sample sample = {.size = sizeof sample};
    sym_process *process;
    sym_tracker_find(tracker, pid, &process);
    if (!process || ptrace(PTRACE_SEIZE, pid, 0, 0) || ptrace(PTRACE_INTERRUPT, pid, 0, 0) ||
        waitpid(pid, NULL, __WALL) != pid || sym_capture(process, pid, &sample))
        exit(1);
    ptrace(PTRACE_DETACH, pid, 0, 0);
    return encode(pid, &sample);
}

static int note_depth(void *fewest, const struct sym_stack_trace *trace)
{
    if (trace->location_count < *(size_t *)fewest)
        *(size_t *)fewest = trace->location_count;
    return 0;
}

/* Returns the samples a second. */
static double feed(sym_tracker *tracker, struct sym_record **records, double seconds)
{
    uint64_t began_ns = sym_now_ns(), now_ns, count = 0;
    for (; (double)((now_ns = sym_now_ns()) - began_ns) < seconds * 1e9; count += BATCH) {
        for (size_t i = 0; i < BATCH; i++) {
            records[i]->time_ns = now_ns;
            if (sym_tracker_bpf(tracker, records[i], records[i]->length, 0, SYM_FEED_BORROWED,
                                NULL))
                exit(1);
        }
        if (sym_tracker_flush(tracker, now_ns))
            exit(1);
    }
    return (double)count * 1e9 / (double)(now_ns - began_ns);
}

int main(int argc, char **argv)
{
    static struct sym_record *records[BATCH];
    size_t fewest = SIZE_MAX;
    struct sym_tracker_options options = {sizeof options, SYM_TRACKER_THREADS, .user = &fewest,
                                          .on_stack = note_depth};
    sym_context *context;
    sym_tracker *tracker;
    if (argc < 3 || sym_context_create(NULL, &context) ||
        sym_tracker_create(context, &options, &tracker))
        return 2;
    for (int i = 0; i < BATCH; i++) {
        pid_t pid = (pid_t)strtol(argv[2 + i % (argc - 2)], NULL, 10);
        if (i < argc - 2 && sym_tracker_attach(tracker, pid))
            return 1;
        records[i] = capture(tracker, pid);
    }
    feed(tracker, records, 0.3);
    double rate = feed(tracker, records, strtod(argv[1], NULL));
    struct sym_tracker_stats stats = {sizeof stats};
    printf("%f %zu\n", rate, fewest);
    return sym_tracker_stats(tracker, &stats) || stats.lost;
}
