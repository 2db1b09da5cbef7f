/* What the files that read Go's table share. go.c describes the format. */
#ifndef MODULE_GO_TABLE_H
#define MODULE_GO_TABLE_H

#include "module/go.h"

struct go_layout {
    uint32_t magic;
    bool has_offsets;  /* 32-bit offsets from the text and from `gofunc`, not pointers */
    uint8_t flag;      /* where it is in a function, counted from after the entry */
    uint8_t call_size; /* of an inlined call, and where its fields are */
    uint8_t call_name, call_site;
    uint8_t rodata; /* in words of `moduledata`; `gofunc` follows it */
};

struct go_table {
    struct spill *spill; /* or NULL */
    struct elf_file *elf;
    const struct go_layout *layout;
    uint8_t *bytes;
    size_t size, count, word, quantum;
    uint64_t address, text, gofunc;
    struct sym_cursor names, unit_files, files, values, functions;
};

struct go_function {
    uint64_t start, end;
    const char *name;
    uint32_t sp_table, file_table, line_table, inline_table, unit;
    uint64_t inline_tree; /* its address, or 0 if that isn't known */
    uint8_t flags;
};

/* The value holds from `start` to `end`. */
struct go_values {
    struct sym_cursor bytes;
    uint64_t start, end;
    int32_t value;
    bool begun;
};

bool go_read_function(const struct go_table *table, size_t index, struct go_function *function);

static inline uint64_t number_at(struct sym_cursor table, uint64_t offset, size_t width)
{
    sym_cursor_seek(&table, offset);
    return sym_cursor_uint(&table, width);
}

static inline const char *string_at(struct sym_cursor table, uint64_t offset)
{
    sym_cursor_seek(&table, offset);
    const char *string = sym_cursor_string(&table);
    return string ? string : "";
}

static inline struct go_values values_of(const struct go_table *table,
                                         const struct go_function *function, uint32_t offset)
{
    struct go_values values = {table->values, function->start, function->start, -1};
    sym_cursor_seek(&values.bytes, offset ? offset : UINT64_MAX);
    return values;
}

static inline bool next_value(const struct go_table *table, struct go_values *values)
{
    uint32_t change = (uint32_t)sym_cursor_uleb(&values->bytes);
    if (!change && values->begun)
        values->bytes.failed = true;
    values->begun = true;
    values->value = (int32_t)((uint32_t)values->value + ((0 - (change & 1)) ^ change >> 1));
    values->start = values->end;
    values->end += (uint32_t)sym_cursor_uleb(&values->bytes) * table->quantum;
    return !values->bytes.failed;
}

/* Goes on to `address`, which must not lie behind. -1 if the table doesn't reach it. */
static inline int32_t value_at(const struct go_table *table, struct go_values *values,
                               uint64_t address)
{
    while (values->end <= address && next_value(table, values))
        continue;
    return values->bytes.failed ? -1 : values->value;
}

#endif
