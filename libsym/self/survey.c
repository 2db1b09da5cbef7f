/* Making surveys, and freeing those that no capture reads any more. */
#include "self/self.h"

#include "host/plans.h"
#include "host/runtimes.h"

#include <libsym/kit/clock.h>
#include <sys/auxv.h>

#define RETRY_NS (2 * SYM_MILLISECOND_NS)
#define BUILD_ID_MAX 64

static bool is_unloadable(const struct space *space, const struct mapping *mapping)
{
#ifdef __GLIBC__
    const struct module_info *info = module_info(mapping->module);
    /* The loader, the vDSO, the C library and this library stay, as does the program. */
    const uint64_t lasting[] = {getauxval(AT_BASE), getauxval(AT_SYSINFO_EHDR),
                                (uintptr_t)getauxval, (uintptr_t)survey_update};
    for (size_t i = 0; i < SYM_COUNT(lasting); i++)
        if (lasting[i] && lasting[i] - mapping->bias - info->start < info->end - info->start)
            return false;
    const struct mapping *program = mappings_find(&space->mappings, getauxval(AT_ENTRY), 0);
    return mapping->has_bias && !(program && program->module == mapping->module);
#else
    (void)space, (void)mapping;
    return false; /* musl's dlclose() does nothing */
#endif
}

/* The build ID, which linkers put in the first page, or else all of that page. False if the library
 * is no longer the one that the mapping was made for. */
static bool choose_probe(const struct space *space, const struct mapping *mapping,
                         struct library *library)
{
    uint8_t page[MEMORY_PAGE], id[BUILD_ID_MAX];
    if (memory_read_now(&space->memory, library->base, page, sizeof page) != sizeof page)
        return false;
    const char *digits = module_info(mapping->module)->build_id ?: "";
    size_t length = SYM_MIN(strlen(digits) / 2, sizeof id);
    for (size_t i = 0; i < length; i++)
        id[i] = (uint8_t)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    const uint8_t *probe = length ? memmem(page, sizeof page, id, length) : NULL;
    library->probe_length = probe ? (uint32_t)length : sizeof page;
    probe = probe ?: page;
    library->probe_address = library->base + (uint64_t)(probe - page);
    library->probe_digest = library_digest(probe, library->probe_length);
    /* The fingerprint was taken a moment after the file was opened, so it may be the next one's. */
    uint8_t file[MEMORY_PAGE];
    uint64_t address = library->probe_address - mapping->bias;
    size_t got = module_read(mapping->module, address, file, library->probe_length);
    return library_digest(page, sizeof page) == mapping->fingerprint && !memcmp(file, probe, got);
}

static const struct library *find_same(const struct survey *survey, const struct library *wanted)
{
    size_t index = survey ? sym_count_up_to(survey->libraries, survey->library_count,
                                            sizeof *survey->libraries, wanted->start)
                          : 0;
    const struct library *found = index ? &survey->libraries[index - 1] : NULL;
    return found && found->base == wanted->base && found->object == wanted->object ? found : NULL;
}

static void add_library(struct survey *survey, const struct survey *last, const struct space *space,
                        const struct mapping *mapping)
{
    struct library *library = &survey->libraries[survey->library_count++];
    *library = (struct library){.start = mapping->start,
                                .end = mapping->end,
                                .object = module_id(mapping->module),
                                .bias = mapping->bias,
                                .base = mapping->bias + module_info(mapping->module)->start};
    const struct library *same = find_same(last, library);
    if (same && same->probe_digest) {
        library->probe_address = same->probe_address;
        library->probe_length = same->probe_length;
        library->probe_digest = same->probe_digest;
    } else if (!choose_probe(space, mapping, library)) {
        library->probe_digest = 0;
    }
    for (uint64_t granule = mapping->start >> SURVEY_GRANULE_SHIFT;
         granule <= mapping->end >> SURVEY_GRANULE_SHIFT; granule++)
        survey->granules[granule % SURVEY_GRANULES / 64] |= UINT64_C(1) << granule % 64;
}

/* V8 maps a second copy of its code, with no headers before it. The original answers for both.
 * False if some other library has no probe, so that nothing vouches for it until the next survey.
 */
static bool drop_copies(struct survey *survey)
{
    bool all_have_probes = true;
    for (size_t i = survey->library_count; i--;) {
        struct library *library = &survey->libraries[i];
        bool has_original = false;
        for (size_t k = 0; !library->probe_digest && k < survey->library_count; k++)
            has_original |=
                survey->libraries[k].object == library->object && survey->libraries[k].probe_digest;
        all_have_probes &= library->probe_digest || has_original;
        if (has_original)
            memmove(library, library + 1, (--survey->library_count - i) * sizeof *library);
    }
    return all_have_probes;
}

static bool index_libraries(struct survey *survey, struct sym_map *by_object)
{
    for (size_t i = 0; i < survey->library_count; i++) {
        struct library *library = &survey->libraries[i];
        struct library *first = sym_map_get_pointer(by_object, library->object);
        if (first)
            first->is_ambiguous |= first->base != library->base;
        else if (!sym_map_put_pointer(by_object, library->object, library))
            return false;
    }
    return true;
}

static bool is_claimed(const struct self *self, const struct survey *survey)
{
    for (size_t i = 0; i < SELF_RUNNERS; i++)
        if (atomic_load(&self->shared->claims[i].survey) == survey)
            return true;
    return false;
}

static void publish(struct self *self, struct survey *survey)
{
    const struct survey *last = survey->older = self->survey;
    for (size_t i = 0; last && i < last->library_count; i++)
        self->has_unloaded |= !find_same(survey, &last->libraries[i]);
    atomic_store(&self->survey, survey);
    for (struct survey **link = &survey->older, *older; (older = *link);) {
        if (is_claimed(self, older)) {
            link = &older->older;
        } else {
            *link = older->older;
            free(older);
        }
    }
}

static int add_plan(sym_process *process, struct survey *survey)
{
    memory_begin(&process->space.memory, NULL);
    int error = runtimes_update(process, 0);
    error = error ?: runtimes_conclude(process, plans_gather(process, &survey->plan));
    bool may_change = error == SYM_EAGAIN || error == SYM_ESTALLED || error == SYM_ENOMEM;
    process->self->due_ns = may_change ? sym_now_ns() + RETRY_NS : 0;
    return error == SYM_ENOMEM ? error : 0;
}

int survey_update(sym_process *process)
{
    struct self *self = process->self;
    const struct space *space = &process->space;
    if (self->survey && self->generation == space->mappings.generation &&
        self->modules_added == space->modules_added &&
        (!self->due_ns || sym_now_ns() < self->due_ns))
        return 0;
    struct survey *survey = calloc(1, sizeof *survey), *grown = NULL;
    size_t count = 0;
    if (survey && !add_plan(process, survey)) {
        FOR_EACH_MAPPED_MODULE (mapping, &space->mappings)
            count++;
        grown = realloc(survey, sizeof *survey + count * sizeof *survey->libraries);
    }
    struct sym_map by_object = {0};
    if (grown) {
        survey = grown;
        FOR_EACH_MAPPED_MODULE (mapping, &space->mappings)
            if (is_unloadable(space, mapping))
                add_library(survey, self->survey, space, mapping);
        if (!drop_copies(survey))
            self->due_ns = sym_now_ns() + RETRY_NS;
    }
    if (!grown || !index_libraries(survey, &by_object)) {
        sym_map_free(&by_object);
        free(survey);
        self->modules_added = UINT64_MAX;
        return SYM_ENOMEM;
    }
    sym_map_free(&self->by_object);
    self->by_object = by_object;
    if (self->modules_added != space->modules_added)
        sym_map_free(&self->unmapped);
    self->generation = space->mappings.generation;
    self->modules_added = space->modules_added;
    publish(self, survey);
    return 0;
}

void survey_free_all(struct survey *survey)
{
    for (struct survey *older; survey; survey = older) {
        older = survey->older;
        free(survey);
    }
}
