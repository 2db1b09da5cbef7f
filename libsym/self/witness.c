/* No event reports dlclose(), and by the time that a record is unwound, another library may lie
 * where one of its frames was. The loader can't be asked in a signal handler. So a capture looks at
 * each library that its stack points into, and vouches for those that are the ones surveyed. */
#include "self/self.h"

#include <xxhash.h>

#define WITNESSES_MAX 60

/* Async-signal-safe, as is the rest of the capture's side. */
uint64_t library_digest(const void *probe, size_t length)
{
    return XXH3_64bits(probe, length);
}

static uint64_t key_of(const struct library *library)
{
    return sym_plan_mix(library->base, library->object);
}

struct suspects {
    const struct survey *survey;
    uint64_t code_mask;
    size_t count;
    uint32_t indexes[WITNESSES_MAX];
};

__attribute__((noinline)) static void add_suspect(struct suspects *suspects, uint64_t address)
{
    const struct survey *survey = suspects->survey;
    size_t index = sym_count_up_to(survey->libraries, survey->library_count,
                                   sizeof *survey->libraries, address);
    if (!index-- || address > survey->libraries[index].end)
        return;
    for (size_t i = 0; i < suspects->count; i++)
        if (suspects->indexes[i] == index)
            return;
    if (suspects->count < WITNESSES_MAX)
        suspects->indexes[suspects->count++] = (uint32_t)index;
}

static void scan(struct suspects *suspects, const __u64 *words, size_t count)
{
    const struct survey *survey = suspects->survey;
    const uint64_t mask = suspects->code_mask, lowest = survey->libraries[0].start;
    const uint64_t span = survey->libraries[survey->library_count - 1].end - lowest;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = words[i] & mask;
        uint64_t granule = (address >> SURVEY_GRANULE_SHIFT) % SURVEY_GRANULES;
        if ((address - lowest <= span) & (survey->granules[granule / 64] >> granule % 64))
            add_suspect(suspects, address);
    }
}

static void scan_stack(struct suspects *suspects, const struct draft *draft, uint32_t stack_length)
{
    const struct sym_record *record = draft->record;
    scan(suspects, record->registers, SYM_REGISTER_COUNT);
    /* A large stack's outer end comes after the plan's windows. */
    size_t length = draft->stack_top ? record->length : stack_length;
    scan(suspects, (const __u64 *)(record + 1), (length - sizeof *record) / sizeof(__u64));
}

void witness_add(const struct self *self, const struct survey *survey, struct fetcher *fetcher,
                 struct draft *draft, uint32_t stack_length)
{
    struct suspects suspects = {.survey = survey, .code_mask = self->code_mask};
    if (survey->library_count)
        scan_stack(&suspects, draft, stack_length);
    uint64_t *keys = draft_reserve(draft, suspects.count * sizeof *keys);
    size_t count = 0;
    for (size_t i = 0; keys && i < suspects.count; i++) {
        const struct library *library = &survey->libraries[suspects.indexes[i]];
        if (fetch(fetcher, library->probe_address, fetcher->spare, library->probe_length) &&
            library_digest(fetcher->spare, library->probe_length) == library->probe_digest)
            keys[count++] = key_of(library);
    }
    if (keys)
        draft_commit(draft, WINDOW_OF_MODULES, count * sizeof *keys);
}

static bool holds_key(const struct sym_window *window, uint64_t wanted)
{
    uint64_t key;
    for (size_t i = 0; i < window->length / sizeof key; i++) {
        memcpy(&key, (const char *)window->bytes + i * sizeof key, sizeof key);
        if (key == wanted)
            return true;
    }
    return false;
}

static bool is_vouched_for(const struct self *self, const struct sym_window *window,
                           const struct library *library)
{
    if (!library->is_ambiguous)
        return holds_key(window, key_of(library));
    const struct survey *survey = self->survey;
    for (size_t i = 0; i < survey->library_count; i++)
        if (survey->libraries[i].object == library->object &&
            holds_key(window, key_of(&survey->libraries[i])))
            return true;
    return false;
}

size_t witness_find_doubt(const struct self *self, const struct sym_sample *sample,
                          const sym_stack *stack, size_t first)
{
    const struct sym_window *window = sample_own_window(sample, WINDOW_OF_MODULES);
    for (; first < stack->locations.count; first++) {
        const struct library *library = self_library_of(self, &stack->locations.items[first]);
        if (library && !is_vouched_for(self, window, library))
            break;
    }
    return first;
}
