#include "tracker/queue.h"

#include <libsym/kit/prefetch.h>

/* Takes over the item's bytes, if it owns them. */
static bool add(struct queue *queue, struct queued item)
{
    item.sequence = queue->sequence++;
    size_t count = queue->items.count;
    queue->disordered |= count && item.time_ns < queue->items.items[count - 1].time_ns;
    if (sym_vector_push(&queue->items, item))
        return true;
    queued_release(&item);
    return false;
}

bool queue_add_record(struct queue *queue, struct queued item, size_t length, bool borrowed)
{
    if (!borrowed) {
        void *copy = malloc(length);
        if (!copy)
            return false;
        item.bytes = memcpy(copy, item.bytes, length);
        item.owned = true;
    }
    return add(queue, item);
}

/* Lays an event and all that it points to out in one block. With no block, it only measures. */
struct packer {
    char *block;
    size_t used;
};

static void *pack(struct packer *packer, const void *bytes, size_t length)
{
    if (!bytes)
        return NULL;
    void *copy = packer->block ? memcpy(packer->block + packer->used, bytes, length) : NULL;
    packer->used += (length + 7) & ~(size_t)7;
    return copy;
}

static const char *pack_string(struct packer *packer, const char *string)
{
    return pack(packer, string, string ? strlen(string) + 1 : 0);
}

static const struct sym_mapping *pack_mapping(struct packer *packer, struct sym_mapping mapping)
{
    mapping.path = pack_string(packer, mapping.path);
    mapping.build_id = pack_string(packer, mapping.build_id);
    return pack(packer, &mapping, sizeof mapping);
}

static const struct sym_sample *pack_sample(struct packer *packer, struct sym_sample sample)
{
    struct sym_window *windows =
        pack(packer, sample.windows, sample.window_count * sizeof *sample.windows);
    for (size_t i = 0; i < sample.window_count; i++) {
        const void *bytes = pack(packer, sample.windows[i].bytes, sample.windows[i].length);
        if (windows)
            windows[i].bytes = bytes;
    }
    sample.windows = windows;
    sample.kernel_chain = pack(packer, sample.kernel_chain, sample.kernel_count * sizeof(uint64_t));
    sample.user_chain = pack(packer, sample.user_chain, sample.user_count * sizeof(uint64_t));
    return pack(packer, &sample, sizeof sample);
}

static void pack_event(struct packer *packer, struct sym_event event)
{
    packer->used = sizeof event;
    const char **strings[] = {&event.name,  &event.unit,    &event.event_name,
                              &event.state, &event.cgroups, &event.file};
    for (size_t i = 0; i < SYM_COUNT(strings); i++)
        *strings[i] = pack_string(packer, *strings[i]);
    event.mapping = event.type == SYM_EVENT_MAP ? pack_mapping(packer, *event.mapping) : NULL;
    event.sample = event.type == SYM_EVENT_SAMPLE ? pack_sample(packer, *event.sample) : NULL;
    if (packer->block)
        memcpy(packer->block, &event, sizeof event);
}

bool queue_add_event(struct queue *queue, const struct sym_event *event)
{
    struct packer packer = {0};
    pack_event(&packer, *event);
    if (!(packer.block = malloc(packer.used)))
        return false;
    pack_event(&packer, *event);
    return add(queue, (struct queued){event->time_ns, .bytes = packer.block, .kind = QUEUED_EVENT,
                                      .owned = true});
}

static int compare_turns(const void *left, const void *right)
{
    const struct queued *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return a->sequence < b->sequence ? -1 : 1;
}

static void drop_taken(struct queue *queue)
{
    struct queued *items = queue->items.items;
    queue->items.count -= queue->taken;
    if (queue->taken)
        memmove(items, items + queue->taken, queue->items.count * sizeof *items);
    queue->taken = 0;
}

bool queue_take(struct queue *queue, uint64_t until_ns, struct queued *item)
{
    if (queue->disordered) {
        drop_taken(queue);
        sym_vector_sort(&queue->items, compare_turns);
        queue->disordered = false;
    }
    if (queue_length(queue) && queue->items.items[queue->taken].time_ns <= until_ns) {
        *item = queue->items.items[queue->taken++];
        const struct queued *next = &queue->items.items[queue->taken];
        if (queue_length(queue) && next->kind == QUEUED_PERF)
            sym_prefetch_record(next->bytes, next->perf.header.size);
        return true;
    }
    /* A caller may flush a few events at a time, and the rest must not move for each. */
    if (queue->taken >= queue_length(queue))
        drop_taken(queue);
    return false;
}

void queued_release(const struct queued *item)
{
    if (item->owned)
        free((void *)item->bytes);
}

void queue_deinit(struct queue *queue)
{
    for (size_t i = queue->taken; i < queue->items.count; i++)
        queued_release(&queue->items.items[i]);
    sym_vector_free(&queue->items);
}
