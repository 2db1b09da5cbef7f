/* The container, Kubernetes pod and systemd unit that a cgroup's path tells. */
#ifndef TRACKER_CONTAINERS_H
#define TRACKER_CONTAINERS_H

/* Each is empty if there is none. */
struct container {
    char id[65], pod[37], unit[256];
};

/* From the text of /proc/PID/cgroup. Of nested containers or units, it is the innermost. */
struct container container_of_cgroups(const char *text);

#endif
