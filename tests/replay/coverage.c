/* Shows whether a plugin's capture plan covers what its walker reads.
 * Usage: plan-coverage [--hold] PLUGIN.so PID TID...
 *
 * It stops each thread, and unwinds it once with all of its memory at hand. Then it runs the plan,
 * and replays that record to a walker that has seen nothing else, as if the thread had run on. Each
 * line of output is "TID PASS frame TEXT", or "TID PASS missed MODE" for a read that was refused.
 * "TID PASS bytes N" is the size of a record.
 *
 *   walk   with all of the memory
 *   bare   from the stack alone, which shows what the plan is needed for
 *   cold   from the plan's first record
 *   warm   from its second, which has digests in place of names
 *
 * With --hold, the thread runs on after the warm pass. For each line of input, that record is then
 * replayed to a new walker, as the pass "held". "READY" says that a line may follow. */
#include "arch/machine.h"
#include "capture/runner.h"
#include "host/context.h"

#include <libsym/kit/clock.h>
#include <libsym/self.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

struct reader {
    sym_context *context;
    sym_process *process;
};

static int (*host_read)(sym_process *, uint64_t, void *, size_t, int);
static const char *pass;
static int32_t tid;
static sym_stack *stack;
static uint64_t record[4 * SYM_CAPTURE_CAPACITY / 8];

static void check(int error)
{
    if (!error)
        return;
    fprintf(stderr, "plan-coverage: %s\n", sym_strerror(error));
    exit(1);
}

static int watch_read(sym_process *process, uint64_t address, void *to, size_t length, int mode)
{
    int result = host_read(process, address, to, length, mode);
    char byte;
    if (result < 0 && memory_read_now(&process->space.memory, address + length - 1, &byte, 1))
        printf("%d %s missed %s\n", tid, pass, mode == SYM_READ_CAPTURED ? "captured" : "volatile");
    return result;
}

static struct reader open_reader(const char *plugin, int32_t pid)
{
    struct reader reader;
    struct sym_context_options options = {sizeof options,
                                          SYM_CONTEXT_NO_PLUGINS | SYM_CONTEXT_NO_DEBUG_INFO};
    struct sym_process_options target = {sizeof target, pid};
    check(sym_context_create(&options, &reader.context));
    check(sym_context_load_plugin(reader.context, plugin));
    check(sym_process_create(reader.context, &target, &reader.process));
    return reader;
}

static void print(const struct reader *reader, const struct sym_sample *sample)
{
    size_t count;
    check(sym_unwind(reader->process, sample, stack));
    const struct sym_location *locations = sym_stack_locations(stack, &count);
    check(sym_resolve(reader->context, locations, count, stack));
    for (size_t i = 0; i < sym_stack_frame_count(stack); i++) {
        const struct sym_frame *frame = sym_stack_frame(stack, i);
        printf("%d %s frame %s|%s|%u\n", tid, pass, frame->language ?: "gap",
               frame->function ?: sym_reason_name(frame->reason), frame->line);
    }
}

static void replay(const struct reader *reader, const struct sym_plan *plan,
                   const struct sym_sample *thread)
{
    static struct runner runner;
    static struct plan_memory memory;
    struct space *space = &reader->process->space;
    const struct fetch_source source = {.tid = tid};
    struct draft draft;
    draft_begin(&draft, record, sizeof record, space->pid, thread);
    draft.record->time_ns = sym_now_ns();
    plan_memory_recall_hole(&memory, space_inner_tid(space, tid), &draft);
    draft_add_stack(&draft, space_main_stack_end(space, draft.stack_pointer));
    if (plan) {
        fetch_begin(&runner.fetcher, source);
        runner_run(&runner, plan, &memory, &draft, space_inner_tid(space, tid));
    }
    draft_add_outer_stack(&draft);
    runner_add_pending(&runner, &draft);
    struct sym_sample sample = {.size = sizeof sample};
    check(sym_capture_decode(reader->process, record, sizeof record, &sample));
    print(reader, &sample);
    printf("%d %s bytes %u\n", tid, pass, draft.record->length);
    plan_memory_commit(&memory, &sample);
}

static int hold(const char *plugin, int32_t pid)
{
    ptrace(PTRACE_DETACH, tid, 0, 0);
    pass = "held";
    for (char line[8]; puts("READY") >= 0 && !fflush(stdout) && fgets(line, sizeof line, stdin);) {
        struct reader reader = open_reader(plugin, pid);
        struct sym_sample sample = {.size = sizeof sample};
        check(sym_capture_decode(reader.process, record, sizeof record, &sample));
        print(&reader, &sample);
        sym_process_destroy(reader.process);
        sym_context_destroy(reader.context);
    }
    return 0;
}

int main(int argc, char **argv)
{
    bool holds = argc > 1 && !strcmp(argv[1], "--hold");
    argc -= holds;
    argv += holds;
    if (argc < 4)
        return fputs("usage: plan-coverage [--hold] PLUGIN.so PID TID...\n", stderr), 2;
    int32_t pid = (int32_t)strtol(argv[2], NULL, 10);
    struct reader walker = open_reader(argv[1], pid), replayer = open_reader(argv[1], pid);
    static struct sym_plan plan;
    check(sym_stack_create(&stack));
    check(sym_process_capture_plan(replayer.process, SYM_PLAN_FORMAT, &plan));
    host_read = replayer.context->host.read;
    replayer.context->host.read = watch_read;
    for (int i = 3; i < argc; i++) {
        tid = (int32_t)strtol(argv[i], NULL, 10);
        if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0) ||
            waitpid(tid, NULL, __WALL) != tid)
            check(SYM_EPERM);
        struct sym_sample thread = {.size = sizeof thread, .tid = tid, .flags = SYM_SAMPLE_STOPPED};
        check(machine_read_thread(tid, &thread));
        pass = "cold";
        replay(&replayer, &plan, &thread);
        pass = "warm";
        replay(&replayer, &plan, &thread);
        if (holds)
            return hold(argv[1], pid);
        pass = "walk";
        print(&walker, &thread);
        pass = "bare";
        replay(&walker, NULL, &thread);
        ptrace(PTRACE_DETACH, tid, 0, 0);
    }
    return 0;
}
