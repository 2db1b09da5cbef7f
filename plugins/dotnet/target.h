/* The process that holds the runtime. */
#ifndef DOTNET_TARGET_H
#define DOTNET_TARGET_H

#include "formats/span.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/reader.h>

struct target {
    const struct sym_host *host;
    sym_process *process;
    bool offline;        /* a core file, which doesn't change */
    uint64_t held_bytes; /* copied from images and PDBs, and not yet dropped */
};

static inline struct sym_reader target_reader(const struct target *target)
{
    return sym_reader_of(target->host, target->process, SYM_READ_STABLE);
}

/* Gives a pager over a mapped image. SYM_ENOMEM, or SYM_EFORMAT if the size is absurd. */
int target_page_image(struct target *target, uint64_t address, uint64_t size, struct pager *pager);

#endif
