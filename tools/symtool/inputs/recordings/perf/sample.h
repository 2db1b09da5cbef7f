/* The fields of a record, whose layout follows from its event's attributes. */
#ifndef SYMTOOL_INPUTS_RECORDINGS_PERF_SAMPLE_H
#define SYMTOOL_INPUTS_RECORDINGS_PERF_SAMPLE_H

#include "inputs/recordings/perf/header.h"

#include <libsym/sym.h>

struct perf_sample {
    const struct perf_event *event;
    int32_t pid, tid;
    uint64_t ip, period;
    uint64_t registers_abi;
    /* Empty where the sample has none. */
    struct sym_cursor chain, branches, registers, stack;
};

/* The time of any of the kernel's records, or 0. */
uint64_t perf_record_time(const struct perf_header *header, const struct perf_record *record);

/* False if the record is too short for its fields, or names an event that isn't known. */
bool perf_sample_decode(const struct perf_header *header, const struct perf_record *record,
                        struct perf_sample *sample);

/* The user-mode registers of a machine of this enum sym_arch. False if libsym can't unwind from
 * them, though the instruction pointer may be known even then. */
bool perf_sample_registers(const struct perf_sample *sample, uint32_t arch,
                           struct sym_registers *registers);

#endif
