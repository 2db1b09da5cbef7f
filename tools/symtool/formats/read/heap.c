/* The heap profiles of jemalloc and gperftools. Each gives a stack's objects and bytes in use, and
 * in brackets all that it has allocated:
 *
 *     heap_v2/RATE                        heap profile: TOTALS @ KIND[/RATE]
 *     @ ADDRESS...                        OBJECTS: BYTES [OBJECTS: BYTES] @ ADDRESS...
 *       t*: OBJECTS: BYTES [OBJECTS: BYTES]
 *
 * jemalloc goes on with each thread's part. Both end with "MAPPED_LIBRARIES:" and the mappings. */
#include "formats/read/chains.h"
#include "formats/read/labels.h"
#include "formats/text/prefixes.h"
#include "formats/text/scan.h"

#include <math.h>

struct heap {
    struct chains chains;
    uint64_t rate;   /* the mean bytes between two samples, or 0 if every allocation was taken */
    uint32_t chain;  /* of jemalloc's last "@" line, until its counts come; else NO_ID */
    bool has_totals; /* the bracket isn't a mere copy of what is in use */
};

struct amount {
    uint64_t objects, bytes;
};

static bool scan_amounts(const char **at, struct amount amounts[static 2])
{
    return scan(at, "~%u:~%u~[~%u:~%u~]~", &amounts[0].objects, &amounts[0].bytes,
                &amounts[1].objects, &amounts[1].bytes);
}

static bool scan_heading(const char *at, struct heap *heap)
{
    struct amount totals[2];
    if (scan(&at, "heap_v2/%u$", &heap->rate))
        return heap->has_totals = true;
    if (!scan(&at, "heap profile:") || !scan_amounts(&at, totals))
        return false;
    /* The first version of tcmalloc's sampling, which Go copied, states twice its rate. */
    heap->rate = 0;
    if (!scan(&at, "@ heap_v2/%u", &heap->rate) && !scan(&at, "@ heapz_v2/%u", &heap->rate) &&
        scan(&at, "@ heap/%u", &heap->rate))
        heap->rate /= 2;
    heap->has_totals = !heap->rate || totals[0].bytes != totals[1].bytes;
    return true;
}

static bool claims(const char *text)
{
    struct heap unused;
    return strstr(text, "heap") && scan_heading(skip_blanks(prefixes_skip(text)), &unused);
}

/* All are return addresses. The library takes a chain's first as exact, so that one is moved back
 * into its call. */
static uint32_t read_chain(struct heap *heap, const char *at)
{
    struct chains *chains = &heap->chains;
    chains->addresses.count = 0;
    for (uint64_t address; scan(&at, "~%x", &address);) {
        address -= !chains->addresses.count;
        if (!sym_vector_push(&chains->addresses, address))
            chains->import->error = SYM_ENOMEM;
    }
    return *at ? NO_ID : chains_number(chains);
}

/* An object of S bytes is sampled with the probability 1 - exp(-S / RATE). */
static void add_amounts(struct heap *heap, uint32_t chain, const struct amount amounts[static 2])
{
    static const char *const events[][2] = {{"inuse_space", "inuse_objects"},
                                            {"alloc_space", "alloc_objects"}};
    for (size_t i = 0; i < 1U + heap->has_totals; i++) {
        struct amount amount = amounts[i];
        double factor = 1;
        if (heap->rate > 1 && amount.objects && amount.bytes)
            factor =
                -1 / expm1(-(double)amount.bytes / (double)amount.objects / (double)heap->rate);
        struct chain_sample sample = {events[i][0], "bytes", count_scaled(amount.bytes, factor),
                                      .is_estimate = heap->rate > 1, .chain = chain};
        chains_add(&heap->chains, sample);
        sample.event = events[i][1];
        sample.unit = "objects";
        sample.count = count_scaled(amount.objects, factor);
        chains_add(&heap->chains, sample);
    }
}

static enum line_result take(void *state, const struct line *line)
{
    struct heap *heap = state;
    const char *at = skip_blanks(prefixes_skip(line->text));
    struct amount amounts[2];
    if (scan(&at, "@")) {
        heap->chain = read_chain(heap, at);
        return heap->chain == NO_ID ? LINE_SKIPPED : LINE_TAKEN;
    }
    uint32_t chain = heap->chain;
    if (scan(&at, "t*:")) {
        if (!scan_amounts(&at, amounts))
            return LINE_SKIPPED;
        heap->chain = NO_ID;
    } else if (scan_amounts(&at, amounts)) {
        if (!scan(&at, "@") || (chain = read_chain(heap, at)) == NO_ID)
            return LINE_SKIPPED;
    } else {
        bool is_known = !*at || *at == '#' || matches(at, "t%d:") || matches(at, "f:") ||
                        matches(at, "MAPPED_LIBRARIES:") || scan_heading(at, heap) ||
                        chains_map(&heap->chains, at);
        return is_known ? LINE_TAKEN : LINE_SKIPPED;
    }
    if (chain != NO_ID)
        add_amounts(heap, chain, amounts);
    return LINE_TAKEN;
}

static void *open_heap(struct import *import)
{
    struct heap *heap = malloc(sizeof *heap);
    if (heap)
        *heap = (struct heap){{import, .is_of_heap = true}, .chain = NO_ID};
    profile_prefer_event(import->profile, "inuse_space");
    return heap;
}

static int close_heap(void *state, bool complete)
{
    chains_close(&((struct heap *)state)->chains, complete);
    free(state);
    return STATUS_OK;
}

const struct line_reader heap_reader = {"a heap profile", claims, open_heap, take, close_heap};
