/* Whether what is on this machine is what a recording was made of. */
#ifndef SYMTOOL_INPUTS_RECORDINGS_PERF_HERE_H
#define SYMTOOL_INPUTS_RECORDINGS_PERF_HERE_H

#include "inputs/recordings/perf/header.h"

#include <limits.h>
#include <time.h>

/* The folder in which perf keeps copies of what it recorded. False if there is none. */
bool here_find_build_id_cache(char path[static PATH_MAX]);

/* Whether the running kernel is the recorded build. That says nothing of the boot. */
bool here_runs_kernel(const struct perf_header *header);

/* Of the running kernel's vDSO. False if it has none. */
bool here_vdso_build_id(char text[static BUILD_ID_TEXT_SIZE]);

/* For a mapping with no build ID: whether there is a file at its path that can't be shown to be the
 * mapped one. `recorded` is when the recording was written, or 0. */
bool here_has_other_file(const struct perf_header *header, const struct perf_mapping *mapping,
                         time_t recorded);

#endif
