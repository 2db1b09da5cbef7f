/* The kernel's text symbols, from /proc/kallsyms or a copy of it. */
#ifndef KERNEL_KALLSYMS_H
#define KERNEL_KALLSYMS_H

#include <libsym/kit/arena.h>
#include <libsym/kit/vector.h>
#include <libsym/plugin.h>

struct kernel_symbol {
    uint64_t start, end;
    const char *name;
    const char *module; /* "[ext4]", "[bpf]"; NULL in the kernel's own image */
    uint32_t object;    /* once interned */
    uint32_t program;   /* the ID of an eBPF program, where the running kernel gave it */
    uint8_t rank;       /* among the names of one address, the highest is shown */
};

struct kallsyms {
    SYM_VECTOR(struct kernel_symbol) symbols; /* sorted by address, then by rank */
    struct sym_arena names;
    uint64_t text_start, text_end; /* of the kernel's own image */
    bool restricted;               /* every address read as zero */
};

int kallsyms_read(struct kallsyms *table, const char *path);
void kallsyms_free(struct kallsyms *table);

/* The list has no sizes, so a symbol ends where the next begins. The running kernel can tell more:
 * where its modules and eBPF programs end. */
void kallsyms_measure(struct kallsyms *table);
bool program_is_loaded(uint32_t id);

struct kernel_symbol *kallsyms_at(const struct kallsyms *table, uint64_t address);
/* NULL also if several functions have the name. */
const struct kernel_symbol *kallsyms_named(const struct kallsyms *table, const char *name);

#endif
