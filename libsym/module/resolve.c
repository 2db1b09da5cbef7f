/* The warm path: from addresses to frames by table look-ups, without a lock or an allocation. */
#include "module/cython.h"
#include "module/index.h"

/* A batch goes through each table together, so that its cache misses overlap. */
#define BATCH 32
#define SHORT_SCAN 4

struct lookup {
    uint64_t address; /* the byte to name */
    const struct span *span;
    const struct cell *cell;
    const struct row *row;
};

static const struct row no_row;

static const uint32_t *bucket_of(const struct index *index, uint64_t address)
{
    uint64_t bucket = (address - index->first_address) >> index->bucket_shift;
    return &index->buckets[SYM_MIN(bucket, index->last_bucket)];
}

static inline struct span *span_of(const struct index *index, uint64_t address)
{
    if (address < index->first_address || address == UINT64_MAX)
        return index->spans;
    const uint32_t *bucket = bucket_of(index, address);
    struct span *span = &index->spans[bucket[0]];
    if (bucket[1] - bucket[0] > SHORT_SCAN)
        return span + sym_count_up_to(span + 1, bucket[1] - bucket[0], sizeof *span, address);
    span += span[1].start <= address;
    while (span[1].start <= address)
        span++;
    return span;
}

struct span *index_span_of(const struct index *index, uint64_t address)
{
    return span_of(index, address);
}

static const struct row *row_of(const struct index *index, const struct lookup *lookup)
{
    return lookup->cell ? cell_row(index, lookup->cell, lookup->address - lookup->span->start)
                        : &no_row;
}

/* Sets `done` to how many it found before the index came to have its tables. */
static int search_rows(struct index *index, struct lookup *lookups, size_t count, size_t *done)
{
    for (; *done < count; ++*done) {
        struct lookup *lookup = &lookups[*done];
        int error = index_search(index, lookup->address, count - *done, &lookup->span);
        if (error || !lookup->span)
            return error;
        lookup->cell = lookup->span->cells ? span_cell(index, lookup->span, lookup->address) : NULL;
        lookup->row = row_of(index, lookup);
    }
    return 0;
}

static int find_rows(struct index *index, struct lookup *lookups, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct span *near = &index->spans[*bucket_of(index, lookups[i].address)];
        __builtin_prefetch(near);
        __builtin_prefetch(near + 1);
    }
    for (struct lookup *lookup = lookups; lookup < lookups + count; lookup++) {
        struct span *span = span_of(index, lookup->address);
        lookup->span = span;
        if (!atomic_load_explicit(&span->ready, memory_order_acquire)) {
            int error = index_prepare_span(index, span);
            if (error)
                return error;
        }
        lookup->cell = span->cells ? span_cell(index, span, lookup->address) : NULL;
        __builtin_prefetch(lookup->cell);
    }
    for (struct lookup *lookup = lookups; lookup < lookups + count; lookup++) {
        lookup->row = row_of(index, lookup);
        __builtin_prefetch(lookup->row);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(index_scope(index, lookups[i].row->scope));
    for (size_t i = 0; i < count; i++) {
        uint32_t scope = lookups[i].row->scope;
        if (scope && !(scope & SCOPE_IS_FUNCTION))
            __builtin_prefetch(index_scope(index, index_scope(index, scope)->parent));
    }
    return 0;
}

static inline bool scope_name(struct index *index, uint32_t offset, uint64_t *name)
{
    struct scope *scope = index_scope(index, offset);
    *name = atomic_load_explicit(&scope->name, memory_order_acquire);
    if (!(*name & NAME_PENDING))
        return true;
    int error = index_prepare_scope(index, scope);
    *name = scope->name;
    return !error;
}

static inline const char *string_at(const char *base, uint32_t offset)
{
    return offset ? base + offset : NULL;
}

static inline bool add_frames(struct index *index, const struct lookup *lookup, uint64_t address,
                              uint32_t flags, uint32_t location, frame_vector *frames)
{
    const struct module_info *info = &index->module->info;
    const char *base = index->pool.base;
    uint32_t remark = lookup->span->remark ? lookup->span->remark : index->remark;
    uint32_t file = lookup->row->file, line = lookup->row->line, scope = lookup->row->scope;
    flags |= lookup->span->is_folded ? SYM_FRAME_AMBIGUOUS : 0;
    for (;;) {
        bool is_inlined = scope && !(scope & SCOPE_IS_FUNCTION);
        uint64_t name = lookup->span->name;
        if ((is_inlined || (!name && scope)) && !scope_name(index, scope, &name))
            return false;
        if (!sym_vector_reserve(frames, 1))
            return false;
        uint32_t function = (uint32_t)name & ~NAME_LANGUAGE_MASK;
        bool is_kernel = flags & SYM_LOCATION_KERNEL;
        const struct language_tag *language =
            &language_tags[is_kernel ? LANGUAGE_KERNEL : name & NAME_LANGUAGE_MASK];
        frames->items[frames->count++] = (struct sym_frame){
            .size = sizeof(struct sym_frame),
            .function = string_at(base, function),
            .raw = string_at(base, (uint32_t)(name >> 32)),
            .file = string_at(base, file),
            .module = info->path,
            .build_id = info->build_id,
            .language = language->name,
            .address = address,
            .line = line,
            .color = language->color,
            .location = location,
            .reason = (uint16_t)(function ? remark : index->reason),
            .kind = is_kernel ? SYM_KIND_KERNEL : SYM_KIND_NATIVE,
            .flags = (uint8_t)((flags & SYM_FRAME_MASK) | (is_inlined ? SYM_FRAME_INLINED : 0)),
        };
        if (!is_inlined)
            return true;
        const struct scope *call = index_scope(index, scope);
        file = call->call_file;
        line = call->call_line;
        scope = call->parent;
    }
}

static int resolve_in(struct index *index, const struct sym_location *locations, size_t count,
                      uint32_t first, frame_vector *frames)
{
    struct module *module = index->module;
    uint64_t epoch = atomic_load_explicit(&module->store->epoch, memory_order_relaxed);
    if (atomic_load_explicit(&module->last_use, memory_order_relaxed) != epoch)
        atomic_store_explicit(&module->last_use, epoch, memory_order_relaxed);

    for (size_t done = 0; done < count; done += BATCH) {
        const struct sym_location *batch = locations + done;
        size_t size = SYM_MIN(BATCH, count - done);
        struct lookup lookups[BATCH];
        uint64_t addresses[BATCH];
        for (size_t i = 0; i < size; i++) {
            uint64_t back = batch[i].flags & SYM_LOCATION_RETURN ? 1 : 0;
            uint64_t address = batch[i].value - back;
            bool is_placed = !(batch[i].flags & SYM_LOCATION_OFFSET) ||
                             module_offset_to_address(module, address, &address);
            addresses[i] = address + back;
            lookups[i].address = is_placed ? address : UINT64_MAX;
            __builtin_prefetch(bucket_of(index, address));
        }
        size_t searched = 0;
        int error = atomic_load_explicit(&index->lacks_tables, memory_order_acquire)
                        ? search_rows(index, lookups, size, &searched)
                        : 0;
        if (!error)
            error = find_rows(index, lookups + searched, size - searched);
        if (error)
            return error;
        for (size_t i = 0; i < size; i++)
            if (!add_frames(index, &lookups[i], addresses[i], batch[i].flags,
                            first + (uint32_t)(done + i), frames))
                return SYM_ENOMEM;
    }
    return 0;
}

int module_resolve_plain(struct module *module, const struct sym_location *locations, size_t count,
                         uint32_t first, frame_vector *frames)
{
    size_t before = frames->count;
    int error = SYM_EAGAIN;
    if (module->is_awaiting)
        request_awaited_file(module);
    while (error == SYM_EAGAIN) {
        struct index *index = module->index;
        frames->count = before;
        if (index)
            error = resolve_in(index, locations, count, first, frames);
        else if (index_load(module))
            error = SYM_ENOMEM;
    }
    return error;
}

int module_resolve(struct module *module, const struct sym_location *locations, size_t count,
                   uint32_t first, frame_vector *frames)
{
    size_t before = frames->count;
    int error = module_resolve_plain(module, locations, count, first, frames);
    if (error || atomic_load_explicit(&module->extension, memory_order_relaxed) == EXTENSION_NOT)
        return error;
    return cython_rewrite(module, frames, before);
}
