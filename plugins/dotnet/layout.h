/* Where each version of the runtime keeps what the plugin reads. */
#ifndef DOTNET_LAYOUT_H
#define DOTNET_LAYOUT_H

#include <libsym/kit/cursor.h>

/* A field that this version lacks. */
#define ABSENT (UINT32_MAX - 1)

enum global { GLOBAL_CODE_RANGES, GLOBAL_APP_DOMAIN, GLOBAL_THREAD_STORE, GLOBAL_COUNT };

/* Offsets within the runtime's structures, unless a comment says otherwise. */
struct layout {
    struct {
        uint32_t begin, end, section, next;
    } fragment;
    struct {
        uint32_t begin, end, flags, heap, module;
        uint32_t next; /* up to .NET 7, where the ranges are a list and have no fragments */
    } range;
    struct {
        uint32_t start, end, map_base, nibbles;
    } heap;
    struct {
        uint32_t debug_info, method, function_count, functions;
    } code_header;
    struct {
        uint32_t local_count, size;
    } patchpoints;
    struct {
        uint32_t header, composite, entry_points, buckets;
    } ready_to_run;
    struct {
        uint32_t token, chunk_index, flags, arguments, argument_count, dynamic_flags, dynamic_name;
        uint32_t row_bits;  /* of its row that a MethodDesc holds; its chunk has the rest */
        uint32_t stub_flag; /* among `dynamic_flags` */
    } method;
    struct {
        uint32_t size, type, token_range;
    } chunk;
    struct {
        uint32_t flags, more_flags, module, dictionaries, dictionary_count, argument_count;
        uint32_t row_shift; /* of the TypeDef row within `more_flags` */
    } type;
    struct {
        uint32_t name, path, file, ready_to_run, emitted, replaced_il, il_versions;
    } module;
    uint32_t domain_il_versions; /* in the AppDomain, where modules have none of their own */
    struct {
        uint32_t size, bytes, bytes_pointer;
    } emitted;
    struct {
        uint32_t image, path, loaded, base, size, flags;
    } file;
    struct {
        uint32_t list, count, first_block, next_block, block_size, items, assembly, module;
    } assemblies;
    struct {
        uint32_t first, link, tid, handle, name;
    } thread;
    struct {
        uint32_t length, chars;
    } string;
    struct {
        uint32_t slot_size;   /* 4 if it holds offsets in the runtime's library */
        uint32_t heap_bounds; /* the first of two slots */
    } dac;
    uint32_t bounds_format; /* enum bounds_format */

    /* Each global's address is in a table: the descriptor's if it lists the global, else
     * g_dacTable. */
    struct {
        uint32_t slot;
        bool described;
    } globals[GLOBAL_COUNT];
};

struct version {
    unsigned major, minor, patch;
};

/* Finds the runtime's version string among its data. */
bool version_find(struct sym_cursor data, struct version *version);

/* The fixed offsets of a version. False if it is unknown. */
bool layout_init(struct layout *layout, const struct version *version);
/* Overrides them with a contract descriptor's. False if it is malformed, or announces an algorithm
 * that the plugin doesn't know. */
bool layout_describe(struct layout *layout, const char *json, size_t length);
/* Whether nothing is missing that the descriptor should have given. */
bool layout_is_complete(const struct layout *layout);

#endif
