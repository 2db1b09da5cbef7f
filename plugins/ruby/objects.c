#include "objects.h"

#define IDS_PER_ARRAY 512 /* each has two entries: its string, and its symbol */
#define SYMBOLS_IDS 16    /* in ruby_global_symbols, which begins with the count of IDs */
#define IDS_MIN 1000      /* Ruby has more before it runs any code */
#define IDS_MAX (1U << 26)
#define DATA_MAX (1U << 20)
#define SEARCHES_MAX 64

uint32_t object_type(struct sym_reader *reader, uint64_t object)
{
    return object < SYM_READER_PAGE || object % 8 ? 0 : sym_read_u64(reader, object) & TYPE_MASK;
}

bool string_read(struct sym_reader *reader, const struct layout *layout, uint64_t object,
                 struct string *string)
{
    __u64 *header = string->header;
    sym_read_bytes(reader, object, header, STRING_SPAN);
    uint64_t flags = word_in(header, 0), length = word_in(header, STRING_LENGTH);
    uint64_t address = word_in(header, STRING_POINTER);
    string->span = length = SYM_MIN(length, STRING_MAX);
    if (!(flags & STRING_ON_HEAP)) {
        address = object + layout->string_embedded;
        if (layout->string_length_mask) {
            string->span = STRING_SHORT;
            length = (flags & layout->string_length_mask) >> STRING_LENGTH_SHIFT;
        }
    }
    /* A literal's characters are in the file of the library that made it. */
    if (sym_reader_require(reader, (flags & TYPE_MASK) == TYPE_STRING && length <= string->span))
        sym_read_constant(reader, address, string->words, string->span);
    char *text = (char *)string->words;
    text[reader->failed ? 0 : string->span] = '\0';
    sym_reader_require(reader, reader->failed || !text[length]);
    if (reader->failed)
        string->span = 0;
    return !reader->failed;
}

uint64_t string_digest(uint64_t seed, const struct string *string)
{
    return (string->header[0] & LITERAL_FLAGS) == LITERAL_FLAGS
               ? sym_plan_digest(seed, string->header, STRING_SPAN, LITERAL_DIGEST)
               : sym_plan_digest(seed, string->words, string->span, UINT64_MAX);
}

uint64_t array_entry(struct sym_reader *reader, const struct layout *layout, uint64_t array,
                     uint64_t index)
{
    uint64_t flags = sym_read_u64(reader, array), entries = array + ARRAY_EMBEDDED;
    uint64_t length = (flags & layout->array_length_mask) >> ARRAY_LENGTH_SHIFT;
    if (!(flags & ARRAY_EMBEDS)) {
        length = sym_read_u64(reader, array + ARRAY_LENGTH);
        entries = sym_read_pointer(reader, array + ARRAY_POINTER);
    }
    sym_reader_require(reader, (flags & TYPE_MASK) == TYPE_ARRAY && index < length);
    return sym_read_u64(reader, entries + index * 8);
}

static uint64_t find_name_in(struct sym_reader *reader, const struct layout *layout, uint64_t table,
                             uint64_t id)
{
    uint64_t serial = id > layout->last_operator ? id >> ID_SCOPE_BITS : id;
    uint64_t part = array_entry(reader, layout, table, serial / IDS_PER_ARRAY);
    return array_entry(reader, layout, part, serial % IDS_PER_ARRAY * 2);
}

/* No build exports ruby_global_symbols. It is the initialised variable whose table gives the ID of
 * an operator, which is its character, that character for a name. */
static uint64_t find_names(const struct runtime *runtime)
{
    const struct binary *binary = &runtime->binary;
    uint64_t length = SYM_MIN(binary->data_end - binary->data_start, DATA_MAX);
    for (uint64_t offset = 0; offset + SYMBOLS_IDS < length; offset += 8) {
        struct sym_reader reader = stable_reader(runtime);
        uint64_t symbols = binary->data_start + offset;
        uint32_t count = sym_read_u32(&reader, symbols);
        if (reader.failed)
            break;
        if (count < IDS_MIN || count > IDS_MAX)
            continue;
        uint64_t table = sym_read_pointer(&reader, symbols + SYMBOLS_IDS);
        struct string name;
        if (string_read(&reader, binary->layout, find_name_in(&reader, binary->layout, table, '+'),
                        &name) &&
            !strcmp(string_text(&name), "+"))
            return symbols + SYMBOLS_IDS;
    }
    return 0;
}

uint64_t id_find_name(struct runtime *runtime, struct sym_reader *reader, uint64_t id)
{
    /* Failing that often, it is looked for again only once in as many times. */
    if (!runtime->names_address && (runtime->names_searches++ < SEARCHES_MAX ||
                                    runtime->names_searches % (SEARCHES_MAX * SEARCHES_MAX) == 0))
        runtime->names_address = find_names(runtime);
    return find_name_in(reader, runtime->binary.layout,
                        sym_read_pointer(reader, runtime->names_address), id);
}
