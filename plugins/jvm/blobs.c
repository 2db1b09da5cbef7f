#include "jvm.h"

#define FREE_SEGMENT 0xff
#define MAX_HOPS 65536
#define MAX_FRAME_WORDS (1 << 17)

static bool add_heap(struct jvm *jvm, struct sym_reader *reader, uint64_t address)
{
    const struct layout *layout = &jvm->layout;
    uint64_t memory = address + layout->code_heap.memory.offset;
    struct code_heap heap = {
        .low = sym_read_field(reader, memory, layout->code_heap.low),
        .high = sym_read_field(reader, memory, layout->code_heap.high_boundary),
        .segment_map = sym_read_field(reader, address + layout->code_heap.segment_map.offset,
                                      layout->code_heap.low),
        .shift = (unsigned)sym_read_field(reader, address, layout->code_heap.segment_shift),
    };
    jvm->code_heaps.items[jvm->code_heaps.count++] = heap;
    return !reader->failed && heap.low && heap.low < heap.high && heap.shift < 16;
}

bool code_heaps_read(struct jvm *jvm)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    jvm->code_heaps.count = 0;
    if (layout->code_heap.only.width)
        return add_heap(jvm, &reader, sym_read_field(&reader, 0, layout->code_heap.only));
    uint64_t array = sym_read_field(&reader, 0, layout->code_heap.all);
    uint64_t count = sym_read_field(&reader, array, layout->vm.array_length);
    uint64_t items = sym_read_field(&reader, array, layout->vm.array_items);
    bool sound = count && count <= MAX_CODE_HEAPS;
    for (uint64_t i = 0; sound && i < count; i++)
        sound = add_heap(jvm, &reader, sym_read_pointer(&reader, items + 8 * i));
    return sound;
}

const struct code_heap *code_heap_at(const struct code_heaps *heaps, uint64_t address)
{
    for (size_t i = 0; i < heaps->count; i++)
        if (heaps->items[i].low <= address && address < heaps->items[i].high)
            return &heaps->items[i];
    return NULL;
}

/* The segment map has a byte for each segment: how many to go back, towards its block's first. */
static uint64_t find_start(const struct jvm *jvm, uint64_t address)
{
    const struct code_heap *heap = code_heap_at(&jvm->code_heaps, address);
    if (!heap)
        return 0;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t segment = (address - heap->low) >> heap->shift;
    for (size_t hops = 0; hops < MAX_HOPS; hops++) {
        uint64_t back = sym_read_number(&reader, heap->segment_map + segment, 1);
        if (reader.failed || back == FREE_SEGMENT || back > segment)
            return 0;
        if (!back)
            return heap->low + (segment << heap->shift) + jvm->layout.code_heap.block_size;
        segment -= back;
    }
    return 0;
}

/* A method that was unloaded, or that waits to be swept, has lost its Method. */
static bool read_identity(const struct jvm *jvm, const struct blob *blob,
                          struct blob_identity *identity)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t block = blob->address - layout->code_heap.block_size;
    bool used = sym_read_field(&reader, block, layout->code_heap.used);
    *identity =
        (struct blob_identity){.name = sym_read_field(&reader, blob->address, layout->blob.name),
                               .size = sym_read_field(&reader, blob->address, layout->blob.size)};
    if (blob_is_method(blob)) {
        identity->method = sym_read_field(&reader, blob->address, layout->nmethod.method);
        identity->compile_id = sym_read_field(&reader, blob->address, layout->nmethod.compile_id);
    }
    return !reader.failed && used && (identity->method || !blob_is_method(blob));
}

bool blob_check(struct jvm *jvm, struct blob *blob)
{
    struct history *history = &jvm->history;
    struct blob_identity identity;
    blob->checked = history->count;
    if (blob->dead || history->gone ||
        (read_identity(jvm, blob, &identity) &&
         !memcmp(&identity, &blob->identity, sizeof identity)))
        return !blob->dead;
    history_now(jvm);
    blob->dead = !history->gone;
    history->vanished += blob->dead;
    return !blob->dead;
}

bool blob_is_current(struct jvm *jvm, struct blob *blob)
{
    return blob->checked == jvm->history.count ? !blob->dead : blob_check(jvm, blob);
}

/* An address that some versions keep as a pointer, and others as an offset from `base`. */
static uint64_t read_place(struct sym_reader *reader, const struct blob *blob,
                           struct sym_field pointer, uint64_t base, struct sym_field offset)
{
    return pointer.width ? sym_read_field(reader, blob->address, pointer)
                         : base + sym_read_field(reader, blob->address, offset);
}

static void read_method_parts(const struct layout *layout, struct sym_reader *reader,
                              struct blob *blob)
{
    uint64_t at = blob->address;
    blob->entry =
        read_place(reader, blob, layout->nmethod.entry, blob->code, layout->nmethod.entry_offset);
    blob->osr_entry = sym_read_field(reader, at, layout->nmethod.osr_entry);
    blob->stubs = at + sym_read_field(reader, at, layout->nmethod.stubs);
    if (blob->kind != BLOB_COMPILED)
        return;
    /* JDK 26 dropped the second, which was for calls of method handles. */
    for (size_t i = 0; i < (layout->version < 26 ? SYM_COUNT(blob->deopt_handlers) : 1); i++)
        blob->deopt_handlers[i] =
            read_place(reader, blob, layout->nmethod.deopt[i], at, layout->nmethod.deopt_offset[i]);
    blob->original_pc_offset = sym_read_field(reader, at, layout->nmethod.original_pc);

    bool apart = layout->nmethod.immutable_data.width;
    uint64_t data = apart ? sym_read_field(reader, at, layout->nmethod.immutable_data) : at;
    blob->pcs = data + sym_read_field(reader, at, layout->nmethod.pcs);
    uint64_t pcs_end = data + sym_read_field(reader, at, layout->nmethod.pcs_end);
    reader->failed |= pcs_end < blob->pcs || !layout->nmethod.pc_size;
    blob->pc_count = reader->failed ? 0 : (pcs_end - blob->pcs) / layout->nmethod.pc_size;
    blob->scopes =
        read_place(reader, blob, layout->nmethod.scopes, data, layout->nmethod.scopes_offset);
    if (layout->blob.mutable_data.width)
        blob->metadata = sym_read_field(reader, at, layout->blob.mutable_data) +
                         sym_read_field(reader, at, layout->blob.relocation_size);
    else
        blob->metadata =
            (apart ? blob->code_end : at) + sym_read_field(reader, at, layout->nmethod.metadata);
}

static struct blob *read_blob(struct jvm *jvm, uint64_t address)
{
    const struct layout *layout = &jvm->layout;
    struct sym_reader reader = jvm_reader(jvm);
    char name[MAX_STUB_NAME];
    sym_read_string(&reader, sym_read_field(&reader, address, layout->blob.name), name,
                    sizeof name);
    struct blob blob = {.address = address, .kind = stub_blob_kind(name)};
    if (reader.failed || !read_identity(jvm, &blob, &blob.identity))
        return NULL;
    blob.code =
        read_place(&reader, &blob, layout->blob.code_begin, address, layout->blob.code_offset);
    blob.code_end = address + sym_read_field(&reader, address, layout->blob.data_offset);
    int64_t words = sym_read_signed(&reader, address, layout->blob.frame_size);
    int64_t complete = sym_read_signed(&reader, address, layout->blob.frame_complete);
    blob.frame_size = words > 0 && words < MAX_FRAME_WORDS ? (uint64_t)words * 8 : 0;
    blob.frame_complete = complete >= 0 ? blob.code + (uint64_t)complete : 0;
    if (blob_is_method(&blob))
        read_method_parts(layout, &reader, &blob);
    if (reader.failed || blob.code < address || blob.code > blob.code_end ||
        blob.code_end - address > blob.identity.size)
        return NULL;

    blob.seen = history_now(jvm);
    if (!blob_check(jvm, &blob))
        return NULL;
    jvm->history.newest_compile_id =
        SYM_MAX(jvm->history.newest_compile_id, (uint32_t)blob.identity.compile_id);
    return jvm_keep(jvm, &jvm->blobs, address, &blob, sizeof blob);
}

static bool holds(const struct blob *blob, uint64_t address)
{
    return blob && !blob->dead && blob->code <= address && address < blob->code_end;
}

/* The last samples of a process are unwound after it has exited. */
static struct blob *recall(const struct jvm *jvm, uint64_t address)
{
    struct blob *found = NULL;
    for (size_t i = 0; i < jvm->blobs.capacity; i++) {
        struct blob *blob = sym_map_pointer_at(&jvm->blobs, i);
        if (holds(blob, address) && (!found || blob->checked > found->checked))
            found = blob;
    }
    return found;
}

struct blob *blob_at(struct jvm *jvm, uint64_t address)
{
    if (jvm->history.gone)
        return recall(jvm, address);
    uint64_t start = find_start(jvm, address);
    struct blob *blob = sym_map_get_pointer(&jvm->blobs, start);
    if (start && (!blob || !blob_check(jvm, blob)))
        blob = read_blob(jvm, start);
    return holds(blob, address) ? blob : NULL;
}
