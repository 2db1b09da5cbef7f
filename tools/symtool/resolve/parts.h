/* Finds what any frame is made of, wherever it stands in a line: a frame number, an address, a file
 * and line, a module or a symbol with an offset, and a name.
 *
 * Each part takes its tokens as it is found, the least ambiguous first. So a later
 * search sees only what is left, and the name is the likeliest word that no other part has taken.
 */
#ifndef SYMTOOL_RESOLVE_PARTS_H
#define SYMTOOL_RESOLVE_PARTS_H

#include "resolve/reference.h"

struct parts {
    struct reference frame; /* without its form, place, kind and evidence */
    /* Where these stand in the line, or NULL. The offset is the last, from its plus sign. */
    const char *number, *address, *offset, *arguments;
    size_t digits;  /* of the address */
    size_t numbers; /* how many numbers of the line could be addresses */
    uint64_t module_offset;
    bool has_module_offset;
    bool has_hex_offset;
    bool has_unknown; /* "??" or the like stands for a part */
    bool is_dladdr;   /* "module(name+0x85)", with or without a position */
    bool is_pc;       /* the address is labelled as the program counter */
    bool is_dump;     /* columns of bare numbers, as of memory */
    bool is_prose;    /* a sentence stands where the name would */
};

/* Takes a line without its known prefixes and indentation. The slices point into it. */
void parts_find(const char *text, struct parts *parts);

#endif
