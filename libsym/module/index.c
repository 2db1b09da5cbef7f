#include "module/index.h"

#include "module/cache.h"
#include "module/canvas.h"
#include "module/debug_info.h"
#include "module/go.h"
#include "module/symbols.h"

#define BUCKETS_PER_SPAN 4
#define SPANS_PER_SEARCH 2048 /* reading that many from the cache costs about as much as one */

_Static_assert(LANGUAGE_GO <= NAME_LANGUAGE_MASK, "a native language must fit in a name");

typedef SYM_VECTOR(struct span) span_vector;

uint64_t index_name_as(struct index *index, const char *function, const char *raw,
                       enum language language)
{
    if (!function[0] || index->module->store->flags & SYM_CONTEXT_NO_DEMANGLE)
        function = raw;
    if (!function[0])
        return name_make(0, 0, language);
    uint32_t raw_offset = strcmp(function, raw) ? pool_intern(&index->pool, raw) : 0;
    return name_make(pool_intern(&index->pool, function), raw_offset, language);
}

uint64_t index_name(struct index *index, const char *symbol, enum language language)
{
    if (language == LANGUAGE_GO)
        return index_name_as(index, symbol, symbol, language);
    char function[MAX_NAME];
    enum language mangling = demangle(symbol, function, sizeof function);
    return index_name_as(index, function, symbol,
                         mangling == LANGUAGE_NATIVE ? language : mangling);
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
    uint64_t size = span_count * 64 + 32 * (symbols_bytes(index->symbols) + go_bytes(module->go));
    return size + (index->dwarf ? (1U << 26) + 16 * debug_info_bytes(index->dwarf) : 1U << 20);
}

static int add_units(struct index *index, unit_range_vector *ranges)
{
    struct module *module = index->module;
    if (module->store->flags & SYM_CONTEXT_NO_DEBUG_INFO)
        return 0;
    int error = debug_info_open(module, &index->dwarf, ranges, &index->dwarf_units);
    if (error == SYM_EMISMATCH || error == SYM_EMFILE) {
        module->debug_reason =
            error == SYM_EMFILE ? SYM_REASON_TOO_MANY_FILES : SYM_REASON_DEBUG_FILE_MISMATCH;
    } else if (error && error != SYM_ENOENT && error != SYM_ENOMEM) {
        module->debug_reason = SYM_REASON_BAD_FILE;
        log_message(&module->store->logger, SYM_LOG_WARNING,
                    "%s: its DWARF is damaged or of an unknown kind, so it gives no lines",
                    module->info.path);
    }
    index->unit_count = index->dwarf_units;
    if (only_fatal(error) || !module->go)
        return only_fatal(error);
    if (!index->is_detailed)
        go_displace_dwarf(module, ranges);
    return go_units(module->go, ranges, &index->unit_count);
}

static int build(struct index *index)
{
    struct module *module = index->module;
    unit_range_vector ranges = {0};
    span_vector spans = {0};
    int error = request_debug_file(module);
    if (!error && !module->damaged_index && !index->is_detailed && cache_load(index))
        return 0;
    /* Each of these steps may need tens of megabytes for a moment. */
    spill_settle(&module->store->spill);
    if (!error && !(index->symbols = symbols_of(module)))
        error = SYM_ENOMEM;
    spill_settle(&module->store->spill);
    if (!error)
        error = add_units(index, &ranges);
    if (!error) {
        make_disjoint(&ranges);
        if (!cut_spans(index->symbols, &ranges, &spans) ||
            !pool_init(&index->pool, pool_size(index, spans.count), !module->store->spill.limit) ||
            !store_spans(index, &spans))
            error = SYM_ENOMEM;
    }
    sym_vector_free(&ranges);
    sym_vector_free(&spans);
    if (error)
        return error;
    spill_share(&module->store->spill, index->pool.base, index->pool.used);
    const uint32_t reasons[] = {module->info.reason, index->symbols->reason, module->debug_reason,
                                SYM_REASON_NO_SYMBOL};
    for (size_t i = 0; !index->reason; i++)
        index->reason = reasons[i];
    if (module->debug_reason != SYM_REASON_BAD_FILE)
        index->remark = module->debug_reason;
    return 0;
}

/* NULL when memory ran out. */
static struct index *index_create(struct module *module, bool is_detailed)
{
    struct index *index = calloc(1, sizeof *index);
    if (!index)
        return NULL;
    index->module = module;
    index->is_detailed = is_detailed;
    if (!build(index))
        return index;
    index_destroy(index);
    return NULL;
}

int index_load(struct module *module)
{
    module_lock_index(module);
    if (!module->index)
        module->index = index_create(module, false);
    bool is_loaded = module->index != NULL;
    module_unlock_index(module);
    return is_loaded ? 0 : SYM_ENOMEM;
}

int index_load_detailed(struct module *module, struct index **index)
{
    module_lock_index(module);
    if (!module->detailed_index)
        module->detailed_index = index_create(module, true);
    *index = module->detailed_index;
    module_unlock_index(module);
    return *index ? 0 : SYM_ENOMEM;
}

void index_destroy(struct index *index)
{
    if (!index)
        return;
    debug_info_close(index->dwarf);
    spill_withdraw(&index->module->store->spill, index->pool.base);
    if (index->cached)
        cache_close(index->cached);
    else
        pool_deinit(&index->pool);
    free(index->first_span);
    free(index);
}

size_t index_bytes(const struct index *index)
{
    if (!index)
        return 0;
    if (index->cached)
        return sizeof *index + index->cached->checked_bytes;
    return sizeof *index + pool_bytes(&index->pool) + debug_info_bytes(index->dwarf) +
           (index->unit_count + index->span_count) * sizeof(uint32_t);
}

/* An index that has used up its addresses stops growing; any other shortage may pass. */
static int conclude(struct index *index, int error)
{
    error = index->pool.exhausted ? SYM_ENOMEM : only_fatal(error);
    index->pool.exhausted = false;
    return index->pool.is_full ? 0 : error;
}

/* A damaged unit gives no lines at all: without its inlined calls they would mislead. */
static int index_unit(struct index *index, uint32_t unit)
{
    struct canvas canvas;
    int error = canvas_init(&canvas, index, unit, NULL);
    if (!error)
        error = unit < index->dwarf_units
                    ? debug_info_paint(index->dwarf, &canvas)
                    : go_paint(index->module->go, unit - index->dwarf_units, &canvas);
    if (!error)
        error = canvas_finish(&canvas);
    canvas_deinit(&canvas);
    error = conclude(index, error);
    if (!error) {
        index->first_span[unit] = 0;
        index->module->units_indexed++;
    }
    return error;
}

/* Leaves the span without cells if it takes its whole unit. */
static int index_span(struct index *index, const struct span *span)
{
    if (span->unit >= index->dwarf_units || !debug_info_may_paint_span(index->dwarf, span->unit))
        return 0;
    struct canvas canvas;
    int error = canvas_init(&canvas, index, span->unit, span);
    if (!error)
        error = debug_info_paint_span(index->dwarf, &canvas);
    if (!error)
        error = canvas_finish(&canvas);
    canvas_deinit(&canvas);
    return conclude(index, error);
}

/* After link-time optimisation a unit mixes languages, so the function itself is asked. */
static int span_language(struct index *index, const struct span *span, enum language *language)
{
    uint32_t offset =
        span->cells ? cell_row(index, span_cell(index, span, span->start), 0)->scope : 0;
    while (offset && !(offset & SCOPE_IS_FUNCTION))
        offset = index_scope(index, offset)->parent;
    uint64_t name = offset ? index_scope(index, offset)->name : name_pending(0);
    *language = (enum language)(name & NAME_LANGUAGE_MASK);
    if (!(name & NAME_PENDING))
        return 0;
    return debug_info_language(index->dwarf, span->unit, name_origin(name), language);
}

static int prepare_span(struct index *index, struct span *span)
{
    bool is_pending = span->unit != NO_UNIT && index->first_span[span->unit] && !span->cells;
    int error = is_pending ? index_span(index, span) : 0;
    if (is_pending && !error && !span->cells)
        error = index_unit(index, span->unit);
    if (error || span->symbol == NO_SYMBOL || index->is_detailed)
        return error;
    const struct symbol *symbol = &index->symbols->functions.items[span->symbol];
    enum language language = symbol->flags & SYMBOL_GO ? LANGUAGE_GO : LANGUAGE_NATIVE;
    if (language != LANGUAGE_GO && span->unit < index->dwarf_units)
        error = span_language(index, span, &language);
    span->name = index_name(index, symbol->name, language);
    span->is_folded = symbol_is_folded(index->symbols, symbol);
    return conclude(index, error);
}

/* Other threads may be in the spans that were sound, so the index stays until the tables go. */
static int unless_damaged(struct index *index, bool is_sound)
{
    struct module *module = index->module;
    if (is_sound)
        return 0;
    if (module->index == index) {
        cache_discard(index);
        module->damaged_index = index;
        module->index = NULL;
    }
    return SYM_EAGAIN;
}

static int ready_span(struct index *index, struct span *span)
{
    if (span->ready)
        return 0;
    int error = index->cached ? unless_damaged(index, cache_check_span(index, span))
                              : prepare_span(index, span);
    if (!error)
        atomic_store_explicit(&span->ready, true, memory_order_release);
    return error;
}

static int name_scope(struct index *index, struct scope *scope)
{
    uint64_t name = scope->name;
    if (!(name & NAME_PENDING))
        return 0;
    int error = conclude(
        index, debug_info_name(index->dwarf, index, scope->unit, name_origin(name), &name));
    if (!error)
        atomic_store_explicit(&scope->name, name, memory_order_release);
    return error;
}

int index_prepare_span(struct index *index, struct span *span)
{
    module_lock_index(index->module);
    int error = ready_span(index, span);
    module_unlock_index(index->module);
    return error;
}

static int search(struct index *index, uint64_t address, size_t wanted, const struct span **span)
{
    if (!index->lacks_tables)
        return 0;
    if (index->cached->searches++ + wanted <= index->span_count / SPANS_PER_SEARCH + 1)
        return unless_damaged(index, (*span = cache_search(index, address)));
    int error = unless_damaged(index, cache_check_tables(index));
    if (!error)
        index->lacks_tables = false;
    return error;
}

int index_search(struct index *index, uint64_t address, size_t wanted, const struct span **span)
{
    *span = NULL;
    module_lock_index(index->module);
    int error = search(index, address, wanted, span);
    module_unlock_index(index->module);
    return error;
}

int index_prepare_scope(struct index *index, struct scope *scope)
{
    module_lock_index(index->module);
    int error = name_scope(index, scope);
    module_unlock_index(index->module);
    return error;
}

/* A function's own scope needs a name only where no symbol gives one. */
static int name_scopes_of(struct index *index, const struct span *span)
{
    const struct row *row = cell_row(index, span_cell(index, span, span->start), 0);
    const struct row *last =
        cell_row(index, span_cell(index, span, span[1].start - 1), CELL_BYTES - 1);
    int error = 0;
    for (; !error && row <= last; row++) {
        uint32_t offset = row->scope;
        for (; !error && offset && !(offset & SCOPE_IS_FUNCTION);
             offset = index_scope(index, offset)->parent)
            error = name_scope(index, index_scope(index, offset));
        if (!error && offset && !span->name)
            error = name_scope(index, index_scope(index, offset));
    }
    return error;
}

int index_complete(struct index *index)
{
    int error = 0;
    for (size_t i = 0; !error && i < index->span_count; i++) {
        error = ready_span(index, &index->spans[i]);
        if (!error && index->spans[i].cells)
            error = name_scopes_of(index, &index->spans[i]);
    }
    return error;
}
