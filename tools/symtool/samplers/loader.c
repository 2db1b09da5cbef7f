#include "samplers/loader.h"

#include "samplers/rings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALLEST_RING (4U << 20)
#define LARGEST_RING (128U << 20)
#define TYPICAL_RECORD (32U << 10)

/* Generated from program.bpf.c. */
extern const unsigned char program_bytes[];
extern const size_t program_size;

__attribute__((format(printf, 2, 0))) static int print_warnings(enum libbpf_print_level level,
                                                                const char *format, va_list values)
{
    return level == LIBBPF_WARN ? vfprintf(stderr, format, values) : 0;
}

/* Room for about a quarter of a second on every CPU. */
static uint32_t ring_size(const struct program *program, int32_t frequency)
{
    uint64_t wanted = program->cpu_count * (uint64_t)frequency * TYPICAL_RECORD / 4;
    uint32_t size = SMALLEST_RING;
    while (size < wanted && size < LARGEST_RING)
        size *= 2;
    return size;
}

static struct bpf_map *map(const struct program *program, const char *name)
{
    return bpf_object__find_map_by_name(program->object, name);
}

static int load(struct program *program, int32_t frequency)
{
    int cpus = libbpf_num_possible_cpus();
    if (cpus < 0)
        return -cpus;
    program->cpu_count = (size_t)cpus;
    program->per_cpu = calloc(program->cpu_count, sizeof *program->per_cpu);
    program->object = bpf_object__open_mem(program_bytes, program_size, NULL);
    struct stat namespace;
    if (!program->per_cpu || !program->object)
        return ENOMEM;

    uint32_t ring = ring_size(program, frequency);
    struct program_settings settings = {
        .pid_namespace = stat("/proc/self/ns/pid", &namespace) ? 0 : namespace.st_ino,
        .began_ns = clock_now(),
        .wake_bytes = ring / 4,
    };
    if (bpf_map__set_initial_value(map(program, ".rodata.settings"), &settings, sizeof settings) ||
        bpf_map__set_max_entries(map(program, "samples"), ring) ||
        bpf_map__set_max_entries(map(program, "sym_scratches"), (uint32_t)cpus) ||
        bpf_object__load(program->object))
        return errno;
    program->samples = bpf_map__fd(map(program, "samples"));
    program->targets = bpf_map__fd(map(program, "targets"));
    program->plans = bpf_map__fd(map(program, "sym_plans"));
    program->counts = bpf_map__fd(map(program, "counts"));
    return 0;
}

static void describe_load_error(int error, struct sym_text *problem)
{
    if (error == EPERM)
        sym_text_add(problem, "no permission to load eBPF; run with sudo, or grant CAP_BPF and "
                              "CAP_PERFMON");
    else if (access("/sys/kernel/btf/vmlinux", R_OK))
        sym_text_add(problem, "/sys/kernel/btf/vmlinux is missing; mount /sys, or boot a kernel "
                              "with CONFIG_DEBUG_INFO_BTF");
    else if (error == EMFILE || error == ENFILE)
        sym_text_add(problem, "too many open files; raise `ulimit -Hn`");
    else
        sym_text_printf(problem,
                        "the kernel refused the eBPF program: %s; it needs Linux 5.15, and "
                        "--verbose shows the verifier's log",
                        strerror(error));
}

/* A timer on each thread would start its period anew with the thread, and never see a short one. It
 * would also have to be set at every context switch. */
static int open_timers(struct program *program, uint64_t period_ns)
{
    const struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        .disabled = 1,
        .exclude_idle = 1,
    };
    int code = bpf_program__fd(bpf_object__find_program_by_name(program->object, "on_timer"));
    if (!sym_vector_reserve(&program->timers, program->cpu_count))
        return ENOMEM;
    for (size_t cpu = 0; cpu < program->cpu_count; cpu++) {
        int fd = perf_open(attributes, -1, (int)cpu);
        if (fd < 0 && errno == ENODEV) /* offline */
            continue;
        if (fd < 0)
            return errno;
        program->timers.items[program->timers.count++] = fd;
        if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, code))
            return errno;
    }
    return 0;
}

bool program_load(struct program *program, const struct sampler *sampler, struct sym_text *problem)
{
    libbpf_set_print(sampler->options.verbose ? print_warnings : NULL);
    int error = load(program, sampler->options.frequency);
    if (error) {
        describe_load_error(error, problem);
        return false;
    }
    error = open_timers(program, sampler->period_ns);
    if (error)
        perf_describe_error(error, problem);
    return !error;
}

void program_unload(struct program *program)
{
    for (size_t i = 0; i < program->timers.count; i++)
        close(program->timers.items[i]);
    sym_vector_free(&program->timers);
    bpf_object__close(program->object);
    free(program->per_cpu);
}

void program_enable(const struct program *program, bool enabled)
{
    for (size_t i = 0; i < program->timers.count; i++)
        ioctl(program->timers.items[i], enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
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
        total.busy_ns += program->per_cpu[cpu].busy_ns;
    }
    return total;
}
