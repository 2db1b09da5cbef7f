/* A process's mappings over time. They lie in small sorted pages, so that a change moves few of
 * them, and so that forked processes can share the pages that none has changed. */
#ifndef PROCESS_MAPPINGS_H
#define PROCESS_MAPPINGS_H

#include "module/module.h"

struct mapping {
    uint64_t start, end, offset;
    uint64_t from_ns, until_ns; /* `until_ns` is 0 while it stands */
    uint64_t device, inode;
    char *path; /* NULL for anonymous memory */
    uint32_t flags;
    /* Set for an executable mapping of an ELF file, or of a file that can't be found and so may be
     * one. NULL for generated code and data. */
    struct module *module;
    bool has_bias; /* false if the module is absent */
    uint64_t bias;
    uint64_t fingerprint; /* of the module's first page in memory, where mappings are polled */
};

typedef SYM_VECTOR(struct mapping) mapping_vector;

struct page_entry {
    uint64_t start; /* of the page's first mapping */
    struct mapping_page *page;
};

/* All zeros is empty. */
struct mappings {
    SYM_VECTOR(struct page_entry) pages; /* the current mappings */
    size_t count;
    mapping_vector retired; /* executable ones that were replaced, oldest first; bounded */
    /* What was learnt about an address in a module holds for samples from `settled_ns` on, for as
     * long as `generation` stays. */
    uint64_t generation, settled_ns;
};

/* Takes over the mapping's path and its reference to the module, even on failure. */
int mappings_add(struct mappings *mappings, struct mapping *mapping);
int mappings_remove(struct mappings *mappings, uint64_t start, uint64_t end, uint64_t time_ns);
bool mappings_overlap(const struct mappings *mappings, uint64_t start, uint64_t end);
/* Of the current mappings. The two may then be used on different threads. */
int mappings_copy(struct mappings *copy, const struct mappings *original);
void mappings_deinit(struct mappings *mappings);
/* With an equal part of each page that it shares. */
size_t mappings_bytes(const struct mappings *mappings);

struct mapping_cursor {
    size_t page, index;
};

const struct mapping *mappings_next_module(const struct mappings *mappings,
                                           struct mapping_cursor *cursor);

/* The current mappings that have a module, by address. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared */
#define FOR_EACH_MAPPED_MODULE(name, mappings)                                                     \
    for (struct mapping_cursor name##_cursor = {0}; !name##_cursor.page; name##_cursor.page = 1)   \
        for (const struct mapping *name; (name = mappings_next_module(mappings, &name##_cursor));)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The first current mapping that ends above the address, or NULL. */
const struct mapping *mappings_next_above(const struct mappings *mappings, uint64_t address);

/* What was mapped at an address at a time (0 for now), or NULL. Valid until the next change. */
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address,
                                    uint64_t time_ns);

/* The location of an absolute address. `mapping` has a module. */
static inline struct sym_location mapping_locate(const struct mapping *mapping, uint64_t address,
                                                 uint32_t flags)
{
    if (mapping->has_bias) {
        flags |= mapping->flags & SYM_MAPPING_UNVERIFIED ? SYM_FRAME_GUESSED : 0;
        return (struct sym_location){address - mapping->bias, module_id(mapping->module), flags};
    }
    return (struct sym_location){address - mapping->start + mapping->offset,
                                 module_id(mapping->module), flags | SYM_LOCATION_OFFSET};
}

#endif
