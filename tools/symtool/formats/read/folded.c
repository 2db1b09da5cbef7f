/* Folded stacks: "process;root;...;leaf count", with suffixes that tell a frame's language.
 *
 * Only the whole input tells whether its lines have two counts, whether those have fractions, and
 * whether the first names are processes. So stacks are added up here, and become samples at the
 * end.
 */
#include "formats/read/labels.h"
#include "formats/text/prefixes.h"
#include "formats/text/scan.h"

#include <ctype.h>
#include <libsym/kit/text.h>

#define LONGEST_PROCESS 15 /* as the kernel keeps it */

/* A line's first name. */
struct root {
    uint64_t stacks;     /* distinct ones with more names after it */
    uint64_t title_line; /* where it came alone before any stack did, as a title might; or 0 */
    bool has_suffix;     /* so it is a frame, and already in its stacks */
    bool is_surely_frame, is_like_frame;
};

struct total {
    uint32_t root, stack;
    long double counts[2]; /* the second is of a line that has two */
};

struct folded_line {
    const char *start, *end; /* of the stack */
    long double count;
};

struct held_line {
    struct folded_line parts;
    uint64_t number;
};

struct folded {
    struct printed_stack stack; /* first, for parse_frame() */
    struct intern_table root_names;
    SYM_VECTOR(struct root) roots;
    SYM_VECTOR(struct total) totals;
    struct sym_map total_indexes; /* root and stack -> index + 1 */
    struct count_scale scale;
    /* The lines so far, while each stack ends in two numbers. The first may be part of a name. */
    SYM_VECTOR(struct held_line) held;
    struct sym_arena held_text;
    bool has_one_count;
    bool started;       /* a line with several names has come */
    bool is_unprefixed; /* and it had no log's prefix */
    bool has_java;
};

/* Takes the number off the end. */
static bool split_count(struct folded_line *line)
{
    const char *number = line->end, *end = line->end;
    uint64_t whole = 0, unit = 1;
    for (; number > line->start && isdigit((unsigned char)number[-1]); unit *= 10)
        whole += unit * (uint64_t)(*--number - '0');
    const char *digits = number;
    while (number > line->start && strchr("0123456789.eE+-", number[-1]))
        number--;
    line->end = number;
    while (line->end > line->start && is_blank(line->end[-1]))
        line->end--;
    if (line->end == number || number == end || *number == '+' || *number == '-')
        return false;
    char *rest = (char *)end;
    line->count = number == digits && end - digits < 19 ? whole : strtold(number, &rest);
    return rest == end && line->count <= LARGEST_COUNT;
}

/* In prose, a space follows the semicolon. */
static bool has_separator(const struct folded_line *line)
{
    const char *separator = memchr(line->start, ';', (size_t)(line->end - line->start));
    return separator && separator + 1 < line->end && !is_blank(separator[1]);
}

/* A name may hold what looks like a log's prefix, as in "run<Read | Write>". Compose's own bar
 * follows a container's name, which is padded or ends in its number. */
static const char *skip_prefixes(const char *text, bool only_long_ones)
{
    text = skip_blanks(text);
    size_t first = strcspn(text, "; \t");
    if (text[first] == ';' && *text != '>')
        return text;
    const char *rest = prefixes_skip(text);
    size_t length = (size_t)(rest - text);
    const char *bar = memchr(text, '|', length);
    if (memchr(text, ';', length) || (only_long_ones && length <= LONGEST_PROCESS) ||
        (bar && bar - text > 1 && !is_blank(bar[-2]) && !isdigit((unsigned char)bar[-2])) ||
        (bar && strcspn(text, "<(") < (size_t)(bar - text)))
        return text;
    return skip_blanks(rest);
}

static bool split_line(const char *text, struct folded_line *line)
{
    *line = (struct folded_line){text, text + strlen(text)};
    return split_count(line);
}

static bool claims(const char *text)
{
    struct folded_line line;
    return strchr(text, ';') && split_line(skip_prefixes(text, false), &line) &&
           has_separator(&line);
}

/* Every stack has one name. */
static bool claims_start(const struct line *lines, size_t count)
{
    size_t stacks = 0;
    for (size_t i = 0; i < count; i++) {
        struct folded_line line;
        const char *text = skip_prefixes(lines[i].text, false);
        if (!*text || *text == '#')
            continue;
        if (!split_line(text, &line) || strchr(text, ';') || matches(text, "0x%h"))
            return false;
        stacks++;
    }
    return stacks;
}

/* "work (app.py:7)" is py-spy's, and "work - app.rb:7" rbspy's. */
static bool names_a_source(const char *name)
{
    const char *colon = strrchr(name, ':'), *dot = strrchr(name, '.');
    if (strstr(name, " (") && sym_ends_with(name, ")"))
        return (colon && matches(colon, ":%d)$") && (dot || strchr(name, '<'))) ||
               sym_ends_with(name, ".py)");
    return strstr(name, " - ") && dot && matches(dot, ".%a:%d$");
}

/* A thread's root, a qualified function, or "module`function" as DTrace writes it. */
static bool is_like_frame(sym_context *context, const char *name)
{
    const char *dot = strrchr(name, '.'), *slash = strrchr(name, '/');
    if (*name == '[')
        return false;
    if (dot &&
        (slash ? slash < dot && *name != '/' && *name != '.' && matches(dot, ".%a")
               : !strcmp(dot, ".run") || (!strcmp(dot, ".main") && strchr(name, '.') == dot)))
        return true;
    return strstr(name, "::") || strpbrk(name, "`!") || sym_starts_with(name, "__libc_start") ||
           sym_function_role(context, name) == SYM_ROLE_ROOT;
}

static uint32_t find_root(struct folded *folded, const char *text, size_t length)
{
    uint32_t id = intern(&folded->root_names, text, length);
    if (id != folded->roots.count)
        return id;
    const char *name = folded->root_names.entries.items[id].bytes;
    struct root root = {.has_suffix = label_has_suffix(name),
                        .is_surely_frame = names_a_source(name)};
    root.is_like_frame = root.has_suffix || root.is_surely_frame ||
                         is_like_frame(folded->stack.import->context, name);
    return sym_vector_push(&folded->roots, root) ? id : NO_ID;
}

static bool parse_frame(struct printed_stack *stack, char *text, struct sym_frame *frame)
{
    label_parse(stack, text, frame);
    ((struct folded *)stack)->has_java |= frame->language && !strcmp(frame->language, "java");
    return true;
}

/* async-profiler marks an inlined Java method as others mark inlined native code. Native code is
 * never inlined into Java, so the caller tells which it is. */
static void claim_inlined_for_java(struct folded *folded)
{
    struct printed_stack *stack = &folded->stack;
    struct profile *profile = stack->import->profile;
    const struct tables *tables = profile_tables(profile);
    uint32_t *ids = stack->frames.items;
    for (size_t i = stack->frames.count; i-- > 1;) {
        struct sym_frame frame = *tables_frame(tables, ids[i - 1]);
        const char *language = tables_frame(tables, ids[i])->language;
        if (!(frame.flags & SYM_FRAME_INLINED) || !language || strcmp(language, "java") != 0)
            continue;
        frame.language = language;
        frame.kind = SYM_KIND_JIT;
        frame.color = 0;
        if ((ids[i - 1] = profile_add_frame(profile, &frame)) == NO_ID) {
            stack->import->error = SYM_ENOMEM;
            return;
        }
    }
}

static struct total *find_total(struct folded *folded, uint32_t root, uint32_t stack)
{
    uint64_t key = (uint64_t)root << 32 | stack, known = sym_map_get(&folded->total_indexes, key);
    if (known)
        return &folded->totals.items[known - 1];
    if (stack == NO_ID || !sym_vector_push(&folded->totals, (struct total){root, stack}) ||
        !sym_map_put(&folded->total_indexes, key, folded->totals.count))
        return NULL;
    return &folded->totals.items[folded->totals.count - 1];
}

static void add_line(struct folded *folded, const struct folded_line *line, long double second,
                     uint64_t number)
{
    struct printed_stack *stack = &folded->stack;
    const char *first_end =
        memchr(line->start, ';', (size_t)(line->end - line->start)) ?: line->end;
    size_t first_length = (size_t)(first_end - line->start);
    uint32_t id = find_root(folded, line->start, first_length);
    if (id == NO_ID) {
        stack->import->error = SYM_ENOMEM;
        return;
    }
    struct root *root = &folded->roots.items[id];
    folded->started = folded->started || has_separator(line);
    if (!folded->started && memchr(line->start, ' ', first_length))
        root->title_line = number;
    else
        root->stacks += first_end < line->end;
    for (const char *end = line->end, *separator; end > first_end; end = separator) {
        separator = memrchr(first_end, ';', (size_t)(end - first_end));
        printed_push_text(stack, separator + 1, (size_t)(end - separator - 1), parse_frame);
    }
    if (root->has_suffix)
        printed_push_text(stack, line->start, first_length, parse_frame);
    if (folded->has_java && !stack->import->error)
        claim_inlined_for_java(folded);
    struct total *total = find_total(folded, id, printed_number(stack));
    if (!total) {
        stack->import->error = SYM_ENOMEM;
        return;
    }
    total->counts[0] += line->count;
    total->counts[1] += second;
    count_scale_add(&folded->scale, line->count);
    count_scale_add(&folded->scale, second);
}

static void release_held(struct folded *folded)
{
    for (size_t i = 0; i < folded->held.count && !folded->stack.import->error; i++) {
        const struct held_line *held = &folded->held.items[i];
        struct folded_line shorter = held->parts;
        if (folded->has_one_count)
            add_line(folded, &held->parts, 0, held->number);
        else if (split_count(&shorter))
            add_line(folded, &shorter, held->parts.count, held->number);
        else
            import_skip_line(folded->stack.import, held->number);
    }
    sym_vector_free(&folded->held);
    sym_arena_free(&folded->held_text);
}

static void hold(struct folded *folded, const struct folded_line *line, uint64_t number)
{
    size_t length = (size_t)(line->end - line->start);
    const char *copy = sym_arena_copy(&folded->held_text, line->start, length);
    if (!copy || !sym_vector_push(&folded->held,
                                  (struct held_line){{copy, copy + length, line->count}, number}))
        folded->stack.import->error = SYM_ENOMEM;
}

static enum line_result take(void *state, const struct line *line)
{
    struct folded *folded = state;
    struct folded_line parts;
    const char *text = skip_prefixes(line->text, folded->is_unprefixed);
    bool is_split = *text && split_line(text, &parts) && parts.end > parts.start;
    bool is_stack = is_split && has_separator(&parts);
    /* A process may have a name such as "#1 worker". */
    if (!*text || (*text == '#' && !is_stack && !(is_split && matches(text, "#%d"))))
        return LINE_TAKEN;
    if (!is_split)
        return LINE_SKIPPED;
    folded->is_unprefixed |= is_stack && text == line->text;
    struct folded_line shorter = parts;
    if (!folded->has_one_count && is_stack && !split_count(&shorter)) {
        folded->has_one_count = true;
        release_held(folded);
    }
    if (folded->has_one_count)
        add_line(folded, &parts, 0, line->number);
    else
        hold(folded, &parts, line->number);
    return LINE_TAKEN;
}

/* One process may have a name like a function's, so that is not decided by a name alone. */
static bool lacks_processes(const struct folded *folded)
{
    uint64_t like_frames = 0, all = 0;
    for (size_t i = 0; i < folded->roots.count; i++) {
        const struct root *root = &folded->roots.items[i];
        uint64_t votes = root->title_line && !root->stacks ? 0 : root->stacks + 1;
        all += votes;
        like_frames += root->is_like_frame ? votes : 0;
    }
    return 2 * like_frames >= all && like_frames;
}

static void add_samples(struct folded *folded)
{
    static const char *const sides[] = {"before", "after"};
    struct printed_stack *stack = &folded->stack;
    struct import *import = stack->import;
    long double factor = count_scale_finish(&folded->scale, import->name);
    bool all_are_frames = lacks_processes(folded);
    if (!folded->has_one_count)
        profile_prefer_event(import->profile, sides[1]);
    for (size_t i = 0; i < folded->totals.count && !import->error; i++) {
        const struct total *total = &folded->totals.items[i];
        const struct root *root = &folded->roots.items[total->root];
        const struct interned *name = &folded->root_names.entries.items[total->root];
        if (root->title_line && !root->stacks && !root->is_surely_frame && folded->started) {
            import_skip_line(import, root->title_line);
            continue;
        }
        bool is_frame = all_are_frames || root->has_suffix || root->is_surely_frame;
        uint32_t id = total->stack;
        if (is_frame && !root->has_suffix) {
            printed_push_frames(stack, tables_stack(profile_tables(import->profile), id));
            printed_push_text(stack, name->bytes, name->length, parse_frame);
            id = printed_number(stack);
        }
        for (size_t side = 0; side < SYM_COUNT(sides) && !import->error; side++) {
            struct sample sample = {
                .origin.labels = {[LABEL_PROCESS] = is_frame ? NULL : name->bytes,
                                  [LABEL_EVENT] = folded->has_one_count ? NULL : sides[side]},
                .count = count_scaled(total->counts[side], factor)};
            if (sample.count)
                import->error = profile_add_numbered(import->profile, &sample, id);
        }
    }
}

static void *open_folded(struct import *import)
{
    struct folded *folded = calloc(1, sizeof *folded);
    if (folded)
        folded->stack.import = import;
    return folded;
}

static int close_folded(void *state, bool complete)
{
    struct folded *folded = state;
    /* Where every line has one name, none has told. */
    bool any_has_two = false;
    for (size_t i = 0; i < folded->held.count; i++)
        any_has_two |= has_separator(&folded->held.items[i].parts);
    folded->has_one_count |= !any_has_two;
    release_held(folded);
    if (complete)
        add_samples(folded);
    printed_stack_free(&folded->stack);
    intern_table_free(&folded->root_names);
    sym_vector_free(&folded->roots);
    sym_vector_free(&folded->totals);
    sym_map_free(&folded->total_indexes);
    free(folded);
    return STATUS_OK;
}

const struct line_reader folded_reader = {"folded stacks", claims,      open_folded, take,
                                          close_folded,    claims_start};
