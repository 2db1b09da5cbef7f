/* symtool dump: what every thread and task of a process is doing now. */
#include "cli/messages.h"
#include "cli/paths.h"
#include "cli/symbols.h"
#include "commands/dump_parts.h"
#include "formats/write/output.h"
#include "process/procfs.h"
#include "record/options.h"

#include <unistd.h>

#define GLANCE_NS (2 * SYM_MILLISECOND_NS)
#define CPU_INTERVAL_NS (100 * SYM_MILLISECOND_NS)

struct settings {
    int32_t pid;
    const char *core, *program;
    bool all_tasks;
};

static const struct option_spec option_specs[] = {
    {'p', "pid", "PID", OPTION_NUMBER, offsetof(struct settings, pid), "the process to read"},
    {0, "core", "FILE", OPTION_STRING, offsetof(struct settings, core), "the core file to read"},
    {'e', "exe", "ELF", OPTION_STRING, offsetof(struct settings, program),
     "the core's program, if it has moved"},
    {0, "virtual-threads", NULL, OPTION_FLAG, offsetof(struct settings, all_tasks),
     "also list parked virtual threads"},
    {0, "all-tasks", NULL, OPTION_FLAG, offsetof(struct settings, all_tasks),
     "the same, and search a heap of any size for async tasks"},
    {0},
};

struct thread {
    int32_t tid;
    char *name, *awaited_by;
    uint64_t cpu_ns, measured_ns;
    float cpu_percent;
    struct sample sample; /* all zeros if the thread has gone */
    size_t first, count;  /* of the dump's locations */
};

struct dump {
    sym_context *context;
    sym_process *process;
    int32_t pid;
    uint32_t snapshot_flags, list_flags;
    struct thread_facts facts;
    struct profile *profile;
    char process_name[THREAD_NAME_SIZE];
    SYM_VECTOR(struct thread) threads;
    SYM_VECTOR(struct sym_location) locations;
    size_t stack_count, next_thread;
};

static struct sample sample_of(const struct dump *dump, int32_t tid)
{
    struct sample sample = {.origin = {.pid = dump->pid, .tid = tid}};
    sample.origin.labels[LABEL_PROCESS] = dump->process_name;
    sample.time_ns = sym_now_ns();
    return sample;
}

static int note_thread(void *user, const struct sym_thread *found)
{
    struct dump *dump = user;
    struct thread thread = {.tid = found->tid, .name = strdup(found->name ? found->name : "")};
    if (thread.name && dump_note_facts(&dump->facts, found) &&
        sym_vector_push(&dump->threads, thread))
        return 0;
    free(thread.name);
    return SYM_ENOMEM;
}

/* Sets each thread's use of the CPU since the previous call. */
static void measure_cpu(struct dump *dump)
{
    for (size_t i = 0; i < dump->threads.count; i++) {
        struct thread *thread = &dump->threads.items[i];
        uint64_t cpu_ns = procfs_thread_cpu_time(dump->pid, thread->tid);
        uint64_t now = sym_now_ns();
        uint64_t used = cpu_ns > thread->cpu_ns ? cpu_ns - thread->cpu_ns : 0;
        thread->cpu_percent = SYM_MIN(100, 100 * (float)used / (float)(now - thread->measured_ns));
        thread->cpu_ns = cpu_ns;
        thread->measured_ns = now;
    }
}

/* 0 if it can't be read. */
static uint64_t process_cpu_time(int32_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) ? 0 : sym_clock_ns(clock);
}

/* A process none of whose threads runs, or has run during a glance, is not watched for longer. */
static bool is_busy(const struct dump *dump, uint64_t since_ns, uint64_t cpu_then_ns)
{
    sym_sleep_until(since_ns + GLANCE_NS);
    bool busy = !cpu_then_ns || process_cpu_time(dump->pid) != cpu_then_ns;
    for (size_t i = 0; !busy && i < dump->threads.count; i++) {
        struct thread_stat stat;
        busy =
            procfs_thread_stat(dump->pid, dump->threads.items[i].tid, &stat) && stat.state == 'R';
    }
    return busy;
}

/* Names come afterwards, so that the stacks are from nearly the same moment. */
static int keep_stack(void *user, const struct sym_stack_trace *trace)
{
    struct dump *dump = user;
    struct thread *thread = &dump->threads.items[dump->next_thread++];
    while (thread->tid != trace->tid)
        thread = &dump->threads.items[dump->next_thread++];
    if (trace->remedy)
        message_warning("thread %d has no stack: %s", thread->tid, trace->remedy);
    if (trace->awaited_by && !(thread->awaited_by = strdup(trace->awaited_by)))
        return SYM_ENOMEM;
    thread->sample = sample_of(dump, thread->tid);
    struct origin *origin = &thread->sample.origin;
    origin->labels[LABEL_THREAD] = thread->name;
    origin->labels[LABEL_STATE] = trace->flags & SYM_TRACE_AWAITS_LOCK ? "gil" : NULL;
    origin->labels[LABEL_AWAITED_BY] = thread->awaited_by;
    origin->cpu_percent = thread->cpu_percent;
    origin->flags = ORIGIN_HAS_CPU | (trace->flags & SYM_TRACE_HOLDS_LOCK ? ORIGIN_HOLDS_LOCK : 0);
    thread->first = dump->locations.count;
    thread->count = trace->location_count;
    dump->stack_count++;
    for (size_t i = 0; i < trace->location_count; i++)
        if (!sym_vector_push(&dump->locations, trace->locations[i]))
            return SYM_ENOMEM;
    return 0;
}

static int read_threads(struct dump *dump)
{
    int32_t *tids = calloc(dump->threads.count + 1, sizeof *tids);
    if (!tids)
        return message_out_of_memory();
    for (size_t i = 0; i < dump->threads.count; i++)
        tids[i] = dump->threads.items[i].tid;
    struct sym_snapshot_options options = {
        sizeof options, dump->pid, dump->snapshot_flags, tids, dump->threads.count,
        keep_stack,     dump};
    int error = sym_sampler_snapshot(dump->context, dump->process, &options);
    free(tids);
    if (error == SYM_ELIMIT)
        return message_error("can't start a thread; raise `ulimit -u`");
    return error ? message_process_error(dump->pid, error) : STATUS_OK;
}

/* The profile reports a failure. */
static void add_threads(struct dump *dump)
{
    const struct sym_location *locations = dump->locations.items;
    dump_prepare(dump->context, locations, dump->locations.count);
    for (size_t i = 0; i < dump->threads.count; i++) {
        struct thread *thread = &dump->threads.items[i];
        dump_label_facts(&dump->facts, &thread->sample.origin);
        if (thread->sample.origin.tid &&
            profile_add(dump->profile, &thread->sample, locations + thread->first, thread->count))
            return;
    }
}

static int add_everything(struct dump *dump)
{
    sym_process *process = dump->process;
    int32_t pid = dump->pid;
    procfs_read(pid, pid, "comm", dump->process_name, sizeof dump->process_name);
    char *newline = strrchr(dump->process_name, '\n');
    if (newline)
        *newline = '\0';
    uint64_t cpu_ns = process_cpu_time(pid), since_ns = sym_now_ns();
    int error = sym_process_threads(process, SYM_LIST_LOCKS, note_thread, dump);
    if (error)
        return message_process_error(pid, error);

    if (is_busy(dump, since_ns, cpu_ns)) {
        measure_cpu(dump);
        sym_sleep_until(sym_now_ns() + CPU_INTERVAL_NS);
        measure_cpu(dump);
    }
    int status = read_threads(dump);
    if (status)
        return status;
    if (!dump->stack_count)
        return message_process_error(pid, SYM_ESRCH);
    dump_confirm_facts(&dump->facts, process);
    add_threads(dump);
    /* If the process ends now, its threads' stacks still stand. */
    dump_add_listings(dump->profile, process, sample_of(dump, 0), dump->list_flags);
    return STATUS_OK;
}

static int dump_process(int32_t pid, uint32_t list_flags, const struct symbol_options *symbols,
                        sym_context *context, struct profile *profile)
{
    struct dump dump = {.context = context,
                        .pid = pid,
                        .snapshot_flags = symbols->vmlinux ? SYM_SNAPSHOT_KERNEL_LINES : 0,
                        .list_flags = list_flags,
                        .profile = profile};
    struct sym_process_options options = {
        .size = sizeof options, .pid = pid, .root = symbols->sysroot};
    int error = sym_process_create(context, &options, &dump.process);
    struct head_start *start = error ? NULL : dump_head_start(context, dump.process, pid);
    int status = error ? message_process_error(pid, error) : add_everything(&dump);
    dump_end_head_start(start);
    if (status)
        profile_discard(profile);
    else
        status = profile_finish(profile);

    for (size_t i = 0; i < dump.threads.count; i++) {
        free(dump.threads.items[i].name);
        free(dump.threads.items[i].awaited_by);
    }
    dump_free_facts(&dump.facts);
    sym_vector_free(&dump.threads);
    sym_vector_free(&dump.locations);
    sym_process_destroy(dump.process);
    return status;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct settings settings = {0};
    struct output_options output = {0};
    struct symbol_options symbol_options = {0};
    char **operands = options_parse(command, argc, argv,
                                    (struct option_group[]){{option_specs, &settings},
                                                            {output_option_specs, &output},
                                                            {view_option_specs, &output},
                                                            {symbol_option_specs, &symbol_options},
                                                            {0}});
    if (!settings.pid == !settings.core || operands[0])
        return message_usage(command, "give either -p PID or --core FILE");
    if (settings.program && !settings.core)
        return message_usage(command, "-e goes with --core");
    if (would_overwrite(command, output.path, settings.core) ||
        would_overwrite(command, output.path, settings.program))
        return STATUS_USAGE;
    if (settings.pid && !(settings.pid = session_find_process(settings.pid)))
        return STATUS_FAILED;

    struct symbols symbols;
    int status = symbols_open(&symbols, &symbol_options);
    if (status)
        return status;
    struct profile_options profile_options = {.kind = PROFILE_SNAPSHOT};
    struct profile *profile;
    status = output_create_profile(&output, &profile_options, symbols.context, &profile);
    const char *root = symbol_options.sysroot;
    uint32_t list_flags = settings.all_tasks ? SYM_LIST_ALL_TASKS : 0;
    if (!status)
        status = settings.core ? dump_core(settings.core, settings.program, root, list_flags,
                                           symbols.context, profile)
                               : dump_process(settings.pid, list_flags, &symbol_options,
                                              symbols.context, profile);
    symbols_close(&symbols);
    return status;
}

const struct command dump_command = {
    .name = "dump",
    .summary = "Show the stack of every thread of a process or a core",
    .usage = "(-p PID | --core FILE) [OPTION...]",
    .details = "A blocked thread is read without being interrupted, wherever that gives its whole\n"
               "stack. Any other is stopped for a moment. Suspended async tasks follow the\n"
               "threads. Kernel frames need root.\n"
               "\n"
               "For a core from another machine, give a copy of its files with --sysroot.",
    .run = run,
};
