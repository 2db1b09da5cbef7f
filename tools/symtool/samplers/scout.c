#include "samplers/scout.h"

#include "samplers/clock.h"

#define LIST_INTERVAL_NS (500 * MILLISECOND_NS)
#define LIST_REST_FACTOR 500 /* listing takes at most 1 part in this of one CPU */
#define YOUTH_NS (4 * SECOND_NS)
#define MAX_CANDIDATES 1024

void scout_watch(struct scout *scout, int32_t pid, uint64_t time_ns)
{
    struct candidate candidate = {pid, time_ns, time_ns};
    for (size_t i = 0; i < scout->candidates.count; i++) {
        if (scout->candidates.items[i].pid == pid) {
            scout->candidates.items[i] = candidate;
            return;
        }
    }
    if (scout->candidates.count < MAX_CANDIDATES)
        (void)sym_vector_push(&scout->candidates, candidate);
}

/* Each is checked again when it is twice as old. */
static void check_candidates(struct scout *scout, const struct sym_map *followed, uint64_t now,
                             struct scout_findings *findings)
{
    size_t kept = 0;
    for (size_t i = 0; i < scout->candidates.count; i++) {
        struct candidate candidate = scout->candidates.items[i];
        if (now >= candidate.check_at_ns) {
            bool wanted = selection_wants(scout->selection, candidate.pid, NULL);
            if (!procfs_live_thread(candidate.pid))
                continue;
            if (wanted != (sym_map_get(followed, candidate.pid) != 0))
                (void)sym_vector_push(wanted ? &findings->entered : &findings->left, candidate.pid);
            candidate.check_at_ns = now + (now - candidate.since_ns);
        }
        if (candidate.check_at_ns < candidate.since_ns + YOUTH_NS)
            scout->candidates.items[kept++] = candidate;
    }
    scout->candidates.count = kept;
}

static void compare_with_list(const struct scout *scout, const struct sym_map *followed,
                              struct scout_findings *findings)
{
    id_list pids = {0};
    struct sym_map listed = {0};
    selection_list(scout->selection, &pids);
    for (size_t i = 0; i < pids.count; i++) {
        int32_t pid = pids.items[i];
        sym_map_put(&listed, pid, 1);
        if (!sym_map_get(followed, pid) && procfs_live_thread(pid))
            (void)sym_vector_push(&findings->entered, pid);
    }
    for (size_t i = 0; i < followed->capacity; i++) {
        int32_t pid = (int32_t)followed->slots[i].key;
        if (followed->slots[i].value && !sym_map_get(&listed, pid) &&
            !(procfs_live_thread(pid) && selection_wants(scout->selection, pid, NULL)))
            (void)sym_vector_push(&findings->left, pid);
    }
    sym_map_free(&listed);
    sym_vector_free(&pids);
}

void scout_look(struct scout *scout, const struct sym_map *followed,
                struct scout_findings *findings)
{
    uint64_t now = clock_now();
    if (now < scout->list_at_ns) {
        check_candidates(scout, followed, now, findings);
        return;
    }
    uint64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    compare_with_list(scout, followed, findings);
    uint64_t rest_ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) * LIST_REST_FACTOR;
    scout->list_at_ns = now + SYM_MAX(rest_ns, LIST_INTERVAL_NS);
}

void scout_free(struct scout *scout)
{
    sym_vector_free(&scout->candidates);
}
