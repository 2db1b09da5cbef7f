#include "formats/ready_to_run.h"

#define HEADER_MAGIC 0x525452 /* RTR */
#define MAX_SECTIONS 256
#define FIRST_PACKED_VERSION 16

enum {
    SECTION_FUNCTIONS = 102,
    SECTION_EXCEPTIONS = 104,
    SECTION_DEBUG_INFO,
    SECTION_CALL_THUNKS,
};

#define EXCEPTION_ENTRY_SIZE 8
#define CLAUSE_SIZE 24
#define MAX_CLAUSES 4096
#define CLAUSE_HAS_FILTER 1

#define ARRAY_BLOCK 16

bool ready_to_run_parse(struct ready_to_run *tables, struct span image, uint64_t header)
{
    *tables = (struct ready_to_run){.image = image};
    struct sym_cursor start = span_read(image, header, 16);
    bool valid = sym_cursor_u32(&start) == HEADER_MAGIC;
    tables->major_version = sym_cursor_u16(&start);
    sym_cursor_seek(&start, 12);
    uint64_t count = sym_cursor_u32(&start);
    if (!valid || count > MAX_SECTIONS)
        return false;
    struct sym_cursor sections = span_read(image, header + 16, count * 12);
    while (sym_cursor_left(&sections)) {
        uint32_t type = sym_cursor_u32(&sections);
        uint32_t address = sym_cursor_u32(&sections), size = sym_cursor_u32(&sections);
        if (type == SECTION_FUNCTIONS) {
            tables->functions = span_part(image, address, size);
        } else if (type == SECTION_EXCEPTIONS) {
            tables->exceptions = span_part(image, address, size);
        } else if (type == SECTION_DEBUG_INFO) {
            tables->debug_info = span_part(image, address, size);
        } else if (type == SECTION_CALL_THUNKS) {
            tables->thunks_start = address;
            tables->thunks_size = size;
        }
    }
    return !sections.failed;
}

bool ready_to_run_find_function(const struct ready_to_run *tables, uint32_t address,
                                struct runtime_function *function, uint32_t *index)
{
    uint64_t count = span_count_up_to(tables->functions, sizeof *function, address);
    struct sym_cursor entry =
        span_read(tables->functions, (count - 1) * sizeof *function, sizeof *function);
    if (!count || entry.failed)
        return false;
    memcpy(function, entry.bytes, sizeof *function);
    *index = (uint32_t)count - 1;
    return address < function->end;
}

/* Funclets follow their method, but so does the next method. Only the clauses tell them apart. */
bool ready_to_run_find_parent(const struct ready_to_run *tables, uint32_t funclet, uint32_t *method)
{
    uint64_t count = span_count_up_to(tables->exceptions, EXCEPTION_ENTRY_SIZE, funclet);
    if (!count)
        return false;
    /* A method's clauses end where the next one's begin, and a sentinel closes the table. */
    struct sym_cursor entries =
        span_read(tables->exceptions, (count - 1) * EXCEPTION_ENTRY_SIZE, 2 * EXCEPTION_ENTRY_SIZE);
    *method = sym_cursor_u32(&entries);
    uint32_t first = sym_cursor_u32(&entries);
    uint32_t size = (uint32_t)(sym_cursor_u64(&entries) >> 32) - first;
    if (size > MAX_CLAUSES * CLAUSE_SIZE)
        return false;
    struct sym_cursor clauses = span_read(tables->image, first, size);
    while (sym_cursor_left(&clauses) >= CLAUSE_SIZE) {
        uint32_t flags = sym_cursor_u32(&clauses);
        sym_cursor_take(&clauses, 8); /* the try block */
        uint32_t handler = sym_cursor_u32(&clauses);
        uint32_t filter = (uint32_t)(sym_cursor_u64(&clauses) >> 32);
        if (*method + handler == funclet ||
            (flags & CLAUSE_HAS_FILTER && *method + filter == funclet))
            return true;
    }
    return false;
}

/* The number of low bits that are set is the number of further bytes. */
static bool read_number(struct span span, uint64_t *offset, uint32_t *value)
{
    struct sym_cursor bytes = span_peek(span, *offset, 5);
    uint32_t first = sym_cursor_u8(&bytes);
    unsigned more = (unsigned)__builtin_ctz(~first);
    if (more > 4)
        return false;
    uint32_t rest = (uint32_t)sym_cursor_uint(&bytes, more);
    *value = more == 4 ? rest : (rest << 8 | first) >> (more + 1);
    *offset += bytes.position;
    return !bytes.failed;
}

/* A sparse array: an index of blocks, each a binary tree over the low bits of the element's index.
 * A node's low bits say which children it has, and the rest is the distance to the second. */
static bool find_element(struct span array, uint32_t index, uint64_t *offset)
{
    uint32_t header, node;
    *offset = 0;
    if (!read_number(array, offset, &header) || index >= header >> 2)
        return false;
    size_t width = header & 2 ? 4 : 1 + (header & 1);
    struct sym_cursor block = span_read(array, *offset + index / ARRAY_BLOCK * width, width);
    *offset += sym_cursor_uint(&block, width);
    for (uint32_t bit = ARRAY_BLOCK / 2; bit; bit /= 2) {
        uint64_t start = *offset;
        if (block.failed || !read_number(array, offset, &node))
            return false;
        if (!(node & 3))
            return node >> 2 == index % ARRAY_BLOCK; /* the only element below here */
        if (!(node & (index & bit ? 2 : 1)))
            return false;
        if (index & bit)
            *offset = start + (node >> 2);
    }
    return true;
}

bool ready_to_run_il_offset(const struct ready_to_run *tables, uint32_t method,
                            uint32_t native_offset, uint32_t *il_offset)
{
    struct runtime_function function;
    uint32_t index, shared_with, size;
    uint64_t element, bounds;
    if (tables->major_version > FIRST_PACKED_VERSION ||
        !ready_to_run_find_function(tables, method, &function, &index) ||
        !find_element(tables->debug_info, index, &element))
        return false;
    /* Methods with equal information refer back to the first copy. */
    uint64_t start = element;
    if (!read_number(tables->debug_info, &start, &shared_with))
        return false;
    if (shared_with)
        start = element - shared_with;
    return debug_info_find_bounds(span_peek(tables->debug_info, start, MAX_DEBUG_HEADER_SIZE),
                                  &bounds, &size) &&
           debug_info_il_offset(span_read(tables->debug_info, start + bounds, size),
                                tables->major_version < FIRST_PACKED_VERSION ? BOUNDS_NIBBLES
                                                                             : BOUNDS_PACKED,
                                native_offset, il_offset);
}
