/* The forms that begin with "#3": sanitizers, gdb, eu-stack and Android's tombstones. */
#include "resolve/forms.h"
#include "resolve/parsers.h"

/* Takes "(BuildId: 47a6)" off the end of the line, and returns the new end. */
static const char *cut_build_id(const char *text, struct reference *reference)
{
    const char *end = text + strlen(text), *start = find_last(text, end, " (BuildId: ");
    const char *digits = start;
    if (!start || !scan(&digits, " (BuildId: ") || !matches(digits, "%h)$"))
        return end;
    reference->build_id = slice_between(digits, end - 1);
    return start;
}

/* #01 pc 00000000002a2cac  /data/app/base.apk!libx.so (offset 0x4000) (name+20) (BuildId: 47a6)
 * The address is the ELF file's, and a caller's has been moved back into its call. */
static bool read_tombstone(const char *at, struct reference *reference)
{
    if (!scan(&at, "pc %x", &reference->value) || (*at && !is_blank(*at)))
        return false;
    reference->form = FORM_TOMBSTONE;
    reference->kind = reference->number ? SYM_ADDRESS_ADJUSTED : SYM_ADDRESS_EXACT;
    const char *end = cut_build_id(at, reference), *module_end = end;
    const char *offset = strstr(at, " (offset "), *name = NULL;
    if (offset) {
        name = offset;
        module_end = scan(&name, " (offset %x)", &reference->archive_offset) ? offset : end;
    } else if (end > at && end[-1] == ')') {
        /* A folder's name may hold brackets too. */
        for (name = strstr(at, " ("); name && name < end; name = strstr(name + 1, " ("))
            if (name[2 + strcspn(name + 2, "/(")] != '/')
                break;
        module_end = name && name < end ? name : end;
    }
    if (name)
        scan(&name, " (deleted)");
    if (name && scan(&name, " (") && name < end) {
        const char *plus = find_last(name, end, "+"), *after = plus;
        bool has_offset = plus && scan(&after, "+%u)", &reference->name_offset) && after == end;
        reference->name = slice_between(name, has_offset ? plus : end - 1);
        reference->flags |= has_offset ? REFERENCE_NAME_OFFSET : 0;
    }
    reference->module = slice_between(at, module_end);
    reference->place = PLACE_ELF;
    return true;
}

/* Takes "(/srv/app+0x1461)" off the end, and returns the new end; or NULL. */
static const char *cut_module(const char *start, const char *end, struct reference *reference)
{
    const char *plus = find_last(start, end, "+"), *at = plus;
    uint64_t value;
    if (!plus || !scan(&at, "+%x)", &value) || at != end || (plus[2] | 0x20) != 'x')
        return NULL;
    const char *opening = find_last(start, plus, " (/");
    if (!opening)
        opening = find_last(start, plus, " (");
    if (!opening)
        return NULL;
    reference->module = slice_between(opening + 2, plus);
    reference->value = value;
    reference->place = PLACE_ELF;
    return opening;
}

/* "name", "name file.c:14:13", or ThreadSanitizer's "name <null>". */
static void read_sanitizer_name(const char *start, const char *end, struct reference *reference)
{
    struct slice all = slice_between(start, end);
    if (!all.length)
        return;
    start = all.text;
    end = all.text + all.length;
    const char *path = find_path(start, end), *last = find_last(start, end, " ");
    if (last && slice_is(slice_between(last, end), "<null>"))
        end = last;
    else if (last && (read_source(path ?: last, end, reference) || path))
        end = path ?: last;
    else
        reference->file = (struct slice){0};
    reference->name = slice_between(start, end);
    if (slice_is(reference->name, "<null>"))
        reference->name = (struct slice){0};
}

/* #1 0x55cd66343461 in name (/srv/app+0x1461) (BuildId: 47a6)   #1 0x55cd66343461 in name a.c:14
 * #1 name a.c:14 (app+0x1461)
 * A caller's address has been moved back into its call. */
static bool read_sanitizer(const char *at, struct reference *reference)
{
    const char *end = cut_build_id(at, reference), *cut = cut_module(at, end, reference);
    bool unknown = matches(at, " (<unknown module>)");
    if (!cut && !unknown && !(reference->absolute && matches(at, " in ")))
        return false;
    reference->form = FORM_SANITIZER;
    reference->kind = SYM_ADDRESS_ADJUSTED;
    if (reference->absolute)
        scan(&at, " in ");
    if (!unknown)
        read_sanitizer_name(at, cut ?: end, reference);
    return true;
}

/* The " (" that opens the arguments, and not a part of a C++ name; or NULL. */
static const char *find_arguments(const char *name)
{
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (!depth && at[0] == ' ' && at[1] == '(')
            return at;
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
    }
    return depth ? strstr(name, " (") : NULL; /* an operator has unbalanced them */
}

/* #1  0x00005555555552e3 in name (a=1) at a.c:14   #1  0x00007ffff7df9000 in ?? () from /lib/x.so
 * #1  name (a=1) at a.c:14                         #2  <signal handler called> */
static bool read_gdb(const char *at, struct reference *reference)
{
    const char *end = at + strlen(at);
    if (matches(at, " <signal handler called>$")) {
        reference->form = FORM_GDB;
        reference->name = slice_between(at, end);
        reference->flags |= REFERENCE_SIGNAL;
        return true;
    }
    bool addressed = reference->place == PLACE_ABSOLUTE;
    const char *arguments = scan(&at, addressed ? " in " : " ") ? find_arguments(at) : NULL;
    if (!arguments || !(matches(arguments, " ()") || strchr(arguments, '=') ||
                        matches(arguments, " (...)") || matches(arguments, " ($")))
        return false;
    if (matches(arguments, " (/")) /* a sanitizer's module, with "=" in its path */
        return false;
    const char *source = find_last(arguments, end, ") at ");
    const char *library = find_last(arguments, end, ") from ");
    if (source && !read_source(source + strlen(") at "), end, reference))
        reference->file = (struct slice){0};
    if (library && !reference->file.length)
        reference->module = slice_between(library + strlen(") from "), end);
    if (!addressed && !reference->file.length && !strchr("),(", end[-1]))
        return false;
    reference->form = FORM_GDB;
    reference->name = slice_between(at, arguments);
    if (slice_is(reference->name, "??"))
        reference->name = (struct slice){0};
    return true;
}

/* #1  0x000056162a5a5215 - 1 name - /srv/app       #1  0x000056162a5a5215 name (app + 0x1215)
 * The second is how systemd-coredump prints what the same library found. */
static bool read_eu_stack(const char *at, struct reference *reference)
{
    const char *end = at + strlen(at);
    reference->form = FORM_EU_STACK;
    if (matches(at, " - 1 ") || matches(at, " - 1$"))
        scan(&at, " - 1");
    const char *plus = find_last(at, end, " + "), *after = plus;
    const char *opening = plus ? find_last(at, plus, " (") : NULL;
    const char *dash = strstr(at, " - ");
    uint64_t offset;
    if (opening && scan(&after, " + %x)$", &offset)) {
        reference->module = slice_between(opening + 2, plus);
        reference->place = PLACE_BASE;
        reference->value = offset;
        end = opening;
    } else if (dash) {
        reference->module = slice_between(dash + 3, end);
        end = dash;
    }
    reference->name = slice_between(at, memchr(at, '@', (size_t)(end - at)) ?: end);
    if (slice_is(reference->name, "n/a"))
        reference->name = (struct slice){0};
    return true;
}

static bool read_frame(const char *at, struct reference *reference)
{
    if (!scan(&at, "#%u", &reference->number) || !is_blank(*at))
        return false;
    reference->flags = REFERENCE_NUMBERED;
    if (read_tombstone(skip_blanks(at), reference))
        return true;
    const char *start = skip_blanks(at), *after = start;
    if (start[0] == '0' && (start[1] | 0x20) == 'x' && scan_hex(&after, &reference->absolute)) {
        if (*after && !is_blank(*after))
            return false;
        at = after;
        reference->place = PLACE_ABSOLUTE;
    }
    reference->value = reference->absolute;
    reference->kind = reference->number ? SYM_ADDRESS_RETURN : SYM_ADDRESS_EXACT;
    const struct reference plain = *reference;
    if (read_gdb(at, reference))
        return true;
    /* "in name() file.cc:14" is a sanitizer's, since gdb puts a space before the arguments. */
    *reference = plain;
    if (read_sanitizer(at, reference))
        return true;
    *reference = plain;
    /* eu-stack pads its addresses to the width of a pointer. */
    return (after - start == 10 || after - start == 18) && read_eu_stack(at, reference);
}

bool parse_numbered(const char *text, struct reference *reference)
{
    /* A prefix may hold a few of its own. */
    const char *mark = strchr(text, '#');
    for (int tries = 0; mark && tries < 4; tries++, mark = strchr(mark + 1, '#')) {
        *reference = (struct reference){0};
        if ((mark == text || is_blank(mark[-1])) && read_frame(mark, reference) &&
            (mark == text || reference->place != PLACE_NONE || reference->file.length))
            return true;
    }
    return false;
}

/* gdb wraps a frame at the terminal's width: "    b=2) at a.c:14", or "    at a.c:14". */
static bool read_wrapped(const char *text, struct reference *reference)
{
    const char *end = text + strlen(text), *file = find_last(text, end, ") at ") ?: text;
    struct reference read = {0};
    if (reference->line || !(scan(&file, ") at ") || scan(&file, "at ")) ||
        !read_source(file, end, &read))
        return false;
    reference->file = read.file;
    reference->line = read.line;
    return true;
}

/* [94d9d2f5]@0x56162a5a4000+0x1214      /src/app.c:23:66
 * The offset of a caller has been moved back into its call. */
bool forms_parse_sequel(const char *text, struct reference *reference)
{
    const char *at = text;
    uint64_t start, offset;
    if (reference->form == FORM_GDB)
        return read_wrapped(text, reference);
    if (reference->form != FORM_EU_STACK)
        return false;
    if (scan(&at, "[%h]@%x+%x$", &start, &offset)) {
        reference->build_id = slice_between(text + 1, strchr(text, ']'));
        reference->place = PLACE_BASE;
        reference->kind = SYM_ADDRESS_ADJUSTED;
        reference->value = offset;
        return true;
    }
    struct reference read = {0};
    if (reference->line || !strchr(text, '.') || (*text != '/' && strchr(text, ' ')) ||
        !read_source(text, text + strlen(text), &read))
        return false;
    reference->file = read.file;
    reference->line = read.line;
    return true;
}
