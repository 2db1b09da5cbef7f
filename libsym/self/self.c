/* The handle's life, and the unwinding of its records. */
#include "self/self.h"

#include "arch/here.h"
#include "unwind/unwind.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define UNMAPPED_MAX 4096U

int self_create(sym_process *process)
{
    struct self *self = process->self = calloc(1, sizeof *self);
    if (!self)
        return SYM_ENOMEM;
    /* Only the runners that are used take memory. */
    void *shared = mmap(NULL, sizeof *self->shared, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shared == MAP_FAILED)
        return SYM_ENOMEM;
    self->shared = shared;
    madvise(shared, sizeof *self->shared, MADV_NOHUGEPAGE);
    if (madvise(shared, sizeof *self->shared, MADV_WIPEONFORK))
        return errno == EINVAL ? SYM_EUNSUPPORTED : error_from_errno(errno);
    self->shared->is_unforked = true;
    process->space.is_unforked = &self->shared->is_unforked;
    /* The kernel puts these bytes right above the arrays that _start() finds on its stack. */
    self->main_top = getauxval(AT_RANDOM) & ~UINT64_C(7);
    self->code_mask = here_code_mask();
    return survey_update(process);
}

void self_destroy(struct self *self)
{
    if (!self)
        return;
    if (self->shared)
        munmap(self->shared, sizeof *self->shared);
    survey_free_all(self->survey);
    sym_map_free(&self->by_object);
    sym_map_free(&self->unmapped);
    free(self);
}

bool self_met_new_code(struct self *self, const sym_stack *stack, bool give_up)
{
    for (size_t i = 0; i < stack->locations.count; i++) {
        const struct sym_location *location = &stack->locations.items[i];
        if (location->object || location->flags & SYM_LOCATION_GAP ||
            sym_map_get(&self->unmapped, location->value))
            continue;
        if (give_up && self->unmapped.count >= UNMAPPED_MAX)
            sym_map_free(&self->unmapped);
        if (give_up)
            sym_map_put(&self->unmapped, location->value, 1);
        return true;
    }
    return false;
}

/* A library that was first seen after the sample is nearly always the one that was sampled, unless
 * the program unloads libraries. The callers were found by that library's rules, so they go too. */
static void mark_doubts(const struct self *self, const struct sym_sample *sample, sym_stack *stack,
                        size_t first)
{
    location_vector *locations = &stack->locations;
    if (self->has_unloaded && first < locations->count) {
        locations->items[first] = sym_location_gap(SYM_REASON_CODE_UNLOADED);
        locations->count = first + 1;
        return;
    }
    for (; first < locations->count; first = witness_find_doubt(self, sample, stack, first + 1))
        locations->items[first].flags |= SYM_FRAME_LATE;
}

int self_unwind(sym_process *process, const struct sym_sample *sample, sym_stack *stack)
{
    struct self *self = process->self;
    struct space *space = &process->space;
    uint64_t modules = space->modules_added, generation = space->mappings.generation;
    int error = unwind_sample(process, sample, stack) ?: survey_update(process);
    if (error)
        return error;
    size_t doubt = witness_find_doubt(self, sample, stack, 0);
    bool refreshes = sample->time_ns > space->refreshed_ns &&
                     (doubt < stack->locations.count || self_met_new_code(self, stack, false));
    if (refreshes)
        space_try_refresh(space);
    if (space_take_error(space))
        return SYM_ENOMEM;
    /* The unwinding may have refreshed the mappings too, part of the way through. */
    if (modules != space->modules_added || generation != space->mappings.generation) {
        if ((error = unwind_sample(process, sample, stack) ?: survey_update(process)))
            return error;
        doubt = witness_find_doubt(self, sample, stack, 0);
    }
    mark_doubts(self, sample, stack, doubt);
    plan_memory_commit(&self->shared->memory, sample);
    return 0;
}
