#include "module/index.h"

#include "module/canvas.h"
#include "module/go.h"
#include "module/symbols.h"

#define MAX_NAME 2048
#define BUCKETS_PER_SPAN 4

_Static_assert(LANGUAGE_GO <= NAME_LANGUAGE_MASK, "a native language must fit in a name");

typedef SYM_VECTOR(struct span) span_vector;

uint64_t index_name(struct index *index, const char *symbol, enum language language)
{
    char plain[MAX_NAME];
    const char *function = symbol;
    if (language != LANGUAGE_GO) {
        enum language mangling = demangle(symbol, plain, sizeof plain);
        language = mangling == LANGUAGE_NATIVE ? language : mangling;
        if (!(index->module->store->flags & SYM_CONTEXT_NO_DEMANGLE) && plain[0])
            function = plain;
    }
    uint32_t raw = strcmp(function, symbol) ? pool_intern(&index->pool, symbol) : 0;
    return name_make(pool_intern(&index->pool, function), raw, language);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct unit_range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->unit > b->unit) - (a->unit < b->unit);
}

/* Several units claim a function that the linker kept one copy of. The first made that copy. */
static void make_disjoint(unit_range_vector *ranges)
{
    sym_vector_sort(ranges, compare_ranges);
    size_t kept = 0;
    uint64_t covered = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        struct unit_range range = ranges->items[i];
        range.start = SYM_MAX(range.start, covered);
        if (range.start < range.end) {
            covered = range.end;
            ranges->items[kept++] = range;
        }
    }
    ranges->count = kept;
}

/* The first span is left empty, for what can't be placed. */
static bool cut_spans(const struct symbols *symbols, const unit_range_vector *ranges,
                      span_vector *spans)
{
    const symbol_vector *functions = &symbols->functions;
    struct span empty = {.symbol = NO_SYMBOL, .unit = NO_UNIT};
    if (!sym_vector_push(spans, empty))
        return false;
    size_t started = 0, range = 0;
    for (uint64_t address = 0, next; address != UINT64_MAX; address = next) {
        while (started < functions->count && functions->items[started].start <= address)
            started++;
        while (range < ranges->count && ranges->items[range].end <= address)
            range++;
        struct span span = {address, .symbol = symbols_holding(symbols, started, address),
                            .unit = NO_UNIT};
        next = started < functions->count ? functions->items[started].start : UINT64_MAX;
        if (span.symbol != NO_SYMBOL)
            next = SYM_MIN(next, functions->items[span.symbol].end);
        if (range < ranges->count) {
            const struct unit_range *near = &ranges->items[range];
            span.unit = near->start <= address ? near->unit : NO_UNIT;
            next = SYM_MIN(next, near->start <= address ? near->end : near->start);
        }
        const struct span *last = &spans->items[spans->count - 1];
        if ((last->symbol != span.symbol || last->unit != span.unit) &&
            !sym_vector_push(spans, span))
            return false;
    }
    empty.start = UINT64_MAX;
    return sym_vector_push(spans, empty);
}

static bool store_spans(struct index *index, const span_vector *spans)
{
    size_t count = index->span_count = spans->count - 1;
    index->first_address = count > 1 ? spans->items[1].start : 0;
    uint64_t extent = spans->items[count - 1].start - index->first_address;
    while (extent >> index->bucket_shift > count * BUCKETS_PER_SPAN)
        index->bucket_shift++;
    index->last_bucket = extent >> index->bucket_shift;

    uint32_t spans_offset = pool_allocate(&index->pool, spans->count * sizeof(struct span));
    uint32_t buckets = pool_allocate(&index->pool, (index->last_bucket + 2) * sizeof(uint32_t));
    index->first_span = calloc(index->unit_count + count, sizeof(uint32_t));
    if (!spans_offset || !buckets || !index->first_span)
        return false;
    index->spans = pool_at(&index->pool, spans_offset);
    index->buckets = pool_at(&index->pool, buckets);
    memcpy(index->spans, spans->items, spans->count * sizeof(struct span));

    uint32_t span = 0;
    for (uint64_t i = 0; i <= index->last_bucket; i++) {
        uint64_t address = index->first_address + (i << index->bucket_shift);
        while (span + 1 < count && index->spans[span + 1].start <= address)
            span++;
        index->buckets[i] = span;
    }
    index->buckets[index->last_bucket + 1] = (uint32_t)count - 1;

    index->next_span = index->first_span + index->unit_count;
    for (uint32_t i = (uint32_t)count; i-- > 1;) {
        uint32_t unit = index->spans[i].unit;
        if (unit != NO_UNIT) {
            index->next_span[i] = index->first_span[unit];
            index->first_span[unit] = i;
        }
    }
    return true;
}

/* Far more than real input needs. What exceeds it goes without lines or names. */
static uint64_t pool_size(const struct index *index, size_t span_count)
{
    const struct module *module = index->module;
    uint64_t size = span_count * 64 + 32 * (symbols_bytes(module->symbols) + go_bytes(module->go));
    return size + (1U << 20);
}

static int add_units(struct index *index, unit_range_vector *ranges)
{
    struct module *module = index->module;
    if (module->store->flags & SYM_CONTEXT_NO_DEBUG_INFO)
        return 0;
    (void)ranges;
    return 0;
}

static int build(struct index *index)
{
    struct module *module = index->module;
    unit_range_vector ranges = {0};
    span_vector spans = {0};
    int error = symbols_load(module);
    if (!error)
        error = add_units(index, &ranges);
    if (!error) {
        make_disjoint(&ranges);
        if (!cut_spans(module->symbols, &ranges, &spans) ||
            !pool_init(&index->pool, pool_size(index, spans.count)) || !store_spans(index, &spans))
            error = SYM_ENOMEM;
    }
    sym_vector_free(&ranges);
    sym_vector_free(&spans);
    if (error)
        return error;
    const uint32_t reasons[] = {module->info.reason, module->symbols->reason, module->debug_reason,
                                SYM_REASON_NO_SYMBOL};
    for (size_t i = 0; !index->reason; i++)
        index->reason = reasons[i];
    if (module->debug_reason == SYM_REASON_DEBUG_FILE_MISMATCH)
        index->remark = module->debug_reason;
    return 0;
}

int index_load(struct module *module)
{
    int error = 0;
    module_lock(module);
    if (!module->index) {
        struct index *index = calloc(1, sizeof *index);
        if (index)
            index->module = module;
        error = index ? build(index) : SYM_ENOMEM;
        if (error)
            index_destroy(index);
        else
            module->index = index;
    }
    module_unlock(module);
    return error;
}

void index_destroy(struct index *index)
{
    if (!index)
        return;
    pool_deinit(&index->pool);
    free(index->first_span);
    free(index);
}

size_t index_bytes(const struct index *index)
{
    if (!index)
        return 0;
    return sizeof *index + pool_bytes(&index->pool) +
           (index->unit_count + index->span_count) * sizeof(uint32_t);
}

static int prepare_span(struct index *index, struct span *span)
{
    if (span->symbol != NO_SYMBOL) {
        const struct symbol *symbol = &index->module->symbols->functions.items[span->symbol];
        span->name = index_name(index, symbol->name, LANGUAGE_NATIVE);
    }
    atomic_store_explicit(&span->ready, true, memory_order_release);
    return 0;
}

int index_prepare_span(struct index *index, struct span *span)
{
    module_lock(index->module);
    int error = span->ready ? 0 : prepare_span(index, span);
    module_unlock(index->module);
    return error;
}

int index_prepare_scope(struct index *index, struct scope *scope)
{
    (void)index;
    scope->name = 0;
    return 0;
}
