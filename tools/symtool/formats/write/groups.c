#include "formats/write/groups.h"

#include "formats/write/diff.h"
#include "formats/write/places.h"

#include <libsym/kit/text.h>

struct grouper {
    const struct view *view;
    struct names groups;
    struct intern_table keys; /* a label, or a NUL and the number of a function that is kept */
    struct writer key;
};

const char *grouping_heading(enum grouping grouping)
{
    static const char *const headings[] = {
        [BY_FUNCTION] = "FUNCTION", [BY_LINE] = "LINE", [BY_FILE] = "FILE", [BY_MODULE] = "MODULE"};
    return headings[grouping];
}

void frame_write_file(struct writer *out, const struct sym_frame *frame)
{
    if (frame->raw && !strchr(frame->file, '/') && !strcmp(frame_family(frame), "jvm")) {
        const char *owner = place_tail(frame->raw, 2, '.'); /* of "package.Class.method" */
        for (const char *at = frame->raw; at < owner; at++)
            write_char(out, (char)(*at == '.' ? '/' : *at));
    }
    write_string(out, frame->file);
}

/* In a comparison, a file or module is where its function is known, in whichever build. */
static struct sym_frame matched_frame(const struct sym_frame *frame, const struct sym_frame *known)
{
    struct sym_frame matched = *frame;
    if (frame->file && known->file &&
        !strcmp(sym_base_name(frame->file), sym_base_name(known->file)))
        matched.file = known->file;
    if (frame->module && known->module && !((frame->flags | known->flags) & SYM_FRAME_INLINED))
        matched.module = known->module;
    return matched;
}

/* False if the frame stays with its function. */
static bool write_label(struct writer *out, const struct sym_frame *frame, enum grouping grouping)
{
    if (frame->kind == SYM_KIND_GAP || (grouping == BY_LINE && !(frame->file && frame->line)))
        return false;
    if (grouping != BY_MODULE && frame->file) {
        frame_write_file(out, frame);
        if (grouping == BY_LINE)
            write_format(out, ":%u", frame->line);
    } else if (frame->module && (grouping == BY_MODULE || *frame->module == '[')) {
        write_string(out, frame->module);
    } else {
        write_format(out, "[%s]", frame->module ? sym_base_name(frame->module) : frame->language);
    }
    return true;
}

static uint32_t group_of(struct grouper *grouper, const struct names *names, uint32_t id)
{
    const struct tables *tables = grouper->view->tables;
    const struct named_function *function = names_of(names, id);
    const struct sym_frame *frame = tables_frame(tables, id);
    struct sym_frame placed =
        diff_is_comparison(tables) ? matched_frame(frame, function->frame) : *frame;
    struct writer *key = &grouper->key;
    key->length = 0;
    bool is_group = write_label(key, &placed, grouper->view->grouping);
    if (!is_group)
        write_format(key, "%c%u", '\0', names_function(names, id));
    uint32_t number = key->error ? NO_ID : intern(&grouper->keys, key->bytes, key->length);
    if (number == NO_ID)
        return NO_ID;
    if (number == grouper->groups.functions.count) {
        struct named_function group = *function;
        if (is_group) {
            const char *label = sym_arena_copy(&grouper->groups.labels, key->bytes, key->length);
            group = (struct named_function){label, label, frame, .is_group = true};
        }
        if (!group.label || !sym_vector_push(&grouper->groups.functions, group))
            return NO_ID;
    }
    struct named_function *group = &grouper->groups.functions.items[number];
    group->mixes_functions |=
        grouper->view->grouping != BY_LINE || frame->function != group->frame->function;
    group->mixes_languages |= is_group && frame->language != group->frame->language;
    return number;
}

bool names_group(struct names *names, const struct view *view)
{
    if (view->grouping == BY_FUNCTION)
        return true;
    /* The functions that are kept have their labels in this arena. */
    struct grouper grouper = {view, {.labels = names->labels}};
    names->labels = (struct sym_arena){0};
    bool done = true;
    for (uint32_t id = 0; done && id < names->frame_functions.count; id++) {
        uint32_t group = group_of(&grouper, names, id);
        done = group != NO_ID && sym_vector_push(&grouper.groups.frame_functions, group);
    }
    names_free(names);
    *names = grouper.groups;
    intern_table_free(&grouper.keys);
    writer_free(&grouper.key);
    return done;
}
