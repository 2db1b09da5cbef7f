#include "resolve/markup.h"

#include "resolve/words.h"

#define MOST_ENTRIES 8192

/* Numbers are decimal unless they begin with 0x. */
static bool scan_field(const char **at, uint64_t *value)
{
    return scan(at, has_0x(*at + (**at == ':')) ? ":%x" : ":%u", value);
}

static int take_module(struct markup *markup, const char *at, const char *end)
{
    struct markup_module module;
    const char *type = find_last(at, end, ":elf:");
    if (!scan_field(&at, &module.id) || !type || at >= type ||
        markup->modules.count >= MOST_ENTRIES)
        return 0;
    size_t length = (size_t)(end - at);
    const char *copy = length < 8192 ? sym_arena_copy(&markup->arena, at, length) : NULL;
    if (!copy)
        return length < 8192 ? SYM_ENOMEM : 0;
    module.name = slice_between(copy + 1, copy + (type - at));
    module.build_id = slice_between(copy + (type - at) + strlen(":elf:"), copy + length);
    return sym_vector_push(&markup->modules, module) ? 0 : SYM_ENOMEM;
}

static int take_segment(struct markup *markup, const char *at)
{
    struct markup_segment segment;
    bool is_code = scan_field(&at, &segment.start) && scan_field(&at, &segment.size) &&
                   scan(&at, ":load") && scan_field(&at, &segment.module) && scan(&at, ":%a") &&
                   (at[-1] | 0x20) == 'x' && scan_field(&at, &segment.address);
    if (!is_code || markup->segments.count >= MOST_ENTRIES)
        return 0;
    return sym_vector_push(&markup->segments, segment) ? 0 : SYM_ENOMEM;
}

static void place(const struct markup *markup, struct reference *reference)
{
    uint64_t back = reference->kind == SYM_ADDRESS_RETURN;
    for (size_t i = markup->segments.count; i--;) {
        const struct markup_segment *segment = &markup->segments.items[i];
        for (size_t j = markup->modules.count;
             reference->absolute - back - segment->start < segment->size && j--;) {
            if (markup->modules.items[j].id != segment->module)
                continue;
            reference->module = markup->modules.items[j].name;
            reference->build_id = markup->modules.items[j].build_id;
            reference->place = PLACE_ELF;
            reference->value += segment->address - segment->start;
            return;
        }
    }
}

int markup_take(struct markup *markup, const char *text, struct reference *reference)
{
    const char *end = text + 3 + strcspn(text + 3, "{}");
    *reference = (struct reference){
        .form = FORM_MARKUP, .evidence = EVIDENCE_SURE, .flags = REFERENCE_FIRST | REFERENCE_LAST};
    if (!matches(end, "}}}"))
        return 0;
    if (matches(text, "{{{reset}"))
        markup_clear(markup);
    if (scan(&text, "{{{module"))
        return take_module(markup, text, end);
    if (scan(&text, "{{{mmap"))
        return take_segment(markup, text);
    if (scan(&text, "{{{symbol:")) {
        reference->name = slice_between(text, end);
        reference->flags |= REFERENCE_REPEATED;
        return reference->name.length > 0;
    }
    if (scan(&text, "{{{bt") && scan_field(&text, &reference->number))
        reference->flags = REFERENCE_NUMBERED;
    else if (!scan(&text, "{{{pc"))
        return 0;
    if (!scan_field(&text, &reference->absolute))
        return 0;
    bool is_exact =
        matches(text, ":pc") || (text == end && !(reference->flags & REFERENCE_NUMBERED));
    reference->kind = is_exact ? SYM_ADDRESS_EXACT : SYM_ADDRESS_RETURN;
    /* Sanitizers give no suffix, to addresses that they have already moved back. */
    reference->flags |= text == end && !is_exact ? REFERENCE_ANY_KIND : 0;
    reference->place = PLACE_ABSOLUTE;
    reference->value = reference->absolute;
    place(markup, reference);
    return 1;
}

void markup_clear(struct markup *markup)
{
    sym_vector_free(&markup->modules);
    sym_vector_free(&markup->segments);
    sym_arena_free(&markup->arena);
}
