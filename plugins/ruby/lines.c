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

bool lines_read(struct runtime *runtime, struct sym_reader *reader, const void *body,
                bool as_planned, uint64_t *digest)
{
    const struct layout *layout = runtime->binary.layout;
    struct line_tables *tables = &runtime->tables;
    uint32_t words = (uint32_t)word_in(body, BODY_WORDS);
    uint32_t count = (uint32_t)word_in(body, layout->body_line_count);
    tables->is_unproven = as_planned && words > WORDS_PLANNED;
    tables->count = count <= words && words <= WORDS_MAX ? count : 0;
    size_t size = (size_t)tables->count * layout->line_size;
    tables->ranks_size = tables->count > 1 ? ranks_size(words) : 0;
    if (!tables->count)
        return true;
    if (!sym_vector_reserve(&tables->entries, size / 8 + 1) ||
        !sym_vector_reserve(&tables->ranks, tables->ranks_size / 8 + 1))
        return false;
    struct sym_reader trial = *reader;
    struct sym_reader *source = tables->is_unproven ? &trial : reader;
    sym_read_bytes(source, word_in(body, layout->body_lines), tables->entries.items, size);
    if (tables->ranks_size)
        sym_read_bytes(source, word_in(body, layout->body_ranks), tables->ranks.items,
                       tables->ranks_size);
    if (!tables->is_unproven)
        *digest = digest_table(digest_table(*digest, tables->entries.items, size),
                               tables->ranks.items, tables->ranks_size);
    return true;
}

bool lines_keep(struct runtime *runtime, struct lines *lines)
{
    const struct line_tables *tables = &runtime->tables;
    *lines = (struct lines){.flags = tables->is_unproven ? SYM_FRAME_APPROXIMATE : 0};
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
