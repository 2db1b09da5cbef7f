/* Runtimes spell a container's cgroup in these ways, where ID is 64 hexadecimal digits:
 *
 *   cgroupfs: /docker/ID   /kubepods/burstable/podUID/ID   .../crio-ID   /libpod_parent/libpod-ID
 *   systemd:  docker-ID.scope   libpod-ID.scope
 *             kubepods-burstable-podUID.slice/cri-containerd-ID.scope, with `_` for `-` in the UID
 */
#include "samplers/containers.h"

#include "samplers/clock.h"
#include "samplers/procfs.h"

#include <libsym/kit/text.h>

#define HEX_DIGITS "0123456789abcdef"
#define SEPARATORS "/-:._\n"
#define ID_LENGTH 64
#define UID_LENGTH 36
#define STATIC_UID_LENGTH 32 /* a static pod has a hash in place of a UUID */
/* A process may move to another cgroup, and its PID may be used again. */
#define FRESH_NS SECOND_NS
#define KEPT_NS (10 * SECOND_NS)

struct known {
    struct container container;
    uint64_t used_at_ns, stale_at_ns;
};

static void take_pod(const char *uid, struct container *container)
{
    size_t length = strspn(uid, HEX_DIGITS "-_");
    if (length != UID_LENGTH && length != STATIC_UID_LENGTH)
        return;
    for (size_t i = 0; i < length; i++)
        container->pod[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
    container->pod[length] = '\0';
    container->id[0] = '\0'; /* that of a node which is itself a container */
}

struct container container_of_cgroups(const char *text)
{
    struct container container = {0};
    for (const char *word = text, *previous = ""; *word;) {
        size_t length = strcspn(word, SEPARATORS);
        /* These two are a container's monitor and podman's pod, which are outside it. */
        bool is_outside = sym_starts_with(previous, "conmon-") || sym_starts_with(previous, "pod_");
        if (length == ID_LENGTH && strspn(word, HEX_DIGITS) == length && !is_outside)
            memcpy(container.id, word, length);
        else if (sym_starts_with(word, "pod"))
            take_pod(word + strlen("pod"), &container);
        /* Version 1 has a line for each hierarchy, and a runtime may leave some alone. */
        if (!word[length] || (word[length] == '\n' && *container.id))
            break;
        previous = word;
        word += length + 1;
    }
    return container;
}

/* Under version 1, a process that has ended shows the root of each hierarchy until it is reaped. */
static void read_container(int32_t pid, int32_t tid, struct container *container)
{
    char text[8192];
    if (!procfs_read(pid, tid, "cgroup", text, sizeof text))
        return;
    struct container found = container_of_cgroups(text);
    if (*found.id || !*container->id || procfs_thread_lives(pid, tid))
        *container = found;
}

void containers_set_target(struct containers *containers, int32_t pid)
{
    read_container(pid, pid, &containers->target);
}

static void sweep(struct containers *containers, uint64_t now_ns)
{
    struct sym_map *processes = &containers->processes;
    containers->sweep_at_ns = now_ns + KEPT_NS;
    for (size_t i = 0; i < processes->capacity; i++) {
        struct known *known;
        while ((known = sym_map_pointer_at(processes, i)) && known->used_at_ns + KEPT_NS < now_ns) {
            sym_map_remove(processes, processes->slots[i].key); /* may move another into the slot */
            free(known);
        }
    }
}

/* NULL when memory ran out. */
static struct known *find(struct containers *containers, int32_t pid, uint64_t now_ns)
{
    if (now_ns >= containers->sweep_at_ns)
        sweep(containers, now_ns);
    struct known *known = sym_map_get_pointer(&containers->processes, (uint32_t)pid);
    if (!known) {
        known = malloc(sizeof *known);
        if (!known || !sym_map_put_pointer(&containers->processes, (uint32_t)pid, known)) {
            free(known);
            return NULL;
        }
        *known = (struct known){.container = containers->target};
    }
    known->used_at_ns = now_ns;
    return known;
}

static const struct container *look_up(struct containers *containers, int32_t pid, int32_t tid,
                                       uint64_t now_ns)
{
    struct known *known = find(containers, pid, now_ns);
    if (!known)
        return &containers->target;
    if (now_ns >= known->stale_at_ns) {
        known->stale_at_ns = now_ns + FRESH_NS;
        read_container(pid, tid ? tid : pid, &known->container);
    }
    return &known->container;
}

void containers_note_fork(struct containers *containers, int32_t parent, int32_t child,
                          uint64_t time_ns)
{
    struct container inherited = *look_up(containers, parent, 0, time_ns);
    struct known *known = find(containers, child, time_ns);
    if (known)
        *known = (struct known){.container = inherited, .used_at_ns = time_ns};
}

void containers_label(struct containers *containers, struct sample *sample)
{
    struct origin *origin = &sample->origin;
    const struct container *container = look_up(containers, origin->pid, origin->tid,
                                                sample->time_ns ? sample->time_ns : clock_now());
    origin->labels[LABEL_CONTAINER] = *container->id ? container->id : NULL;
    origin->labels[LABEL_POD] = *container->pod ? container->pod : NULL;
}

void containers_free(struct containers *containers)
{
    sym_map_free_with(&containers->processes, free);
}
