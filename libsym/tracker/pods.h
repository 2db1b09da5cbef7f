/* The names of a Kubernetes pod and container, from the kubelet's folders of logs. */
#ifndef TRACKER_PODS_H
#define TRACKER_PODS_H

#include "tracker/containers.h"

/* Each is empty if the node doesn't show it. The sizes are Kubernetes' own limits. */
struct pod_names {
    char pod[254], pod_namespace[64], container[64];
};

/* `root` is the node's, as a prefix of paths. */
struct pod_names pod_names_under(const char *root, const struct container *container);

#endif
