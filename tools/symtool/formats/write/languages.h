/* --language: the frames of other languages are charged to their callers. */
#ifndef SYMTOOL_FORMATS_WRITE_LANGUAGES_H
#define SYMTOOL_FORMATS_WRITE_LANGUAGES_H

#include "formats/write/format.h"

/* Whether any of the names is the frame's language, its family or "managed" where that fits. The
 * page does the same in web/src/model/languages.js. */
bool languages_include(const struct option_strings *names, const struct sym_frame *frame);

/* A gap always shows, since it may stand for frames of any language. */
static inline bool view_takes_language(const struct view *view, const struct sym_frame *frame)
{
    return !view->languages || !view->languages->count || frame->kind == SYM_KIND_GAP ||
           languages_include(view->languages, frame);
}

/* Of each of the view's languages that no frame has. */
void view_warn_of_absent_languages(const struct view *view);

#endif
