/* LLVM's symbolizer markup, which describes a process's modules and then its frames by address:
 *
 *   {{{module:0:app:elf:47a6}}}   {{{mmap:0x55d000:0x2000:load:0:rx:0x1000}}}
 * {{{bt:1:0x55d1d6:ra}}}
 */
#ifndef SYMTOOL_RESOLVE_MARKUP_H
#define SYMTOOL_RESOLVE_MARKUP_H

#include "resolve/reference.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/vector.h>

struct markup_module {
    uint64_t id;
    struct slice name, build_id;
};

struct markup_segment {
    uint64_t start, size, module, address;
};

/* All zeros is empty. */
struct markup {
    SYM_VECTOR(struct markup_module) modules;
    SYM_VECTOR(struct markup_segment) segments;
    struct sym_arena arena;
};

/* Takes the element that begins with the "{{{" at `text`. Returns 1 if it gave a reference, 0 if
 * not, or SYM_ENOMEM. */
int markup_take(struct markup *markup, const char *text, struct reference *reference);
void markup_clear(struct markup *markup);

#endif
