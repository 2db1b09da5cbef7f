/* The reading of one export request. An index that is out of range marks it as damaged. */
#ifndef SYMTOOL_FORMATS_OTLP_READER_H
#define SYMTOOL_FORMATS_OTLP_READER_H

#include "formats/otlp/profiles.pb-c.h"
#include "formats/read/printed.h"
#include "formats/read/protobuf.h"

#define OTLP_KIND "an OTLP profile (of version 1.10 or later)"

/* Says what is wrong and returns an exit status. */
int otlp_read_request(const struct protobuf_file *file, size_t offset, size_t length);

struct otlp_reader {
    struct printed_stack stack;
    const Otlp__Dictionary *dictionary;
    struct sym_map objects, runs, stacks; /* by the index of a mapping, a location and a stack */
    uint64_t epoch_ns, negative;
    bool is_damaged;
};

/* An entry of one of the dictionary's tables, or NULL for index 0. */
#define OTLP_ENTRY(reader, table, index)                                                           \
    (otlp_has_entry(reader, (reader)->dictionary->n_##table, index)                                \
         ? (reader)->dictionary->table[index]                                                      \
         : NULL)

static inline bool otlp_has_entry(struct otlp_reader *reader, size_t count, int32_t index)
{
    reader->is_damaged |= index && (size_t)index >= count;
    return index && (size_t)index < count;
}

/* These give NULL for an empty string, and the second for a value that is no string. */
const char *otlp_string(struct otlp_reader *reader, int32_t index);
const char *otlp_text(struct otlp_reader *reader, const Otlp__Value *value);

/* The profile's number for a stack, or NO_ID when memory ran out. */
uint32_t otlp_read_stack(struct otlp_reader *reader, int32_t index, bool *is_estimate);

#endif
