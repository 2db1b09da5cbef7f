/* A body has an array of entries, each with a line, and a bit for each word of its code, which is
 * set where the next entry takes over. So a position's entry is given by its rank: the count of set
 * bits up to it. The ranks of the first 54 positions are stored outright, nine to a word. The other
 * bits come in blocks of 512, each after its first rank and the ranks of its words within it. */
#include "lines.h"

#define DIRECT_BITS 7U
#define DIRECT_SIZE (DIRECT_POSITIONS / DIRECT_PER_WORD * 8)
#define BLOCK_WORD_RANKS 8
#define BLOCK_BITS 16
#define WORD_RANK_BITS 9U
#define WORDS_MAX (1U << 20) /* a longer sequence is left without lines */

static size_t ranks_size(uint32_t words)
{
    if (words <= DIRECT_POSITIONS)
        return (size_t)(words + DIRECT_PER_WORD - 1) / DIRECT_PER_WORD * 8;
    size_t blocks = (words - DIRECT_POSITIONS + BLOCK_POSITIONS - 1) / BLOCK_POSITIONS;
    return DIRECT_SIZE + blocks * BLOCK_SIZE;
}

static uint32_t rank_of(const uint8_t *ranks, uint32_t position)
{
    if (position < DIRECT_POSITIONS) {
        uint64_t word = word_in(ranks, (size_t)position / DIRECT_PER_WORD * 8);
        return word >> position % DIRECT_PER_WORD * DIRECT_BITS & ((1U << DIRECT_BITS) - 1);
    }
    position -= DIRECT_POSITIONS;
    const uint8_t *block = ranks + DIRECT_SIZE + (size_t)position / BLOCK_POSITIONS * BLOCK_SIZE;
    size_t word = position % BLOCK_POSITIONS / 64;
    uint32_t rank = (uint32_t)word_in(block, 0);
    if (word)
        rank += word_in(block, BLOCK_WORD_RANKS) >> (word - 1) * WORD_RANK_BITS &
                ((1U << WORD_RANK_BITS) - 1);
    return rank + (uint32_t)__builtin_popcountll(word_in(block, BLOCK_BITS + word * 8)
                                                 << (63 - position % 64));
}

static uint64_t digest_table(uint64_t digest, const __u64 *words, size_t size)
{
    for (size_t at = 0; at < size; at += SYM_PLAN_DIGEST_MAX)
        digest = sym_plan_digest(digest, words + at / 8, SYM_MIN(size - at, SYM_PLAN_DIGEST_MAX),
                                 UINT64_MAX);
    return digest;
}

static size_t entries_size(const struct runtime *runtime)
{
    return (size_t)runtime->tables.count * runtime->binary.layout->line_size;
}

/* Leaves no lines if they can't be read. */
static bool fetch_tables(struct runtime *runtime, struct sym_reader *reader, const void *body)
{
    const struct layout *layout = runtime->binary.layout;
    struct line_tables *tables = &runtime->tables;
    uint32_t words = (uint32_t)word_in(body, BODY_WORDS);
    uint32_t count = (uint32_t)word_in(body, layout->body_line_count);
    uint64_t entries = word_in(body, layout->body_lines);
    tables->count = count <= words && words <= WORDS_MAX ? count : 0;
    tables->ranks_size = tables->count > 1 ? ranks_size(words) : 0;
    size_t size = entries_size(runtime);
    if (size)
        sym_read_u8(reader, entries + size - 1); /* before memory is spent on a wild count */
    if (size && !reader->failed) {
        if (!sym_vector_reserve(&tables->entries, size / 8 + 1) ||
            !sym_vector_reserve(&tables->ranks, tables->ranks_size / 8 + 1))
            return false;
        sym_read_bytes(reader, entries, tables->entries.items, size);
        if (tables->ranks_size)
            sym_read_bytes(reader, word_in(body, layout->body_ranks), tables->ranks.items,
                           tables->ranks_size);
    }
    if (reader->failed)
        tables->count = tables->ranks_size = 0;
    return true;
}

bool lines_read(struct runtime *runtime, struct sym_reader *reader, const void *body,
                bool is_limited, uint64_t *digest)
{
    struct line_tables *tables = &runtime->tables;
    tables->is_left_out = is_limited && (uint32_t)word_in(body, BODY_WORDS) > WORDS_DIGESTED;
    if (tables->is_left_out)
        return true;
    if (!fetch_tables(runtime, reader, body))
        return false;
    *digest = digest_table(*digest, tables->entries.items, entries_size(runtime));
    *digest = digest_table(*digest, tables->ranks.items, tables->ranks_size);
    return true;
}

bool lines_keep(struct runtime *runtime, const void *body, struct lines *lines)
{
    const struct line_tables *tables = &runtime->tables;
    struct sym_reader reader = stable_reader(runtime);
    *lines = (struct lines){.flags = tables->is_left_out ? SYM_FRAME_APPROXIMATE : 0};
    if (tables->is_left_out && !fetch_tables(runtime, &reader, body))
        return false;
    if (!tables->count)
        return true;
    uint32_t *numbers = sym_arena_alloc(&runtime->arena, tables->count * sizeof *numbers);
    if (tables->ranks_size)
        lines->ranks = (const uint8_t *)sym_arena_copy(&runtime->arena, tables->ranks.items,
                                                       tables->ranks_size);
    if (!numbers || (tables->ranks_size && !lines->ranks))
        return false;
    const char *entry = (const char *)tables->entries.items;
    for (uint32_t i = 0; i < tables->count; i++, entry += runtime->binary.layout->line_size)
        memcpy(&numbers[i], entry, sizeof *numbers);
    lines->count = tables->count;
    lines->numbers = numbers;
    return true;
}

uint32_t lines_find(const struct lines *lines, uint32_t position)
{
    uint32_t index = lines->ranks ? rank_of(lines->ranks, position) - 1 : 0;
    /* eval() accepts a negative line. */
    return index < lines->count && lines->numbers[index] <= INT32_MAX ? lines->numbers[index] : 0;
}
