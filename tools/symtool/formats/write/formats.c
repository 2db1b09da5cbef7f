#include "cli/messages.h"
#include "formats/write/format.h"

#include <libsym/kit/text.h>

static const struct format *const formats[] = {
    &text_format, &table_format, &json_format, &folded_format,     &svg_format,
    &html_format, &pprof_format, &otlp_format, &speedscope_format, &symrec_format,
};

static bool has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path), tail = strlen(suffix);
    return length >= tail && !strcasecmp(path + length - tail, suffix);
}

const struct format *format_choose(const char *name, const char *path)
{
    if (!name && !path)
        return &text_format;
    char buffer[512];
    struct sym_text known = sym_text_in(buffer, sizeof buffer);
    for (size_t i = 0; i < SYM_COUNT(formats); i++) {
        if (name ? !strcmp(name, formats[i]->name) : has_suffix(path, formats[i]->suffix))
            return formats[i];
        sym_text_printf(&known, "%s%s", i ? ", " : "",
                        name ? formats[i]->name : formats[i]->suffix);
    }
    if (name)
        message_error("unknown format '%s'; -f takes one of %s", name, buffer);
    else
        message_error("the name %s does not tell the format; give -f, or end it in one of %s", path,
                      buffer);
    return NULL;
}
