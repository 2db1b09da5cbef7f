/* Whether what is on this machine is what a recording was made of. */
#ifndef SYMTOOL_FORMATS_PERF_HERE_H
#define SYMTOOL_FORMATS_PERF_HERE_H

#include "formats/perf/header.h"

#include <libsym/sym.h>
#include <limits.h>

/* The folder in which perf keeps copies of what it recorded. False if there is none. */
bool here_find_build_id_cache(char path[static PATH_MAX]);

/* Whether the perf that wrote the header is still at work on this machine. */
bool here_is_recording(const struct perf_header *header);

/* Whether the running kernel is the recorded build. That says nothing of the boot. */
bool here_runs_kernel(const struct perf_header *header);

/* Of the running kernel's vDSO. False if it has none. */
bool here_vdso_build_id(char text[static BUILD_ID_TEXT_SIZE]);

/* When a recording's file was made and last written, on CLOCK_REALTIME. Each is 0 if unknown. */
struct recording_times {
    uint64_t created_ns, written_ns;
};

struct recording_times here_time_recording(int fd);

/* What is known here of when a recorded process ran. `time_ns` is that of its first record, and
 * `is_new` says that the recording holds its start. */
struct sym_lifetime here_lifetime(const struct perf_header *header, struct recording_times times,
                                  int32_t pid, uint64_t time_ns, bool is_new);

/* Whether the file at a path was changed while perf recorded, after a record of this time mapped
 * it. perf reads its table of build IDs from the files at the end, so that one vouches for nothing.
 */
bool here_changed_while_recorded(const struct perf_header *header, struct recording_times times,
                                 const char *path, uint64_t time_ns);

/* For a mapping with no build ID: whether there is a file at its path that can't be shown to be the
 * mapped one. `written_ns` is when the recording was written, or 0. */
bool here_has_other_file(const struct perf_header *header, const struct sym_mapping *mapping,
                         uint64_t generation, uint64_t written_ns);

#endif
