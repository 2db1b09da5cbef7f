#include "resolve/locator.h"

#include "cli/unverified.h"
#include "formats/text/lines.h"
#include "formats/text/prefixes.h"
#include "formats/text/scan.h"

#include <errno.h>
#include <stdio.h>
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

static int explain_elf_error(const char *option, const char *path, int error)
{
    struct stat status;
    if (!stat(path, &status) && !S_ISREG(status.st_mode))
        return message_error("%s is not a regular file; give %s the path of a program or library",
                             path, option);
    switch (error) {
    case SYM_ENOMEM:
        return message_out_of_memory();
    case SYM_ENOENT:
        return message_error("no such file: %s; give %s the path of a program or library", path,
                             option);
    case SYM_EPERM:
        return message_error("no permission to read %s; run as its owner, or as root (sudo)", path);
    case SYM_EFORMAT:
        return message_error("%s is not an ELF file; give %s the program or library itself, not a "
                             "script or an archive",
                             path, option);
    case SYM_ETRUNCATED:
        return message_error("%s is truncated; copy or build it again", path);
    default:
        return message_error("cannot use %s: %s; give %s a whole ELF program or library", path,
                             sym_strerror(error), option);
    }
}

static int open_elf(struct locator *locator, const char *path, const char *sysroot)
{
    const char *root = path[0] == '/' ? sysroot : NULL;
    int error;
    locator->binaries.given = binaries_open(&locator->binaries, root, path, &error);
    if (error == SYM_ENOENT && root) {
        locator->binaries.given = binaries_open(&locator->binaries, NULL, path, &error);
        if (!error && strncmp(path, sysroot, strlen(sysroot)) != 0)
            message_warning("%s is not under --sysroot, so this machine's file is used", path);
    }
    return error ? explain_elf_error("-e", path, error) : STATUS_OK;
}

static int read_maps(struct listing *listing, const char *path)
{
    struct lines *lines = lines_open(path, (struct source_idle){0});
    if (!lines)
        return STATUS_FAILED;
    struct stat status;
    if (!stat(path, &status) && S_ISREG(status.st_mode))
        listing->saved = status.st_mtim;
    struct line line;
    struct sym_mapping mapping;
    int more = 0, error = 0;
    while (!error && (more = lines_next(lines, &line)) > 0)
        if (listing_parse(skip_blanks(prefixes_skip(line.text)), &mapping))
            error = listing_add(listing, &mapping);
    lines_close(lines);
    if (error || more < 0)
        return error ? message_out_of_memory() : STATUS_FAILED;
    if (!listing->count)
        return message_error("%s holds no mappings; give --maps a copy of /proc/PID/maps, made "
                             "with cat while the process ran",
                             path);
    return STATUS_OK;
}

static int create_process(const struct locator *locator, bool live, struct listing *listing)
{
    struct sym_process_options options = {
        .size = sizeof options,
        .pid = locator->options->pid,
        .flags = live ? 0 : SYM_PROCESS_OFFLINE,
        .root = locator->symbols->sysroot,
        .perf_map = locator->options->perf_map,
    };
    listing->has_root = options.root != NULL;
    return sym_process_create(locator->context, &options, &listing->process);
}

static int open_process(struct locator *locator, const struct locator_options *options)
{
    if (options->perf_map && access(options->perf_map, R_OK))
        return message_error("cannot read %s: %s; check the path given to --perf-map",
                             options->perf_map, strerror(errno));
    bool live = options->pid && !options->maps;
    int error = create_process(locator, live, &locator->given);
    if (error)
        return message_process_error(options->pid, error);
    if (live && !locator->binaries.root) {
        snprintf(locator->live_root, sizeof locator->live_root, "/proc/%d/root", options->pid);
        locator->binaries.root = locator->live_root;
        locator->binaries.root_is_live = true;
    }
    return options->maps ? read_maps(&locator->given, options->maps) : STATUS_OK;
}

int locator_open(struct locator *locator, sym_context *context,
                 const struct locator_options *options, const struct symbol_options *symbols)
{
    *locator = (struct locator){
        .context = context,
        .options = options,
        .symbols = symbols,
        .binaries = {context, symbols->sysroot, symbols->debug_dirs.items},
    };
    int status = options->elf ? open_elf(locator, options->elf, symbols->sysroot) : STATUS_OK;
    if (!status && symbols->vmlinux) {
        int error;
        locator->vmlinux = binaries_open(&locator->binaries, NULL, symbols->vmlinux, &error);
        status = error ? explain_elf_error("--vmlinux", symbols->vmlinux, error) : STATUS_OK;
    }
    if (!status && (options->pid || options->maps || options->perf_map))
        status = open_process(locator, options);
    return status;
}

void locator_close(struct locator *locator)
{
    listing_clear(&locator->given);
    listing_clear(&locator->quoted);
    binaries_free(&locator->binaries);
}

bool locator_has_mappings(const struct locator *locator)
{
    return locator->options->pid || locator->options->maps;
}

int locator_add_mapping(struct locator *locator, const struct sym_mapping *mapping)
{
    int error = locator->quoted.process ? 0 : create_process(locator, false, &locator->quoted);
    return error ? error : listing_add(&locator->quoted, mapping);
}

struct listing *locator_listing(struct locator *locator)
{
    return locator_has_mappings(locator) || !locator->quoted.process ? &locator->given
                                                                     : &locator->quoted;
}

const struct listing *locator_files(struct locator *locator)
{
    struct listing *listing = locator_listing(locator);
    /* Listing a live process's modules reads them all, so it waits until a name needs it. */
    if (locator->options->pid && !locator->options->maps && !listing->files.count &&
        listing_read_process(listing))
        return NULL;
    return listing;
}

void locator_warn_of_unverified(struct locator *locator, const char *path)
{
    if (!locator->warned_of_unverified)
        warn_of_unverified_file("the input", path);
    locator->warned_of_unverified = true;
}

/* A 64-bit kernel has the upper half of the address space. */
int locator_find_absolute(struct locator *locator, uint64_t value, uint32_t kind, sym_stack *stack)
{
    struct sym_address address = {.size = sizeof address, .value = value, .kind = kind};
    sym_process *process = locator_listing(locator)->process;
    const struct binary *given = locator->binaries.given;
    bool mapped = locator_has_mappings(locator) || locator->quoted.process;
    if (value >> 63) {
        address.space = SYM_SPACE_KERNEL;
    } else if (!mapped && given && given->facts.fixed && elf_facts_is_code(&given->facts, value)) {
        address.space = SYM_SPACE_ELF;
        address.object = given->object;
    } else if (!process) {
        return SYM_ENOENT;
    }
    return sym_locate(locator->context, process, &address, stack);
}

static int warn_if_unverified(struct locator *locator, sym_stack *stack)
{
    size_t count;
    const struct sym_location *location = sym_stack_locations(stack, &count);
    if (!count || (location->flags & (SYM_FRAME_GUESSED | SYM_LOCATION_LINE)) != SYM_FRAME_GUESSED)
        return 0;
    int error = sym_resolve(locator->context, location, 1, stack);
    if (!error)
        locator_warn_of_unverified(locator, sym_stack_frame(stack, 0)->module ?: "a file");
    return error;
}

bool locator_may_be_code(struct locator *locator, uint64_t value, const sym_stack *stack)
{
    const struct binary *given = locator->binaries.given;
    if (given)
        return !given->facts.code_segments || elf_facts_is_code(&given->facts, value);
    size_t count;
    const struct sym_location *location = sym_stack_locations(stack, &count);
    if (!count || !location->object)
        return false;
    /* Any address of the kernel's half has an object, if only to give a reason. */
    sym_stack *named;
    if (!(value >> 63) || sym_stack_create(&named))
        return true;
    bool is_named =
        sym_resolve(locator->context, location, 1, named) || sym_stack_frame(named, 0)->function;
    sym_stack_destroy(named);
    return is_named;
}

int locator_find_bare(struct locator *locator, uint64_t value, sym_stack *stack)
{
    uint32_t kind = locator->options->return_addresses ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT;
    if (!locator->binaries.given) {
        int error = locator_find_absolute(locator, value, kind, stack);
        return error || locator->warned_of_unverified ? error : warn_if_unverified(locator, stack);
    }
    struct sym_address address = {.size = sizeof address,
                                  .value = value,
                                  .space = SYM_SPACE_ELF,
                                  .kind = kind,
                                  .object = locator->binaries.given->object};
    return sym_locate(locator->context, NULL, &address, stack);
}
