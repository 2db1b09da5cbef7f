#include "code.h"

#include "ranges.h"

/* The nibble map has 4 bits for every 32 bytes of a code heap, highest first in 32-bit words. */
#define BUCKET_BYTES 32
#define WORD_BUCKETS 8
#define MAX_WORDS_BACK (1U << 14)

/* In place of a code header's address, a small number marks a block of stubs. */
enum { BLOCK_JUMP = 1, BLOCK_DISPATCH = 6, BLOCK_RESOLVE, BLOCK_LOOKUP, BLOCK_VTABLE };
#define LAST_STUB_BLOCK 15
#define MAX_FUNCLETS (1U << 16)

/* The entry point map is open-addressed. Its first bucket holds the number of the others. */
struct bucket {
    uint64_t keys[4], values[4];
};
#define BUCKET_OVERFLOWED (UINT64_C(1) << 63)
#define MAX_PROBES 256

/* A nibble from 1 to 8 says where in its bucket some code starts. From .NET 10 on, a word that one
 * method covers holds that method's offset instead, and is told by a last nibble over 8. */
static bool find_start(const struct runtime *runtime, uint64_t nibbles, uint64_t offset,
                       uint64_t *start)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t index = offset / BUCKET_BYTES / WORD_BUCKETS;
    for (uint64_t back = 0; back <= SYM_MIN(index, MAX_WORDS_BACK); back++) {
        uint64_t word = sym_read_u32(&reader, nibbles + (index - back) * 4);
        if (reader.failed)
            return false;
        if ((word & 15) > 8) {
            *start = (word & ~UINT64_C(15)) + ((word & 15) - 9) * 4;
            return *start <= offset;
        }
        for (uint64_t bucket = (index - back + 1) * WORD_BUCKETS - 1; word; word >>= 4, bucket--) {
            *start = bucket * BUCKET_BYTES + ((word & 15) - 1) * 4;
            if (word & 15 && *start <= offset)
                return true;
        }
    }
    return false;
}

static enum stub classify_block(uint64_t kind)
{
    switch (kind) {
    case BLOCK_JUMP:
        return STUB_JUMP;
    case BLOCK_DISPATCH:
    case BLOCK_VTABLE:
        return STUB_DISPATCH;
    case BLOCK_RESOLVE:
    case BLOCK_LOOKUP:
        return STUB_RESOLVE;
    default:
        return STUB_OTHER;
    }
}

/* The header lists the method's body, and then its funclets. */
static bool find_function(const struct runtime *runtime, uint64_t address, struct code *code)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t functions = code->header + runtime->layout.code_header.functions;
    struct runtime_function *function = &code->function;
    uint32_t count =
        sym_read_u32(&reader, code->header + runtime->layout.code_header.function_count);
    for (uint64_t i = 0; i < SYM_MIN(count, MAX_FUNCLETS); i++) {
        if (!sym_read_bytes(&reader, functions + i * sizeof *function, function,
                            sizeof *function) ||
            (!i && code->base + function->begin != code->start))
            return false;
        if (address - code->base < function->end)
            return address - code->base >= function->begin;
    }
    return false;
}

bool code_read_method(const struct runtime *runtime, uint64_t start, uint64_t header,
                      uint64_t *method)
{
    struct sym_reader reader = runtime_reader(runtime);
    sym_reader_require(&reader, sym_read_pointer(&reader, start - 8) == header);
    *method = sym_read_nonnull(&reader, header + runtime->layout.code_header.method);
    return !reader.failed;
}

static bool find_start_in_heap(const struct runtime *runtime, const struct range *range,
                               uint64_t address, uint64_t *start)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t map_base = sym_read_nonnull(&reader, range->heap + runtime->layout.heap.map_base);
    uint64_t nibbles = sym_read_nonnull(&reader, range->heap + runtime->layout.heap.nibbles);
    uint64_t first, end;
    if (reader.failed || !range_read_used(runtime, range, &first, &end) || address < first ||
        address > end || !find_start(runtime, nibbles, address - map_base, start))
        return false;
    *start += map_base;
    return true;
}

static bool find_in_heap(const struct runtime *runtime, const struct range *range, uint64_t address,
                         struct code *code)
{
    struct sym_reader reader = runtime_reader(runtime);
    if (!find_start_in_heap(runtime, range, address, &code->start) ||
        !(code->header = sym_read_pointer(&reader, code->start - 8)))
        return false;
    if (code->header <= LAST_STUB_BLOCK) {
        code->stub = classify_block(code->header);
        return true;
    }
    return code_read_method(runtime, code->start, code->header, &code->method) &&
           find_function(runtime, address, code);
}

static bool read_bucket_count(const struct runtime *runtime, const struct range *range,
                              uint64_t *buckets, uint64_t *count)
{
    struct sym_reader reader = runtime_reader(runtime);
    *buckets =
        sym_read_nonnull(&reader, range->entry_points + runtime->layout.ready_to_run.buckets);
    *count = sym_read_u32(&reader, *buckets);
    return *count > 1;
}

static uint64_t method_in(const struct bucket *bucket, size_t slot)
{
    return bucket->values[slot] << 1;
}

/* The runtime enters each precompiled method here before it first runs. The image's own tables
 * would not do, since they give generic instantiations only as signatures. */
static bool find_entry_point(const struct runtime *runtime, const struct range *range,
                             uint64_t entry, uint64_t *method)
{
    uint64_t buckets, count;
    if (!read_bucket_count(runtime, range, &buckets, &count))
        return false;
    struct sym_reader reader = runtime_reader(runtime);
    uint32_t seed = (uint32_t)(entry >> 2);
    uint32_t stride = 1 + ((uint32_t)(entry >> 5) + 1) % (uint32_t)(count - 1);
    for (unsigned probe = 0; probe < MAX_PROBES; probe++, seed += stride) {
        struct bucket bucket;
        if (!sym_read_bytes(&reader, buckets + (1 + seed % count) * sizeof bucket, &bucket,
                            sizeof bucket))
            return false;
        for (size_t slot = 0; slot < SYM_COUNT(bucket.keys); slot++) {
            if (bucket.keys[slot] == entry) {
                *method = method_in(&bucket, slot);
                return true;
            }
        }
        if (!(bucket.values[0] & BUCKET_OVERFLOWED))
            break;
    }
    return false;
}

static bool find_in_image(const struct runtime *runtime, const struct range *range,
                          uint64_t address, struct code *code)
{
    const struct ready_to_run *tables = &range->tables;
    uint32_t offset = (uint32_t)(address - range->begin), index, parent;
    if (offset - tables->thunks_start < tables->thunks_size) {
        code->stub = STUB_IMPORT;
        return true;
    }
    if (!ready_to_run_find_function(tables, offset, &code->function, &index))
        return false;
    code->precompiled = tables;
    code->start = range->begin + (ready_to_run_find_parent(tables, code->function.begin, &parent)
                                      ? parent
                                      : code->function.begin);
    return find_entry_point(runtime, range, code->start, &code->method);
}

int code_find(struct runtime *runtime, uint64_t address, struct code *code)
{
    struct range scratch;
    const struct range *range;
    *code = (struct code){0};
    int error = range_find(runtime, address, &scratch, &range);
    code->collectible = (!error || error == SYM_EFORMAT) && range->flags & RANGE_COLLECTIBLE;
    if (error)
        return error;
    code->base = range->begin;
    if (range->flags & RANGE_OF_STUBS) {
        code->stub = STUB_PRECODE;
        return 0;
    }
    bool found = range->flags & RANGE_CODE_HEAP ? find_in_heap(runtime, range, address, code)
                                                : find_in_image(runtime, range, address, code);
    return found ? 0 : SYM_EFORMAT;
}

bool code_find_start(struct runtime *runtime, uint64_t *address)
{
    struct range scratch;
    const struct range *range;
    return !range_find(runtime, *address, &scratch, &range) && range->flags & RANGE_CODE_HEAP &&
           find_start_in_heap(runtime, range, *address, address);
}

/* The runtime copies its write barriers to a page of their own, behind a marker that is a bare
 * return. Freed code reads as zeros, if at all. */
enum stub code_classify_unlisted(const struct runtime *runtime, uint64_t address)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t here = sym_read_u64(&reader, address & ~UINT64_C(7));
    uint8_t first = sym_read_u8(&reader, address - address % PAGER_PAGE);
    if (!here || reader.failed)
        return STUB_NONE;
    return first == 0xc3 && address % (16 * PAGER_PAGE) < PAGER_PAGE ? STUB_WRITE_BARRIER
           : runtime->layout.range.next == ABSENT                    ? STUB_OTHER
                                                                     : STUB_UNLISTED;
}

bool code_find_rule(const struct runtime *runtime, const struct code *code, uint64_t pc, bool exact,
                    struct sym_code_rule *rule)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t begin = code->base + code->function.begin, end = code->base + code->function.end;
    struct function_point point = {(uint32_t)(pc - begin), (uint32_t)(end - begin), {0}};
    uint8_t around[EPILOGUE_LOOK_BEHIND + EPILOGUE_LOOK_AHEAD], info[MAX_UNWIND_INFO_SIZE];
    if (exact) {
        size_t behind = SYM_MIN(pc - begin, EPILOGUE_LOOK_BEHIND);
        size_t length = behind + SYM_MIN(end - pc, EPILOGUE_LOOK_AHEAD);
        if (!sym_read_constant(&reader, pc - behind, around, length))
            return false;
        point.code = sym_cursor_of(around, length);
        point.code.position = behind;
    }
    uint64_t address = code->base + code->function.unwind_info;
    return sym_read_constant(&reader, address, info, UNWIND_HEADER_SIZE) &&
           sym_read_constant(&reader, address, info, unwind_info_size(info)) &&
           unwind_find_rule(sym_cursor_of(info, unwind_info_size(info)), &point, rule);
}

int code_sample_method(struct runtime *runtime, uint64_t module, uint64_t base, uint64_t *method)
{
    struct sym_reader reader = runtime_reader(runtime);
    uint64_t buckets, count;
    struct range scratch;
    const struct range *range;
    int error = range_find(runtime, base, &scratch, &range);
    if (error == SYM_ENOENT &&
        !sym_read_pointer(&reader, module + runtime->layout.module.ready_to_run))
        return SYM_ENOENT;
    if (error || !range->entry_points || !read_bucket_count(runtime, range, &buckets, &count))
        return SYM_EFORMAT;
    for (uint64_t i = 1; i <= SYM_MIN(count, MAX_PROBES); i++) {
        struct bucket bucket;
        struct code code;
        if (!sym_read_bytes(&reader, buckets + i * sizeof bucket, &bucket, sizeof bucket))
            break;
        if (bucket.keys[0] < range->begin)
            continue;
        *method = method_in(&bucket, 0);
        return !code_find(runtime, bucket.keys[0], &code) && code.method == *method ? 0
                                                                                    : SYM_EFORMAT;
    }
    return SYM_EFORMAT;
}
