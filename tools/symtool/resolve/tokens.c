#include "resolve/tokens.h"

#define MOST_PATH_BLANKS 3
#define MOST_FAILED_GROUPS 8 /* which keeps the time linear */

struct lexer {
    const struct token *previous;
    bool is_debuggers; /* "#3" or "0x4011d6 in" has come */
    unsigned failed_groups;
};

static const char *skip_offset(const char *plus, uint64_t *value)
{
    const char *digits = plus + 1 + (plus[1] == ' '), *end = digits;
    if (!isdigit((unsigned char)*end) ||
        ((has_0x(end) || !scan(&end, "%u", value) || hex_digit(*end) >= 0) &&
         (end = digits, !scan_hex(&end, value))))
        return NULL;
    if (!scan(&end, "/0x%h") && !scan(&end, "/0X%h"))
        scan(&end, "/frame 0x%h"); /* the BSDs give its pointer */
    if (matches(end, "/%h>"))
        scan(&end, "/%h");
    bool is_time = matches(end, ":%d") || matches(end, ".%d");
    return isalnum((unsigned char)*end) || is_one_of(*end, "/_-") || is_time ? NULL : end;
}

/* The end of the brackets that open here, or NULL. */
static const char *skip_group(struct lexer *lexer, const char *at)
{
    char opening = *at, closing = (char)(opening + (opening == '(' ? 1 : 2));
    for (int depth = 0; *at && lexer->failed_groups < MOST_FAILED_GROUPS; at++) {
        depth += (*at == opening) - (*at == closing && (*at != '>' || !is_one_of(at[-1], "-=")));
        if (!depth)
            return at + 1;
    }
    lexer->failed_groups++;
    return NULL;
}

/* A debugger's "f (a=1, b=0x55d0)" may go on in the next line. Go prints "f({0x55d0, 0x3}, ...)".
 */
static const char *skip_arguments(struct lexer *lexer, const char *at)
{
    const char *key = skip_symbol(at + 1), *end = at + 1;
    if (is_one_of(at[1], "0{.") && is_symbol_character(at[-1]) &&
        matches(end += strspn(end, "0123456789abcdefx{},.?_ "), ")$"))
        return end + 1;
    bool is_named = key > at + 1 && (*key == '=' || matches(key, "@entry="));
    bool is_bare = at[-1] == ' ' && (!at[1] || matches(at, "(...)"));
    if ((!is_named && !is_bare) ||
        (at[-1] != ' ' && (matches(at, "(pc=") || matches(at, "(ip="))) ||
        lexer->failed_groups >= MOST_FAILED_GROUPS)
        return NULL;
    end = at + strlen(at);
    const char *closing = find_last(at, end, ") at ") ?: find_last(at, end, ") from ");
    lexer->failed_groups += !closing;
    return closing ? closing + 1 : lexer->is_debuggers ? skip_group(lexer, at) ?: end : NULL;
}

/* Brackets that are a part of a name, unlike those of "app(main+0x85)" and "app[0x4011d6]". */
static const char *skip_name_group(struct lexer *lexer, const char *at)
{
    if ((*at == '[' && !matches(at, "[abi:") && !matches(at, "[...]")) ||
        (*at == '{' && at[-1] != ':') ||
        (*at == '(' && !matches(at, "(anonymous n") && skip_arguments(lexer, at)))
        return NULL;
    const char *end = skip_group(lexer, at), *digits = end ? end - 1 : NULL;
    while (end && isalnum((unsigned char)digits[-1]))
        digits--;
    bool ends_in_number = end && isdigit((unsigned char)*digits);
    return ends_in_number && (*at == '(' || digits[-1] == '+') ? NULL : end;
}

static const char *skip_name(struct lexer *lexer, const char *at, uint8_t *type)
{
    const char *start = at, *end;
    for (uint64_t ignored;; at = end) {
        for (; is_word_character(*at); at++)
            *type = *at == '_' && *type == TOKEN_WORD ? TOKEN_SYMBOL : *type;
        end = at;
        if (at - start >= 8 && !memcmp(at - 8, "operator", 8) && *at != ':') {
            if (!scan(&end, "()") && !scan(&end, "[]") && !scan(&end, " %a[]") &&
                !scan(&end, " %a"))
                end += strspn(end, "<>=!+-*/%&|^,");
            end += *end == ' ' && end[1] == '<';
        } else if (is_one_of(*at, "(<[{") &&
                   (*type == TOKEN_SIGNATURE || !find_last(start, at, ".so"))) {
            end = skip_name_group(lexer, at) ?: at;
        } else if (is_one_of(*at, "+@")) { /* libstdc++, and write@@GLIBC_2.2.5 */
            if (*at == '@' ? scan(&end, "@@") || (!has_0x(at + 1) && isalpha((unsigned char)*++end))
                           : !skip_offset(at, &ignored) && ++end)
                continue;
            return at;
        } else if (*at == '#' &&
                   find_last(at - start > 64 ? at - 64 : start, at, "@")) { /* ESXi's versions */
            end++;
            continue;
        } else if (at[0] == ':' && at[1] == ':') {
            end += 2;
        } else if (*type == TOKEN_SIGNATURE && *at == ' ' && is_one_of(at[1], "c&[")) {
            if (!scan(&end, " const") && !scan(&end, " &&") && !scan(&end, " &") &&
                scan(&end, " [clone "))
                end = skip_symbol(end) + (*skip_symbol(end) == ']');
        }
        if (end == at)
            return at;
        *type = TOKEN_SIGNATURE;
    }
}

/* A path may hold blanks and brackets, as in "/srv/my build (1)/app [2]". */
static const char *skip_path(const char *start)
{
    uint64_t ignored;
    for (const char *at = start;;) {
        while (!(character_classes[(uint8_t)*at] & CHARACTER_AFTER_PATH))
            at++;
        if (*at == ' ' && at[1] && isdigit((unsigned char)at[2]) &&
            (scan(&at, " (%d)") || scan(&at, " [%d]")))
            continue;
        if ((*at == '+' && !skip_offset(at, &ignored)) || (*at == '@' && !has_0x(at + 1)) ||
            (*at == '!' && at - start > 4 && matches(at - 4, ".apk"))) {
            at++;
            continue;
        }
        const char *next = at;
        for (int i = 0; i < MOST_PATH_BLANKS && *next == ' ' && !is_one_of(next[1], " /."); i++) {
            const char *word = next + 1;
            next = word + strcspn(word, " /:+<[\"");
            if (words_role(slice_between(word, next)) >= ROLE_AT || has_0x(word))
                next = "";
        }
        if (*next != '/' || !is_symbol_character(next[-1] == ')' ? next[-2] : next[-1]) ||
            find_last(start, at, ".so"))
            return at;
        at = next;
    }
}

static const char *skip_line(const char *at, uint64_t *line)
{
    /* Mozilla puts the file's revision before its line. */
    bool has_revision = *at == ':' && strnlen(at, 8) == 8 && hex_digit(at[7]) >= 0;
    if (!(has_revision && scan(&at, ":%h : %u", line)) && !scan(&at, ":%u", line) &&
        !scan(&at, " : %u", line) && !scan(&at, ":?") && !scan(&at, "(%u)", line))
        return NULL;
    if (!scan(&at, ":%d"))
        scan(&at, ":?");
    return isalnum((unsigned char)*at) || *at == '/' ? NULL : at;
}

static const char *read_word(struct lexer *lexer, const char *at, struct token *token)
{
    const char *slash = at + (*at == '.') + (at[0] == '.' && at[1] == '.');
    token->type =
        *slash == '/' && is_word_character(slash[1 + (slash[1] == '/')]) ? TOKEN_PATH : TOKEN_WORD;
    const char *end =
        token->type == TOKEN_PATH ? skip_path(at) : skip_name(lexer, at, &token->type);
    struct slice word = {at, (size_t)(end - at)};
    if (token->type == TOKEN_SIGNATURE)
        return end;
    const char *dot = memrchr(at, '.', word.length);
    if (dot && ((end - dot == 3 && matches(dot, ".so")) || slice_has(word, ".so.")))
        token->type = TOKEN_PATH;
    else if (skip_line(end, &token->value)
                 ? isalpha((unsigned char)end[-1]) &&
                       (dot ? end - dot <= 6
                            : slice_has(word, "/") || lexer->previous->role == ROLE_AT)
                 : dot && words_suffix(word))
        token->type = TOKEN_SOURCE;
    else if (token->type != TOKEN_PATH)
        token->role = (uint8_t)words_role(word);
    if (token->role == ROLE_UNKNOWN && !scan(&end, " function"))
        scan(&end, " symbol");
    return end;
}

/* Brackets that only hold a remark, such as "<unknown module>", or bytes of code. */
static const char *skip_remark(struct lexer *lexer, const char *at)
{
    const char *word = at + 1, *after = word;
    while (isalpha((unsigned char)*after))
        after++;
    bool is_remark =
        after > word && !is_word_character(*after) && !matches(after, "::") &&
        (words_role(slice_between(word, after)) == ROLE_UNKNOWN || matches(word, "no sym") ||
         matches(word, "source un") || matches(word, "symbol not") || matches(word, "anonymous:"));
    const char *end = is_remark || (hex_digit(*word) >= 0 && word[1] && word[2] == ' ' &&
                                    matches(word, "%h %h %h %h"))
                          ? skip_group(lexer, at)
                          : NULL;
    return end && !find_last(at, end, "0x") ? end : NULL;
}

static const char *read_token(struct lexer *lexer, const char *at, struct token *token)
{
    const struct token *previous = lexer->previous;
    const char *end;
    token->type = TOKEN_LINE;
    if (previous->type == TOKEN_SOURCE && (end = skip_line(previous->end, &token->value)))
        return end;
    token->type = (uint8_t)*at;
    if (!is_word_character(*at) && !is_one_of(*at, "?(<[+"))
        return at + 1;
    token->type = has_0x(at) ? TOKEN_HEX : TOKEN_DIGITS;
    end = at;
    if (hex_digit(*at) >= 0 && scan_hex(&end, &token->value) &&
        (token->type == TOKEN_HEX ? !isalnum((unsigned char)*end) && *end != '_'
                                  : (isdigit((unsigned char)*at) || end - at >= 8) &&
                                        (!is_word_character(*end) || matches(end, ". ")) &&
                                        (end - at >= 8 || !matches(end, ":%d"))))
        return end;
    token->type = TOKEN_OTHER;
    token->value = 0;
    if (isdigit((unsigned char)*at) || *at == '?') {
        for (end = at; is_word_character(*end) || *end == '?' ||
                       (*end == ':' && (isdigit((unsigned char)end[1]) || end[1] == '?'));)
            end++;
        return end;
    }
    if (is_one_of(*at, "(<[") && (end = skip_remark(lexer, at)))
        return end;
    token->type = TOKEN_ARGUMENTS;
    if (*at == '(' && previous->type && (end = at[1] == ')' ? at + 2 : skip_arguments(lexer, at)))
        return *end == ' ' && end[1] == 'c' && matches(end, " const ") ? end + strlen(" const")
                                                                       : end;
    token->type = TOKEN_OFFSET;
    if (*at == '+' && (end = skip_offset(at, &token->value)))
        return end;
    /* "(anonymous namespace)::f" and "<T as U>::f" begin with brackets. */
    bool is_scope = (matches(at, "(anonymous n") || (*at == '<' && previous->type != '[')) &&
                    (end = skip_group(lexer, at)) && matches(end, "::");
    /* A rule of tildes and a comment's slashes are signs. */
    bool is_word = is_word_character(*at) && !is_one_of(*at, "-$") &&
                   !(at[1] == *at && (*at == '~' || (*at == '/' && at[2] == ' ')));
    if ((is_scope || is_word) &&
        (end = read_word(lexer, at, token)) > at + !isalpha((unsigned char)*at))
        return end;
    token->type = (uint8_t)*at & 0x7f ?: TOKEN_OTHER;
    return at + 1;
}

struct token *tokens_split(const char *text, char last, struct token *tokens, size_t most)
{
    struct lexer lexer = {&(struct token){0}};
    struct token *token = tokens;
    for (const char *at; token < tokens + most && *(at = skip_blanks(text)) && *at != last;) {
        *token = (struct token){at, .blanks = at == text ? 0 : 1 + (at > text + 1 || *text != ' ')};
        text = token->end = read_token(&lexer, at, token);
        lexer.is_debuggers |= (token->type == TOKEN_DIGITS && lexer.previous->type == '#') ||
                              (token->role == ROLE_IN && lexer.previous->type == TOKEN_HEX);
        lexer.previous = token++;
    }
    return token;
}
