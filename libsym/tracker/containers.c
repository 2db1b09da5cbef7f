/* Runtimes spell a container's cgroup in these ways, where ID is 64 hexadecimal digits:
 *
 *   cgroupfs: /docker/ID   /kubepods/burstable/podUID/ID   .../crio-ID   /libpod_parent/libpod-ID
 *   systemd:  docker-ID.scope   libpod-ID.scope
 *             kubepods-burstable-podUID.slice/cri-containerd-ID.scope, with `_` for `-` in the UID
 */
#include "tracker/containers.h"

#include <libsym/kit/text.h>

#define HEX_DIGITS "0123456789abcdef"
#define SEPARATORS "/-:._\n"
#define ID_LENGTH 64
#define UID_LENGTH 36
#define STATIC_UID_LENGTH 32 /* a static pod has a hash in place of a UUID */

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

/* A path's innermost service or scope. The scope that holds a container says no more than its ID.
 */
static void take_unit(const char *path, struct container *container)
{
    while (*path && *path != '\n') {
        char name[sizeof container->unit];
        size_t length = strcspn(path, "/\n");
        /* systemd puts `_` before a name that the kernel could take for one of its own files. */
        size_t escape = *path == '_';
        snprintf(name, sizeof name, "%.*s", (int)(length - escape), path + escape);
        if (*container->id && strstr(name, container->id)) {
            if (*container->pod) /* whose runtime's own unit may hold it */
                container->unit[0] = '\0';
        } else if (sym_ends_with(name, ".service") || sym_ends_with(name, ".scope")) {
            memcpy(container->unit, name, sizeof name);
        }
        path += length + (path[length] == '/');
    }
}

/* In the hierarchies of controllers, a process may be in the cgroup of its unit's parent. */
static void find_unit(const char *text, struct container *container)
{
    const char *own = strstr(text, ":name=systemd:/"), *unified = strstr(text, "0::/");
    if (own)
        take_unit(strchr(own, '/'), container);
    if (unified && !*container->unit)
        take_unit(strchr(unified, '/'), container);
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
    find_unit(text, &container);
    return container;
}
