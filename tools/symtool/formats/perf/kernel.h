/* Names a recording's kernel addresses, from a list that is of its own boot or not at all. */
#ifndef SYMTOOL_FORMATS_PERF_KERNEL_H
#define SYMTOOL_FORMATS_PERF_KERNEL_H

#include "formats/perf/header.h"
#include "formats/perf/ranges.h"
#include "formats/read/printed.h"

/* Set `stack` and `header`, and zero the rest. When memory runs out, the import's error says so. */
struct recorded_kernel {
    struct printed_stack *stack;
    struct perf_header *header;

    char anchor[32]; /* a symbol whose address the recording gives, which each boot moves */
    uint64_t anchor_address;
    range_list modules, programs; /* each owned by its name */
    struct sym_arena names;

    /* Each recording has its own list, and so its own context. */
    bool list_sought, list_given;
    struct symbols list;
    sym_stack *scratch;
    struct sym_map runs[2]; /* of exact and of return addresses */
};

void recorded_kernel_free(struct recorded_kernel *kernel);

void recorded_kernel_map(struct recorded_kernel *kernel, const struct sym_mapping *mapping);
/* A KSYMBOL record: an eBPF program or a trampoline came or went. */
void recorded_kernel_change(struct recorded_kernel *kernel, const struct sym_perf_record *record);

/* Pushes the address's frames on the stack. */
void recorded_kernel_push(struct recorded_kernel *kernel, uint64_t address, bool returns);

#endif
