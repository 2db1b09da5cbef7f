/* llvm-symbolizer's own style, and its imitation of GNU's. */
#include "standins/llvm.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

/* The path comes from the binary, so it might name a pipe or a device. */
static FILE *open_regular(const char *path)
{
    struct stat status;
    return path && !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
}

void llvm_write_context(struct writer *out, const struct llvm_settings *settings,
                        const struct sym_source *source)
{
    char path[PATH_MAX], *text = NULL;
    FILE *file = settings->context_lines && source->line
                     ? open_regular(spell_path(&source->file, DIALECT_LLVM, PATH_WHOLE, path))
                     : NULL;
    if (!file)
        return;
    uint64_t first = source->line - SYM_MIN(settings->context_lines / 2, source->line - 1);
    uint64_t last = first + settings->context_lines - 1;
    int width = snprintf(NULL, 0, "%" PRIu64, last - 1);
    size_t capacity = 0;
    for (uint64_t number = 1; number <= last && getline(&text, &capacity, file) > 0; number++) {
        if (number < first)
            continue;
        text[strcspn(text, "\r\n")] = '\0';
        write_format(out, "%*" PRIu64 " %c: ", width, number, number == source->line ? '>' : ' ');
        write_escaped(out, text, ESCAPE_TABBED);
        write_char(out, '\n');
    }
    free(text);
    fclose(file);
}

static void write_path(struct writer *out, const struct llvm_settings *settings,
                       const struct sym_source_file *file)
{
    char buffer[PATH_MAX];
    write_escaped(out, spell_path(file, DIALECT_LLVM, settings->paths, buffer) ?: "??",
                  ESCAPE_TERMINAL);
}

static void write_verbose(struct writer *out, const struct llvm_settings *settings,
                          const struct sym_source *source)
{
    write_string(out, "  Filename: ");
    write_path(out, settings, &source->file);
    if (source->start_line) {
        write_string(out, "\n  Function start filename: ");
        write_path(out, settings, &source->start_file);
        write_format(out, "\n  Function start line: %" PRIu32, source->start_line);
    }
    if (source->start_address)
        write_format(out, "\n  Function start address: %#" PRIx64, source->start_address);
    write_format(out, "\n  Line: %" PRIu32 "\n  Column: %" PRIu32 "\n", source->line,
                 source->column);
    if (source->discriminator)
        write_format(out, "  Discriminator: %" PRIu32 "\n", source->discriminator);
}

static void write_frame(struct writer *out, const struct llvm_settings *settings,
                        const struct sym_source *source, bool is_caller)
{
    if (settings->names != NAMES_NONE) {
        write_string(out, is_caller && settings->pretty ? " (inlined by) " : "");
        write_escaped(out, source->name ?: "??", ESCAPE_TERMINAL);
        write_string(out, settings->pretty ? " at " : "\n");
    }
    if (settings->verbose) {
        write_verbose(out, settings, source);
        return;
    }
    write_path(out, settings, &source->file);
    write_char(out, ':');
    write_decimal(out, source->line);
    if (settings->style == STYLE_LLVM) {
        write_char(out, ':');
        write_decimal(out, source->column);
    } else if (source->discriminator) {
        write_format(out, " (discriminator %" PRIu32 ")", source->discriminator);
    }
    write_char(out, '\n');
    llvm_write_context(out, settings, source);
}

static void write_data(struct writer *out, const struct llvm_settings *settings,
                       const struct llvm_answer *answer)
{
    const struct sym_source *variable = answer->sources;
    write_escaped(out, variable->name ?: "??", ESCAPE_TERMINAL);
    write_format(out, "\n%" PRIu64 " %" PRIu64 "\n", answer->start, answer->length);
    write_path(out, settings, &variable->start_file);
    if (variable->start_file.name)
        write_format(out, ":%" PRIu32 "\n", variable->start_line);
    else
        write_string(out, ":?\n");
}

void llvm_write_text(struct writer *out, const struct llvm_settings *settings,
                     const struct llvm_answer *answer)
{
    if (settings->addresses && answer->has_address) {
        write_hex(out, answer->address);
        write_string(out, settings->pretty ? ": " : "\n");
    }
    if (answer->kind == KIND_DATA)
        write_data(out, settings, answer);
    else if (answer->kind == KIND_FRAME)
        write_string(out, "??\n");
    for (size_t i = 0; answer->kind == KIND_CODE && i < answer->count; i++)
        write_frame(out, settings, &answer->sources[i], i);
    if (settings->style == STYLE_LLVM)
        write_char(out, '\n');
}
