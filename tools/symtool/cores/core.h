/* A core file, from the kernel, gcore or qemu-user, as a process that the library can read. */
#ifndef SYMTOOL_CORES_CORE_H
#define SYMTOOL_CORES_CORE_H

#include <libsym/kit/arena.h>
#include <libsym/kit/vector.h>
#include <libsym/sym.h>

#define CORE_PAGE 4096U

/* A mapping, of which the core holds the first `stored` bytes. */
struct core_segment {
    uint64_t start, end, offset, stored;
    uint32_t flags; /* enum sym_mapping_flags */
};

/* A mapping of a file. What the core left out of it is unchanged, and is read from the file. */
struct core_mapping {
    uint64_t start, end, offset;
    const char *path;
    int fd; /* or an error: the file is missing, or is not the one that was mapped */
};

struct core {
    const char *path;
    int fd;
    uint32_t arch;
    int32_t pid, signal;
    char name[17];
    uint64_t entry, program_headers, program_name, vdso; /* from the auxiliary vector */
    SYM_VECTOR(struct core_segment) segments;            /* sorted */
    SYM_VECTOR(struct core_mapping) mappings;            /* sorted */
    SYM_VECTOR(struct sym_sample) threads;               /* the one that took the signal first */
    SYM_VECTOR(int) descriptors;
    struct sym_arena paths;
    bool has_sysroot; /* so the user vouches for the files */
    sym_context *context;
    sym_process *process;
};

/* These say what is wrong and return an exit status. Close the core whatever that is. */
int core_open(struct core *core, const char *path);
/* Makes `process`. `program` replaces the path of the executable, and may be NULL. */
int core_attach(struct core *core, sym_context *context, const char *sysroot, const char *program);
void core_close(struct core *core);

const struct core_segment *core_segment_at(const struct core *core, uint64_t address);

/* Readers for the library's callback: of the core alone, and of it and the mapped files. */
size_t core_read_stored(void *core, uint64_t address, void *buffer, size_t length);
size_t core_read(void *core, uint64_t address, void *buffer, size_t length);

#endif
