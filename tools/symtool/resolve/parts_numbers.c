/* The parts of a frame that are numbers, or that a label names. */
#include "resolve/cutter.h"

#include <libsym/kit/vector.h>

/* ---- The frame's number ---- */

static const char *scan_number(const char *at, bool may_be_bare, uint64_t *number)
{
    static const char *const shapes[] = {"#~%u:", "#~%u",      "%u#",        "%u:",      "%u.",
                                         "%u)",   "[~%u~]:",   "[~%u~]",     "(~%u)",    "[#%u]",
                                         "<%u>",  "frame~%u:", "frame:~%u,", "frame~%u", "%u"};
    *number = 0;
    if (matches(at, "# |")) /* a zero with no digits */
        return at + 1;
    for (size_t i = 0; i < SYM_COUNT(shapes) - !may_be_bare; i++) {
        const char *end = at;
        if ((*shapes[i] == '%' ? isdigit((unsigned char)*at) : *shapes[i] == *at) &&
            scan(&end, shapes[i], number) && (!*end || is_blank(*end)) && *number < 1000000 &&
            (*at == '#' || *number < 1000))
            return end;
    }
    return NULL;
}

/* A logger's prefix may hold numbers too, so it is the last before the frame's other parts. */
void cut_frame_number(struct cutter *cutter)
{
    const char *found = NULL, *found_end = NULL, *previous = NULL;
    const char *last_hex = find_last(cutter->rest, cutter->end, "0x");
    bool after_path = false, after_hex = false;
    for (const char *at = cutter->rest, *end; *at; previous = end - 1, at = skip_blanks(end)) {
        uint64_t number;
        bool is_first = !previous || is_one_of(*previous, found ? "]" : "]:\"");
        end = (strspn(at, "0123456789") > 3) || !is_one_of(*at, "#[(<f0123456789")
                  ? NULL
                  : scan_number(at, is_first, &number);
        if (end && (!after_hex || at < last_hex) &&
            (*at == '#' || (!after_path && (!found || *found != '#') &&
                            (end[-1] != ')' || is_first || *at == '(')))) {
            found = at;
            found_end = end;
            cutter->frame->number = number;
            continue;
        }
        end = at + 1 + (*at == '"' ? 0 : strcspn(at + 1, " \t\""));
        struct slice word = {at, (size_t)(end - at)};
        after_path |= memchr(at, '/', word.length) && looks_like_module(word);
        after_hex |= last_hex && slice_has(word, "0x");
        if (found && (after_hex || (*found == '#' && slice_has(word, "("))))
            break;
    }
    if (!found)
        return;
    cutter->frame->flags |= *found == '#' ? REFERENCE_NUMBERED : REFERENCE_COUNTED;
    cutter->parts->number = in_text(cutter, found);
    cut(cutter, cutter->rest, found_end);
}

/* ---- Addresses ---- */

/* Where x86-64 has the main thread's stack. Libraries lie there only under a debugger. */
static bool is_near_stack(uint64_t value)
{
    return value >> 34 == 0x1fff && value >> 27 != 0xffffe;
}

static void offer_address(struct cutter *cutter, struct slice digits, uint64_t value,
                          enum lead lead)
{
    struct reference *frame = cutter->frame;
    cutter->parts->numbers++;
    /* A module's start is less likely the frame's, and so is an address near the main stack. */
    unsigned rank = !(value & 0xfff) && lead <= LEAD_SIGN ? 1 : 2 * lead + !is_near_stack(value);
    if (rank == 1 && (lead == LEAD_SIGN || lead == LEAD_WORD))
        cutter->page = value;
    /* Of equals the first counts, unless a logger's prefix may hold it. */
    bool may_be_prefix = !is_numbered(cutter) && lead < LEAD_BRACKET && cutter->address &&
                         cutter->address + strspn(cutter->address, "\1 \t") < digits.text;
    if (rank < cutter->rank || (rank == cutter->rank && !may_be_prefix))
        return;
    cutter->rank = rank;
    frame->lead = lead;
    frame->absolute = value;
    cutter->address = digits.text;
    cutter->parts->address = in_text(cutter, digits.text);
    cutter->parts->digits = digits.length - (has_0x(digits.text) ? 2 : 0);
}

static enum lead lead_of(const struct cutter *cutter, const char *at, const char *end)
{
    if (at[-1] == '[' && *end == ']') /* but a thread's ID may stand so in a prefix */
        return strstr(end, "0x") && at[-2 - (at[-2] == ' ')] != ')' && !is_symbol_character(at[-2])
                   ? LEAD_PLAIN
                   : LEAD_BRACKET;
    if (at[-1] == '=' || (is_one_of(at[-1], "(,") && is_symbol_character(at[-2])))
        return LEAD_WORD;
    struct slice before = slice_between(run_start(at), at);
    if (!before.length)
        return LEAD_PLAIN;
    const char *last = slice_end(before), *first = last;
    while (first > before.text && isalpha((unsigned char)first[-1]))
        first--;
    if (last[-1] == '@' || is_listed(slice_between(first, last), "at|by|from|")) {
        /* "object at 0x55d0" is a sentence, and "[h264 @ 0x55d0]" a logger's prefix. */
        const char *end_of_word = SYM_MAX(first - 1 - (last[-1] == '@'), before.text);
        struct slice word = slice_between(word_start(before.text, end_of_word), end_of_word);
        bool is_sentence = word.length && isalnum((unsigned char)slice_end(word)[-1]) &&
                           !looks_like_symbol(word) && !is_listed(word, "unknown|");
        return is_sentence && !is_numbered(cutter) ? LEAD_WORD : LEAD_SIGN;
    }
    /* A table's first column is the module. */
    bool is_column = is_numbered(cutter) || is_blank(last[last < at]) ||
                     looks_like_module(slice_between(word_start(before.text, last), last));
    return isalnum((unsigned char)last[-1]) && !is_column ? LEAD_WORD : LEAD_PLAIN;
}

void cut_addresses(struct cutter *cutter)
{
    size_t plain_count = 0;
    for (const char *at = cutter->rest, *end; *at; at = SYM_MAX(skip_symbol(at), at + 1)) {
        uint64_t value;
        end = at;
        if (!scan_hex(&end, &value) || isalnum((unsigned char)*end) || *end == '_' ||
            is_one_of(at[-1], "+/-") || (at[-1] == ' ' && at[-2] == '+') || matches(end, "~+~%d") ||
            matches(end, "-0x"))
            continue;
        size_t length = (size_t)(end - at);
        /* Without 0x, only the width of a pointer tells an address from a hash or a count. */
        if (!has_0x(at) &&
            ((length != 8 && length != 12 && length != 16) || is_one_of(*end, "-./") ||
             is_one_of(at[-1], ":#=") || cutter->frame->lead > LEAD_WORD + plain_count++))
            continue;
        if (matches(at - 7, "/frame ")) { /* the BSDs give its pointer */
            cut(cutter, at - 7, end);
            continue;
        }
        enum lead lead = lead_of(cutter, at, end);
        if (!has_0x(at) && lead == LEAD_PLAIN &&
            strspn(skip_blanks(end), "0123456789abcdefABCDEF") == length &&
            strspn(skip_blanks(end), "0") < length)
            cutter->parts->is_dump = true;
        cutter->parts->is_dump |= has_0x(at) && matches(end, ": 0x%h 0x");
        if (has_0x(at) || !is_near_stack(value))
            offer_address(cutter, (struct slice){at, length}, value, lead);
        bool enclosed = is_one_of(at[-1], "[<") && is_one_of(*end, "]>");
        cut(cutter, at - enclosed, end + enclosed);
        at = end - 1;
    }
}

/* ---- Labels, as in `pc=0x4011d6`, `"line": 14` and `Object "/srv/app"` ---- */

enum role {
    ROLE_PC,
    ROLE_ADDRESS,
    ROLE_ANY_ADDRESS,
    ROLE_BASE,
    ROLE_OFFSET,
    ROLE_NAME_OFFSET,
    ROLE_OTHER_NUMBER,
    ROLE_BUILD_ID,
    ROLE_LINE,
    ROLE_NAME,
    ROLE_MODULE,
    ROLE_FILE,
    ROLE_UNKNOWN,
};

static const char *const labels[] = {
    [ROLE_PC] = "pc|rip|eip|epc|mepc|sepc|nip|",
    [ROLE_ADDRESS] = "a|ip|ra|abs|retaddr|return_address|instruction_addr|",
    [ROLE_ANY_ADDRESS] = "addr|address|lr|",
    [ROLE_BASE] = "b|base|image_addr|",
    [ROLE_OFFSET] = "o|offset|module_offset|rel_pc|virt|",
    [ROLE_NAME_OFFSET] = "s+|function_offset|symbol_offset|",
    [ROLE_OTHER_NUMBER] = "sp|fp|bp|rsp|rbp|esp|ebp|cfa|tid|thread|size|",
    [ROLE_BUILD_ID] = "buildid|build_id|build-id|",
    [ROLE_LINE] = "line|lineno|",
    [ROLE_NAME] = "s|function|func|symbol|sym|name|",
    [ROLE_MODULE] = "module|object|obj|binary|library|lib|package|",
    [ROLE_FILE] = "file|filename|source|path|",
};

struct values {
    struct slice text[ROLE_UNKNOWN];
    uint64_t number[ROLE_UNKNOWN];
};

static bool is_value_for(enum role role, struct slice value, bool is_explicit, uint64_t *number)
{
    const char *at = value.text, *end = slice_end(value);
    if (role >= ROLE_NAME)
        return is_explicit;
    if (role == ROLE_BUILD_ID)
        return scan(&at, "%h") && at == end;
    if (role == ROLE_LINE)
        return scan(&at, "%u", number) && at == end;
    return scan_hex(&at, number) && at == end &&
           (is_explicit || has_0x(value.text) || value.length >= 6);
}

/* Returns where to go on from. */
static const char *cut_value(struct cutter *cutter, const char *key, struct values *values)
{
    const char *key_end = key;
    while (isalnum((unsigned char)*key_end) || is_one_of(*key_end, "_-") ||
           (*key_end == '+' && key_end[1] == '"'))
        key_end++;
    bool is_json = is_one_of(*key_end, "\"'") && matches(key_end + 1, "~:");
    const char *at = skip_blanks(key_end + is_json);
    bool is_assigned = is_json || (*at == '=' && at[1] != '=' && at[1] != '(');
    at = skip_blanks(at + (is_assigned || (*at == ':' && at[1] != ':')));
    bool has_sign = *at == '@' && at[-1 - is_blank(at[-1])] == ':' && scan(&at, "@~"),
         is_quoted = is_one_of(*at, "\"'");
    const char *end = is_quoted ? strchrnul(at + 1, *at) : at + strcspn(at, " \t,;)]}\"\1");
    struct slice name = slice_between(key, key_end), value = slice_between(at + is_quoted, end);
    if (at == key_end || !value.length || (!is_assigned && !is_quoted && hex_digit(*at) < 0))
        return key_end;
    enum role role = name.length > 1 || is_json ? 0 : ROLE_UNKNOWN;
    while (role < ROLE_UNKNOWN && !is_listed(name, labels[role]))
        role++;
    role = is_assigned && is_listed(name, "caller|") ? ROLE_ADDRESS : role;
    uint64_t number = 0;
    if (role < ROLE_UNKNOWN && is_value_for(role, value, is_assigned || is_quoted, &number)) {
        if (role <= ROLE_ANY_ADDRESS)
            offer_address(cutter, value, number,
                          role == ROLE_ANY_ADDRESS ? LEAD_WORD
                          : has_sign               ? LEAD_SIGN
                                                   : LEAD_LABEL);
        cutter->parts->is_pc |= role == ROLE_PC && cutter->address == value.text;
        values->text[role] = (struct slice){in_text(cutter, value.text), value.length};
        values->number[role] = number;
        cutter->parts->numbers += role == ROLE_OTHER_NUMBER && has_0x(value.text);
    } else if (!is_assigned) {
        return key_end;
    } else if (!is_quoted && (slice_has(value, "(") || looks_like_module(value))) {
        end = at; /* a logger's key, before the frame */
    }
    end += is_quoted && *end;
    cut(cutter, key, end);
    return end;
}

void cut_labelled_values(struct cutter *cutter)
{
    struct values values = {0};
    for (const char *at = cutter->rest; *at;)
        at = isalpha((unsigned char)*at) && is_one_of(at[-1], " \t([{,\"'\1")
                 ? cut_value(cutter, at, &values)
                 : at + 1;
    struct parts *parts = cutter->parts;
    struct reference *frame = cutter->frame;
    frame->build_id = values.text[ROLE_BUILD_ID];
    parts->has_module_offset = values.text[ROLE_OFFSET].length;
    parts->module_offset = values.number[ROLE_OFFSET];
    if (parts->has_module_offset && values.text[ROLE_BASE].length && !frame->lead) {
        frame->absolute = values.number[ROLE_BASE] + parts->module_offset;
        frame->lead = LEAD_LABEL;
    }
    /* Without a frame's own label or number, the keys are a logger's. Python has `Binary file "x"`.
     */
    bool is_frames = frame->lead || is_numbered(cutter);
    struct slice file = values.text[ROLE_FILE], module = values.text[ROLE_MODULE];
    if (is_frames && file.length && values.number[ROLE_LINE]) {
        frame->file = file;
        frame->line = values.number[ROLE_LINE];
    } else if (!module.length) {
        module = file;
    }
    if ((is_frames || strstr(cutter->text, "Binary file")) &&
        trim_filler(module.text, slice_end(module)).length)
        frame->module = module;
    if (!is_frames)
        return;
    frame->name = trim_filler(values.text[ROLE_NAME].text, slice_end(values.text[ROLE_NAME]));
    frame->name_offset = values.number[ROLE_NAME_OFFSET];
    frame->flags |=
        frame->name.length && values.text[ROLE_NAME_OFFSET].length ? REFERENCE_NAME_OFFSET : 0;
}
