/* Whatever the container runtime, the kubelet makes these two, and no name holds a `_`:
 *
 *   /var/log/containers/POD_NAMESPACE_CONTAINER-ID.log   cut short where it would pass 255 bytes
 *   /var/log/pods/NAMESPACE_POD_UID/
 */
#include "tracker/pods.h"

#include <dirent.h>
#include <libsym/kit/text.h>
#include <limits.h>

/* Gives what comes before `ending`, in the name of the folder's entry that ends so. */
static bool find_entry(const char *root, const char *folder, const char *ending,
                       char start[static NAME_MAX + 1])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root, folder);
    DIR *entries = opendir(path);
    if (!entries)
        return false;
    const struct dirent *entry;
    do
        entry = readdir(entries);
    while (entry && !sym_ends_with(entry->d_name, ending));
    bool found = entry;
    if (found)
        snprintf(start, NAME_MAX + 1, "%.*s", (int)(strlen(entry->d_name) - strlen(ending)),
                 entry->d_name);
    closedir(entries);
    return found;
}

struct pod_names pod_names_under(const char *root, const struct container *container)
{
    struct pod_names names = {0};
    char ending[sizeof container->id + 8], start[NAME_MAX + 1];
    snprintf(ending, sizeof ending, "-%s.log", container->id);
    if (*container->id && find_entry(root, "/var/log/containers", ending, start) &&
        sscanf(start, "%253[^_]_%63[^_]_%63[^_]", names.pod, names.pod_namespace,
               names.container) == 3)
        return names;
    names = (struct pod_names){0};
    snprintf(ending, sizeof ending, "_%s", container->pod);
    if (find_entry(root, "/var/log/pods", ending, start) &&
        sscanf(start, "%63[^_]_%253[^_]", names.pod_namespace, names.pod) == 2)
        return names;
    return (struct pod_names){0};
}
