#include "formats/read/chains.h"

#include "cli/messages.h"
#include "cli/unverified.h"
#include "formats/read/printed.h"

#include <libsym/kit/maps.h>
#include <libsym/kit/text.h>

#define MOST_MAPPINGS 100000
#define MOST_ALLOCATOR_FRAMES 24

uint32_t chains_number(struct chains *chains)
{
    uint32_t id = intern(&chains->distinct, chains->addresses.items ?: (const void *)"",
                         chains->addresses.count * sizeof(uint64_t));
    chains->addresses.count = 0;
    if (id == NO_ID)
        chains->import->error = SYM_ENOMEM;
    return id;
}

void chains_add(struct chains *chains, struct chain_sample sample)
{
    if (sample.count && !sym_vector_push(&chains->samples, sample))
        chains->import->error = SYM_ENOMEM;
}

static bool create_process(struct chains *chains)
{
    struct import *import = chains->import;
    struct sym_process_options options = {
        .size = sizeof options, .flags = SYM_PROCESS_OFFLINE, .root = import->symbols->sysroot};
    if (!chains->process && !import->error)
        import->error = sym_process_create(import->context, &options, &chains->process);
    return !import->error;
}

bool chains_map(struct chains *chains, const char *line)
{
    struct import *import = chains->import;
    struct sym_mapping mapping;
    if (!sym_parse_mapping(line, &mapping))
        return false;
    if (!create_process(chains) || !mapping.path || ++chains->mappings > MOST_MAPPINGS)
        return true;
    if (mapping.flags & SYM_MAPPING_EXECUTABLE && *mapping.path == '/') {
        if (!chains->program && !(chains->program = strdup(sym_base_name(mapping.path))))
            import->error = SYM_ENOMEM;
        if (!import->symbols->sysroot && !file_is_as_mapped(&mapping, &import->saved))
            mapping.flags |= SYM_MAPPING_UNVERIFIED;
    }
    mapping.inode = mapping.device = 0; /* a copy of the file has others */
    if (sym_process_map(chains->process, &mapping) == SYM_ENOMEM)
        import->error = SYM_ENOMEM;
    return true;
}

static bool is_allocators(const struct sym_frame *frame)
{
    static const char *const names[] = {
        "malloc", "calloc",  "realloc", "posix_memalign", "memalign",      "aligned_alloc",
        "valloc", "mallocx", "rallocx", "operator new",   "operator new[]"};
    static const char *const prefixes[] = {"je_",        "_rjem_",     "prof_backtrace",
                                           "tc_malloc",  "tc_new",     "tc_calloc",
                                           "tc_realloc", "tcmalloc::", "MallocHook"};
    const char *module = frame->module ? sym_base_name(frame->module) : "";
    if (sym_starts_with(module, "libjemalloc") || sym_starts_with(module, "libtcmalloc"))
        return true;
    for (size_t i = 0; frame->function && i < SYM_COUNT(names); i++)
        if (!strcmp(frame->function, names[i]))
            return true;
    for (size_t i = 0; frame->function && i < SYM_COUNT(prefixes); i++)
        if (sym_starts_with(frame->function, prefixes[i]))
            return true;
    return false;
}

/* How many of the first frames are the allocator's, which would otherwise own every byte. */
static size_t count_allocator_frames(const sym_stack *stack)
{
    size_t count = 0, total = sym_stack_frame_count(stack);
    for (size_t i = 0; i + 1 < total && sym_stack_frame(stack, i)->location < MOST_ALLOCATOR_FRAMES;
         i++)
        if (is_allocators(sym_stack_frame(stack, i)) &&
            sym_stack_frame(stack, i + 1)->kind != SYM_KIND_GAP)
            count = i + 1;
    return count;
}

/* Gives the profile's number for the chain's stack. */
static uint32_t name_chain(struct chains *chains, struct printed_stack *named, uint32_t chain)
{
    struct import *import = chains->import;
    const struct interned *addresses = &chains->distinct.entries.items[chain];
    struct sym_sample sample = {.size = sizeof sample,
                                .user_chain = addresses->bytes,
                                .user_count = addresses->length / sizeof(uint64_t)};
    size_t count;
    if ((import->error = sym_unwind(chains->process, &sample, named->resolved)))
        return NO_ID;
    const struct sym_location *locations = sym_stack_locations(named->resolved, &count);
    if ((import->error = sym_resolve(import->context, locations, count, named->resolved)))
        return NO_ID;
    size_t i = chains->is_of_heap ? count_allocator_frames(named->resolved) : 0;
    for (const struct sym_frame *frame; (frame = sym_stack_frame(named->resolved, i)); i++) {
        printed_push(named, frame);
        if (frame->function && frame->flags & SYM_FRAME_GUESSED && !chains->warned_of_files) {
            warn_of_unverified_file(import->name, frame->module ?: "a file");
            chains->warned_of_files = true;
        }
    }
    return printed_number(named);
}

static void add_samples(struct chains *chains, struct printed_stack *named, uint32_t *stacks)
{
    struct import *import = chains->import;
    for (size_t i = 0; i < chains->samples.count && !import->error; i++) {
        const struct chain_sample *held = &chains->samples.items[i];
        if (!stacks[held->chain])
            stacks[held->chain] = name_chain(chains, named, held->chain) + 1;
        struct sample sample = {
            .origin = {.labels = {[LABEL_PROCESS] = chains->program,
                                  [LABEL_EVENT] = held->event,
                                  [LABEL_UNIT] = held->unit},
                       .flags = held->is_estimate ? ORIGIN_ESTIMATED : 0},
            .count = held->count,
            .weight_ns = held->weight_ns,
            .weight = held->unit ? held->count : 0,
        };
        if (!import->error)
            import->error = profile_add_numbered(import->profile, &sample, stacks[held->chain] - 1);
        import->percent = (int)(100 * i / chains->samples.count);
        import_show_progress(import);
    }
}

void chains_close(struct chains *chains, bool complete)
{
    struct import *import = chains->import;
    struct printed_stack named = {import};
    uint32_t *stacks = calloc(chains->distinct.entries.count + 1, sizeof *stacks);
    if (complete && !chains->program && chains->samples.count)
        message_warning(
            "%s ends without its list of mapped files, so its frames have no names; get "
            "a whole copy",
            import->name);
    if (!stacks || sym_stack_create(&named.resolved))
        import->error = SYM_ENOMEM;
    else if (complete && create_process(chains))
        add_samples(chains, &named, stacks);
    free(stacks);
    printed_stack_free(&named);
    sym_process_destroy(chains->process);
    sym_vector_free(&chains->addresses);
    intern_table_free(&chains->distinct);
    sym_vector_free(&chains->samples);
    free(chains->program);
}
