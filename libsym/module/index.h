/* A module's look-up tables.
 *
 * The addresses are cut into spans wherever the symbol or the unit changes, and a bucket array
 * finds the span. When an address first falls in a unit, each of that unit's spans gets a cell for
 * every 32 bytes of code, with one bit for each byte at which a row starts. Counting bits gives the
 * row, and the row gives the line and the innermost scope. Names are worked out on first use.
 *
 * All of it is built under the module's index lock and read without. A span's `ready` and a scope's
 * `name` are stored last, and nothing changes afterwards. */
#ifndef MODULE_INDEX_H
#define MODULE_INDEX_H

#include "module/internal.h"
#include "module/pool.h"

#define CELL_BYTES 32
#define NO_UNIT UINT32_MAX
#define MAX_NAME 2048
#define MAX_INLINE_DEPTH 255

/* A name is the offsets of `function` and `raw`, with the language in the spare bits of the first.
 * Until it is worked out, a scope holds NAME_PENDING and what its source needs to do so. */
#define NAME_LANGUAGE_MASK 7U
#define NAME_PENDING ((uint64_t)1 << 32)

static inline uint64_t name_make(uint32_t function, uint32_t raw, enum language language)
{
    return (uint64_t)raw << 32 | function | language;
}

static inline uint64_t name_pending(uint64_t origin)
{
    return origin >> 32 << 33 | NAME_PENDING | (uint32_t)origin;
}

static inline uint64_t name_origin(uint64_t name)
{
    return name >> 33 << 32 | (uint32_t)name;
}

/* Set in the offset of a scope that is a whole function, not an inlined call. */
#define SCOPE_IS_FUNCTION 1U

struct scope {
    _Atomic uint64_t name;
    uint32_t parent, call_file, call_line;
    uint32_t unit;
};

struct row {
    uint32_t file, line, scope;
};

struct cell {
    uint32_t starts;
    uint32_t rows; /* the offset of the row before the first that starts here */
};

struct span {
    uint64_t start; /* it ends where the next starts */
    uint64_t name;  /* its symbol's */
    uint32_t cells;
    uint32_t symbol, unit;
    atomic_bool ready;
    uint8_t remark;    /* a reason that stands beside its names */
    uint8_t is_folded; /* several functions share its code */
};

struct unit_range {
    uint64_t start, end;
    uint32_t unit;
};

typedef SYM_VECTOR(struct unit_range) unit_range_vector;

struct index {
    struct index *older; /* among the module's outdated ones */
    struct pool pool;
    /* The first span starts at 0. The last, which has no code, is followed by one more start. */
    struct span *spans;
    size_t span_count;
    uint32_t *buckets; /* the span that holds each bucket's first address */
    uint64_t first_address, last_bucket;
    unsigned bucket_shift;
    uint32_t reason;           /* for a frame without a name */
    uint32_t remark;           /* for a frame with one */
    struct cache_file *cached; /* if the pool is a file's; then there is nothing to build */
    atomic_bool lacks_tables;  /* its spans and buckets are not read yet: see index_search() */
    bool is_detailed;          /* see details.h */
    bool offered;              /* to the cache */

    /* For building only. Go's functions are numbered as units after DWARF's. */
    struct module *module;
    const struct symbols *symbols;
    struct dwarf *dwarf;
    size_t dwarf_units, unit_count;
    uint32_t *first_span, *next_span; /* each unit's spans as a list, until it is indexed */
};

/* These four take the index lock, and fail with SYM_ENOMEM. A span fails with SYM_EAGAIN if its
 * index came from a damaged file: the module then has none, and the caller starts again. */
int index_load(struct module *module);
int index_prepare_span(struct index *index, struct span *span);
int index_prepare_scope(struct index *index, struct scope *scope);
/* While `lacks_tables` holds: gives an address's span, ready for use. Once that no longer pays, it
 * reads the tables instead and gives NULL. `wanted` counts this address and those to follow. */
int index_search(struct index *index, uint64_t address, size_t wanted, const struct span **span);

/* Gives the module's detailed index, which it makes on first use. */
int index_load_detailed(struct module *module, struct index **index);
/* The index must have its tables. */
struct span *index_span_of(const struct index *index, uint64_t address);

/* Under the index lock. Works out all that a look-up could ask for. */
int index_complete(struct index *index);

void index_destroy(struct index *index);
size_t index_bytes(const struct index *index);

/* The name for a linker's symbol. `language` holds unless the mangling shows another. */
uint64_t index_name(struct index *index, const char *symbol, enum language language);
uint64_t index_name_as(struct index *index, const char *function, const char *raw,
                       enum language language);

static inline struct scope *index_scope(const struct index *index, uint32_t offset)
{
    return pool_at(&index->pool, offset & ~SCOPE_IS_FUNCTION);
}

static inline uint64_t span_cell_count(const struct span *span)
{
    uint64_t size = span[1].start - span->start;
    return size / CELL_BYTES + (size % CELL_BYTES != 0);
}

/* The span must have cells. */
static inline const struct cell *span_cell(const struct index *index, const struct span *span,
                                           uint64_t address)
{
    return (const struct cell *)pool_at(&index->pool, span->cells) +
           (address - span->start) / CELL_BYTES;
}

static inline const struct row *cell_row(const struct index *index, const struct cell *cell,
                                         uint64_t offset)
{
    /* Not the builtin, which is a call on x86-64 unless the build assumes newer processors. */
    uint32_t bits = cell->starts << (CELL_BYTES - 1 - offset % CELL_BYTES);
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    bits = ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
    return pool_at(&index->pool, cell->rows + bits * (uint32_t)sizeof(struct row));
}

#endif
