/* The symbols that simpleperf embeds in its recordings: those that were hit, file by file. They
 * cover dex files and JIT code too, which are not ELF, so this keeps its own account of mappings.
 */
#ifndef SYMTOOL_FORMATS_PERF_EMBEDDED_H
#define SYMTOOL_FORMATS_PERF_EMBEDDED_H

#include "formats/perf/format.h"
#include "formats/perf/ranges.h"
#include "formats/read/printed.h"

struct embedded_file;

/* Set `stack`, and zero the rest. When memory runs out, the import's error says so. */
struct embedded {
    struct printed_stack *stack;
    bool present;
    struct sym_map files;     /* by the hash of a path */
    struct sym_map processes; /* PID -> range_list */
    range_list modules;
    struct embedded_file *kernel;
    struct sym_arena text;
};

void embedded_free(struct embedded *embedded);

/* Takes either of simpleperf's tables of files. */
void embedded_add_table(struct embedded *embedded, uint64_t feature, struct sym_cursor table);

void embedded_map(struct embedded *embedded, const struct sym_perf_record *record,
                  const struct sym_mapping *mapping);
void embedded_fork(struct embedded *embedded, int32_t parent_pid, int32_t pid);

/* These push the address's frames on the stack. simpleperf has moved each return address back into
 * its call. The second is false, and pushes nothing, if the recording has no name for it. */
void embedded_push(struct embedded *embedded, int32_t pid, uint64_t address);
bool embedded_push_kernel(struct embedded *embedded, uint64_t address);

#endif
