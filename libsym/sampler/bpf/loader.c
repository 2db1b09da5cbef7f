#include "sampler/bpf/loader.h"

#include "sampler/bpf/kernel_types.h"
#include "sampler/bpf/support.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <libsym/record.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALLEST_RING (4U << 20)
#define LARGEST_RING (128U << 20)
#define TYPICAL_RECORD (32U << 10)
#define TYPICAL_WAIT_RATE 500   /* captures in a second on one CPU */
#define TYPICAL_EVENT_RATE 4000 /* likewise; events also come in bursts */
#define LEAST_BYTE_STRIDE 4096
#define THREADS_PER_BATCH 256
#define PREALLOCATED_PLANS 1024 /* of 8 KB each */
#define HASH_ENTRY_OVERHEAD 72
#define SMALL_ALLOCATIONS (1U << 20) /* the programs, and rounding to pages */

/* Generated from program.bpf.c. */
extern const unsigned char program_bytes[];
extern const size_t program_size;

/* Room for about a quarter of a second on every CPU, within half of the budget. */
static uint32_t ring_size(const struct sampler *sampler)
{
    uint64_t rate = sampler->options.frequency + (sampler->event ? TYPICAL_EVENT_RATE : 0) +
                    (sampler_has(sampler, SYM_SAMPLER_WALL) ? TYPICAL_WAIT_RATE : 0);
    uint64_t wanted = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) * rate * TYPICAL_RECORD / 4;
    uint32_t size = SMALLEST_RING;
    while (size < wanted && size < LARGEST_RING && size <= sampler_budget(sampler) / 4)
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

static void load_nothing(const struct program *program)
{
    for (struct bpf_program *each = NULL; (each = bpf_object__next_program(program->object, each));)
        bpf_program__set_autoload(each, false);
}

static bool prepare_wall_mode(const struct program *program)
{
    static const char *const names[] = {"on_switch",   "on_interrupt", "on_arrival",
                                        "adopt_waits", "mark_woken",   "list_registers"};
    for (size_t i = 0; i < SYM_COUNT(names); i++)
        if (bpf_program__set_autoload(code(program, names[i]), true))
            return false;
    return !bpf_map__set_max_entries(map(program, "threads"), PROGRAM_MAX_THREADS) &&
           !bpf_map__set_max_entries(map(program, "doorbells"), (uint32_t)program->cpu_count);
}

/* Hardware thins its events by itself. */
static void describe_event(struct program_settings *settings, const struct event *event)
{
    bool is_counter = event->kind == EVENT_COUNTER, is_alloc = event->kind == EVENT_ALLOC;
    bool program_thins = !is_counter || event_counts_singly(event);
    settings->every = (program_thins ? event->every : 1) ?: is_alloc ? LEAST_BYTE_STRIDE : 1;
    settings->adapts = program_thins && !event->every && (is_counter || is_alloc);
    settings->call = (uint64_t)event->call;
    settings->keeps_blocks = event->is_live;
}

static bool prepare_handler(const struct program *program, const char *name)
{
    return !bpf_program__set_autoload(code(program, name), true) &&
           !bpf_program__set_expected_attach_type(code(program, name), program->attach_type);
}

static bool prepare_event(const struct program *program, const struct event *event)
{
    uint32_t scratches = (uint32_t)program->cpu_count + PROGRAM_SPARE_SCRATCHES;
    return prepare_handler(program, program->handler_name) &&
           !bpf_map__set_max_entries(map(program, "sym_scratches"), scratches) &&
           !bpf_map__set_max_entries(map(program, "claims"), scratches) &&
           !bpf_map__set_max_entries(map(program, "event_threads"), PROGRAM_EVENT_THREADS) &&
           (!event->is_live ||
            (prepare_handler(program, "on_allocated") &&
             !bpf_map__set_max_entries(map(program, "blocks"), PROGRAM_MAX_BLOCKS)));
}

static int attach_wall_mode(struct program *program)
{
    bool attached = (program->adopter = bpf_program__attach(code(program, "adopt_waits"))) &&
                    (program->marker = bpf_program__attach(code(program, "mark_woken"))) &&
                    (program->lister = bpf_program__attach(code(program, "list_registers"))) &&
                    (program->interrupts = bpf_program__attach(code(program, "on_interrupt"))) &&
                    (program->switches = bpf_program__attach(code(program, "on_switch")));
    if (!attached)
        return errno;
    program->arrivals = bpf_program__attach(code(program, "on_arrival")); /* from Linux 6.16 */
    return 0;
}

static bool preallocate_maps(const struct program *program)
{
    struct bpf_map *each;
    bpf_object__for_each_map(
        each,
        program->object) if (bpf_map__set_map_flags(each, bpf_map__map_flags(each) &
                                                              ~BPF_F_NO_PREALLOC)) return false;
    return !bpf_map__set_max_entries(map(program, "sym_plans"), PREALLOCATED_PLANS);
}

/* About what the kernel allocates when it loads the program. */
static uint64_t memory_needed(const struct program *program)
{
    uint64_t bytes = SMALL_ALLOCATIONS;
    struct bpf_map *each;
    bpf_object__for_each_map(each, program->object)
    {
        enum bpf_map_type type = bpf_map__type(each);
        uint64_t entry = type == BPF_MAP_TYPE_RINGBUF ? 1 : bpf_map__value_size(each);
        if (type == BPF_MAP_TYPE_HASH || type == BPF_MAP_TYPE_LRU_HASH)
            entry += HASH_ENTRY_OVERHEAD;
        if (!(bpf_map__map_flags(each) & BPF_F_NO_PREALLOC))
            bytes += entry * bpf_map__max_entries(each);
    }
    return bytes;
}

/* The largest maps are the ones that a memory limit refuses, and libbpf would print if it made
 * them. Returns 0 or an errno. */
static int create_map(struct bpf_map *large)
{
    int fd = bpf_map_create(bpf_map__type(large), bpf_map__name(large), bpf_map__key_size(large),
                            bpf_map__value_size(large), bpf_map__max_entries(large), NULL);
    if (fd < 0)
        return -fd;
    int error = -bpf_map__reuse_fd(large, fd);
    close(fd);
    return error;
}

static int load(struct program *program, const struct sampler *sampler, struct support *support,
                int types)
{
    bool wall = sampler_has(sampler, SYM_SAMPLER_WALL);
    int cpus = libbpf_num_possible_cpus();
    if (cpus < 0)
        return -cpus;
    program->cpu_count = (size_t)cpus;
    program->per_cpu = calloc(program->cpu_count, sizeof *program->per_cpu);
    program->object = open_object(types);
    struct stat namespace;
    if (!program->per_cpu || !program->object)
        return ENOMEM;

    uint32_t ring = program->ring_size = ring_size(sampler);
    struct program_settings settings = {
        .pid_namespace = stat("/proc/self/ns/pid", &namespace) ? 0 : namespace.st_ino,
        .began_ns = sym_now_ns(),
        .wake_bytes = ring / 4,
        .room_bytes = ring - ring / 4,
        .ring_bytes = ring,
        .cpu_count = (uint32_t)cpus,
    };
    if (sampler->selection)
        choose_targets(&settings, sampler->selection);
    if (sampler->event)
        describe_event(&settings, sampler->event);
    load_nothing(program);
    if (bpf_map__set_initial_value(map(program, ".rodata.settings"), &settings, sizeof settings) ||
        bpf_map__set_max_entries(map(program, "samples"), ring) ||
        bpf_map__set_max_entries(map(program, "sym_scratches"), (uint32_t)cpus) ||
        bpf_map__set_max_entries(map(program, "skipped"),
                                 settings.skips_threads ? PROGRAM_MAX_SKIPPED : 1) ||
        !(sampler->event ? prepare_event(program, sampler->event)
                         : prepare_handler(program, "on_timer")) ||
        (wall && !prepare_wall_mode(program)) ||
        (support->needs_preallocation && !preallocate_maps(program)))
        return errno;
    if (!support_has_room(support, memory_needed(program)))
        return EPERM;
    int error = create_map(map(program, "samples")) ?: create_map(map(program, "sym_scratches"));
    if (error || bpf_object__load(program->object))
        return error ?: errno;
    program->samples = bpf_map__fd(map(program, "samples"));
    program->targets = bpf_map__fd(map(program, "targets"));
    program->plans = bpf_map__fd(map(program, "sym_plans"));
    program->counts = bpf_map__fd(map(program, "counts"));
    program->cgroups = bpf_map__fd(map(program, "cgroups"));
    program->skipped = bpf_map__fd(map(program, "skipped"));
    program->threads = bpf_map__fd(map(program, "threads"));
    program->controls = bpf_map__fd(map(program, "controls"));
    program->event_controls = bpf_map__fd(map(program, "event_controls"));
    program->blocks = bpf_map__fd(map(program, "blocks"));
    program->handler = bpf_program__fd(code(program, program->handler_name ?: "on_timer"));
    program->return_handler = bpf_program__fd(code(program, "on_allocated"));
    program->doorbells.map = bpf_map__fd(map(program, "doorbells"));
    return wall ? attach_wall_mode(program) : 0;
}

static int open_doorbell(struct program *program, int cpu)
{
    int error = program->switches ? doorbells_open(&program->doorbells, cpu) : 0;
    return error == ENODEV ? 0 : error;
}

/* A timer on each thread would start its period anew with the thread, and never see a short one. It
 * would also have to be set at every context switch. */
static int open_events(struct program *program, const struct sampler *sampler)
{
    const struct event *event = sampler->event;
    if (event && event->kind != EVENT_COUNTER)
        return 0;
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = sampler->period_ns};
    if (event)
        timer = event_attributes(event, event_counts_singly(event) ? 0 : event->every, 1,
                                 sampler->options.frequency);
    timer.disabled = 1;
    timer.exclude_idle = timer.type == PERF_TYPE_SOFTWARE; /* some hardware refuses it */
    int error = cpu_events_open(&program->timers, timer, program->handler);
    for (size_t cpu = 0; cpu < program->cpu_count && !error; cpu++)
        error = open_doorbell(program, (int)cpu);
    return error;
}

bool program_load(struct program *program, const struct sampler *sampler, struct sym_text *problem)
{
    struct support support;
    int error = support_begin(&support);
    int types = error ? -1 : memfd_create("kernel-types", MFD_CLOEXEC);
    error = error ?: load(program, sampler, &support, types);
    support_end(&support);
    if (types >= 0)
        close(types);
    if (error) {
        support_describe_error(&support, error, problem);
        return false;
    }
    error = open_events(program, sampler);
    if (error)
        perf_describe_error(error, problem);
    return !error;
}

void program_unload(struct program *program)
{
    cpu_events_close(&program->timers);
    bpf_link__destroy(program->switches);
    bpf_link__destroy(program->arrivals);
    bpf_link__destroy(program->interrupts);
    bpf_link__destroy(program->adopter);
    bpf_link__destroy(program->marker);
    bpf_link__destroy(program->lister);
    doorbells_close(&program->doorbells);
    bpf_object__close(program->object);
    free(program->per_cpu);
}

int program_add_cpu(struct program *program, int cpu)
{
    int error = open_doorbell(program, cpu);
    return error ? error : cpu_events_renew(&program->timers, cpu);
}

void program_enable(struct program *program, bool enabled)
{
    cpu_events_enable(&program->timers, enabled);
}

struct program_counts program_count(const struct program *program)
{
    struct program_counts total = {0};
    uint32_t zero = 0;
    if (bpf_map_lookup_elem(program->counts, &zero, program->per_cpu))
        return total;
    for (size_t cpu = 0; cpu < program->cpu_count; cpu++) {
        total.lost += program->per_cpu[cpu].lost;
        total.busy_ns += program->per_cpu[cpu].busy_ns;
        for (size_t i = 0; i < SYM_COUNT(total.traps); i++)
            total.traps[i] += program->per_cpu[cpu].traps[i];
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

/* ---- Wall mode ------------------------------------------------------------------------------- */

static void set_controls(const struct program *program, struct program_controls controls)
{
    uint32_t zero = 0;
    bpf_map_update_elem(program->controls, &zero, &controls, BPF_ANY);
}

void program_watch(const struct program *program, enum program_watch watch)
{
    set_controls(program, (struct program_controls){watch});
}

/* For an iterator that writes nothing. The kernel pauses it after each million tasks. */
static void run_iterator(const struct bpf_link *iterator)
{
    int fd = bpf_iter_create(bpf_link__fd(iterator));
    if (fd < 0)
        return;
    while (read(fd, &(char){0}, 1) < 0 && errno == EAGAIN)
        continue;
    close(fd);
}

void program_adopt_waits(const struct program *program, uint64_t from_ns)
{
    set_controls(program, (struct program_controls){PROGRAM_WATCH_WAITS, from_ns});
    run_iterator(program->adopter);
}

void program_mark_woken(const struct program *program)
{
    run_iterator(program->marker);
}

struct program_wait program_look_up_wait(const struct program *program, uint32_t tid)
{
    struct program_thread thread = {0};
    bpf_map_lookup_elem(program->threads, &tid, &thread);
    return thread.wait;
}

void program_visit_waits(const struct program *program,
                         void (*visit)(void *user, const struct program_wait *wait), void *user)
{
    int32_t tids[THREADS_PER_BATCH];
    struct program_thread threads[THREADS_PER_BATCH];
    uint32_t position = 0;
    for (int error = 0; !error;) {
        uint32_t count = THREADS_PER_BATCH;
        error = bpf_map_lookup_batch(program->threads, &position, &position, tids, threads, &count,
                                     NULL);
        for (uint32_t i = 0; (!error || error == -ENOENT) && i < count; i++)
            visit(user, &threads[i].wait);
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

void program_forget_thread(const struct program *program, uint32_t tid)
{
    bpf_map_delete_elem(program->threads, &tid);
}

static void forget_visited(void *program, const struct program_wait *wait)
{
    program_forget_thread(program, wait->tid);
}

void program_forget_threads(const struct program *program)
{
    program_visit_waits(program, forget_visited, (void *)program);
}
