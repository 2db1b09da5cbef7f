#include "lines.h"

#include "jvm.h"

#define MAX_LINES 65536
#define LINE_ESCAPE 0xff
#define MAX_SOURCE_MAP 65536

static uint32_t take_delta(struct sym_cursor *cursor, unsigned lowest_byte)
{
    uint32_t value = take_unsigned5(cursor, lowest_byte);
    return value >> 1 ^ -(value & 1);
}

/* The table follows the bytecodes. A byte holds small steps of the index and the line. */
static bool decode_lines(struct jvm *jvm, uint64_t table, line_vector *lines)
{
    unsigned lowest_byte = jvm->layout.release->lowest_byte;
    struct sym_reader reader = jvm_reader(jvm);
    struct method_line entry = {0, 0};
    uint8_t buffer[256];
    struct sym_cursor cursor = sym_cursor_of(buffer, 0);
    while (lines->count < MAX_LINES) {
        if (sym_cursor_left(&cursor) < 11) {
            table += cursor.position;
            cursor = sym_read_some(&reader, table, buffer, sizeof buffer);
        }
        uint8_t byte = sym_cursor_u8(&cursor);
        entry.index += byte == LINE_ESCAPE ? take_delta(&cursor, lowest_byte) : byte >> 3;
        entry.line += byte == LINE_ESCAPE ? take_delta(&cursor, lowest_byte) : byte & 7U;
        if (cursor.failed || !byte)
            return !cursor.failed;
        if (entry.index > UINT16_MAX || entry.line > UINT16_MAX)
            return false;
        if (!sym_vector_push(lines, entry)) {
            jvm->error = SYM_ENOMEM;
            return false;
        }
    }
    return false;
}

/* Takes a decimal number if it follows the mark. */
static bool take_number(const char **text, const char *mark, uint32_t *number)
{
    size_t length = strlen(mark);
    if (strncmp(*text, mark, length) != 0 || (*text)[length] < '0' || (*text)[length] > '9')
        return false;
    char *end;
    *number = (uint32_t)strtoul(*text + length, &end, 10);
    *text = end;
    return true;
}

/* A row is "line#file,repeats:first,count": each repeat of the line stands for `count` lines. */
void lines_apply_source_map(const char *map, line_vector *lines)
{
    const char *stratum = strstr(map, "\n*S KotlinDebug\n");
    const char *row = stratum ? strstr(stratum, "\n*L\n") : NULL;
    row = row ? row + strlen("\n*L") : "";
    for (uint32_t line; take_number(&row, "\n", &line);) {
        uint32_t file, repeats = 1, first = 0, count = 1;
        take_number(&row, "#", &file);
        take_number(&row, ",", &repeats);
        take_number(&row, ":", &first);
        take_number(&row, ",", &count);
        for (size_t i = 0; count && i < lines->count; i++) {
            uint32_t *given = &lines->items[i].line;
            if (*given >= first && (*given - first) / count < repeats)
                *given = line + (*given - first) / count;
        }
    }
}

/* Kotlin numbers an inline function's lines past the end of the file that calls it. The class's
 * source map (JSR 45) takes them back to the line of the call. */
static void map_inlined_lines(struct jvm *jvm, const struct method *method, line_vector *lines)
{
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t klass = sym_read_field(&reader, method->identity.pool, jvm->layout.pool.holder);
    uint64_t address = sym_read_field(&reader, klass, jvm->layout.klass.debug_extension);
    if (!address)
        return;
    char *map = malloc(MAX_SOURCE_MAP);
    if (!map)
        jvm->error = SYM_ENOMEM;
    else if (sym_read_string(&reader, address, map, MAX_SOURCE_MAP))
        lines_apply_source_map(map, lines);
    free(map);
}

bool lines_read(struct jvm *jvm, const struct method *method, line_vector *lines)
{
    struct sym_reader reader = jvm_reader(jvm);
    uint64_t flags = sym_read_field(&reader, method->identity.constant, jvm->layout.method.flags);
    if (!(flags & jvm->layout.method.has_lines))
        return !reader.failed;
    if (!decode_lines(jvm, method->code + method->identity.code_size, lines))
        return false;
    map_inlined_lines(jvm, method, lines);
    return true;
}

/* As Method::line_number_from_bci() chooses, since a table need not be in order. */
uint32_t method_line(const struct method *method, uint32_t index)
{
    struct method_line best = {0, 0};
    for (uint32_t i = 0; i < method->line_count; i++) {
        if (method->lines[i].index == index)
            return method->lines[i].line;
        if (method->lines[i].index < index && method->lines[i].index >= best.index)
            best = method->lines[i];
    }
    return best.line;
}
