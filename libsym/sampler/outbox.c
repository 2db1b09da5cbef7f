#include "sampler/outbox.h"

#define MOST_BYTES (64U << 20)

bool outbox_add(struct outbox *outbox, const struct sym_stack_trace *trace)
{
    struct sym_arena *arena = &outbox->arena;
    struct sym_stack_trace copy = *trace;
    if (arena->bytes + outbox->traces.count * sizeof copy > MOST_BYTES)
        return false;
    const char **strings[] = {&copy.unit,           &copy.event_name,    &copy.state,
                              &copy.process,        &copy.thread,        &copy.kernel_name,
                              &copy.container,      &copy.pod,           &copy.remedy,
                              &copy.pod_name,       &copy.pod_namespace, &copy.container_name,
                              &copy.systemd_unit,   &copy.service,       &copy.executable,
                              &copy.virtual_thread, &copy.awaited_by};
    for (size_t i = 0; i < SYM_COUNT(strings); i++)
        if (*strings[i] && !(*strings[i] = sym_arena_string(arena, *strings[i])))
            return false;
    copy.locations = (const void *)sym_arena_copy(arena, trace->locations,
                                                  trace->location_count * sizeof *trace->locations);
    return copy.locations && sym_vector_push(&outbox->traces, copy);
}

void outbox_free(struct outbox *outbox)
{
    sym_vector_free(&outbox->traces);
    sym_arena_free(&outbox->arena);
}
