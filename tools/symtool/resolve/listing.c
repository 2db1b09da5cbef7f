#include "resolve/listing.h"

#include "cli/messages.h"
#include "cli/unverified.h"
#include "formats/text/scan.h"

#include <libsym/kit/maps.h>
#include <libsym/kit/text.h>

/* The kernel allows 65530 by default, and databases raise that to about a million. */
#define MOST_MAPPINGS (1 << 20)

/* A line of gdb's "info proc mappings". A core has no permissions, nor has gdb before 12. */
static bool parse_gdb_line(const char *text, struct sym_mapping *mapping)
{
    *mapping = (struct sym_mapping){.size = sizeof *mapping};
    uint64_t size;
    if (!scan(&text, "%x %x %x %x", &mapping->start, &mapping->end, &size, &mapping->offset) ||
        mapping->start >= mapping->end || mapping->end - mapping->start != size || size % 1024)
        return false;
    text = skip_blanks(text);
    if (!sym_maps_permissions(&text, &mapping->flags))
        mapping->flags = SYM_MAPPING_EXECUTABLE | SYM_MAPPING_WRITABLE;
    text = skip_blanks(text);
    mapping->path = *text ? text : NULL;
    return true;
}

bool listing_parse(const char *text, struct sym_mapping *mapping)
{
    const char *end = text;
    uint64_t start;
    if (!scan_hex(&end, &start))
        return false;
    return *end == '-' ? sym_parse_mapping(text, mapping)
                       : is_blank(*end) && parse_gdb_line(text, mapping);
}

static int add_file(struct listing *listing, const char *path, uint64_t code_size, bool verified)
{
    if (!path || *path != '/')
        return 0;
    size_t count = listing->files.count;
    if (count && !strcmp(listing->files.items[count - 1].path, path)) {
        listing->files.items[count - 1].code_size += code_size;
        return 0;
    }
    struct listed_file file = {sym_arena_string(&listing->arena, path), code_size, verified};
    return file.path && sym_vector_push(&listing->files, file) ? 0 : SYM_ENOMEM;
}

int listing_add(struct listing *listing, const struct sym_mapping *mapping)
{
    listing->last_start = mapping->start;
    if (listing->count == MOST_MAPPINGS)
        message_warning("only the first %d mappings of a list are used", MOST_MAPPINGS);
    if (++listing->count > MOST_MAPPINGS)
        return 0;
    bool is_code = mapping->path && (mapping->flags & SYM_MAPPING_EXECUTABLE);
    bool verified = is_code && (listing->has_root || file_is_as_mapped(mapping, &listing->saved));
    struct sym_mapping anywhere = *mapping;
    anywhere.inode = anywhere.device = 0; /* a copy of the file has another */
    anywhere.flags |= is_code && !verified ? SYM_MAPPING_UNVERIFIED : 0;
    if (sym_process_map(listing->process, &anywhere) == SYM_ENOMEM)
        return SYM_ENOMEM;
    uint64_t size = mapping->flags & SYM_MAPPING_WRITABLE ? 0 : mapping->end - mapping->start;
    return is_code ? add_file(listing, mapping->path, size, verified) : 0;
}

static int add_module(void *listing, const struct sym_module *module)
{
    return add_file(listing, module->path, 0, true);
}

int listing_read_process(struct listing *listing)
{
    int error = sym_process_modules(listing->process, 0, add_module, listing);
    return error == SYM_ENOMEM ? error : 0;
}

const struct listed_file *listing_find(const struct listing *listing, const char *path)
{
    const struct listed_file *found = NULL;
    const char *wanted = *path == '/' ? path : sym_base_name(path);
    for (size_t i = 0; i < listing->files.count; i++) {
        const struct listed_file *file = &listing->files.items[i];
        if (strcmp(*path == '/' ? file->path : sym_base_name(file->path), wanted) != 0)
            continue;
        if (found && strcmp(found->path, file->path) != 0)
            return NULL;
        found = file;
    }
    return found;
}

void listing_clear(struct listing *listing)
{
    sym_process_destroy(listing->process);
    sym_vector_free(&listing->files);
    sym_arena_free(&listing->arena);
    *listing = (struct listing){0};
}
