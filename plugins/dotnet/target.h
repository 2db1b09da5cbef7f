/* Reading the process. Every function is false if the bytes can't be read. */
#ifndef DOTNET_TARGET_H
#define DOTNET_TARGET_H

#include "formats/span.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <libsym/plugin.h>

struct target {
    const struct sym_host *host;
    sym_process *process;
    bool offline;        /* a core file, which doesn't change */
    uint64_t held_bytes; /* copied from images and PDBs, and not yet dropped */
};

bool read_bytes(const struct target *target, uint64_t address, void *buffer, size_t length);
/* An unsigned number of up to 8 bytes. */
bool read_number(const struct target *target, uint64_t address, size_t width, uint64_t *value);
/* Also false if the pointer is null. */
bool read_pointer(const struct target *target, uint64_t address, uint64_t *pointer);
/* Adds a string of UTF-8 (`unit` 1) or UTF-16 (2) that ends with a NUL, or fills the text. */
bool read_string(const struct target *target, uint64_t address, size_t unit, struct sym_text *text);

/* For memory that maps a file, which a core file may leave out. */
bool read_mapped(const struct target *target, uint64_t address, void *buffer, size_t length);
bool read_file(int fd, uint64_t offset, void *buffer, size_t length);

/* Gives a pager over a mapped image. SYM_ENOMEM, or SYM_EFORMAT if the size is absurd. */
int target_page_image(struct target *target, uint64_t address, uint64_t size, struct pager *pager);

#endif
