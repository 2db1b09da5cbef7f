/* A small eBPF profiler: it prints the exact mixed stacks of a process's main thread, kernel frames
 * included, and never stops it.
 *
 *     clang -target bpf -O2 -g -D__TARGET_ARCH_x86 -idirafter /usr/include/$(cc -print-multiarch) \
 *         $(pkg-config --cflags libsym) -c bpf_profiler.bpf.c
 *     cc bpf_profiler.c $(pkg-config --cflags --libs libsym libbpf) -o bpf_profiler
 *     sudo ./bpf_profiler bpf_profiler.bpf.o PID SAMPLES
 */
#include "print_stack.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <libsym/plan.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct profiler {
    sym_context *context;
    sym_process *process;
    sym_stack *stack;
    long wanted;
};

static void require(bool done, const char *what)
{
    if (!done) {
        fprintf(stderr, "bpf_profiler: can't %s\n", what);
        exit(1);
    }
}

static int on_record(void *user, void *record, size_t length)
{
    struct profiler *profiler = user;
    struct sym_sample sample = {.size = sizeof sample};
    if (profiler->wanted <= 0 || sym_capture_decode(profiler->process, record, length, &sample))
        return 0;
    sample.flags |= SYM_SAMPLE_NO_LATE_READS; /* the thread has run on: a gap beats a guess */
    if (!sym_unwind(profiler->process, &sample, profiler->stack) &&
        !print_stack(profiler->context, profiler->stack))
        profiler->wanted--;
    return 0;
}

static struct bpf_object *load(const char *path)
{
    struct bpf_object *object = bpf_object__open(path);
    struct stat namespace;
    require(object && !stat("/proc/self/ns/pid", &namespace), "open the eBPF object");
    __u64 inode = namespace.st_ino;
    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.namespace"), &inode,
                               sizeof inode);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "sym_scratches"),
                             libbpf_num_possible_cpus());
    /* Kernels before 6.1 take only a map that is allocated at once. */
    struct bpf_map *plans = bpf_object__find_map_by_name(object, "sym_plans");
    bpf_map__set_map_flags(plans, 0);
    bpf_map__set_max_entries(plans, 1);
    require(!bpf_object__load(object), "load the eBPF object; run with sudo");
    return object;
}

static struct bpf_link *start_timer(struct bpf_object *object, pid_t tid)
{
    struct perf_event_attr timer = {.size = sizeof timer,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .freq = 1,
                                    .sample_freq = 99};
    int fd = (int)syscall(SYS_perf_event_open, &timer, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    require(fd >= 0, "open a timer on that process");
    return bpf_program__attach_perf_event(bpf_object__next_program(object, NULL), fd);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: %s OBJECT PID SAMPLES\n", argv[0]);
        return 2;
    }
    pid_t pid = (pid_t)strtol(argv[2], NULL, 10);
    struct profiler profiler = {.wanted = strtol(argv[3], NULL, 10)};
    struct sym_process_options options = {.size = sizeof options, .pid = pid};
    require(!sym_context_create(NULL, &profiler.context) && !sym_stack_create(&profiler.stack) &&
                !sym_process_create(profiler.context, &options, &profiler.process),
            "read that process");
    struct bpf_object *object = load(argv[1]);

    /* If the process has an interpreter, its plan has the program copy the frames. */
    struct sym_plan plan;
    if (!sym_process_capture_plan(profiler.process, SYM_PLAN_FORMAT, &plan))
        bpf_map_update_elem(bpf_object__find_map_fd_by_name(object, "sym_plans"), &pid, &plan, 0);

    struct ring_buffer *ring = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "samples"),
                                                on_record, &profiler, NULL);
    struct bpf_link *link = start_timer(object, pid);
    require(ring && link, "start sampling");
    while (profiler.wanted > 0 && kill(pid, 0) == 0)
        ring_buffer__poll(ring, 100);

    bpf_link__destroy(link);
    ring_buffer__free(ring);
    bpf_object__close(object);
    sym_stack_destroy(profiler.stack);
    sym_process_destroy(profiler.process);
    sym_context_destroy(profiler.context);
    return 0;
}
