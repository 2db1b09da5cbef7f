#include "formats/write/html.h"

/* web/bundle.py writes these. */
extern const unsigned char page_start[], page_head[], page_tail[];

void html_write_served_page(struct writer *out)
{
    write_string(out, (const char *)page_start);
    write_string(out, "connect-src 'self'; ");
    write_string(out, (const char *)page_head);
    write_string(out, "\"served\"");
    write_string(out, (const char *)page_tail);
}

static bool finish(struct view *view)
{
    write_string(view->out, (const char *)page_start);
    write_string(view->out, (const char *)page_head);
    bool written = html_write_data(view);
    write_string(view->out, (const char *)page_tail);
    return written;
}

const struct format html_format = {
    .name = "html",
    .suffix = ".html",
    .wants_timeline = true,
    .has_table = true,
    .finish = finish,
};
