#include "lines.h"

#include "rewrites.h"

#include <libdeflate.h>
#include <limits.h>

#define MAX_PDB_SIZE (128U << 20)
#define MAX_DEFLATE_RATIO 1032U
#define MAX_BOUNDS_SIZE (1U << 20)

/* What may come before the bounds of compiled code, as its first byte says. */
enum { HAS_PATCHPOINTS = 1, HAS_RICH_INFO = 2 };

/* Takes the bytes, which are NULL if they could not be read. */
static void adopt(struct runtime *runtime, struct assembly *assembly, const struct pe_debug *debug,
                  void *bytes, size_t size)
{
    const uint8_t *id = NULL;
    if (bytes && metadata_parse(&assembly->pdb, span_of(bytes, size)))
        id = pdb_id(&assembly->pdb);
    if (!id || memcmp(id, debug->id, PDB_ID_SIZE)) {
        assembly->pdb_reason = id ? SYM_REASON_DEBUG_FILE_MISMATCH : SYM_REASON_BAD_METADATA;
        free(bytes);
        return;
    }
    assembly->pdb_reason = SYM_REASON_NONE;
    assembly->pdb_bytes = bytes;
    runtime->target.held_bytes += size;
}

static int open_embedded(struct runtime *runtime, struct assembly *assembly,
                         const struct pe_debug *debug)
{
    size_t size = debug->embedded_size;
    assembly->pdb_reason = SYM_REASON_BAD_METADATA;
    if (!size || size > MAX_PDB_SIZE || size > debug->embedded.length * MAX_DEFLATE_RATIO)
        return 0;
    struct sym_cursor packed = span_peek(debug->embedded, 0, MAX_PDB_SIZE);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    void *bytes = inflater ? malloc(size) : NULL;
    int error = bytes ? 0 : SYM_ENOMEM;
    if (bytes && !packed.failed &&
        !libdeflate_deflate_decompress(inflater, packed.bytes, packed.length, bytes, size, NULL))
        adopt(runtime, assembly, debug, bytes, size);
    else
        free(bytes);
    libdeflate_free_decompressor(inflater);
    return error;
}

static int open_path(struct runtime *runtime, struct assembly *assembly,
                     const struct pe_debug *debug, const char *path)
{
    char *bytes = NULL;
    size_t size = 0;
    uint64_t changed_ns;
    int error = runtime->target.host->load_file(runtime->target.process, path, MAX_PDB_SIZE, &bytes,
                                                &size, &changed_ns);
    if (!error || error == SYM_ELIMIT || error == SYM_ETRUNCATED)
        adopt(runtime, assembly, debug, bytes, size);
    return error == SYM_ENOMEM ? error : 0;
}

/* The PDB keeps the name that the compiler gave it, perhaps on Windows. An assembly in a
 * single-file program has it beside that program. */
static int open_beside(struct runtime *runtime, struct assembly *assembly,
                       const struct pe_debug *debug)
{
    const char *neighbour = assembly->path ? assembly->path : runtime->path;
    const char *name = sym_base_name(debug->path), *backslash = strrchr(name, '\\');
    char buffer[PATH_MAX];
    struct sym_text path = sym_text_in(buffer, sizeof buffer);
    sym_text_add_bytes(&path, neighbour, (size_t)(sym_base_name(neighbour) - neighbour));
    sym_text_add(&path, backslash ? backslash + 1 : name);
    return path.overflowed ? 0 : open_path(runtime, assembly, debug, buffer);
}

int lines_open_pdb(struct runtime *runtime, struct assembly *assembly)
{
    if (assembly->pdb_sought || assembly->emitted || assembly->reason)
        return 0;
    struct pe_debug debug;
    pe_read_debug(&assembly->pe, &debug);
    int error = 0;
    if (debug.has_id && debug.embedded.length)
        error = open_embedded(runtime, assembly, &debug);
    if (!error && !assembly->pdb_bytes && debug.has_id && debug.path)
        error = open_beside(runtime, assembly, &debug);
    assembly->pdb_sought = !error;
    return error;
}

static uint64_t skip_extras(struct sym_reader *reader, const struct layout *layout, uint64_t info)
{
    uint8_t flags = sym_read_u8(reader, info++);
    sym_reader_require(reader, flags <= (HAS_PATCHPOINTS | HAS_RICH_INFO));
    if (flags & HAS_PATCHPOINTS)
        info += layout->patchpoints.size +
                4 * (uint64_t)sym_read_u32(reader, info + layout->patchpoints.local_count);
    if (flags & HAS_RICH_INFO)
        info += 4 + (uint64_t)sym_read_u32(reader, info);
    return info;
}

static int find_jit_offset(const struct runtime *runtime, struct compilation *method,
                           const struct code *code, uint32_t native_offset, uint32_t *il_offset)
{
    struct sym_reader reader = runtime_reader(runtime);
    const struct layout *layout = &runtime->layout;
    uint64_t offset;
    uint32_t size;
    uint8_t header[MAX_DEBUG_HEADER_SIZE];
    uint64_t info = skip_extras(
        &reader, layout, sym_read_nonnull(&reader, code->header + layout->code_header.debug_info));
    struct sym_cursor sizes = sym_read_some(&reader, info, header, sizeof header);
    if (!debug_info_find_bounds(sizes, &offset, &size) || size > MAX_BOUNDS_SIZE)
        return SYM_ENOENT;
    uint32_t before = debug_info_rewritten_size(sizes);
    uint8_t *bounds = before > MAX_BOUNDS_SIZE ? NULL : malloc(before + size);
    if (!bounds)
        return before > MAX_BOUNDS_SIZE ? SYM_ENOENT : SYM_ENOMEM;
    bool read = sym_read_bytes(&reader, info + offset - before, bounds, before + size);
    if (read && !method->il_checked) {
        /* The two are equal unless the profiler gave a map back to the original IL. */
        bool remapped = before && (before != size || memcmp(bounds, bounds + size, size) != 0);
        method->il_rewritten =
            !remapped && il_may_be_rewritten(runtime, method->module, method->row);
        method->il_checked = true;
    }
    bool found = read && !method->il_rewritten &&
                 debug_info_il_offset(sym_cursor_of(bounds + before, size), layout->bounds_format,
                                      native_offset, il_offset);
    free(bounds);
    return found ? 0 : SYM_ENOENT;
}

int lines_find(const struct runtime *runtime, const struct assembly *assembly,
               struct compilation *method, const struct code *code, uint64_t address,
               struct source_position *position, uint32_t *flags)
{
    uint32_t native_offset = (uint32_t)(address - code->start), il_offset = IL_OFFSET_UNKNOWN;
    int unmapped =
        code->precompiled
            ? !ready_to_run_il_offset(code->precompiled, (uint32_t)(code->start - code->base),
                                      native_offset, &il_offset)
            : find_jit_offset(runtime, method, code, native_offset, &il_offset);
    if (unmapped == SYM_ENOMEM)
        return unmapped;
    bool unknown = unmapped && il_offset == IL_OFFSET_UNKNOWN;
    if (!pdb_find_position(&assembly->pdb, method->row, unknown ? 0 : il_offset, position))
        return SYM_EFORMAT;
    if (unknown)
        position->line = 0;
    /* What the compiler inlined is tied to no statement, and mostly follows the one that calls it.
     */
    struct source_position last;
    if (unmapped && position->line &&
        (!pdb_find_position(&assembly->pdb, method->row, IL_OFFSET_LAST, &last) ||
         last.follows_other_lines))
        *flags |= SYM_FRAME_APPROXIMATE;
    return 0;
}
