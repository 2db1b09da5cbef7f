/* The kernel's own ELF file, for source lines and inlined calls. */
#ifndef KERNEL_VMLINUX_H
#define KERNEL_VMLINUX_H

#include "kallsyms.h"

#include <limits.h>

#define BUILD_ID_SIZE 129

struct vmlinux {
    bool starved;    /* memory ran out, so there may be one after all */
    uint32_t object; /* 0 if there is none */
    uint64_t slide;  /* how far KASLR moved the kernel from its ELF addresses */
    char path[PATH_MAX];
};

/* From a file of ELF notes, as sysfs has for the kernel and each module. */
bool read_build_id(const char *path, char id[BUILD_ID_SIZE]);

/* Whether the settings name a file, or the running kernel's lies in one of the usual places. */
bool vmlinux_may_exist(const struct sym_host *host);

/* Opens the file that the settings name or, for the running kernel, looks in the usual places. A
 * file is used only if its symbols lie where the table's do. */
struct vmlinux vmlinux_find(const struct sym_host *host, const struct kallsyms *table,
                            bool running);

#endif
