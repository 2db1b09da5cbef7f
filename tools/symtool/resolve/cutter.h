/* What the searches for a frame's parts share. */
#ifndef SYMTOOL_RESOLVE_CUTTER_H
#define SYMTOOL_RESOLVE_CUTTER_H

#include "resolve/parts.h"
#include "resolve/words.h"

struct cutter {
    struct parts *parts;
    struct reference *frame;
    const char *text;
    char *rest, *end;    /* the copy, which has a CUT before it */
    const char *address; /* in the copy, or NULL */
    uint64_t page;       /* an address after "@" or "at" that begins a page, or 0 */
    unsigned rank;       /* of that address among the line's numbers */
};

static inline void cut(struct cutter *cutter, const char *start, const char *end)
{
    if (start < end)
        memset(cutter->rest + (start - cutter->rest), CUT, (size_t)(end - start));
}

static inline const char *in_text(const struct cutter *cutter, const char *at)
{
    return cutter->text + (at - cutter->rest);
}

/* Cuts a part out of the copy, and returns the line's own. */
static inline struct slice take(struct cutter *cutter, struct slice part)
{
    cut(cutter, part.text, slice_end(part));
    return (struct slice){part.length ? in_text(cutter, part.text) : NULL, part.length};
}

/* The ends of the text between two cuts. */
static inline const char *run_start(const char *at)
{
    while (at[-1] != CUT)
        at--;
    return at;
}

static inline const char *run_end(const char *at)
{
    return strchrnul(at, CUT);
}

static inline bool is_numbered(const struct cutter *cutter)
{
    return cutter->parts->number;
}

/* ---- parts_numbers.c ---- */

void cut_frame_number(struct cutter *cutter);
void cut_labelled_values(struct cutter *cutter);
void cut_addresses(struct cutter *cutter);

/* ---- parts_names.c ---- */

/* The bracket that is still open at `end`, or NULL. */
const char *find_opening(const char *end);
/* Takes the module of "module(name+0x85)". A process may have put its title there, and a logger its
 * prefix, so the search for the file decides which of the words count. */
void take_module_before(struct cutter *cutter, const char *end);
/* Takes the module of "libxul.so!name", "app`name" or "genunix:name", and returns the name. */
struct slice split_module(struct cutter *cutter, struct slice name);
void cut_module(struct cutter *cutter);
void cut_name(struct cutter *cutter);

#endif
