#include "tracker/plan_requests.h"

#include <libsym/kit/clock.h>

#define SOONEST_RETRY_NS SYM_MILLISECOND_NS
#define LATEST_RETRY_NS (100 * SYM_MILLISECOND_NS)

bool plan_requests_add(struct plan_requests *requests, int32_t pid)
{
    struct plan_request request = {pid, sym_now_ns()};
    for (size_t i = requests->items.count; i--;) {
        if (requests->items.items[i].pid == pid) {
            requests->items.items[i] = request;
            return true;
        }
    }
    return sym_vector_push(&requests->items, request);
}

void plan_requests_serve(struct plan_requests *requests, bool (*serve)(void *user, int32_t pid),
                         void *user)
{
    uint64_t now = requests->items.count ? sym_now_ns() : 0;
    size_t kept = 0;
    for (size_t i = 0; i < requests->items.count; i++) {
        struct plan_request request = requests->items.items[i];
        if (request.due_ns <= now) {
            if (serve(user, request.pid))
                continue;
            uint64_t backoff_ns = SOONEST_RETRY_NS + (now - request.since_ns) / 8;
            request.due_ns = now + SYM_MIN(backoff_ns, LATEST_RETRY_NS);
        }
        requests->items.items[kept++] = request;
    }
    requests->items.count = kept;
}

uint64_t plan_requests_next_due(const struct plan_requests *requests)
{
    uint64_t due_ns = UINT64_MAX;
    for (size_t i = 0; i < requests->items.count; i++)
        due_ns = SYM_MIN(due_ns, requests->items.items[i].due_ns);
    return due_ns;
}
