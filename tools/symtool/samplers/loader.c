#include "samplers/loader.h"

#include "samplers/kernel_types.h"
#include "samplers/rings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <libsym/record.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define FEWEST_DESCRIPTORS 40 /* the maps and programs, and what is open before them */
#define SMALLEST_RING (4U << 20)
#define LARGEST_RING (128U << 20)
#define TYPICAL_RECORD (32U << 10)
#define TYPICAL_WAIT_RATE 500 /* captures in a second on one CPU */
#define THREADS_PER_BATCH 512

/* Generated from program.bpf.c. */
extern const unsigned char program_bytes[];
extern const size_t program_size;

__attribute__((format(printf, 2, 0))) static int print_warnings(enum libbpf_print_level level,
                                                                const char *format, va_list values)
{
    return level == LIBBPF_WARN ? vfprintf(stderr, format, values) : 0;
}

/* Room for about a quarter of a second on every CPU. */
static uint32_t ring_size(const struct program *program, const struct sampler_options *options)
{
    uint64_t rate = (uint64_t)options->frequency + (options->wall ? TYPICAL_WAIT_RATE : 0);
    uint64_t wanted = program->cpu_count * rate * TYPICAL_RECORD / 4;
    uint32_t size = SMALLEST_RING;
    while (size < wanted && size < LARGEST_RING)
        size *= 2;
    return size;
}

static struct bpf_map *map(const struct program *program, const char *name)
{
    return bpf_object__find_map_by_name(program->object, name);
}

static struct bpf_program *code(const struct program *program, const char *name)
{
    return bpf_object__find_program_by_name(program->object, name);
}

static void choose_targets(struct program_settings *settings, const struct selection *selection)
{
    if (!selection_is_known_to_kernel(selection))
        settings->filter = PROGRAM_LISTED;
    else
        settings->filter = selection->kind == SELECT_ALL ? PROGRAM_ALL : PROGRAM_CGROUP;
    settings->excluded_pid = (uint32_t)selection->excluded_pid;
    settings->main_threads_only = selection->main_only;
    settings->skips_threads = selection->has_thread;
}

/* libbpf reads `types`, an empty file, only when it loads the object. */
static struct bpf_object *open_object(int types)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", types);
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);
    struct bpf_object *object =
        access(path, R_OK) ? NULL : bpf_object__open_mem(program_bytes, program_size, &options);
    if (object && kernel_types_extract(KERNEL_TYPES_PATH, bpf_object__btf(object), types))
        return object;
    bpf_object__close(object);
    return bpf_object__open_mem(program_bytes, program_size, NULL);
}

static int load(struct program *program, const struct sampler_options *options, int types)
{
    int cpus = libbpf_num_possible_cpus();
    if (cpus < 0)
        return -cpus;
    program->cpu_count = (size_t)cpus;
    program->per_cpu = calloc(program->cpu_count, sizeof *program->per_cpu);
    program->object = open_object(types);
    struct stat namespace;
    if (!program->per_cpu || !program->object)
        return ENOMEM;

    uint32_t ring = ring_size(program, options);
    struct program_settings settings = {
        .pid_namespace = stat("/proc/self/ns/pid", &namespace) ? 0 : namespace.st_ino,
        .began_ns = clock_now(),
        .wake_bytes = ring / 4,
        .wall = options->wall,
    };
    if (options->selection)
        choose_targets(&settings, options->selection);
    if (bpf_map__set_initial_value(map(program, ".rodata.settings"), &settings, sizeof settings) ||
        bpf_map__set_max_entries(map(program, "samples"), ring) ||
        bpf_map__set_max_entries(map(program, "sym_scratches"), (uint32_t)cpus) ||
        bpf_map__set_max_entries(map(program, "skipped"),
                                 settings.skips_threads ? PROGRAM_MAX_SKIPPED : 1) ||
        bpf_map__set_max_entries(map(program, "threads"),
                                 settings.wall ? PROGRAM_MAX_THREADS : 1) ||
        bpf_program__set_autoload(code(program, "on_switch"), settings.wall) ||
        bpf_program__set_autoload(code(program, "list_registers"), settings.wall) ||
        bpf_object__load(program->object))
        return errno;
    program->samples = bpf_map__fd(map(program, "samples"));
    program->targets = bpf_map__fd(map(program, "targets"));
    program->plans = bpf_map__fd(map(program, "sym_plans"));
    program->counts = bpf_map__fd(map(program, "counts"));
    program->cgroups = bpf_map__fd(map(program, "cgroups"));
    program->skipped = bpf_map__fd(map(program, "skipped"));
    program->threads = bpf_map__fd(map(program, "threads"));
    if (settings.wall)
        program->lister = bpf_program__attach_iter(code(program, "list_registers"), NULL);
    return settings.wall && !program->lister ? errno : 0;
}

/* libbpf takes a probe that found no descriptor for a feature that the kernel lacks. */
static bool lacks_descriptors(void)
{
    struct rlimit limit;
    return !getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_cur < FEWEST_DESCRIPTORS;
}

static void describe_load_error(int error, struct sym_text *problem)
{
    if (error == EPERM)
        sym_text_add(problem, "no permission to load eBPF; run with sudo, or grant CAP_BPF and "
                              "CAP_PERFMON");
    else if (access(KERNEL_TYPES_PATH, R_OK))
        sym_text_add(problem, KERNEL_TYPES_PATH " is missing; mount /sys, or boot a kernel "
                                                "with CONFIG_DEBUG_INFO_BTF");
    else if (error == EMFILE || error == ENFILE || lacks_descriptors())
        sym_text_add(problem, "too many open files; raise `ulimit -Hn`");
    else
        sym_text_printf(problem,
                        "the kernel refused the eBPF program: %s; it needs Linux 5.15, and "
                        "--verbose shows the verifier's log",
                        strerror(error));
}

static int attach(struct program *program, const char *name, struct perf_event_attr attributes)
{
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.disabled = 1;
    if (!sym_vector_reserve(&program->events, program->cpu_count))
        return ENOMEM;
    for (size_t cpu = 0; cpu < program->cpu_count; cpu++) {
        int fd = perf_open(attributes, -1, (int)cpu);
        if (fd < 0 && errno == ENODEV) /* offline */
            continue;
        if (fd < 0)
            return errno;
        program->events.items[program->events.count++] = fd;
        if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(code(program, name))))
            return errno;
    }
    return 0;
}

/* A timer on each thread would start its period anew with the thread, and never see a short one. It
 * would also have to be set at every context switch. */
static int open_events(struct program *program, const struct sampler *sampler)
{
    const struct perf_event_attr switches = {.config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                             .sample_period = 1};
    const struct perf_event_attr timer = {
        .config = PERF_COUNT_SW_CPU_CLOCK, .sample_period = sampler->period_ns, .exclude_idle = 1};
    int error = sampler->options.wall ? attach(program, "on_switch", switches) : 0;
    return error ? error : attach(program, "on_timer", timer);
}

bool program_load(struct program *program, const struct sampler *sampler, struct sym_text *problem)
{
    libbpf_set_print(sampler->options.verbose ? print_warnings : NULL);
    int types = memfd_create("kernel-types", MFD_CLOEXEC);
    int error = load(program, &sampler->options, types);
    if (types >= 0)
        close(types);
    if (error) {
        describe_load_error(error, problem);
        return false;
    }
    error = open_events(program, sampler);
    if (error)
        perf_describe_error(error, problem);
    return !error;
}

void program_unload(struct program *program)
{
    for (size_t i = 0; i < program->events.count; i++)
        close(program->events.items[i]);
    sym_vector_free(&program->events);
    bpf_link__destroy(program->lister);
    bpf_object__close(program->object);
    free(program->per_cpu);
}

void program_enable(const struct program *program, bool enabled)
{
    for (size_t i = 0; i < program->events.count; i++)
        ioctl(program->events.items[i], enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
              0);
}

struct program_counts program_count(const struct program *program)
{
    struct program_counts total = {0};
    uint32_t zero = 0;
    if (bpf_map_lookup_elem(program->counts, &zero, program->per_cpu))
        return total;
    for (size_t cpu = 0; cpu < program->cpu_count; cpu++) {
        total.lost += program->per_cpu[cpu].lost;
        total.uncaptured += program->per_cpu[cpu].uncaptured;
        total.busy_ns += program->per_cpu[cpu].busy_ns;
    }
    return total;
}

bool program_set_cgroup(const struct program *program, const char *folder)
{
    uint32_t zero = 0;
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool done = bpf_map_update_elem(program->cgroups, &zero, &fd, BPF_ANY) == 0;
    close(fd);
    return done;
}

void program_visit_waits(const struct program *program,
                         void (*visit)(void *user, int32_t tid, const struct program_wait *wait),
                         void *user)
{
    int32_t tids[THREADS_PER_BATCH];
    struct program_thread threads[THREADS_PER_BATCH];
    uint32_t position = 0;
    for (int error = 0; !error;) {
        uint32_t count = THREADS_PER_BATCH;
        error = bpf_map_lookup_batch(program->threads, &position, &position, tids, threads, &count,
                                     NULL);
        for (uint32_t i = 0; (!error || error == -ENOENT) && i < count; i++)
            visit(user, tids[i], &threads[i].wait);
    }
}

void program_list_registers(const struct program *program, struct sym_map *records_by_tid)
{
    int fd = bpf_iter_create(bpf_link__fd(program->lister));
    FILE *listing = fd < 0 ? NULL : fdopen(fd, "r");
    if (!listing) {
        if (fd >= 0)
            close(fd);
        return;
    }
    struct sym_record *record;
    while ((record = malloc(sizeof *record)) && fread(record, sizeof *record, 1, listing) == 1 &&
           !sym_map_get(records_by_tid, record->tid) &&
           sym_map_put_pointer(records_by_tid, record->tid, record))
        continue;
    free(record);
    fclose(listing);
}

static void forget_thread(void *threads, int32_t tid, const struct program_wait *wait)
{
    (void)wait;
    bpf_map_delete_elem(*(const int *)threads, &tid);
}

void program_forget_threads(const struct program *program)
{
    int threads = program->threads;
    program_visit_waits(program, forget_thread, &threads);
}
