/* Finds the processes that enter or leave a selection without an exec to announce it. */
#ifndef SAMPLER_TARGETS_PROCESS_SCAN_H
#define SAMPLER_TARGETS_PROCESS_SCAN_H

#include "sampler/targets/selection.h"

#include <libsym/kit/map.h>

struct candidate {
    int32_t pid;
    uint64_t since_ns, check_at_ns;
};

/* With `selection` set and the rest zero, it has seen nothing. */
struct process_scan {
    const struct selection *selection;
    SYM_VECTOR(struct candidate) candidates;
    uint64_t list_at_ns;
};

struct scan_findings {
    id_list entered, left;
};

/* The process has just started or been renamed, so its command line may be about to change. */
void process_scan_watch(struct process_scan *scan, int32_t pid, uint64_t time_ns);
/* Makes the checks that are due, and compares with the keys of `followed`. */
void process_scan_run(struct process_scan *scan, const struct sym_map *followed,
                      struct scan_findings *findings);
void process_scan_free(struct process_scan *scan);

#endif
