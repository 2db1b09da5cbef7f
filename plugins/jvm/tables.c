#include "tables.h"

#include <libsym/kit/text.h>

#define MAX_ENTRIES 8192
#define MAX_NAME 128

/* Each table is an array, and further exports give its stride and the offsets of its columns. */
enum column { STRIDE, NAME, VALUE, MEMBER, TYPE, IS_STATIC, ADDRESS, COLUMN_COUNT };

static const struct {
    const char *array, *prefix;
    size_t value_width;
    const char *columns[COLUMN_COUNT];
} forms[TABLE_COUNT] = {
    [TABLE_FIELDS] = {"Structs",
                      "StructEntry",
                      8,
                      {"ArrayStride", "TypeNameOffset", "OffsetOffset", "FieldNameOffset",
                       "TypeStringOffset", "IsStaticOffset", "AddressOffset"}},
    [TABLE_TYPES] = {"Types", "TypeEntry", 8, {"ArrayStride", "TypeNameOffset", "SizeOffset"}},
    [TABLE_CONSTANTS] = {"IntConstants",
                         "IntConstantEntry",
                         4,
                         {"ArrayStride", "NameOffset", "ValueOffset"}},
};

static int read_export(const struct target *target, const char *prefix, const char *suffix,
                       uint64_t *value)
{
    char name[MAX_NAME];
    struct sym_text text = sym_text_in(name, sizeof name);
    sym_text_printf(&text, "gHotSpotVM%s%s", prefix, suffix);
    struct sym_symbol symbol;
    if (target->host->find_export(target->host->context, target->libjvm.object, name, &symbol))
        return SYM_EFORMAT;
    struct sym_reader reader = target_reader(target);
    *value = sym_read_pointer(&reader, symbol.address + target->libjvm.bias);
    return reader.failed ? SYM_EFAULT : 0;
}

static int add_entry(struct sym_reader *reader, struct tables *tables, enum table table,
                     uint64_t row, const uint64_t columns[COLUMN_COUNT])
{
    char name[2 * MAX_NAME + 2], type[MAX_NAME] = "";
    sym_read_string(reader, sym_read_pointer(reader, row + columns[NAME]), name, MAX_NAME);
    enum column value = VALUE;
    if (table == TABLE_FIELDS) {
        char *member = stpcpy(name + strlen(name), "::");
        sym_read_string(reader, sym_read_pointer(reader, row + columns[MEMBER]), member, MAX_NAME);
        uint64_t type_name = sym_read_pointer(reader, row + columns[TYPE]);
        if (type_name)
            sym_read_string(reader, type_name, type, sizeof type);
        if (sym_read_number(reader, row + columns[IS_STATIC], 4))
            value = ADDRESS;
    }
    struct table_entry entry = {
        sym_arena_string(&tables->strings, name), sym_arena_string(&tables->strings, type),
        sym_read_number(reader, row + columns[value], forms[table].value_width)};
    if (!entry.name || !entry.type || !sym_vector_push(&tables->entries[table], entry))
        return SYM_ENOMEM;
    return reader->failed ? SYM_EFORMAT : 0;
}

static int read_table(const struct target *target, struct tables *tables, enum table table)
{
    uint64_t row = 0, columns[COLUMN_COUNT] = {0};
    int error = read_export(target, forms[table].array, "", &row);
    for (size_t i = 0; !error && i < COLUMN_COUNT && forms[table].columns[i]; i++)
        error = read_export(target, forms[table].prefix, forms[table].columns[i], &columns[i]);
    if (error)
        return error;
    /* The pointer is null, or an ELF address, until the library has been relocated. */
    if (row < target->libjvm.start || !columns[STRIDE])
        return SYM_EAGAIN;
    struct sym_reader reader = target_reader(target);
    for (; !error && sym_read_pointer(&reader, row + columns[NAME]); row += columns[STRIDE])
        error = tables->entries[table].count < MAX_ENTRIES
                    ? add_entry(&reader, tables, table, row, columns)
                    : SYM_EFORMAT;
    return reader.failed ? SYM_EFORMAT : error;
}

int tables_read(const struct target *target, struct tables *tables)
{
    *tables = (struct tables){0};
    int error = 0;
    for (enum table table = 0; !error && table < TABLE_COUNT; table++)
        error = read_table(target, tables, table);
    return error;
}

void tables_free(struct tables *tables)
{
    for (enum table table = 0; table < TABLE_COUNT; table++)
        sym_vector_free(&tables->entries[table]);
    sym_arena_free(&tables->strings);
}

const struct table_entry *tables_find(const struct tables *tables, enum table table,
                                      const char *name)
{
    for (size_t i = 0; i < tables->entries[table].count; i++)
        if (!strcmp(tables->entries[table].items[i].name, name))
            return &tables->entries[table].items[i];
    return NULL;
}

struct sym_field tables_field(const struct tables *tables, const char *name)
{
    const struct table_entry *entry = tables_find(tables, TABLE_FIELDS, name);
    if (!entry)
        return (struct sym_field){0};
    const char *type_name = entry->type;
    while (sym_starts_with(type_name, "const ") || sym_starts_with(type_name, "volatile "))
        type_name = strchr(type_name, ' ') + 1;
    /* What the table of types lacks is a pointer. */
    const struct table_entry *type = tables_find(tables, TABLE_TYPES, type_name);
    return (struct sym_field){entry->value,
                              type && type->value - 1 < 8 ? (uint32_t)type->value : 8};
}
