/* llvm-symbolizer's JSON, with its keys in its order. */
#include "standins/llvm.h"

#include <inttypes.h>
#include <libsym/kit/text.h>

/* Writes members in order, on one line or indented. */
struct json {
    struct writer *out;
    bool is_pretty, is_first;
    int depth;
};

static void new_line(struct json *json)
{
    if (json->is_pretty)
        write_format(json->out, "\n%*s", 2 * json->depth, "");
}

/* `key` is NULL in an array. */
static void begin_member(struct json *json, const char *key)
{
    write_string(json->out, json->is_first ? "" : ",");
    json->is_first = false;
    new_line(json);
    if (!key)
        return;
    write_char(json->out, '"');
    write_string(json->out, key);
    write_string(json->out, json->is_pretty ? "\": " : "\":");
}

static void open_member(struct json *json, const char *key, char bracket)
{
    begin_member(json, key);
    write_char(json->out, bracket);
    json->depth++;
    json->is_first = true;
}

static void close_member(struct json *json, char bracket)
{
    json->depth--;
    if (!json->is_first)
        new_line(json);
    write_char(json->out, bracket);
    json->is_first = false;
}

static void add_text(struct json *json, const char *key, const char *text)
{
    begin_member(json, key);
    write_char(json->out, '"');
    write_escaped(json->out, text ?: "", ESCAPE_JSON);
    write_char(json->out, '"');
}

static void add_number(struct json *json, const char *key, uint64_t number)
{
    begin_member(json, key);
    write_decimal(json->out, number);
}

static void add_hex(struct json *json, const char *key, uint64_t number)
{
    char text[sizeof "0xffffffffffffffff"];
    snprintf(text, sizeof text, "0x%" PRIx64, number);
    add_text(json, key, text);
}

static bool add_frame(struct json *json, const struct llvm_settings *settings,
                      const struct sym_source *source)
{
    char path[PATH_MAX];
    struct writer context = {0};
    llvm_write_context(&context, settings, source);
    open_member(json, NULL, '{');
    add_number(json, "Column", source->column);
    add_number(json, "Discriminator", source->discriminator);
    add_text(json, "FileName", spell_path(&source->file, DIALECT_LLVM, settings->paths, path));
    add_text(json, "FunctionName", source->name);
    add_number(json, "Line", source->line);
    if (context.length) {
        write_char(&context, '\0');
        add_text(json, "Source", context.error ? NULL : context.bytes);
    }
    if (source->start_address)
        add_hex(json, "StartAddress", source->start_address);
    else
        add_text(json, "StartAddress", NULL);
    add_text(json, "StartFileName",
             spell_path(&source->start_file, DIALECT_LLVM, settings->paths, path));
    add_number(json, "StartLine", source->start_line);
    close_member(json, '}');
    writer_free(&context);
    return !context.error;
}

static bool add_frames(struct json *json, const char *key, const struct llvm_settings *settings,
                       const struct sym_source *sources, size_t count)
{
    bool written = true;
    open_member(json, key, '[');
    for (size_t i = 0; i < count; i++)
        written &= add_frame(json, settings, &sources[i]);
    close_member(json, ']');
    return written;
}

bool llvm_write_json(struct writer *out, const struct llvm_settings *settings,
                     const struct llvm_answer *answer, bool in_list)
{
    struct json json = {out, settings->pretty, true, 1 + in_list};
    bool written = true, is_code = !answer->error && answer->kind == KIND_CODE;
    write_char(out, '{');
    if (answer->has_address)
        add_hex(&json, "Address", answer->address);
    if (answer->error) {
        open_member(&json, "Error", '{');
        add_text(&json, "Message", answer->error);
        close_member(&json, '}');
    } else if (answer->kind == KIND_DATA) {
        open_member(&json, "Data", '{');
        add_text(&json, "Name", answer->sources->name);
        add_hex(&json, "Size", answer->length);
        add_hex(&json, "Start", answer->start);
        close_member(&json, '}');
    } else if (answer->kind == KIND_FRAME || answer->symbol) {
        written = add_frames(&json, is_code ? "Loc" : "Frame", settings, answer->sources,
                             is_code && answer->is_found);
    }
    add_text(&json, "ModuleName", answer->module);
    if (answer->symbol) {
        char *name = strndup(answer->symbol, strcspn(answer->symbol, "+ \t"));
        add_text(&json, "SymName", name);
        written = written && name;
        free(name);
    } else if (is_code) {
        written = add_frames(&json, "Symbol", settings, answer->sources, answer->count);
    }
    close_member(&json, '}');
    return written;
}
