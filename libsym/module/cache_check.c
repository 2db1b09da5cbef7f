/* The warm path follows offsets without checking them, so a cached index is checked here first:
 * against its checksums for damage, and against its size for everything else. */
#include "module/cache.h"

#include <xxhash.h>

/* Reads the blocks from `first` up to `end`, none of which is in use yet. */
static bool read_blocks(struct cache_file *file, size_t first, size_t end)
{
    size_t start = first * CACHE_BLOCK, limit = SYM_MIN(end * CACHE_BLOCK, file->pool_size);
    if (file_read(&file->file, start, file->base + start, limit - start))
        return false;
    for (size_t block = first; block < end; block++, start += CACHE_BLOCK) {
        size_t size = SYM_MIN(CACHE_BLOCK, limit - start);
        if (XXH3_64bits(file->base + start, size) != file->checksums[block])
            return false;
        file->checked[block] = true;
        file->checked_bytes += size;
    }
    return true;
}

static bool sound(const struct index *index, uint64_t offset, uint64_t length, size_t alignment)
{
    struct cache_file *file = index->cached;
    if (!offset || offset % alignment || offset > file->pool_size ||
        length > file->pool_size - offset)
        return false;
    for (size_t block = offset / CACHE_BLOCK; block * CACHE_BLOCK < offset + length; block++) {
        if (file->checked[block])
            continue;
        size_t end = block + 1;
        while (end * CACHE_BLOCK < offset + length && !file->checked[end])
            end++;
        if (!read_blocks(file, block, end))
            return false;
    }
    return true;
}

/* Spans are written to as they become ready, so nothing else may lie among them. */
static bool sound_data(const struct index *index, uint64_t offset, uint64_t length,
                       size_t alignment)
{
    const char *tables_end = (const char *)(index->buckets + index->last_bucket + 2);
    return offset >= (uint64_t)(tables_end - index->pool.base) &&
           sound(index, offset, length, alignment);
}

bool cache_place_tables(struct index *index, uint32_t spans, uint32_t buckets)
{
    size_t count = index->span_count;
    if (!count || count > UINT32_MAX || index->last_bucket > UINT32_MAX ||
        index->bucket_shift > 63 || !spans || (spans | buckets) % 8 ||
        buckets < spans + (count + 1) * sizeof(struct span) ||
        buckets + (index->last_bucket + 2) * sizeof(uint32_t) > index->cached->pool_size)
        return false;
    index->spans = pool_at(&index->pool, spans);
    index->buckets = pool_at(&index->pool, buckets);
    return true;
}

static bool sound_table(const struct index *index, const void *first, const void *end)
{
    return sound(index, (uint64_t)((const char *)first - index->pool.base),
                 (uint64_t)((const char *)end - (const char *)first), 8);
}

bool cache_check_tables(const struct index *index)
{
    size_t count = index->span_count;
    if (!sound_table(index, index->spans, index->buckets + index->last_bucket + 2))
        return false;
    bool fine =
        !index->spans[0].start && !index->spans[0].cells && index->spans[count].start == UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        fine &= index->spans[i].start <= index->spans[i + 1].start &&
                !((const uint8_t *)&index->spans[i])[offsetof(struct span, ready)];
    for (uint64_t i = 0; fine && i <= index->last_bucket; i++) {
        uint64_t address = index->first_address + (i << index->bucket_shift);
        fine = index->buckets[i] <= index->buckets[i + 1] && index->buckets[i + 1] < count &&
               address >= index->first_address &&
               (i << index->bucket_shift) >> index->bucket_shift == i &&
               index->spans[index->buckets[i]].start <= address;
    }
    return fine;
}

static bool sound_string(const struct index *index, uint32_t offset)
{
    if (!offset)
        return true;
    for (uint64_t at = offset, room; sound_data(index, at, 1, 1); at += room) {
        room = SYM_MIN(CACHE_BLOCK - at % CACHE_BLOCK, index->cached->pool_size - at);
        if (memchr(index->pool.base + at, '\0', room))
            return true;
    }
    return false;
}

static bool sound_name(const struct index *index, uint64_t name)
{
    return !(name & NAME_PENDING) && sound_string(index, (uint32_t)name & ~NAME_LANGUAGE_MASK) &&
           sound_string(index, (uint32_t)(name >> 32));
}

static bool sound_scopes(const struct index *index, const struct span *span, uint32_t offset)
{
    for (size_t depth = 0; offset; depth++) {
        if (depth > MAX_INLINE_DEPTH + 1 ||
            !sound_data(index, offset & ~SCOPE_IS_FUNCTION, sizeof(struct scope), 8))
            return false;
        const struct scope *scope = index_scope(index, offset);
        if (offset & SCOPE_IS_FUNCTION)
            return span->name || sound_name(index, scope->name);
        if (!sound_name(index, scope->name) || !sound_string(index, scope->call_file))
            return false;
        offset = scope->parent;
    }
    return true;
}

bool cache_check_span(const struct index *index, const struct span *span)
{
    if (!sound_name(index, span->name))
        return false;
    if (!span->cells)
        return true;
    uint64_t cell_count = span_cell_count(span);
    if (!cell_count || cell_count > UINT32_MAX ||
        !sound_data(index, span->cells, cell_count * sizeof(struct cell), 8))
        return false;
    const struct cell *cells = pool_at(&index->pool, span->cells);
    uint64_t first = (uint64_t)cells[0].rows + sizeof(struct row), end = first;
    for (size_t i = 0; i < cell_count; i++) {
        if (cells[i].rows + sizeof(struct row) != end)
            return false;
        end += (uint64_t)__builtin_popcount(cells[i].starts) * sizeof(struct row);
    }
    if (!(cells[0].starts & 1) || !sound_data(index, first, end - first, 4))
        return false;
    struct row last = {0};
    for (uint64_t at = first; at < end; at += sizeof(struct row)) {
        const struct row *row = pool_at(&index->pool, (uint32_t)at);
        if ((row->file != last.file && !sound_string(index, row->file)) ||
            (row->scope != last.scope && !sound_scopes(index, span, row->scope)))
            return false;
        last = *row;
    }
    return true;
}

const struct span *cache_search(const struct index *index, uint64_t address)
{
    const struct span *span = index->spans;
    for (size_t left = address == UINT64_MAX ? 1 : index->span_count; left > 1;) {
        const struct span *middle = span + left / 2;
        if (!sound_table(index, middle, middle + 1))
            return NULL;
        span = middle->start <= address ? middle : span;
        left -= left / 2;
    }
    if (!sound_table(index, span, span + 2))
        return NULL;
    bool holds =
        address == UINT64_MAX ? !span->cells : span->start <= address && address < span[1].start;
    return holds && cache_check_span(index, span) ? span : NULL;
}
