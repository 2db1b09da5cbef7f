/* The parts of a frame that are words: its source, its module and its name. */
#include "resolve/parts_reader.h"

/* ---- The file and line ---- */

static void find_source(struct reader *reader)
{
    struct reference *frame = reader->frame;
    FOR_FREE(file, reader)
    {
        if (file->type != TOKEN_SOURCE)
            continue;
        struct token *line = file + 1;
        if (line->type != TOKEN_LINE) { /* a column of its own, or a label */
            bool has_column = line->type == TOKEN_OTHER && matches(line->start, "%d:%d");
            line = line->type == TOKEN_DIGITS || has_column ? line : file - 1;
            bool is_column =
                is_free(line) && (line->type == TOKEN_DIGITS || has_column) && reader->address;
            line = is_column ? line : file;
            line->value = is_column ? in_decimal(line) : frame->line;
        }
        /* Before the frame, it is where the logger was called. */
        bool counts = reader->parts->number || file == reader->first || line[1].type == '(' ||
                      !reader->address || reader->address < file ||
                      (file[-1].role >= ROLE_AT && line + 2 == reader->address);
        if (counts && line->value && !frame->file.length) {
            frame->file = take(file, file);
            frame->line = line->value;
        }
        if (line[1].type == TOKEN_OFFSET && line > file) {
            reader->parts->has_hex_offset = true;
            line++;
        }
        take(counts ? SYM_MIN(file, line) : reader->first, SYM_MAX(file, line));
    }
    if (!frame->file.length)
        frame->line = 0;
}

/* ---- Modules and names ---- */

/* The word's name, with its return type, and takes the module of "libxul.so!name" or "app`name". */
static struct slice take_name(struct reader *reader, struct token *word)
{
    struct token *first = word;
    bool is_template = find_last(word->start, word->end, ">(");
    while (first->blanks < 2 && is_free(first - 1) &&
           (is_name(first - 1)
                ? is_template || matches(first[-1].start, "to ") || matches(first->start, "to ") ||
                      matches(first->start, "thunk ")
                : is_template && is_one_of((char)first[-1].type, "*&") && !first[-1].blanks))
        first--;
    if (!first->blanks && !first[-1].blanks && is_one_of((char)first[-1].type, "!`:") &&
        is_free(first - 2) && first[-2].type >= TOKEN_PATH && !reader->frame->module.length)
        reader->frame->module = take(first - 2, first - 2);
    return take(first, word);
}

/* Takes the module of "module(name+0x85)". A process may have put its title there, and a logger its
 * prefix, so the search for the file decides which of the words count. */
static void take_module_up_to(struct reader *reader, struct token *last)
{
    struct token *first = NULL, *path = NULL;
    for (struct token *token = last; is_free(token); token--) {
        first = token->type >= TOKEN_PATH && token->role < ROLE_AT ? token : first;
        bool is_title =
            !token->blanks && token[-1].type == ':' && is_free(token - 1) && !token[-2].role;
        path = token->type == TOKEN_PATH && !is_title ? token : path;
    }
    if (first && !reader->frame->module.length)
        reader->frame->module = take(path ?: first, last);
    reader->parts->is_dladdr = true;
}

/* Whether the owner of an offset is a module, where its spelling doesn't show that. */
static bool is_module(const struct reader *reader, const struct token *offset, bool is_enclosed)
{
    uint64_t absolute = reader->frame->absolute;
    if (reader->frame->module.length || reader->parts->is_dladdr || reader->frame->size ||
        reader->parts->has_module_offset || offset[-1].type == TOKEN_SIGNATURE)
        return false;
    /* A module is loaded at the start of a page, and has no code in its headers. */
    if (absolute)
        return !((absolute - offset->value) & PAGE_MASK) &&
               offset->value >= (is_enclosed ? 0x100 : 0x1000);
    return is_enclosed && offset->value >= (offset[1].type == ']' ? 0x400 : 0x100);
}

static void take_offset(struct reader *reader, struct token *offset)
{
    struct parts *parts = reader->parts;
    bool has_colon = offset[-1].type == ':' && !offset->blanks; /* "libc:+0x42520" */
    struct reference *frame = reader->frame;
    struct token *owner = offset - 1 - (offset[-1].type == TOKEN_ARGUMENTS || has_colon);
    if (owner->type == ']' && owner[-1].type == TOKEN_HEX &&
        is_free(owner)) /* "f[0x4011c0]+0x16" */
        owner -= 3;
    if (owner->role == ROLE_MACHINE && owner[-1].type == ':')
        owner -= 2;
    struct token *opening = owner;
    while (is_free(opening) && !is_one_of((char)opening->type, "([") &&
           (is_one_of((char)offset[1].type, ")]") || opening == owner))
        opening--;
    opening = is_free(opening) && is_one_of((char)opening->type, "([") ? opening : NULL;
    struct token *start = opening ? opening + 1 : owner;
    bool is_path = is_free(start) && start->type == TOKEN_PATH && owner[-1].type != '!' &&
                   owner[-1].type != '`';
    if (opening && opening->type == '(' && !is_path) {
        struct token *before = opening - 1;
        bool is_dladdr = (!opening->blanks && before->role != ROLE_MODULE) ||
                         before->type == TOKEN_PATH ||
                         (frame->lead == LEAD_BRACKET && reader->address > offset);
        if (owner == opening && is_name(before) && (before->type == TOKEN_SIGNATURE || !is_dladdr))
            start = owner = before; /* name (+0x26) */
        else if (is_dladdr && (is_free(before) || opening->blanks))
            take_module_up_to(reader, before);
        before->is_taken |= before->role == ROLE_MODULE;
    }
    struct slice name = {0};
    if (is_path || (is_name(owner) && opening && !is_one_of((char)owner[-1].type, "!`:")))
        name = take(start, owner);
    else if (is_name(owner))
        name = take_name(reader, owner);
    if (is_path || has_colon || !name.length ||
        is_module(reader, offset, opening && name.text == start->start)) {
        frame->module = name.length ? name : frame->module;
        parts->module_offset = offset->value;
        parts->has_module_offset = true;
    } else if (frame->size || !(frame->flags & REFERENCE_NAME_OFFSET)) {
        frame->name = name;
        frame->name_offset = offset->value;
        frame->flags |= REFERENCE_NAME_OFFSET;
    }
    parts->offset = offset->start;
    reader->offset = offset;
    take(opening ?: offset, offset + (opening && offset[1].type >= ')' && offset[1].type <= ']'));
}

static void find_offsets(struct reader *reader)
{
    struct parts *parts = reader->parts;
    FOR_FREE(offset, reader)
    {
        if (offset->type != TOKEN_OFFSET)
            continue;
        const char *digits = skip_blanks(offset->start + 1);
        bool is_hex = has_0x(digits);
        /* In decimal it may be a time zone, a version or a sum, unless more shows a frame. */
        bool is_owned = (offset[-1].type >= TOKEN_PATH || offset[-1].type == TOKEN_HEX ||
                         offset[-1].type == TOKEN_ARGUMENTS) ||
                        is_unknown(offset - 1) || offset[-1].type == '(';
        bool is_all = !offset[1].type && (!is_free(offset - 2) || offset[-2].type == ']');
        if (!is_hex &&
            (!is_owned || (!parts->number && reader->frame->lead < LEAD_PLAIN &&
                           offset[-1].type <= TOKEN_WORD && offset[-2].type != ':' && !is_all)))
            continue;
        /* Some tools leave out the 0x. The address's low bits may show that, or else the code. */
        uint64_t in_hex = 0;
        if (!is_hex && scan_hex(&(const char *){digits}, &in_hex) && reader->frame->absolute &&
            !((reader->frame->absolute - in_hex) & PAGE_MASK))
            offset->value = in_hex;
        reader->frame->offset_in_hex = in_hex;
        /* What follows "module(position) [address]" is no part of the frame. */
        if (parts->is_dladdr && (!is_hex || (reader->address && offset > reader->address)))
            break;
        const char *size = memchr(digits, '/', (size_t)(offset->end - digits));
        if (!size || !has_0x(++size) || !scan_hex(&size, &reader->frame->size))
            reader->frame->size = 0;
        parts->has_hex_offset |= is_hex;
        parts->is_prose |= matches(offset->end, ">:"); /* disassembly */
        take_offset(reader, offset);
    }
}

/* "app[0x4012d0]", "app() [0x4012d0]" and "app(0x4012d0) [0x4012d0]" are glibc's without a name. */
static void find_module_before_address(struct reader *reader)
{
    struct token *last = reader->address - 2;
    bool has_brackets = last->type == TOKEN_ARGUMENTS;
    if (last->type == ')' && last[-1].value == reader->address->value && last[-2].type == '(')
        last -= 2, has_brackets = true;
    last -= has_brackets;
    struct slice word = slice_between(last->start, last->end);
    bool has_empty_list = last->type == TOKEN_SIGNATURE &&
                          word.length == strcspn(word.text, ":(") + 2 && last->end[-1] == ')';
    bool is_attached = !reader->address[-1].blanks && last->type != TOKEN_SIGNATURE;
    if (!is_free(last) || reader->frame->line ||
        (last->type != TOKEN_PATH && (reader->frame->flags & REFERENCE_NUMBERED)))
        return;
    /* In "??:0(name)[0x4012d0]", a source stands where the module would. */
    for (const struct token *at = reader->first; at < last && last->type == ')'; at++)
        if ((at->type == TOKEN_LINE || is_unknown(at)) && at[1].type == '(')
            return;
    last->end -= has_empty_list ? 2 : 0;
    if (has_brackets || has_empty_list || is_attached || last->type == TOKEN_PATH ||
        (last->type != TOKEN_SIGNATURE && slice_has(word, "/")))
        take_module_up_to(reader, last);
}

static void find_path(struct reader *reader)
{
    if (reader->frame->module.length)
        return;
    FOR_FREE(path, reader)
    {
        struct token *last = path;
        /* Far before a frame, a path is more likely a part of the logger's message. */
        if (path->type != TOKEN_PATH || reader->frame->module.length ||
            (!reader->parts->number && reader->address && path + 4 < reader->address &&
             path[-1].type))
            continue;
        /* After "in", "from" or "-", the path ends the frame, so its last name may hold blanks. */
        while ((path[-1].role == ROLE_IN || path[-1].type == '-') && last[1].blanks == 1 &&
               is_free(last + 1) && last[1].type >= TOKEN_PATH && last[1].type != TOKEN_SIGNATURE &&
               last[1].role < ROLE_AT)
            last++;
        reader->frame->module = take(path, last);
    }
}

/* "name [app]", "name (app)", "name in app", and a column of its own before the address or name. */
static bool stands_as_module(const struct reader *reader, const struct token *word, bool after_name)
{
    if (word->type == TOKEN_SIGNATURE || word->end == word->start + 1)
        return false;
    if (word[-1].type == '[' && word[1].type == ']')
        return true;
    if ((word[-1].type == '(' && word[1].type == ')') || word[-1].role == ROLE_IN)
        return after_name || (word[1].type == ')' && is_name(word + 2));
    if (word + 1 == reader->address && reader->frame->lead == LEAD_PLAIN &&
        (!reader->frame->line || is_name(word + 2)))
        return reader->parts->number ? !(reader->frame->flags & REFERENCE_NUMBERED)
                                     : word[1].blanks > 1;
    const struct token *next = word + 1;
    while (next->is_taken)
        next++;
    return !after_name && is_name(next) &&
           (next > word + 1 || next->blanks > 1 || next->type == TOKEN_SYMBOL ||
            (reader->address && reader->frame->line && next->type != TOKEN_SIGNATURE)) &&
           !is_name(word - 1) && !is_name(next + 1) &&
           (reader->parts->number || (reader->address && word > reader->address));
}

/* Before an address with no number, only a word that leads up to it is no part of a prefix. */
static bool may_be_prefix(const struct reader *reader, const struct token *word)
{
    const struct token *position = reader->address ?: reader->offset;
    if (reader->parts->number || !position || word > position)
        return false;
    for (const struct token *next = word + 1; next < position; next++)
        if (is_name(next) || (next == word + 1 && is_one_of((char)next->type, ":]")))
            return true;
    bool is_alone = (word == reader->first && reader->frame->lead != LEAD_LABEL &&
                     islower((unsigned char)*word->start)) ||
                    reader->frame->line || word[-1].type == TOKEN_PATH;
    return word->type == TOKEN_WORD && !is_alone;
}

static void find_name(struct reader *reader)
{
    struct reference *frame = reader->frame;
    struct token *best = NULL;
    bool after_name = false, is_sentence = false;
    for (struct token *word = reader->first; word < reader->end; word++) {
        after_name |= word->start == frame->name.text;
        if (word->type < TOKEN_ARGUMENTS)
            continue;
        if (is_unknown(word))
            after_name = reader->parts->has_unknown = true;
        /* In "outer [inlined] inner", the frame and its line are the inner function's. */
        if (best && word->type == TOKEN_OTHER && matches(word->start, "[inlined] ") &&
            is_name(word + 1)) {
            take_name(reader, best);
            best = NULL;
        }
        if (word->type == TOKEN_ARGUMENTS && word[-1].type != TOKEN_PATH)
            reader->parts->arguments = word->start;
        if (!is_name(word) || (word->role && word[1].type == ':'))
            continue;
        const struct token *value = word + 1 + (word[1].type == ':');
        bool is_register =
            frame->lead == LEAD_LABEL && value->type == TOKEN_HEX && value != reader->address;
        if (is_register || may_be_prefix(reader, word) || is_one_of(*word->end, "!`"))
            continue;
        if (!frame->module.length && stands_as_module(reader, word, after_name || best)) {
            frame->module = take(word, word);
            continue;
        }
        is_sentence |= word->blanks == 1 && is_name(word - 1) && !may_be_prefix(reader, word - 1);
        if (!best || word->type > best->type || (best[1].type == ':' && word->type == best->type))
            best = word;
    }
    /* Other text around glibc's form is a logger's, unless addr2line has added a name and line. */
    if (frame->name.length || (reader->parts->is_dladdr && (reader->parts->offset || !frame->line)))
        best = NULL;
    if (best && (best->type == TOKEN_SIGNATURE || !is_sentence))
        frame->name = take_name(reader, best);
    reader->parts->is_prose |= is_sentence && best && best->type != TOKEN_SIGNATURE;
    /* With nothing else to show a frame, the name has no other words around it than its type. */
    if (best && !reader->address && !reader->offset && !reader->parts->number)
        FOR_FREE(word, reader)
    reader->parts->is_prose |= is_name(word) && word[1].type != ')' && !word->role &&
                               (word > best || word + 2 < best || !frame->line);
}

void parts_find_words(struct reader *reader)
{
    find_source(reader);
    find_offsets(reader);
    if (reader->frame->lead == LEAD_BRACKET && !reader->parts->offset &&
        !reader->frame->module.length)
        find_module_before_address(reader);
    find_path(reader);
    find_name(reader);
}
