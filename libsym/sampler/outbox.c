#include "sampler/outbox.h"

#define MOST_BYTES (64U << 20)

#define STRING(name) offsetof(struct sym_stack_trace, name)

static const size_t strings[] = {
    STRING(unit),         STRING(event_name),  STRING(state),         STRING(process),
    STRING(thread),       STRING(kernel_name), STRING(container),     STRING(pod),
    STRING(remedy),       STRING(pod_name),    STRING(pod_namespace), STRING(container_name),
    STRING(systemd_unit), STRING(service),     STRING(executable),    STRING(virtual_thread),
    STRING(awaited_by)};

static const char **string_at(struct sym_stack_trace *trace, size_t index)
{
    return (const char **)(void *)((char *)trace + strings[index]);
}

struct sym_stack_trace *trace_copy(const struct sym_stack_trace *original)
{
    struct sym_stack_trace trace = *original;
    size_t location_bytes = trace.location_count * sizeof *trace.locations;
    size_t bytes = sizeof trace + location_bytes;
    for (size_t i = 0; i < SYM_COUNT(strings); i++)
        bytes += *string_at(&trace, i) ? strlen(*string_at(&trace, i)) + 1 : 0;
    struct sym_stack_trace *copy = malloc(bytes);
    if (!copy)
        return NULL;
    char *at = (char *)(copy + 1) + location_bytes;
    if (location_bytes)
        trace.locations = memcpy(copy + 1, trace.locations, location_bytes);
    for (size_t i = 0; i < SYM_COUNT(strings); i++) {
        const char **string = string_at(&trace, i), *theirs = *string;
        if (theirs) {
            *string = at;
            at = stpcpy(at, theirs) + 1;
        }
    }
    *copy = trace;
    return copy;
}

bool outbox_add(struct outbox *outbox, const struct sym_stack_trace *trace)
{
    struct sym_arena *arena = &outbox->arena;
    struct sym_stack_trace copy = *trace;
    if (arena->bytes + outbox->traces.count * sizeof copy > MOST_BYTES)
        return false;
    for (size_t i = 0; i < SYM_COUNT(strings); i++) {
        const char **string = string_at(&copy, i);
        if (*string && !(*string = sym_arena_string(arena, *string)))
            return false;
    }
    copy.locations = (const void *)sym_arena_copy(arena, trace->locations,
                                                  trace->location_count * sizeof *trace->locations);
    return copy.locations && sym_vector_push(&outbox->traces, copy);
}

void outbox_free(struct outbox *outbox)
{
    sym_vector_free(&outbox->traces);
    sym_arena_free(&outbox->arena);
}
