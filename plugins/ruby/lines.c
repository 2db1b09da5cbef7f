/* A body has an array of entries, each with a line, and a bit for each word of its code, which is
 * set where the next entry takes over. So a position's entry is given by its rank: the count of set
 * bits up to it. The ranks of the first 54 positions are stored outright, nine to a word. The other
 * bits come in blocks of 512, each after its first rank and the ranks of its words within it. */
#include "lines.h"

#define DIRECT_POSITIONS 54U
#define DIRECT_PER_WORD 9U
#define DIRECT_BITS 7U
#define DIRECT_SIZE (DIRECT_POSITIONS / DIRECT_PER_WORD * 8)
#define BLOCK_POSITIONS 512U
#define BLOCK_WORD_RANKS 8
#define BLOCK_BITS 16
#define BLOCK_SIZE 80U
#define WORD_RANK_BITS 9U
#define LINES_MAX (1U << 20) /* a longer sequence is left without lines */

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

bool lines_read(struct runtime *runtime, struct sym_reader *reader, const void *body,
                struct lines *lines)
{
    const struct layout *layout = runtime->binary.layout;
    uint32_t words = (uint32_t)word_in(body, BODY_WORDS);
    uint32_t count = (uint32_t)word_in(body, layout->body_line_count);
    *lines = (struct lines){0};
    if (!count || count > words || words > LINES_MAX)
        return true;
    uint32_t *numbers = sym_arena_alloc(&runtime->arena, count * sizeof *numbers);
    uint8_t *ranks = count > 1 ? sym_arena_alloc(&runtime->arena, ranks_size(words)) : NULL;
    if (!numbers || (count > 1 && !ranks))
        return false;
    uint64_t entries = word_in(body, layout->body_lines);
    for (uint32_t i = 0; i < count && !reader->failed; i++)
        numbers[i] = sym_read_u32(reader, entries + (uint64_t)i * layout->line_size);
    if (ranks)
        sym_read_bytes(reader, word_in(body, layout->body_ranks), ranks, ranks_size(words));
    if (!reader->failed)
        *lines = (struct lines){count, numbers, ranks};
    return true;
}

uint32_t lines_find(const struct lines *lines, uint32_t position)
{
    uint32_t index = lines->ranks ? rank_of(lines->ranks, position) - 1 : 0;
    /* eval() accepts a negative line. */
    return index < lines->count && lines->numbers[index] <= INT32_MAX ? lines->numbers[index] : 0;
}
