#include "formats/perf/kernel.h"

#include "cli/messages.h"
#include "formats/perf/here.h"

#include <libsym/kit/text.h>
#include <unistd.h>

#define IMAGE_PREFIX "[kernel.kallsyms]"
#define PAGE 4096
#define UNREGISTERED 1
#define LONGEST_MODULE 128

static void forget_frames(struct recorded_kernel *kernel)
{
    for (size_t i = 0; i < SYM_COUNT(kernel->runs); i++)
        sym_map_free(&kernel->runs[i]);
}

void recorded_kernel_free(struct recorded_kernel *kernel)
{
    forget_frames(kernel);
    sym_stack_destroy(kernel->scratch);
    symbols_close(&kernel->list);
    sym_vector_free(&kernel->modules);
    sym_vector_free(&kernel->programs);
    sym_arena_free(&kernel->names);
}

static void put_range(struct recorded_kernel *kernel, range_list *ranges, uint64_t start,
                      uint64_t end, const char *name)
{
    char *copy = name ? sym_arena_string(&kernel->names, name) : NULL;
    if ((name && !copy) || !ranges_put(ranges, (struct range){start, end, start, copy}))
        kernel->stack->import->error = SYM_ENOMEM;
    forget_frames(kernel);
}

/* kallsyms spells ".../snd-pcm.ko.xz" as "[snd_pcm]". False for any other file than a module. */
static bool spell_module(const char *path, char name[static LONGEST_MODULE])
{
    const char *file = sym_base_name(path);
    if (*file != '[' && !strstr(file, ".ko"))
        return false;
    file += *file == '[';
    snprintf(name, LONGEST_MODULE, "[%.*s]", (int)strcspn(file, ".]"), file);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return true;
}

void recorded_kernel_map(struct recorded_kernel *kernel, const struct sym_mapping *mapping)
{
    if (sym_starts_with(mapping->path, IMAGE_PREFIX)) {
        snprintf(kernel->anchor, sizeof kernel->anchor, "%s", mapping->path + strlen(IMAGE_PREFIX));
        kernel->anchor_address = *kernel->anchor ? mapping->offset : 0;
        if (mapping->build_id)
            kernel->header->kernel_build_id = sym_arena_string(&kernel->names, mapping->build_id);
        return;
    }
    char name[LONGEST_MODULE];
    if (spell_module(mapping->path, name))
        put_range(kernel, &kernel->modules, mapping->start, mapping->end, name);
}

void recorded_kernel_change(struct recorded_kernel *kernel, const struct sym_perf_record *record)
{
    struct sym_cursor body = sym_cursor_of(record->bytes, record->length);
    sym_cursor_take(&body, RECORD_HEADER_SIZE);
    uint64_t start = sym_cursor_u64(&body), length = sym_cursor_u32(&body);
    sym_cursor_u16(&body);
    bool gone = sym_cursor_u16(&body) & UNREGISTERED;
    const char *name = sym_cursor_string(&body);
    if (name)
        put_range(kernel, &kernel->programs, start, start + length, gone ? NULL : name);
}

/* Leaves the frames in the scratch stack, and returns the outermost. */
static const struct sym_frame *look_up(struct recorded_kernel *kernel, struct sym_address address)
{
    address.size = sizeof address;
    address.space = SYM_SPACE_KERNEL;
    return printed_look_up(kernel->list.context, &address, kernel->scratch);
}

static bool anchor_agrees(struct recorded_kernel *kernel)
{
    struct sym_address anchor = {sizeof anchor, .symbol = kernel->anchor,
                                 .space = SYM_SPACE_KERNEL};
    struct sym_address recorded = {sizeof recorded, kernel->anchor_address,
                                   .space = SYM_SPACE_KERNEL};
    /* With vmlinux, a location is not the address itself, so both take the same road. */
    struct sym_location places[2];
    const struct sym_address *addresses[] = {&anchor, &recorded};
    for (size_t i = 0; i < SYM_COUNT(places); i++) {
        size_t count;
        if (sym_locate(kernel->list.context, NULL, addresses[i], kernel->scratch))
            return false;
        const struct sym_location *found = sym_stack_locations(kernel->scratch, &count);
        if (!count)
            return false;
        places[i] = *found;
    }
    return places[0].value == places[1].value && places[0].object == places[1].object;
}

static bool try_list(struct recorded_kernel *kernel, const char *path)
{
    struct symbol_options options = *kernel->stack->import->symbols;
    options.kallsyms = path;
    options.plugins = (struct option_strings){0};
    if (access(path, R_OK) || symbols_open(&kernel->list, &options))
        return false;
    if (kernel->anchor_address ? anchor_agrees(kernel) : kernel->list_given)
        return true;
    symbols_close(&kernel->list);
    return false;
}

static bool try_cached_list(struct recorded_kernel *kernel)
{
    const char *id = kernel->header->kernel_build_id;
    char cache[PATH_MAX], path[PATH_MAX + 96];
    if (!id || strlen(id) <= 2 || !here_find_build_id_cache(cache))
        return false;
    snprintf(path, sizeof path, "%s/.build-id/%.2s/%s/kallsyms", cache, id, id + 2);
    return try_list(kernel, path);
}

static void seek_list(struct recorded_kernel *kernel)
{
    struct import *import = kernel->stack->import;
    const char *given = import->symbols->kallsyms;
    kernel->list_sought = true;
    kernel->list_given = given;
    if (sym_stack_create(&kernel->scratch)) {
        import->error = SYM_ENOMEM;
    } else if (given) {
        if (!try_list(kernel, given))
            message_warning("%s does not have %s where %s does, so kernel frames have no names; "
                            "give a copy of /proc/kallsyms that root made in the recorded boot",
                            given, kernel->anchor, import->name);
    } else if (kernel->anchor_address && !try_cached_list(kernel) &&
               here_runs_kernel(kernel->header)) {
        try_list(kernel, "/proc/kallsyms");
    }
}

static bool is_of_module(const struct sym_frame *frame, const char *module)
{
    char name[LONGEST_MODULE];
    return frame && frame->function && frame->module && spell_module(frame->module, name) &&
           !strcmp(name, module);
}

/* A module may have been loaded again elsewhere, between the recording and the list. */
static bool list_places_module(struct recorded_kernel *kernel, const struct range *module)
{
    return is_of_module(look_up(kernel, (struct sym_address){.value = module->base + PAGE - 1}),
                        module->owner) &&
           !is_of_module(look_up(kernel, (struct sym_address){.value = module->base - 1}),
                         module->owner);
}

static bool list_names(struct recorded_kernel *kernel, const struct range *module, uint64_t address,
                       bool returns)
{
    if (!kernel->list_sought)
        seek_list(kernel);
    if (!kernel->list.context || (module && !list_places_module(kernel, module)))
        return false;
    const struct sym_frame *frame = look_up(
        kernel, (struct sym_address){.value = address,
                                     .kind = returns ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT});
    if (!frame || !frame->function)
        return false;
    if (module)
        return is_of_module(frame, module->owner);
    char name[LONGEST_MODULE];
    bool in_image =
        !frame->module || !spell_module(frame->module, name) || !strcmp(name, "[kernel]");
    return in_image || kernel->list_given;
}

static void push_new(struct recorded_kernel *kernel, uint64_t address, bool returns)
{
    const struct range *program = ranges_find(&kernel->programs, address - returns);
    const struct range *module = ranges_find(&kernel->modules, address - returns);
    struct sym_frame frame = kernel_frame(address);
    if (program) {
        frame.function = program->owner;
        frame.module = sym_starts_with(frame.function, "bpf_") ? "[bpf]" : frame.module;
        frame.reason = SYM_REASON_NONE;
    } else if (list_names(kernel, module, address, returns)) {
        printed_push_resolved(kernel->stack, kernel->scratch, 0);
        return;
    } else if (module) {
        frame.module = module->owner;
    }
    printed_push(kernel->stack, &frame);
}

void recorded_kernel_push(struct recorded_kernel *kernel, uint64_t address, bool returns)
{
    size_t before = kernel->stack->frames.count;
    if (printed_recall(kernel->stack, &kernel->runs[returns], address))
        return;
    push_new(kernel, address, returns);
    printed_remember(kernel->stack, &kernel->runs[returns], address, before);
}
