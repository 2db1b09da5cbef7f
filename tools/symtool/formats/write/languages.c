#include "formats/write/languages.h"

#include "cli/messages.h"
#include "formats/write/frames.h"

#include <libsym/kit/text.h>

#define MOST_LISTED 16

static bool is_language(const char *name, const struct sym_frame *frame)
{
    const char *family = frame_family(frame);
    if (!strcasecmp(name, "managed"))
        return strcmp(family, "native") != 0 && strcmp(family, "kernel") != 0;
    return !strcasecmp(name, frame->language) || !strcasecmp(name, family);
}

bool languages_include(const struct option_strings *names, const struct sym_frame *frame)
{
    for (size_t i = 0; i < names->count; i++)
        if (is_language(names->items[i], frame))
            return true;
    return false;
}

static void warn_if_absent(const struct tables *tables, const char *name)
{
    const char *listed[MOST_LISTED];
    size_t count = 0;
    char buffer[512];
    struct sym_text known = sym_text_in(buffer, sizeof buffer);
    for (uint32_t id = 0; id < tables->frames.entries.count; id++) {
        const struct sym_frame *frame = tables_frame(tables, id);
        if (frame->kind == SYM_KIND_GAP)
            continue;
        if (is_language(name, frame))
            return;
        size_t at = 0;
        while (at < count && listed[at] != frame->language)
            at++;
        if (at == count && count < MOST_LISTED) {
            sym_text_printf(&known, "%s%s", count ? ", " : "", frame->language);
            listed[count++] = frame->language;
        }
    }
    message_warning("no frame matches --language %s; the samples have: %s", name, buffer);
}

void view_warn_of_absent_languages(const struct view *view)
{
    for (size_t i = 0; view->languages && i < view->languages->count; i++)
        warn_if_absent(view->tables, view->languages->items[i]);
}
