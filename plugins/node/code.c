/* A function points only to its newest code, and from Node 24 on not even to that. So code is found
 * from the pc, by searching back for its header. */
#include "code.h"

#include "isolate.h"
#include "safepoints.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/trust.h>

#define CODE_ALIGNMENT 32
#define HEAP_PAGE (256U << 10) /* no object but a large one crosses a multiple of this */
#define STREAM_CODE 8
#define CODE_STREAM 32
#define WRAPPER_SHARED 8
#define DATA_NUMBER (-1) /* of the compilation; counted from the function's index */
#define KIND_MASK 15
#define INLINING_SIZE 16
#define EXIT_SIZE 4
#define MAX_NOT_CODE 65536
#define NOT_CODE_NS                                                                                \
    (60000 * SYM_MILLISECOND_NS) /* WebAssembly has no header, however often it is sought */

static void destroy(struct code *code)
{
    if (!code)
        return;
    free(code->bytes);
    sym_vector_free(&code->positions.rows);
    sym_vector_free(&code->inlinings);
    sym_vector_free(&code->returns);
    free(code);
}

static size_t footprint(const struct code *code)
{
    return sizeof *code + code->size + sym_vector_bytes(&code->positions.rows) +
           sym_vector_bytes(&code->inlinings) + sym_vector_bytes(&code->returns);
}

void codes_free(struct runtime *runtime)
{
    for (size_t i = 0; i < runtime->codes.count; i++)
        destroy(runtime->codes.items[i].code);
    sym_vector_free(&runtime->codes);
}

/* The last object of instructions that begins at or before the address, or 0. */
static uint64_t find_stream(const struct heap *heap, uint64_t address)
{
    uint64_t header = (uint64_t)heap->layout->stream_header;
    for (uint64_t start = address & -(uint64_t)CODE_ALIGNMENT; start % HEAP_PAGE >= header;
         start -= CODE_ALIGNMENT) {
        struct sym_reader reader = heap->reader;
        uint64_t map = sym_read_u64(&reader, start - header);
        if (reader.failed)
            break;
        if (is_object(map) && !(map >> 47) &&
            sym_read_u16(&reader, field_address(map, MAP_TYPE)) == heap->layout->type_stream)
            return start - header + HEAP_TAG;
    }
    return 0;
}

static uint64_t read_anchor(struct heap *heap, uint64_t object, int64_t offset, struct code *code)
{
    struct pointer_read anchor = {field_address(object, offset), heap_field(heap, object, offset)};
    code->life.anchors[code->life.anchor_count++] = anchor;
    return anchor.value;
}

static void read_inlinings(struct heap *heap, uint64_t data, struct code *code)
{
    const struct layout *layout = heap->layout;
    uint64_t literals = heap_element(heap, data, layout->deoptimization_literals);
    size_t length;
    uint8_t *bytes =
        heap_bytes(heap, heap_element(heap, data, layout->deoptimization_inlinings), &length);
    struct sym_cursor cursor = sym_cursor_of(bytes, length);
    while (sym_cursor_left(&cursor) >= INLINING_SIZE && !heap->reader.failed) {
        struct inlining inlining = {code->function, position_unpack(sym_cursor_u64(&cursor))};
        int32_t literal = (int32_t)sym_cursor_u64(&cursor); /* negative for the function itself */
        if (literal >= 0)
            inlining.function = function_read(heap, heap_element(heap, literals, literal));
        heap_require(heap, inlining.call.inlining < (int64_t)code->inlinings.count);
        heap_allocated(heap, sym_vector_push(&code->inlinings, inlining));
    }
    free(bytes);
}

static int32_t data_integer(struct heap *heap, uint64_t data, int64_t index)
{
    return heap_integer(heap, data,
                        ARRAY_DATA + 8 * (heap->layout->deoptimization_inlinings + index));
}

/* V8 deoptimizes a frame by making it return to a lazy exit. Those follow the eager ones, and in
 * TurboFan's code the entry of each has the return address that it replaces. */
static void read_exits(struct heap *heap, uint64_t data, struct code *code)
{
    int32_t start = data_integer(heap, data, DATA_EXITS_START);
    code->exits = start > 0 ? (uint64_t)start : code->size;
    int64_t eager = data_integer(heap, data, DATA_EAGER_EXITS);
    int64_t count = eager + data_integer(heap, data, DATA_LAZY_EXITS);
    heap_require(heap, count * EXIT_SIZE <= (int64_t)code->size);
    for (int64_t i = 0; i < count && !heap->reader.failed; i++) {
        int32_t offset =
            i < eager ? 0 : data_integer(heap, data, DATA_ENTRIES + ENTRY_SIZE * i + ENTRY_PC);
        heap_allocated(heap, sym_vector_push(&code->returns,
                                             offset > 0 && offset <= start ? (uint32_t)offset : 0));
    }
}

static void read_optimized(struct heap *heap, uint64_t object, struct code *code)
{
    const struct layout *layout = heap->layout;
    uint64_t data = heap_field(heap, object, layout->code_deoptimization);
    read_anchor(heap, data, ARRAY_DATA + 8 * (layout->deoptimization_shared + DATA_NUMBER), code);
    uint64_t shared = heap_element(heap, data, layout->deoptimization_shared);
    if (heap_type(heap, shared) != layout->type_shared)
        shared = heap_field(heap, shared, WRAPPER_SHARED);
    code->function = function_read(heap, shared);
    read_exits(heap, data, code);
    positions_read(heap, heap_field(heap, object, layout->code_positions), &code->positions);
    if (!code->positions.digest && code->kind == layout->kind_without_positions)
        safepoints_read(heap, object, data, code);
    else
        read_inlinings(heap, data, code);
}

static bool holds(const struct code *code, uint64_t pc, bool exact, uint64_t fingerprint)
{
    return pc - !exact - code->start < code->size &&
           fingerprint_of(code_bytes_at(code, pc) - FINGERPRINT_REACH) == fingerprint;
}

/* Returns the Code object. */
static uint64_t read_instructions(struct heap *heap, uint64_t stream, struct code *code)
{
    const struct layout *layout = heap->layout;
    uint64_t object = stream;
    heap_require(heap, heap_type(heap, stream) == layout->type_stream);
    read_anchor(heap, stream, 0, code);
    if (layout->type_stream != layout->type_code) {
        object = read_anchor(heap, stream, STREAM_CODE, code);
        heap_require(heap, heap_type(heap, object) == layout->type_code &&
                               heap_field(heap, object, CODE_STREAM) == stream);
    }
    read_anchor(heap, object, layout->code_deoptimization, code);
    code->start = field_address(stream, layout->stream_header);
    code->size = sym_read_u32(&heap->reader, field_address(object, layout->code_size));
    int32_t kind =
        sym_read_u8(&heap->reader, field_address(object, layout->code_flags)) & KIND_MASK;
    code->kind = kind;
    code->tier = kind > layout->kind_baseline    ? TIER_OPTIMIZED
                 : kind == layout->kind_baseline ? TIER_BASELINE
                 : kind == layout->kind_regexp   ? TIER_REGEXP
                                                 : TIER_STUB;
    code->bytes =
        heap_copy(heap, code->start - FINGERPRINT_REACH, code->size + 2 * FINGERPRINT_REACH);
    return object;
}

/* In place of all that it overlaps. */
static bool keep(struct runtime *runtime, struct code *code)
{
    if (!sym_vector_reserve(&runtime->codes, 1))
        return false;
    struct code_slot *slots = runtime->codes.items;
    size_t count = runtime->codes.count;
    size_t end = sym_count_up_to(slots, count, sizeof *slots, code->start + code->size - 1);
    size_t first = end;
    for (; first && slots[first - 1].start + slots[first - 1].code->size > code->start; first--) {
        runtime->cached_bytes -= footprint(slots[first - 1].code);
        destroy(slots[first - 1].code);
    }
    memmove(slots + first + 1, slots + end, (count - end) * sizeof *slots);
    slots[first] = (struct code_slot){code->start, code};
    runtime->codes.count = count + 1 - (end - first);
    runtime->cached_bytes += footprint(code);
    return true;
}

/* False if a new look shows that the code has gone. None is needed until a full collection runs. */
static bool is_still_there(struct walker *walker, struct code_life *life)
{
    const struct runtime *runtime = walker->runtime;
    uint32_t collections = 0;
    bool is_counted = isolate_count_then(walker, &collections);
    if (is_counted && life->is_counted && life->collections == collections &&
        (life->was_alive || walker->moment_ns <= life->to_ns)) {
        life->was_alive = true;
        life->from_ns = SYM_MIN(life->from_ns, walker->moment_ns);
        life->to_ns = SYM_MAX(life->to_ns, walker->moment_ns);
        return true;
    }
    if (!sym_needs_look(life->looked_ns, walker->moment_ns))
        return true;
    life->looked_ns = sym_now_ns();
    runtime->host->forget_reads(runtime->process);
    struct sym_reader reader = sym_reader_of(runtime->host, runtime->process, SYM_READ_STABLE);
    for (size_t i = 0; i < life->anchor_count; i++)
        if (sym_read_u64(&reader, life->anchors[i].address) != life->anchors[i].value ||
            reader.failed)
            return false;
    life->was_alive = true; /* since the sample ran it, later than it was read */
    life->is_counted = is_counted;
    life->collections = collections;
    life->to_ns = life->looked_ns;
    return true;
}

static void note_not_code(struct walker *walker, uint64_t site, uint64_t until_ns)
{
    struct sym_map *not_code = &walker->runtime->not_code;
    if (not_code->count >= MAX_NOT_CODE)
        sym_map_free(not_code);
    if (!walker->error)
        walker_allocated(walker, sym_map_put(not_code, site, until_ns));
}

static const struct code *load(struct walker *walker, uint64_t pc, bool exact, uint64_t fingerprint)
{
    struct runtime *runtime = walker->runtime;
    uint64_t site = sym_plan_mix(pc, fingerprint);
    if (walker->moment_ns < sym_map_get(&runtime->not_code, site))
        return NULL;
    struct code *code = calloc(1, sizeof *code);
    if (!walker_allocated(walker, code))
        return NULL;
    uint64_t began_ns = sym_now_ns();
    struct heap heap = heap_begin(walker);
    uint64_t stream = find_stream(&heap, pc - !exact);
    uint64_t object = read_instructions(&heap, stream, code);
    if (heap_require(&heap, code->bytes && holds(code, pc, exact, fingerprint))) {
        if (code->tier == TIER_OPTIMIZED)
            read_optimized(&heap, object, code);
        else if (code->tier == TIER_BASELINE)
            positions_read_baseline(&heap, object, &code->positions);
    }
    if (!heap_end(&heap) || !walker_allocated(walker, keep(runtime, code))) {
        note_not_code(walker, site, stream ? began_ns : began_ns + NOT_CODE_NS);
        destroy(code);
        return NULL;
    }
    struct code_life *life = &code->life;
    code->tid = walker->sample->tid;
    life->is_counted = heap.is_counted;
    life->collections = heap.collections;
    life->was_alive = !heap.may_change;
    life->from_ns = life->to_ns = life->looked_ns =
        heap.may_change ? sym_now_ns() : walker->moment_ns;
    is_still_there(walker, life);
    return code;
}

const struct code *code_find(struct walker *walker, uint64_t pc, bool exact)
{
    const struct runtime *runtime = walker->runtime;
    uint64_t fingerprint;
    if (!captured_fingerprint(walker, pc, &fingerprint))
        return NULL;
    size_t count = sym_count_up_to(runtime->codes.items, runtime->codes.count,
                                   sizeof(struct code_slot), pc - !exact);
    struct code *code = count ? runtime->codes.items[count - 1].code : NULL;
    if (!code || code->tid != walker->sample->tid || !holds(code, pc, exact, fingerprint))
        return load(walker, pc, exact, fingerprint);
    if (is_still_there(walker, &code->life))
        return code;
    return load(walker, pc, exact, fingerprint) ?: code;
}

const struct function *code_runs(struct walker *walker, const struct code *code,
                                 const struct identity *identity)
{
    if (code->tier == TIER_OPTIMIZED)
        return identity_equals(&code->function->identity, identity) ? code->function : NULL;
    /* Baseline code doesn't say whose it is, but its positions suit any function with its table. */
    const struct function *function =
        code->tier == TIER_BASELINE ? function_find(walker, identity) : NULL;
    return function && function->positions.digest == code->positions.digest ? function : NULL;
}

void code_emit(struct walker *walker, const struct code *code, const struct function *function,
               uint64_t pc, bool exact)
{
    uint64_t offset = pc - code->start;
    bool is_known = code->tier != TIER_OPTIMIZED || offset < code->exits;
    uint64_t exit = (offset - code->exits) / EXIT_SIZE;
    if (!is_known && !exact && exit < code->returns.count && code->returns.items[exit]) {
        offset = code->returns.items[exit];
        is_known = true;
    }
    struct position position = positions_find(&code->positions, (int64_t)offset - !exact);
    if (!is_known || position.inlining >= (int64_t)code->inlinings.count)
        position = (struct position){-1, -1};
    /* Another compilation with the same bytes here can differ only in what it has inlined. */
    const struct code_life *life = &code->life;
    bool was_there = life->from_ns <= walker->moment_ns && walker->moment_ns <= life->to_ns;
    bool is_sure = life->was_alive && (was_there || position.inlining < 0);
    while (position.inlining >= 0) {
        const struct inlining *inlining = &code->inlinings.items[position.inlining];
        function_emit(walker, inlining->function, SYM_KIND_JIT, position.character,
                      SYM_FRAME_INLINED | (is_sure ? 0 : SYM_FRAME_LATE));
        position = inlining->call;
    }
    function_emit(walker, function, SYM_KIND_JIT, position.character,
                  is_sure ? 0 : SYM_FRAME_APPROXIMATE);
}
