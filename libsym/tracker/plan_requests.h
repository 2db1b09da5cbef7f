/* The processes whose capture plans are to be made, or made again. */
#ifndef TRACKER_PLAN_REQUESTS_H
#define TRACKER_PLAN_REQUESTS_H

#include <libsym/kit/vector.h>

struct plan_request {
    int32_t pid;
    uint64_t since_ns, due_ns;
};

/* All zeros is empty. Times are on CLOCK_MONOTONIC. */
struct plan_requests {
    SYM_VECTOR(struct plan_request) items;
};

/* False when memory ran out. */
bool plan_requests_add(struct plan_requests *requests, int32_t pid);

/* Calls `serve` for each that is due. If that gives false, as a runtime is still starting, the
 * request stays, and is due the later the longer it has waited. */
void plan_requests_serve(struct plan_requests *requests, bool (*serve)(void *user, int32_t pid),
                         void *user);

/* UINT64_MAX if there is none. */
uint64_t plan_requests_next_due(const struct plan_requests *requests);

#endif
