#include "tracker/labels.h"

#include "process/procfs.h"
#include "tracker/pods.h"
#include "tracker/services.h"
#include "tracker/threads.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <unistd.h>

#define FRESH_NS SYM_SECOND_NS
#define KERNEL_NAME_LENGTH 15

/* An empty value takes the label away. */
static void set(struct process_labels *labels, enum process_label label, const char *value)
{
    if (value && *value) {
        replace_name(&labels->values[label], value);
    } else {
        free(labels->values[label]);
        labels->values[label] = NULL;
    }
}

static bool has(const struct process_labels *labels, enum process_label label, const char *value)
{
    return !strcmp(labels->values[label] ?: "", value);
}

/* A profiler that is itself in a pod sees the node's files through the node's first process. */
static struct pod_names find_pod_names(const struct container *container)
{
    if (!*container->pod)
        return (struct pod_names){0};
    struct pod_names names = pod_names_under("", container);
    return *names.pod ? names : pod_names_under("/proc/1/root", container);
}

static void set_cgroup(struct process_labels *labels, const struct container *container)
{
    bool is_same =
        has(labels, LABEL_CONTAINER, container->id) && has(labels, LABEL_POD, container->pod);
    set(labels, LABEL_CONTAINER, container->id);
    set(labels, LABEL_POD, container->pod);
    set(labels, LABEL_SYSTEMD_UNIT, container->unit);
    /* The kubelet names a container's log only once the container has started. */
    if (is_same && labels->values[LABEL_CONTAINER_NAME])
        return;
    struct pod_names names = find_pod_names(container);
    if (is_same && !*names.pod)
        return;
    set(labels, LABEL_POD_NAME, names.pod);
    set(labels, LABEL_POD_NAMESPACE, names.pod_namespace);
    set(labels, LABEL_CONTAINER_NAME, names.container);
}

/* Under version 1, a process that has ended shows the root of each hierarchy until it is reaped. */
void labels_read_cgroup(struct process_labels *labels, int32_t pid, int32_t tid, const char *given)
{
    char text[PROCFS_CGROUPS_SIZE];
    if (given)
        snprintf(text, sizeof text, "%s", given);
    else if (!procfs_read(pid, tid, "cgroup", text, sizeof text))
        return;
    struct container found = container_of_cgroups(text);
    bool loses = (!*found.id && labels->values[LABEL_CONTAINER]) ||
                 (!*found.unit && labels->values[LABEL_SYSTEMD_UNIT]);
    if (!loses || procfs_thread_lives(pid, tid))
        set_cgroup(labels, &found);
}

static bool read_service(int32_t pid, int32_t tid, const char *file, bool (*parse)(FILE *, char *),
                         char service[static SERVICE_NAME_SIZE])
{
    FILE *stream = procfs_stream(pid, tid, file);
    bool found = stream && parse(stream, service);
    if (stream)
        fclose(stream);
    return found;
}

static void read_program(struct process_labels *labels, int32_t pid, int32_t tid, const char *name)
{
    char link[64], path[PATH_MAX] = "", service[SERVICE_NAME_SIZE];
    snprintf(link, sizeof link, "/proc/%d/task/%d/exe", pid, tid);
    if (readlink(link, path, sizeof path - 1) <= 0)
        return;
    /* Until an exec is complete, the command line is empty. The next sample tries again. */
    if (!procfs_read(pid, tid, "cmdline", service, sizeof service)) {
        labels->stale_at_ns = 0;
        return;
    }
    if (sym_ends_with(path, " (deleted)"))
        *strrchr(path, ' ') = '\0';
    bool has_service = read_service(pid, tid, "environ", service_of_environment, service) ||
                       read_service(pid, tid, "cmdline", service_of_command_line, service);
    /* The events lag, so the process may be running its next program by now. */
    struct thread_stat stat;
    if (!procfs_thread_stat(pid, pid, &stat) || (name && strcmp(name, stat.name) != 0))
        return;
    const char *file = sym_base_name(path);
    bool is_cut = strlen(stat.name) == KERNEL_NAME_LENGTH && strlen(file) > KERNEL_NAME_LENGTH &&
                  sym_starts_with(file, stat.name);
    set(labels, LABEL_SERVICE, has_service ? service : is_cut ? file : NULL);
    set(labels, LABEL_EXECUTABLE, path);
    labels->knows_program = true;
}

void labels_update(struct process_labels *labels, int32_t pid, int32_t tid, const char *name,
                   uint64_t now_ns)
{
    if (now_ns < labels->stale_at_ns)
        return;
    labels->stale_at_ns = now_ns + FRESH_NS;
    labels_read_cgroup(labels, pid, tid, NULL);
    if (!labels->knows_program)
        read_program(labels, pid, tid, name);
}

void labels_inherit_at_exec(struct process_labels *labels, const struct process_labels *earlier)
{
    for (size_t i = 0; i < LABEL_SERVICE; i++)
        set(labels, i, earlier->values[i]);
}

void labels_inherit_at_fork(struct process_labels *labels, const struct process_labels *parents)
{
    for (size_t i = 0; i < LABEL_COUNT; i++)
        set(labels, i, parents->values[i]);
    labels->knows_program = parents->knows_program;
}

void labels_apply(const struct process_labels *labels, struct sym_stack_trace *trace)
{
    trace->container = labels->values[LABEL_CONTAINER];
    trace->pod = labels->values[LABEL_POD];
    trace->pod_name = labels->values[LABEL_POD_NAME];
    trace->pod_namespace = labels->values[LABEL_POD_NAMESPACE];
    trace->container_name = labels->values[LABEL_CONTAINER_NAME];
    trace->systemd_unit = labels->values[LABEL_SYSTEMD_UNIT];
    trace->service = labels->values[LABEL_SERVICE];
    trace->executable = labels->values[LABEL_EXECUTABLE];
}

void labels_free(struct process_labels *labels)
{
    for (size_t i = 0; i < LABEL_COUNT; i++)
        free(labels->values[i]);
}
