/* Runtimes spell a container's cgroup in these ways, where ID is 64 hexadecimal digits:
 *
 *   cgroupfs: /docker/ID   /kubepods/burstable/podUID/ID   .../crio-ID   /libpod_parent/libpod-ID
 *   systemd:  docker-ID.scope   libpod-ID.scope
 *             kubepods-burstable-podUID.slice/cri-containerd-ID.scope, with `_` for `-` in the UID
 */
#include "tracker/containers.h"

#include "process/procfs.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>

#define HEX_DIGITS "0123456789abcdef"
#define SEPARATORS "/-:._\n"
#define ID_LENGTH 64
#define UID_LENGTH 36
#define STATIC_UID_LENGTH 32 /* a static pod has a hash in place of a UUID */
#define FRESH_NS SYM_SECOND_NS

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
void container_cache_update(struct container_cache *cache, int32_t pid, int32_t tid,
                            uint64_t now_ns)
{
    char text[8192];
    if (now_ns < cache->stale_at_ns)
        return;
    cache->stale_at_ns = now_ns + FRESH_NS;
    if (!procfs_read(pid, tid, "cgroup", text, sizeof text))
        return;
    struct container found = container_of_cgroups(text);
    if (*found.id || !*cache->known.id || procfs_thread_lives(pid, tid))
        cache->known = found;
}
