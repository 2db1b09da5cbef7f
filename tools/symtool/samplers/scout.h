/* Finds the processes that enter or leave a selection without an exec to announce it. */
#ifndef SYMTOOL_SAMPLERS_SCOUT_H
#define SYMTOOL_SAMPLERS_SCOUT_H

#include "samplers/selection.h"

#include <libsym/kit/map.h>

struct candidate {
    int32_t pid;
    uint64_t since_ns, check_at_ns;
};

/* With `selection` set and the rest zero, it has seen nothing. */
struct scout {
    const struct selection *selection;
    SYM_VECTOR(struct candidate) candidates;
    uint64_t list_at_ns;
};

struct scout_findings {
    id_list entered, left;
};

/* The process has just started or been renamed, so its command line may be about to change. */
void scout_watch(struct scout *scout, int32_t pid, uint64_t time_ns);
/* Makes the checks that are due, and compares with the keys of `followed`. */
void scout_look(struct scout *scout, const struct sym_map *followed,
                struct scout_findings *findings);
void scout_free(struct scout *scout);

#endif
