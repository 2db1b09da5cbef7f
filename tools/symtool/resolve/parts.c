#include "resolve/parts_reader.h"

#define MOST_TOKENS 256
#define MARGIN 4 /* of empty tokens, so that a search may look beyond either end */

/* ---- The frame's number ---- */

/* "#3", "3:", "3.", "[ 3]", "frame 3" and so on. Returns its last token, or NULL. */
static struct token *match_number(struct token *digits, bool may_be_bare)
{
    const struct token *opening = digits - 1 - (digits[-1].type == '#' && digits[-2].type == '[');
    bool is_enclosed = is_one_of((char)opening->type, "[(<");
    struct token *last = digits + is_enclosed;
    bool is_value =
        opening->type == ':' &&
        (opening[-1].type == '"' ? opening[-2].role != ROLE_FRAME : opening[-1].role == ROLE_LINE);
    if (opening[-1].role == ROLE_OTHER_NUMBER || opening->role == ROLE_OTHER_NUMBER || is_value ||
        digits->end - digits->start > (digits[-1].type == '#' ? 6 : 3) || digits->end[-1] > '9' ||
        (is_enclosed && (!is_one_of((char)last->type, "])>") ||
                         (!opening->blanks && opening[-1].type >= TOKEN_PATH))))
        return NULL;
    bool is_marked = is_enclosed || opening->type == '#' || opening->role == ROLE_FRAME ||
                     (opening->type == ':' && opening[-1].role == ROLE_FRAME);
    if (!last[1].blanks && is_one_of((char)last[1].type, ":.#),"))
        is_marked |=
            is_one_of((char)(++last)->type, ":.#") && (digits->blanks || last->type == '.');

    return (last[1].blanks || !last[1].type) && (is_marked || may_be_bare) ? last : NULL;
}

/* A logger's prefix may hold numbers too, so it is the last before the frame's other parts. */
static void find_number(struct reader *reader)
{
    struct token *found = NULL, *found_last = NULL, *last;
    bool after_path = false, after_hex = false;
    for (struct token *at = reader->first; at < reader->end; at++) {
        if (at->type < TOKEN_HEX) /* a sign */
            continue;
        bool has_sign = at[-1].type == '#', found_sign = found && found[-1].type == '#';
        if (at->type == TOKEN_DIGITS &&
            (has_sign ||
             ((!after_path || (at[-1].type == ']' && at[1].type == ':')) && !found_sign)) &&
            (last = match_number(
                 at, at == reader->first || at[-1].type == ']' ||
                         (at[-1].type == '>' && at[-2].type == '=') ||
                         (!found && at->blanks && is_one_of((char)at[-1].type, ":|-")))) &&
            (!after_hex || strstr(at->end, "0x"))) {
            found = at;
            at = found_last = last;
        }
        /* What leads up to "Frame:" is a prefix, as what leads up to a number is. */
        if (at->role == ROLE_FRAME && at[1].type == ':' && !found && !after_hex && !after_path)
            take(reader->first, at + 1);
        after_path |= at->type == TOKEN_PATH;
        after_hex |= at->type == TOKEN_HEX || (at->type == TOKEN_OFFSET && has_0x(at->start + 1));
        if (found && (after_hex || (found_sign && at->type == TOKEN_SIGNATURE)))
            break;
    }
    if (!found && matches(reader->first->start, "# |")) { /* a zero with no digits */
        found_last = reader->first;
        found = found_last + 1;
    }
    if (!found)
        return;
    bool has_sign = found[-1].type == '#' && found[-2].type != '[';
    reader->frame->number = in_decimal(found);
    reader->frame->flags |= has_sign ? REFERENCE_NUMBERED : REFERENCE_COUNTED;
    reader->parts->number = found[-has_sign].start;
    take(reader->first, found_last);
    reader->first = found_last + 1;
}

/* ---- Addresses ---- */

/* Where x86-64 has the main thread's stack. Libraries lie there only under a debugger. */
static bool is_near_stack(uint64_t value)
{
    return value >> 34 == 0x1fff && value >> 27 != 0xffffe;
}

static void offer_address(struct reader *reader, struct token *token, enum lead lead)
{
    struct reference *frame = reader->frame;
    uint64_t loser = token->value;
    /* A module's start is less likely the frame's, and so is an address near the main stack. */
    unsigned rank =
        !(loser & PAGE_MASK) && lead <= LEAD_SIGN ? 1 : 2 * lead + !is_near_stack(loser);
    /* Of equals the first counts, unless a logger's prefix may hold it. */
    bool may_be_prefix = !reader->parts->number && lead < LEAD_BRACKET &&
                         token[-1].type != TOKEN_HEX && token[-1].type != ',' &&
                         (token[-1].type != ':' || token[-3].type != TOKEN_OFFSET);
    if (rank > reader->rank || (rank == reader->rank && may_be_prefix)) {
        loser = frame->absolute;
        frame->absolute = token->value;
        frame->lead = lead;
        reader->rank = rank;
        reader->address = token;
    }
    if (reader->parts->numbers++ && loser >= LOWEST_CODE && !is_near_stack(loser))
        frame->others[frame->others[0] != 0] = loser;
}

static enum lead lead_of(const struct reader *reader, const struct token *token)
{
    const struct token *before = token - 1;
    bool is_numbered = reader->parts->number;
    if (before->type == '[' && token[1].type == ']') /* a thread's ID may stand so in a prefix */
        return strstr(token->end, "0x") && before[-1].type != ')' &&
                       (before->blanks || before[-1].type < TOKEN_PATH)
                   ? LEAD_PLAIN
                   : LEAD_BRACKET;
    if (before->type == '=' || (is_one_of((char)before->type, "(,") && !token->blanks &&
                                !before->blanks && before[-1].type >= TOKEN_HEX))
        return LEAD_WORD;
    /* "object at 0x55d0" is a sentence, and "[h264 @ 0x55d0]" a logger's prefix. */
    bool has_sign =
        before->type == '@' || before->role == ROLE_AT || matches(before->start, "from ");
    before -= has_sign;
    if (is_free(before) && before->type == TOKEN_WORD && before->role != ROLE_UNKNOWN &&
        before[1].blanks < 2 && !is_numbered)
        return LEAD_WORD;
    return has_sign ? LEAD_SIGN : LEAD_PLAIN;
}

static void find_addresses(struct reader *reader)
{
    FOR_FREE(token, reader)
    {
        if (token->type != TOKEN_HEX && token->type != TOKEN_DIGITS)
            continue;
        ptrdiff_t width = token->end - token->start;
        /* Without 0x, only the width of a pointer tells an address from a hash or a count. */
        bool is_bare =
            token->type == TOKEN_DIGITS &&
            (width == 8 || width == 12 || width == 16 ||
             (width >= 6 && width < 16 && (token[-1].type == '@' || token == reader->first))) &&
            (token->blanks || !is_one_of((char)token[-1].type, "#=-"));
        /* In "name [0x4011d6+37]", the offset is already in the address. */
        if (token->type == TOKEN_HEX && token[-1].type == '[' && matches(token->end, "+%d]")) {
            offer_address(reader, token, LEAD_BRACKET);
            take(token - 1, token + 2);
            continue;
        }
        if ((token->type != TOKEN_HEX && !is_bare) ||
            token[1 + (token[1].type == ']' && !token[-1].blanks)].type == TOKEN_OFFSET ||
            matches(token->end, "-0x") || (token[-1].type == '-' && !token->blanks))
            continue;
        reader->parts->is_dump |= token[1].type == ':' && !token[1].blanks &&
                                  token[2].type == token[3].type &&
                                  token[2].end - token[2].start >= 8 &&
                                  token[2].type <= TOKEN_DIGITS && token[2].type >= TOKEN_HEX;
        if (!is_bare || !is_near_stack(token->value))
            offer_address(reader, token, lead_of(reader, token));
        bool is_enclosed =
            is_one_of((char)token[-1].type, "[<") && token[1].type == token[-1].type + 2;
        take(token - is_enclosed, token + is_enclosed);
    }
}

/* ---- Labels, as in `pc=0x4011d6`, `"line": 14` and `Object "/srv/app"` ---- */

static bool is_value_for(enum role role, struct token *value, bool is_explicit)
{
    const char *at = value->start;
    if (role >= ROLE_NAME)
        return role <= ROLE_FILE &&
               (is_explicit || (role > ROLE_NAME && value->type == TOKEN_PATH));
    if (role == ROLE_BUILD_ID)
        return scan(&at, "%h") && at == value->end;
    if (role == ROLE_LINE)
        return scan(&at, "%u", &value->value) && at == value->end;
    return role && scan_hex(&at, &value->value) && at == value->end &&
           (is_explicit || value->type == TOKEN_HEX || at - value->start >= 6);
}

static void read_label(struct reader *reader, struct token *key, struct token *values)
{
    struct token *value = key + 1;
    bool is_json = is_one_of((char)value->type, "\"'") && value[1].type == ':';
    bool is_assigned = is_json || (value->type == '=' && !is_one_of((char)value[1].type, "=("));
    value += is_json ? 2 : is_assigned || value->type == ':';
    value += value->type == '@' && value[-1].type == ':';
    struct token *last = value;
    bool is_quoted = is_one_of((char)value->type, "\"'");
    while (is_quoted && last[1].type && last[1].type != value->type)
        last++;
    value += is_quoted;
    /* Alone, a letter is a key only in JSON, and "caller" may be a function. */
    bool is_key = is_json || (key->end - key->start > 1 && (is_assigned || *key->start != 'c'));
    if (last >= value && value->type && is_key &&
        is_value_for(key->role, value, is_assigned || is_quoted)) {
        if (is_json && !is_quoted && value->type == TOKEN_DIGITS)
            value->value = in_decimal(value);
        if (key->role <= ROLE_ANY_ADDRESS)
            offer_address(reader, value, key->role == ROLE_ANY_ADDRESS ? LEAD_WORD : LEAD_LABEL);
        reader->parts->is_pc |= key->role == ROLE_PC && reader->address == value;
        reader->parts->numbers += key->role == ROLE_OTHER_NUMBER && value->type == TOKEN_HEX;
        /* Of two offsets, the greater counts from the address space's start. */
        if (key->role != ROLE_OFFSET || !values[key->role].type ||
            value->value < values[key->role].value) {
            values[key->role] = *value;
            values[key->role].end = last->end;
        }
        take(key, last + (is_quoted && last[1].type));
        return;
    }
    if (!is_assigned)
        return;
    reader->has_loggers_keys |= !is_json || last > value || value->type == TOKEN_OTHER;
    if (!is_quoted && (value->type == TOKEN_PATH || value[1].type == '(' || !value->type)) {
        last = value - 1; /* a logger's key, before the frame */
    } else if (!is_quoted) {
        last += (value->type == '-') + (value[1].type == TOKEN_LINE);
    }
    take(key, last + (is_quoted && last[1].type));
}

static struct slice known_text(const struct token *value)
{
    return !value->type || is_unknown(value) ? (struct slice){0}
                                             : slice_between(value->start, value->end);
}

static void find_labelled(struct reader *reader)
{
    struct parts *parts = reader->parts;
    struct reference *frame = reader->frame;
    struct token values[ROLE_FILE + 1];
    for (size_t i = 0; i < SYM_COUNT(values); i++)
        values[i].type = TOKEN_END;
    FOR_FREE(key, reader)
    if (key->type >= TOKEN_WORD && (key->role || is_one_of((char)key[1].type, "=\"'")))
        read_label(reader, key, values);
    frame->build_id = known_text(&values[ROLE_BUILD_ID]);
    if ((parts->has_module_offset = values[ROLE_OFFSET].type))
        parts->module_offset = values[ROLE_OFFSET].value;
    if (parts->has_module_offset && values[ROLE_BASE].type && !frame->lead) {
        frame->absolute = values[ROLE_BASE].value + parts->module_offset;
        frame->lead = LEAD_LABEL;
    }
    /* Without a frame's own label or number, a source may be where a logger was called. */
    struct slice file = known_text(&values[ROLE_FILE]), module = known_text(&values[ROLE_MODULE]);
    bool is_frames = frame->lead || parts->number || parts->has_module_offset ||
                     (values[ROLE_LINE].type && !reader->has_loggers_keys &&
                      (!file.length || words_suffix(file) == CUE_SOURCE));
    if (is_frames && values[ROLE_LINE].type && (frame->line = values[ROLE_LINE].value))
        frame->file = file;
    else if (!module.length && !words_suffix(file))
        module = file;
    if (is_frames || matches(reader->first->start, "Binary file"))
        frame->module = module;
    if (is_frames)
        frame->name = known_text(&values[ROLE_NAME]);
    if (frame->name.length && values[ROLE_NAME_OFFSET].type) {
        frame->name_offset = values[ROLE_NAME_OFFSET].value;
        frame->flags |= REFERENCE_NAME_OFFSET;
    }
}

/* ---- The line ---- */

/* An address's low bits are those of its offset in a module, which is loaded at a page's start. */
static void find_module_offset(struct reader *reader)
{
    struct parts *parts = reader->parts;
    struct reference *frame = reader->frame;
    for (size_t i = 0; i < SYM_COUNT(frame->others) && !parts->has_module_offset; i++) {
        uint64_t high = SYM_MAX(frame->absolute, frame->others[i]);
        uint64_t low = SYM_MIN(frame->absolute, frame->others[i]);
        uint64_t offset = low & PAGE_MASK ? low : high - low;
        if (low < LOWEST_CODE || low == high || offset >> 32 || ((high - offset) & PAGE_MASK) ||
            !frame->module.length || parts->offset)
            continue;
        frame->absolute = high;
        parts->module_offset = offset;
        parts->has_module_offset = true;
    }
}

/* A frame inside a quoted string, such as a logger's message, ends with that string. */
static const char *find_message(const char *text)
{
    const char *quote = strchr(text, '"'),
               *hex = quote ? strcasestr(text, "0x") ?: strchr(text, '\0') : NULL, *opening = NULL;
    for (; hex && quote && quote < hex; quote = strchr(quote + 1, '"'))
        opening = opening ? NULL : quote;
    bool is_value =
        *text == '#' || (opening && opening + 1 == hex && *hex && matches(hex + 2, "%h\""));
    return opening && !is_value ? opening + 1 : NULL;
}

void parts_find(const char *text, struct parts *parts)
{
    *parts = (struct parts){0};
    struct token tokens[MARGIN + MOST_TOKENS + MARGIN], *first = tokens + MARGIN;
    const char *message = find_message(text);
    struct reader reader = {parts, &parts->frame, first,
                            tokens_split(message ?: text, message ? '"' : 0, first, MOST_TOKENS)};
    for (size_t i = 0; i < MARGIN; i++)
        tokens[i] = reader.end[i] = (struct token){"", ""};
    find_number(&reader);
    find_labelled(&reader);
    find_addresses(&reader);
    parts_find_words(&reader);
    find_module_offset(&reader);
    if (reader.address) {
        parts->address = reader.address->start;
        parts->digits = (size_t)(reader.address->end - parts->address) - 2 * has_0x(parts->address);
    }
}
