#include "process/perf_map.h"

#include "base/files.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/vector.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK_SIZE (1U << 18)
#define MAX_FILE_SIZE (UINT64_C(4) << 30)
#define MAX_RANGES (1U << 22)
#define MAX_UNSORTED 256U
#define MIN_BATCH 65536U

struct range {
    uint64_t start, end;
    uint64_t position; /* of the line, so the larger is the newer */
    uint64_t line_start;
};

typedef SYM_VECTOR(struct range) range_vector;

struct perf_map {
    int fd;
    uint32_t edition;
    uint64_t consumed, seen_size, seen_time;
    char tail[64]; /* the bytes before `consumed`: if they change, the file was written anew */
    size_t tail_length;
    bool in_long_line, broken;
    range_vector sorted; /* disjoint */
    range_vector recent; /* newer than those, in the file's order */
    range_vector spare;  /* room for the merges of one update, since fresh pages are slow */
};

struct perf_map *perf_map_create(int fd)
{
    struct perf_map *map = calloc(1, sizeof *map);
    if (map)
        map->fd = fd;
    else
        close(fd);
    return map;
}

void perf_map_destroy(struct perf_map *map)
{
    if (!map)
        return;
    if (map->fd >= 0)
        close(map->fd);
    free(map->sorted.items);
    free(map->recent.items);
    free(map);
}

void perf_map_abandon(struct perf_map *map)
{
    map->fd = -1;
    perf_map_destroy(map);
}

bool perf_map_is_unlinked(const struct perf_map *map)
{
    struct stat status;
    return !file_status(map->fd, &status) && status.st_nlink == 0;
}

/* A heap with the newest range on top. It has room. */
static void heap_push(range_vector *heap, struct range range)
{
    size_t at = heap->count++;
    for (; at && heap->items[(at - 1) / 2].position < range.position; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = range;
}

static void heap_pop(range_vector *heap)
{
    struct range last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count &&
            heap->items[child + 1].position > heap->items[child].position)
            child++;
        if (heap->items[child].position <= last.position)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
}

/* Gives the addresses from `*at` up to `limit` to the newest of the ranges that hold them. */
static bool paint(range_vector *out, range_vector *heap, uint64_t *at, uint64_t limit)
{
    while (heap->count && *at < limit) {
        struct range piece = heap->items[0];
        if (piece.end <= *at) {
            heap_pop(heap);
            continue;
        }
        piece.start = *at;
        *at = piece.end = SYM_MIN(piece.end, limit);
        if (out->count && out->items[out->count - 1].position == piece.position)
            out->items[out->count - 1].end = piece.end;
        else if (out->count >= MAX_RANGES || !sym_vector_push(out, piece))
            return false;
    }
    *at = limit;
    return true;
}

/* By radix, so that a map of millions of lines takes time in proportion. `other` is empty. */
static bool sort_by_start(range_vector *ranges, range_vector *other)
{
    if (!sym_vector_reserve(other, ranges->count) || !other->items)
        return !ranges->count;
    uint64_t varying = 0;
    bool in_order = true;
    for (size_t i = 1; i < ranges->count; i++) {
        varying |= ranges->items[i].start ^ ranges->items[0].start;
        in_order &= ranges->items[i - 1].start <= ranges->items[i].start;
    }
    struct range *from = ranges->items, *to = other->items;
    while (varying && !in_order) {
        int shift = __builtin_ctzll(varying);
        size_t next[256] = {0};
        for (size_t i = 0; i < ranges->count; i++)
            next[from[i].start >> shift & 0xff]++;
        for (size_t digit = 0, before = 0; digit < 256; digit++) {
            before += next[digit];
            next[digit] = before - next[digit];
        }
        for (size_t i = 0; i < ranges->count; i++)
            to[next[from[i].start >> shift & 0xff]++] = from[i];
        struct range *sorted = to;
        to = from;
        from = sorted;
        varying &= ~(UINT64_C(0xff) << shift);
    }
    if (from != ranges->items)
        memcpy(ranges->items, from, ranges->count * sizeof *from);
    return true;
}

static bool merge_recent(struct perf_map *map)
{
    const range_vector *old = &map->sorted, *new = &map->recent;
    range_vector out = map->spare, heap = {0};
    uint64_t at = 0, furthest_end = 0;
    bool fine = sort_by_start(&map->recent, &out) && sym_vector_reserve(&out, old->count);
    for (size_t i = 0, j = 0; fine && (i < old->count || j < new->count);) {
        bool take_old =
            j == new->count || (i < old->count && old->items[i].start < new->items[j].start);
        struct range next = take_old ? old->items[i++] : new->items[j++];
        fine = paint(&out, &heap, &at, next.start) && sym_vector_reserve(&heap, 1) && heap.items;
        if (furthest_end <= next.start)
            heap.count = 0; /* replaced ranges would pile up under the newer ones */
        furthest_end = SYM_MAX(furthest_end, next.end);
        if (fine)
            heap_push(&heap, next);
    }
    fine = fine && paint(&out, &heap, &at, UINT64_MAX);
    free(heap.items);
    map->spare = map->sorted;
    map->sorted = out;
    map->spare.count = map->recent.count = 0;
    return fine;
}

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

/* A hexadecimal number, with or without 0x, and the blanks after it. */
static const char *take_hex(const char *at, const char *end, uint64_t *value)
{
    if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
        at += 2;
    const char *first = at;
    for (*value = 0; at < end && !(*value >> 60); at++) {
        unsigned digit = (unsigned)*at - '0', letter = ((unsigned)*at | 0x20) - 'a';
        if (digit > 9 && letter > 5)
            break;
        *value = *value << 4 | (digit <= 9 ? digit : letter + 10);
    }
    const char *next = skip_blanks(at, end);
    return at > first && next > at ? next : NULL;
}

/* Returns the name, or NULL if the line is no entry. */
static const char *parse_line(const char *at, const char *end, struct range *range)
{
    uint64_t size;
    if (end - at > 3 && !memcmp(at, "\xef\xbb\xbf", 3))
        at += 3;
    if (!(at = take_hex(skip_blanks(at, end), end, &range->start)) ||
        !(at = take_hex(at, end, &size)) || at == end)
        return NULL;
    range->line_start = range->start;
    range->end = range->start + size;
    return range->end > range->start ? at : NULL;
}

/* Returns how many bytes it used: none of a last line that has no end yet. */
static size_t add_lines(struct perf_map *map, const char *chunk, size_t length)
{
    const char *at = chunk, *end = chunk + length;
    while (!map->broken && at < end) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        if (!newline && (at > chunk || length < CHUNK_SIZE))
            break;
        struct range range = {.position = map->consumed + (uint64_t)(at - chunk)};
        if (!map->in_long_line && parse_line(at, newline ? newline : end, &range))
            map->broken = !sym_vector_push(&map->recent, range) ||
                          (map->recent.count >= SYM_MAX(MIN_BATCH, map->sorted.count / 2) &&
                           !merge_recent(map));
        map->in_long_line = !newline;
        at = newline ? newline + 1 : end;
    }
    return (size_t)(at - chunk);
}

static bool was_written_anew(const struct perf_map *map)
{
    char tail[sizeof map->tail];
    return file_read_at(map->fd, map->consumed - map->tail_length, tail, map->tail_length) ||
           memcmp(tail, map->tail, map->tail_length);
}

bool perf_map_is_too_large(const struct perf_map *map)
{
    return map->broken && (map->seen_size > MAX_FILE_SIZE || map->sorted.count >= MAX_RANGES);
}

bool perf_map_update(struct perf_map *map)
{
    struct stat status;
    if (file_status(map->fd, &status) || ((uint64_t)status.st_size == map->seen_size &&
                                          sym_nanoseconds(status.st_mtim) == map->seen_time))
        return true;
    if ((uint64_t)status.st_size <= map->seen_size || was_written_anew(map)) {
        map->consumed = map->tail_length = map->sorted.count = map->recent.count = 0;
        map->in_long_line = map->broken = false;
        map->edition++;
    }
    map->seen_size = (uint64_t)status.st_size;
    map->seen_time = sym_nanoseconds(status.st_mtim);
    char *chunk = malloc(CHUNK_SIZE);
    /* A line that is left out could have replaced any other, so the map is whole or is not used. */
    map->broken |= !chunk || map->seen_size > MAX_FILE_SIZE;
    while (chunk && !map->broken && map->consumed < map->seen_size) {
        size_t length = SYM_MIN(CHUNK_SIZE, map->seen_size - map->consumed);
        size_t used =
            file_read_at(map->fd, map->consumed, chunk, length) ? 0 : add_lines(map, chunk, length);
        if (!used)
            break;
        map->consumed += used;
        map->tail_length = SYM_MIN(used, sizeof map->tail);
        memcpy(map->tail, chunk + used - map->tail_length, map->tail_length);
    }
    free(chunk);
    if (!map->broken && map->recent.count > MAX_UNSORTED)
        map->broken = !merge_recent(map);
    sym_vector_free(&map->spare);
    if (!map->recent.count)
        sym_vector_free(&map->recent);
    if (!map->broken || perf_map_is_too_large(map))
        return true;
    map->seen_size = UINT64_MAX; /* so that the file seems to have been written anew */
    return false;
}

bool perf_map_find(const struct perf_map *map, uint64_t address, struct jit_entry *entry)
{
    if (map->broken)
        return false;
    const struct range *found = NULL;
    for (size_t i = map->recent.count; !found && i--;)
        if (map->recent.items[i].start <= address && address < map->recent.items[i].end)
            found = &map->recent.items[i];
    size_t below = sym_count_up_to(map->sorted.items, map->sorted.count, sizeof *found, address);
    if (!found && below && address < map->sorted.items[below - 1].end)
        found = &map->sorted.items[below - 1];
    if (found)
        *entry = (struct jit_entry){found->position, 0, found->line_start, map->edition, false};
    return found != NULL;
}

bool perf_map_describe(const struct perf_map *map, const struct jit_entry *entry,
                       struct jit_description *description)
{
    char line[MAX_JIT_NAME];
    ssize_t length = pread(map->fd, line, sizeof line, (off_t)entry->position);
    if (length <= 0)
        return false;
    const char *end = memchr(line, '\n', (size_t)length);
    if (!end && (size_t)length < sizeof line)
        return false;
    end = end ? end : line + length;
    while (end > line && (end[-1] == '\r' || end[-1] == ' '))
        end--;
    struct range range;
    const char *name = parse_line(line, end, &range);
    if (!name || range.start != entry->address)
        return false;
    snprintf(description->name, sizeof description->name, "%.*s", (int)(end - name), name);
    return true;
}
