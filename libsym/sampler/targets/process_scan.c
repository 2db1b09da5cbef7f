#include "sampler/targets/process_scan.h"

#include <libsym/kit/clock.h>

#define LIST_INTERVAL_NS (500 * SYM_MILLISECOND_NS)
#define LIST_REST_FACTOR 500 /* listing takes at most 1 part in this of one CPU */
#define YOUTH_NS (4 * SYM_SECOND_NS)
#define MAX_CANDIDATES 1024

void process_scan_watch(struct process_scan *scan, int32_t pid, uint64_t time_ns)
{
    struct candidate candidate = {pid, time_ns, time_ns};
    for (size_t i = 0; i < scan->candidates.count; i++) {
        if (scan->candidates.items[i].pid == pid) {
            scan->candidates.items[i] = candidate;
            return;
        }
    }
    if (scan->candidates.count < MAX_CANDIDATES)
        (void)sym_vector_push(&scan->candidates, candidate);
}

/* Each is checked again when it is twice as old. */
static void check_candidates(struct process_scan *scan, const struct sym_map *followed,
                             uint64_t now, struct scan_findings *findings)
{
    size_t kept = 0;
    for (size_t i = 0; i < scan->candidates.count; i++) {
        struct candidate candidate = scan->candidates.items[i];
        if (now >= candidate.check_at_ns) {
            bool wanted = selection_wants(scan->selection, candidate.pid, NULL);
            if (!procfs_live_thread(candidate.pid))
                continue;
            if (wanted != (sym_map_get(followed, candidate.pid) != 0))
                (void)sym_vector_push(wanted ? &findings->entered : &findings->left, candidate.pid);
            candidate.check_at_ns = now + (now - candidate.since_ns);
        }
        if (candidate.check_at_ns < candidate.since_ns + YOUTH_NS)
            scan->candidates.items[kept++] = candidate;
    }
    scan->candidates.count = kept;
}

static void compare_with_list(const struct process_scan *scan, const struct sym_map *followed,
                              struct scan_findings *findings)
{
    id_list pids = {0};
    struct sym_map listed = {0};
    selection_list(scan->selection, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        int32_t pid = pids.items[i];
        sym_map_put(&listed, pid, 1);
        if (!sym_map_get(followed, pid) && procfs_live_thread(pid))
            (void)sym_vector_push(&findings->entered, pid);
    }
    for (size_t i = 0; i < followed->capacity; i++) {
        int32_t pid = (int32_t)followed->slots[i].key;
        if (followed->slots[i].value && !sym_map_get(&listed, pid) &&
            !(procfs_live_thread(pid) && selection_wants(scan->selection, pid, NULL)))
            (void)sym_vector_push(&findings->left, pid);
    }
    sym_map_free(&listed);
    sym_vector_free(&pids);
}

void process_scan_run(struct process_scan *scan, const struct sym_map *followed,
                      struct scan_findings *findings)
{
    uint64_t now = sym_now_ns();
    if (now < scan->list_at_ns) {
        check_candidates(scan, followed, now, findings);
        return;
    }
    uint64_t started_ns = sym_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    compare_with_list(scan, followed, findings);
    uint64_t rest_ns = (sym_clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) * LIST_REST_FACTOR;
    scan->list_at_ns = now + SYM_MAX(rest_ns, LIST_INTERVAL_NS);
}

void process_scan_free(struct process_scan *scan)
{
    sym_vector_free(&scan->candidates);
}
