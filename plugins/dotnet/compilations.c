/* Most code lives as long as its process, and is cached for good. The code of dynamic methods and
 * collectible assemblies does not: between a sample and its unwinding it may be freed, and other
 * code put in its place, and the runtime keeps no record of when.
 *
 * So such a method is certain only if it was seen both before the sample and after it. One that is
 * first seen after the sample is flagged as late, and if the process shows any sign of freeing code
 * it is not named at all. */
#include "compilations.h"

#include "assemblies.h"
#include "async.h"
#include "methods.h"
#include "ranges.h"

#include <xxhash.h>

/* Where code has been replaced, the same method may come and go between two looks at it. It has to
 * stay this long before it is believed. */
#define SETTLING_NS 500000000U
#define MAX_SURVEYED 512

/* Names alone would take another compilation of the same method for this one. */
static bool identify(const struct runtime *runtime, uint64_t header,
                     const struct method_names *names, uint64_t *identity)
{
    uint8_t bytes[128];
    size_t length = SYM_MIN(runtime->layout.code_header.functions + sizeof(struct runtime_function),
                            sizeof bytes);
    struct sym_reader reader = runtime_reader(runtime);
    if (!sym_read_bytes(&reader, header, bytes, length))
        return false;
    *identity = XXH3_64bits(bytes, length);
    *identity = XXH3_64bits_withSeed(names->module_id, GUID_SIZE, *identity);
    *identity = XXH3_64bits_withSeed(names->name, strlen(names->name), *identity);
    *identity = XXH3_64bits_withSeed(names->raw, strlen(names->raw), *identity);
    return true;
}

static bool read_identity(struct runtime *runtime, uint64_t start, uint64_t header,
                          uint64_t *identity)
{
    uint64_t descriptor;
    struct method_names names;
    return code_read_method(runtime, start, header, &descriptor) &&
           !method_read_names(runtime, descriptor, true, &names) &&
           identify(runtime, header, &names, identity);
}

bool compilation_stands(struct runtime *runtime, struct compilation *compilation,
                        const struct sym_sample *sample)
{
    if (!compilation->collectible || compilation->freed || runtime->target.offline)
        return !compilation->freed;
    if (!sym_needs_look(compilation->known_until_ns, sym_sample_moment(sample, false)))
        return true;
    uint64_t identity;
    compilation->known_until_ns = sym_now_ns();
    compilation->freed =
        !read_identity(runtime, compilation->start, compilation->header, &identity) ||
        identity != compilation->identity;
    runtime->frees_code |= compilation->freed;
    return !compilation->freed;
}

enum sym_trust compilation_trust(struct runtime *runtime, struct compilation *compilation,
                                 const struct sym_sample *sample)
{
    /* A stopped thread is walked while it is captured, and again once it has run on. */
    if (sample->flags & SYM_SAMPLE_STOPPED && sample->time_ns)
        compilation->known_from_ns = SYM_MIN(compilation->known_from_ns, sample->time_ns);
    uint64_t from_ns = compilation->known_from_ns,
             sample_ns = sym_sample_moment(sample, runtime->target.offline);
    if (sym_trust_of(from_ns, sample_ns, SYM_REUSE_POSSIBLE) == SYM_TRUST_SURE)
        return SYM_TRUST_SURE;
    for (size_t i = 0; !runtime->frees_code && i < runtime->witness_count; i++)
        compilation_stands(runtime, runtime->witnesses[i], sample);
    return sym_trust_of(from_ns, sample_ns,
                        runtime->frees_code ? SYM_REUSE_POSSIBLE : SYM_REUSE_UNLIKELY);
}

static bool keep_string(struct runtime *runtime, const char *string, const char **kept)
{
    *kept = *string ? sym_arena_string(&runtime->arena, string) : NULL;
    return *kept || !*string;
}

/* What was read may have been freed and reused half way, so it is read twice. */
static bool begin_watching(struct runtime *runtime, struct compilation *compilation,
                           const struct method_names *names, bool replaces)
{
    uint64_t again;
    if (!identify(runtime, compilation->header, names, &compilation->identity))
        return false;
    compilation->known_until_ns = sym_now_ns();
    compilation->known_from_ns = compilation->known_until_ns + (replaces ? SETTLING_NS : 0);
    runtime->target.host->forget_reads(runtime->target.process);
    return read_identity(runtime, compilation->start, compilation->header, &again) &&
           again == compilation->identity;
}

int compilation_find(struct runtime *runtime, const struct code *code,
                     const struct sym_sample *sample, bool replaces, struct compilation **found)
{
    *found = sym_map_get_pointer(&runtime->compilations, code->start);
    if (*found && compilation_stands(runtime, *found, sample) && (*found)->header == code->header)
        return 0;
    if (*found && (*found)->collectible)
        replaces = (*found)->freed = true;
    replaces |= code->collectible && code->start < sym_map_get(&runtime->surveyed, code->base);
    runtime->frees_code |= replaces;

    struct method_names names;
    int error = method_read_names(runtime, code->method, code->collectible, &names);
    if (error)
        return error;
    struct compilation made = {
        .function = {.kind = names.is_stub ? SYM_KIND_STUB : SYM_KIND_JIT,
                     .flags = (names.is_stub ? SYM_FRAME_INTERNAL : 0) |
                              (names.unverified && names.row ? SYM_FRAME_GUESSED : 0),
                     .reason = names.reason},
        .row = names.row,
        .module = names.module,
        .async_role = async_role_of(names.raw),
        .collectible = code->collectible,
        .start = code->start,
        .header = code->header,
        .known_from_ns = replaces ? sym_now_ns() : 0,
    };
    if (code->collectible && !begin_watching(runtime, &made, &names, replaces))
        return SYM_EFAULT;
    if (!keep_string(runtime, names.name, &made.function.name) ||
        !keep_string(runtime, names.raw, &made.function.raw) ||
        !keep_string(runtime, names.module_name, &made.function.module) ||
        !(*found = sym_arena_alloc(&runtime->arena, sizeof made)))
        return SYM_ENOMEM;
    **found = made;
    return sym_map_put_pointer(&runtime->compilations, code->start, *found) ? 0 : SYM_ENOMEM;
}

struct survey {
    struct runtime *runtime;
    unsigned count;
};

/* From the newest method back, since that is the likeliest to be freed soon. */
static int survey_heap(void *user, const struct range *heap)
{
    struct survey *survey = user;
    struct runtime *runtime = survey->runtime;
    uint64_t first, end;
    if (!range_read_used(runtime, heap, &first, &end))
        return 0;
    for (uint64_t address = end - 1; code_find_start(runtime, &address); address--) {
        struct code code;
        struct compilation *found;
        if (++survey->count > MAX_SURVEYED)
            return 1;
        if (!code_find(runtime, address, &code) && !code.stub &&
            !compilation_find(runtime, &code, NULL, false, &found) &&
            runtime->witness_count < MAX_WITNESSES)
            runtime->witnesses[runtime->witness_count++] = found;
    }
    return !sym_map_put(&runtime->surveyed, heap->begin, end);
}

static int is_unloaded(void *user, uint64_t module)
{
    (void)user;
    return !module;
}

void compilations_survey(struct runtime *runtime)
{
    if (runtime->target.offline)
        return;
    ranges_visit_collectible(runtime, survey_heap, &(struct survey){runtime, 0});
    runtime->frees_code |= assemblies_visit(runtime, is_unloaded, NULL);
}
