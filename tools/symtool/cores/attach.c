/* Reporting a core's mappings to the library, with each file checked against what the core kept. */
#include "cli/unverified.h"
#include "cores/image.h"
#include "cores/link_map.h"

#include <libsym/kit/map.h>
#include <libsym/kit/text.h>
#include <xxhash.h>

#define DELETED " (deleted)"

struct mapped_file {
    int fd;
    bool is_elf, checked, differs;
    bool unverified; /* it is used, though neither a build ID nor the user says that it ran */
    struct image image;
};

/* `first` is the file's lowest mapping. */
static void examine(struct core *core, const struct core_mapping *first, bool own,
                    struct mapped_file *file)
{
    char page[CORE_PAGE];
    size_t length = first->offset ? 0 : core_read_stored(core, first->start, page, sizeof page);
    bool deleted = sym_ends_with(first->path, DELETED);
    file->fd = first->fd >= 0 ? first->fd : core_open_file(core, first->path, own);
    struct image found;
    bool found_elf = image_read(&found, file->fd);
    file->checked = image_parse(&file->image, page, length);
    file->is_elf = file->checked || found_elf;
    if (!file->checked)
        file->image = found;
    /* What now has the path of a deleted file is another, unless a build ID says otherwise. */
    file->differs = file->checked ? !found_elf || !image_equal(&file->image, &found) : deleted;
    if (file->differs)
        file->fd = SYM_EMISMATCH;
    /* Two builds of a program often have the same headers. A file of data that the core holds is
     * not read. */
    bool held = !file->is_elf && core_read_stored(core, first->end - 1, page, 1);
    file->unverified = file->fd >= 0 && !own && !core->has_sysroot &&
                       !(file->checked && file->image.build_id[0]) && !held;
}

/* gcore leaves an unchanged mapping out whole, with its permissions. */
static uint32_t flags_of(const struct core *core, const struct core_mapping *mapping,
                         const struct mapped_file *file)
{
    const struct core_segment *segment = core_segment_at(core, mapping->start);
    if (segment)
        return segment->flags;
    for (size_t i = 0; file->is_elf && i < file->image.file.e_phnum; i++) {
        const Elf64_Phdr *load = &file->image.headers[i];
        if (load->p_type == PT_LOAD && (load->p_flags & PF_X) &&
            mapping->offset == load->p_offset / CORE_PAGE * CORE_PAGE &&
            mapping->end - mapping->start >= load->p_filesz)
            return SYM_MAPPING_EXECUTABLE;
    }
    return 0;
}

static int map_file(struct core *core, struct core_mapping *mapping, const struct mapped_file *file)
{
    mapping->fd = file->fd;
    struct sym_mapping event = {
        .size = sizeof event,
        .start = mapping->start,
        .end = mapping->end,
        .offset = mapping->offset,
        .path = mapping->path,
        .build_id = file->image.build_id[0] ? file->image.build_id : NULL,
        .flags = flags_of(core, mapping, file),
    };
    event.flags |= file->unverified ? SYM_MAPPING_UNVERIFIED : 0;
    /* No file has this inode, so the library uses none that it can't check by build ID. */
    if (file->differs && !(file->checked && event.build_id)) {
        event.build_id = NULL;
        event.inode = UINT64_MAX;
    }
    return sym_process_map(core->process, &event);
}

static int map_files(struct core *core, const char *program)
{
    struct sym_map files = {0};
    const char *unverified = NULL;
    size_t unchecked = 0;
    int error = 0;
    for (size_t i = 0; !error && i < core->mappings.count; i++) {
        struct core_mapping *mapping = &core->mappings.items[i];
        uint64_t key = XXH3_64bits(mapping->path, strlen(mapping->path));
        struct mapped_file *file = sym_map_get_pointer(&files, key);
        if (!file) {
            file = sym_arena_alloc(&core->paths, sizeof *file);
            if (!file || !sym_map_put_pointer(&files, key, file)) {
                error = SYM_ENOMEM;
                break;
            }
            examine(core, mapping, mapping->path == program, file);
            unchecked += file->is_elf && !file->checked;
            if (!unverified && file->unverified &&
                (file->is_elf || sym_ends_with(mapping->path, ".dll")))
                unverified = mapping->path;
        }
        error = map_file(core, mapping, file);
    }
    sym_map_free(&files);
    if (unverified)
        warn_of_unverified_file(core->path, unverified);
    else if (unchecked)
        message_warning("%s holds no build ID for %zu of its files; their names are right only if "
                        "they are the files that ran",
                        core->path, unchecked);
    return error;
}

static int map_segments(struct core *core)
{
    int error = 0;
    for (size_t i = 0; !error && i < core->segments.count; i++) {
        const struct core_segment *segment = &core->segments.items[i];
        struct sym_mapping event = {.size = sizeof event,
                                    .start = segment->start,
                                    .end = segment->end,
                                    .path = segment->start == core->vdso ? "[vdso]" : NULL,
                                    .flags = segment->flags};
        error = sym_process_map(core->process, &event);
    }
    return error;
}

static void rename_program(struct core *core, const char *program)
{
    const char *old = NULL;
    for (size_t i = 0; i < core->mappings.count; i++)
        if (core->mappings.items[i].start <= core->entry &&
            core->entry < core->mappings.items[i].end)
            old = core->mappings.items[i].path;
    for (size_t i = 0; old && i < core->mappings.count; i++)
        if (!strcmp(core->mappings.items[i].path, old))
            core->mappings.items[i].path = program;
}

int core_attach(struct core *core, sym_context *context, const char *sysroot, const char *program)
{
    struct sym_process_options options = {.size = sizeof options,
                                          .pid = core->pid,
                                          .flags = SYM_PROCESS_OFFLINE,
                                          .arch = core->arch,
                                          .root = sysroot,
                                          .read = core_read,
                                          .user = core};
    core->context = context;
    core->has_sysroot = sysroot != NULL;
    int error = sym_process_create(context, &options, &core->process);
    if (!error && !core->mappings.count) {
        int status = link_map_read(core, program);
        if (status)
            return status;
    }
    if (program)
        rename_program(core, program);
    if (!error)
        error = map_segments(core);
    if (!error)
        error = map_files(core, program);
    return error
               ? message_error("can't read the mappings of %s: %s", core->path, sym_strerror(error))
               : STATUS_OK;
}
