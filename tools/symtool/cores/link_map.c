#include "cores/link_map.h"

#include "cli/messages.h"
#include "cores/image.h"

#include <fcntl.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LIBRARIES 4096
#define MAX_DYNAMIC_TAGS 4096

/* The public part of struct link_map. */
struct link {
    uint64_t bias, name, dynamic, next;
};

/* The path may be the core's own choice, and merely opening a device can set it off. */
static int open_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) || !S_ISREG(status.st_mode)
               ? SYM_ENOENT
               : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int core_open_file(struct core *core, const char *path, bool own)
{
    int fd = own ? open_regular(path) : sym_process_open_file(core->process, path);
    /* The library would look inside the root, but knows an open module again by its build ID. */
    struct sym_object_options options = {.size = sizeof options, .path = path};
    uint32_t object;
    if (own)
        sym_object_open(core->context, &options, &object);
    if (fd >= 0 && !sym_vector_push(&core->descriptors, fd)) {
        close(fd);
        return SYM_ENOMEM;
    }
    return fd;
}

static const char *read_path(struct core *core, uint64_t address, char path[PATH_MAX])
{
    path[core_read(core, address, path, PATH_MAX - 1)] = '\0';
    return path;
}

static bool add_segments(struct core *core, const char *path, int fd, const struct image *image,
                         uint64_t bias)
{
    path = sym_arena_string(&core->paths, path);
    for (size_t i = 0; path && i < image->file.e_phnum; i++) {
        const Elf64_Phdr *load = &image->headers[i];
        uint64_t start = bias + load->p_vaddr, before = start % CORE_PAGE;
        uint64_t end = (start + load->p_filesz + CORE_PAGE - 1) / CORE_PAGE * CORE_PAGE;
        struct core_mapping mapping = {start - before, end, load->p_offset - before, path, fd};
        if (load->p_type == PT_LOAD && mapping.start < end &&
            !sym_vector_push(&core->mappings, mapping))
            return false;
    }
    sym_vector_sort(&core->mappings, sym_compare_keys);
    return path != NULL;
}

/* DT_DEBUG points to a struct r_debug, whose second word is the list. */
static uint64_t first_link(struct core *core, uint64_t dynamic)
{
    Elf64_Dyn tag;
    uint64_t link = 0;
    for (size_t i = 0; i < MAX_DYNAMIC_TAGS; i++) {
        if (core_read(core, dynamic + i * sizeof tag, &tag, sizeof tag) != sizeof tag || !tag.d_tag)
            break;
        if (tag.d_tag == DT_DEBUG)
            return core_read(core, tag.d_un.d_ptr + 8, &link, sizeof link) == sizeof link ? link
                                                                                          : 0;
    }
    return 0;
}

static bool add_libraries(struct core *core, uint64_t address)
{
    struct link link;
    for (size_t i = 0; address && i < MAX_LIBRARIES; i++, address = link.next) {
        char path[PATH_MAX];
        if (core_read(core, address, &link, sizeof link) != sizeof link)
            break;
        /* The program's entry has no name, and the vDSO's no folder. */
        if (!strchr(read_path(core, link.name, path), '/'))
            continue;
        struct image image;
        int fd = core_open_file(core, path, false);
        const Elf64_Phdr *dynamic =
            image_read(&image, fd) ? image_header(&image, PT_DYNAMIC) : NULL;
        if (!dynamic || link.bias + dynamic->p_vaddr != link.dynamic)
            message_warning("%s is %s; give the root that holds it with --sysroot", path,
                            fd < 0 ? "missing" : "not the library that was loaded");
        else if (!add_segments(core, path, fd, &image, link.bias))
            return false;
    }
    return true;
}

int link_map_read(struct core *core, const char *program)
{
    char own_name[PATH_MAX];
    const char *path = program ? program : read_path(core, core->program_name, own_name);
    struct image image;
    int fd = core_open_file(core, path, program != NULL);
    if (fd < 0 && !program) /* an emulator's program is a path of its host's */
        fd = core_open_file(core, path, true);
    if (!image_read(&image, fd))
        return message_error("%s doesn't list its files, and its program %s can't be read; name it "
                             "with -e",
                             core->path, path);
    uint64_t bias = core->entry - image.file.e_entry;
    const Elf64_Phdr *load = image_header(&image, PT_LOAD);
    if (!load || bias % CORE_PAGE ||
        bias + load->p_vaddr - load->p_offset + image.file.e_phoff != core->program_headers)
        return message_error("%s is not the program that dumped %s; name that one with -e", path,
                             core->path);
    const Elf64_Phdr *dynamic = image_header(&image, PT_DYNAMIC);
    if (!add_segments(core, path, fd, &image, bias) ||
        (dynamic && !add_libraries(core, first_link(core, bias + dynamic->p_vaddr))))
        return message_out_of_memory();
    return STATUS_OK;
}
