#include "inputs/locator.h"

#include "cli/messages.h"
#include "cli/writer.h"
#include "inputs/lines.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct locator_options, name)

const struct option_spec locator_option_specs[] = {
    {'e', "exe", "ELF", OPTION_STRING, FIELD(elf), "addresses are this file's, as for addr2line"},
    {'p', "pid", "PID", OPTION_NUMBER, FIELD(pid), "addresses are in this running process"},
    {0, "maps", "FILE", OPTION_STRING, FIELD(maps), "addresses are in this saved /proc/PID/maps"},
    {0, "perf-map", "FILE", OPTION_STRING, FIELD(perf_map),
     "a perf map or jitdump that names generated code"},
    {0, "return-addresses", NULL, OPTION_FLAG, FIELD(return_addresses),
     "bare addresses follow calls: name the calls"},
    {0},
};

static int explain_elf_error(const char *path, int error)
{
    struct stat status;
    if (!stat(path, &status) && !S_ISREG(status.st_mode))
        return message_error("%s is not a regular file; give -e the path of a program or library",
                             path);
    switch (error) {
    case SYM_ENOMEM:
        return message_out_of_memory();
    case SYM_ENOENT:
        return message_error("no such file: %s; give -e the path of a program or library", path);
    case SYM_EPERM:
        return message_error("no permission to read %s; run as its owner, or as root (sudo)", path);
    case SYM_EFORMAT:
        return message_error("%s is not an ELF file; give -e the program or library itself, not a "
                             "script or an archive",
                             path);
    case SYM_ETRUNCATED:
        return message_error("%s is truncated; copy or build it again", path);
    default:
        return message_error("cannot use %s: %s; give -e a whole ELF program or library", path,
                             sym_strerror(error));
    }
}

static int open_elf(struct locator *locator, const char *path, const char *sysroot)
{
    struct sym_object_options options = {.size = sizeof options, .path = path};
    options.root = path[0] == '/' ? sysroot : NULL;
    int error = sym_object_open(locator->context, &options, &locator->object);
    if (error == SYM_ENOENT && options.root) {
        options.root = NULL;
        error = sym_object_open(locator->context, &options, &locator->object);
        if (!error && strncmp(path, sysroot, strlen(sysroot)) != 0)
            message_warning("%s is not under --sysroot, so this machine's file is used", path);
    }
    return error ? explain_elf_error(path, error) : STATUS_OK;
}

static int read_maps(sym_process *process, const char *path)
{
    struct lines *lines = lines_open(path, (struct source_idle){0});
    if (!lines)
        return STATUS_FAILED;
    struct writer text = {0};
    struct line line;
    int more;
    while ((more = lines_next(lines, &line)) > 0) {
        write_string(&text, line.text + strspn(line.text, " \t>"));
        write_char(&text, '\n');
    }
    lines_close(lines);
    int error = text.error    ? SYM_ENOMEM
                : text.length ? sym_process_map_text(process, text.bytes, text.length)
                              : SYM_EFORMAT;
    writer_free(&text);
    if (more < 0)
        return STATUS_FAILED;
    if (error == SYM_ENOMEM)
        return message_out_of_memory();
    if (error)
        return message_error("%s holds no mappings; give --maps a copy of /proc/PID/maps, made "
                             "with cat while the process ran",
                             path);
    return STATUS_OK;
}

static int open_process(struct locator *locator, const struct locator_options *options,
                        const char *sysroot)
{
    if (options->perf_map && access(options->perf_map, R_OK))
        return message_error("cannot read %s: %s; check the path given to --perf-map",
                             options->perf_map, strerror(errno));
    struct sym_process_options process_options = {
        .size = sizeof process_options,
        .pid = options->pid,
        .flags = options->maps || !options->pid ? SYM_PROCESS_OFFLINE : 0,
        .root = sysroot,
        .perf_map = options->perf_map,
    };
    int error = sym_process_create(locator->context, &process_options, &locator->process);
    if (error) {
        locator->process = NULL;
        return message_process_error(options->pid, error);
    }
    return options->maps ? read_maps(locator->process, options->maps) : STATUS_OK;
}

int locator_open(struct locator *locator, sym_context *context,
                 const struct locator_options *options, const char *sysroot)
{
    *locator = (struct locator){.context = context, .return_addresses = options->return_addresses};
    int status = options->elf ? open_elf(locator, options->elf, sysroot) : STATUS_OK;
    if (!status && (options->pid || options->maps || options->perf_map))
        status = open_process(locator, options, sysroot);
    return status;
}

void locator_close(struct locator *locator)
{
    if (locator->process)
        sym_process_destroy(locator->process);
    locator->process = NULL;
}

/* A 64-bit kernel has the upper half of the address space. */
static uint32_t space_of_bare(const struct locator *locator, uint64_t value)
{
    return locator->object ? SYM_SPACE_ELF : value >> 63 ? SYM_SPACE_KERNEL : SYM_SPACE_ABSOLUTE;
}

int locator_find(const struct locator *locator, const struct reference *reference, sym_stack *stack)
{
    struct sym_address address = {
        .size = sizeof address,
        .value = reference->value,
        .space = reference->space,
        .kind = reference->kind,
    };
    if (reference->bare) {
        address.space = space_of_bare(locator, reference->value);
        address.kind = locator->return_addresses ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT;
    }
    bool in_file = address.space == SYM_SPACE_ELF || address.space == SYM_SPACE_FILE;
    if (in_file ? !locator->object : address.space == SYM_SPACE_ABSOLUTE && !locator->process)
        return SYM_ENOENT;
    address.object = in_file ? locator->object : 0;
    return sym_locate(locator->context, locator->process, &address, stack);
}
