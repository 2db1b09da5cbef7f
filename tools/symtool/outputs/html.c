#include "outputs/html.h"

/* web/bundle.py writes these. */
extern const unsigned char page_head[], page_tail[];

static bool finish(struct view *view)
{
    write_string(view->out, (const char *)page_head);
    bool written = html_write_data(view);
    write_string(view->out, (const char *)page_tail);
    return written;
}

const struct format html_format = {
    .name = "html",
    .suffix = ".html",
    .wants_timeline = true,
    .finish = finish,
};
