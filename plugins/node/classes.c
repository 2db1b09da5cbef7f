#include "classes.h"

#include <libsym/kit/text.h>

#define MAX_CLASS_NAME 128 /* code units */

struct word {
    size_t start, length;
};

struct bracket {
    uint16_t closer;   /* '`' for the brace that returns to a template */
    size_t class_name; /* as in a span */
};

struct lexer {
    const uint16_t *source;
    size_t at, length;
    struct classes *classes;
    SYM_VECTOR(struct bracket) brackets;
    uint16_t last;        /* the last punctuator, or 0 after any other token */
    bool after_value;     /* so that a slash divides */
    struct word word;     /* the last token, if it is one */
    struct word assigned; /* the word before the last token, if that is an equals sign */
    bool after_class;     /* the last token is that keyword */
    bool in_heading;      /* of a class, whose body is the next brace at `heading_depth` */
    size_t heading_depth;
    struct word heading_name;
    bool confused, starved;
};

static uint16_t peek(const struct lexer *lexer, size_t ahead)
{
    return lexer->at + ahead < lexer->length ? lexer->source[lexer->at + ahead] : 0;
}

static bool is_space(uint16_t c)
{
    return c <= ' ' || c == 0xa0 || c == 0xfeff || c == 0x2028 || c == 0x2029;
}

static bool is_word_part(uint16_t c)
{
    return (uint16_t)((c | 0x20) - 'a') < 26 || (uint16_t)(c - '0') < 10 || c == '_' || c == '$' ||
           c == '#' || c == '\\' || (c > 0x7f && !is_space(c));
}

static bool spells(const struct lexer *lexer, struct word word, const char *keyword)
{
    size_t i = 0;
    while (i < word.length && keyword[i] && lexer->source[word.start + i] == keyword[i])
        i++;
    return i == word.length && !keyword[i];
}

static bool slash_divides(const struct lexer *lexer)
{
    static const char *const operators[] = {"return", "typeof", "case", "in",    "of",    "void",
                                            "delete", "throw",  "else", "yield", "await", "do"};
    for (size_t i = 0; i < SYM_COUNT(operators); i++)
        if (spells(lexer, lexer->word, operators[i]))
            return false;
    return lexer->after_value;
}

static void mark_span(struct lexer *lexer)
{
    struct classes *classes = lexer->classes;
    size_t depth = lexer->brackets.count, count = classes->spans.count;
    struct class_span span = {lexer->at, depth ? lexer->brackets.items[depth - 1].class_name : 0};
    if (span.name != (count ? classes->spans.items[count - 1].name : 0))
        lexer->starved |= !sym_vector_push(&classes->spans, span);
}

static size_t add_name(struct lexer *lexer, struct word word)
{
    if (!word.length || word.length > MAX_CLASS_NAME)
        return 0;
    char buffer[3 * MAX_CLASS_NAME + 1];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    sym_text_add_utf16(&text, lexer->source + word.start, word.length);
    struct class_name name = {strdup(buffer), (uint32_t)word.start};
    if (name.text && sym_vector_push(&lexer->classes->names, name))
        return lexer->classes->names.count;
    free(name.text);
    lexer->starved = true;
    return 0;
}

static void open_bracket(struct lexer *lexer, uint16_t closer)
{
    struct bracket bracket = {closer, 0};
    if (closer == '}' && lexer->in_heading && lexer->heading_depth == lexer->brackets.count) {
        bracket.class_name = add_name(lexer, lexer->heading_name);
        lexer->in_heading = false;
    }
    lexer->starved |= !sym_vector_push(&lexer->brackets, bracket);
    mark_span(lexer);
}

/* These start just inside a token, and end after it. A template stops at an expression in it. */
static void skip_template(struct lexer *lexer)
{
    lexer->after_value = true;
    while (lexer->at < lexer->length) {
        uint16_t c = lexer->source[lexer->at++];
        if (c == '`')
            return;
        if (c == '$' && peek(lexer, 0) == '{') {
            lexer->at++;
            lexer->after_value = false;
            open_bracket(lexer, '`');
            return;
        }
        lexer->at += c == '\\';
    }
    lexer->confused = true;
}

/* A string or a regular expression. */
static void skip_quoted(struct lexer *lexer, uint16_t quote)
{
    lexer->after_value = true;
    for (bool in_set = false; lexer->at < lexer->length;) {
        uint16_t c = lexer->source[lexer->at++];
        if (c == quote && !in_set)
            return;
        if (c == '\n')
            break;
        if (c == '\\')
            lexer->at += peek(lexer, 0) == '\r' && peek(lexer, 1) == '\n' ? 2 : 1;
        else if (quote == '/' && (c == '[' || c == ']'))
            in_set = c == '[';
    }
    lexer->confused = true;
}

static bool skip_comment(struct lexer *lexer)
{
    uint16_t first = peek(lexer, 0), second = peek(lexer, 1);
    if ((first == '/' && second == '/') || (!lexer->at && first == '#' && second == '!')) {
        while (lexer->at < lexer->length && peek(lexer, 0) != '\n' && peek(lexer, 0) != '\r')
            lexer->at++;
        return true;
    }
    if (first != '/' || second != '*')
        return false;
    lexer->at += 2;
    while (lexer->at < lexer->length && (peek(lexer, 0) != '*' || peek(lexer, 1) != '/'))
        lexer->at++;
    lexer->at += 2;
    return true;
}

static void close_bracket(struct lexer *lexer, uint16_t c)
{
    uint16_t closer =
        lexer->brackets.count ? lexer->brackets.items[--lexer->brackets.count].closer : 0;
    mark_span(lexer);
    lexer->in_heading &= lexer->brackets.count >= lexer->heading_depth;
    lexer->after_value = c != '}';
    if (c == '}' && closer == '`')
        skip_template(lexer);
    else
        lexer->confused |= c != closer;
}

static void take_word(struct lexer *lexer)
{
    struct word word = {lexer->at, 0};
    while (is_word_part(peek(lexer, 0)))
        lexer->at++;
    word.length = lexer->at - word.start;
    if (lexer->after_class && !spells(lexer, word, "extends"))
        lexer->heading_name = word;
    lexer->after_class = lexer->last != '.' && spells(lexer, word, "class");
    if (lexer->after_class) {
        lexer->in_heading = true;
        lexer->heading_depth = lexer->brackets.count;
        lexer->heading_name = lexer->assigned;
    }
    lexer->word = word;
    lexer->assigned.length = 0;
    lexer->last = 0;
    lexer->after_value = true;
}

static void take_punctuator(struct lexer *lexer)
{
    uint16_t c = lexer->source[lexer->at++];
    bool begins_pattern = c == '/' && !slash_divides(lexer);
    if (lexer->after_class && c != '{') /* it was the name of a property */
        lexer->in_heading = false;
    lexer->after_class = false;
    lexer->after_value = (c == '+' || c == '-') && lexer->last == c;
    if (c == '(' || c == '[' || c == '{')
        open_bracket(lexer, c == '(' ? ')' : c == '[' ? ']' : '}');
    else if (c == ')' || c == ']' || c == '}')
        close_bracket(lexer, c);
    else if (c == '`')
        skip_template(lexer);
    else if (c == '"' || c == '\'' || begins_pattern)
        skip_quoted(lexer, c);
    lexer->assigned = c == '=' ? lexer->word : (struct word){0};
    lexer->word.length = 0;
    lexer->last = c;
}

bool classes_find(const uint16_t *source, size_t length, struct classes *classes)
{
    struct lexer lexer = {.source = source, .length = length, .classes = classes};
    while (lexer.at < length && !lexer.confused && !lexer.starved) {
        if (is_space(source[lexer.at]))
            lexer.at++;
        else if (skip_comment(&lexer))
            continue;
        else if (is_word_part(source[lexer.at]))
            take_word(&lexer);
        else
            take_punctuator(&lexer);
    }
    if (lexer.confused || lexer.starved || lexer.brackets.count)
        classes_free(classes);
    sym_vector_free(&lexer.brackets);
    return !lexer.starved;
}

void classes_free(struct classes *classes)
{
    for (size_t i = 0; i < classes->names.count; i++)
        free(classes->names.items[i].text);
    sym_vector_free(&classes->names);
    sym_vector_free(&classes->spans);
}

const struct class_name *classes_at(const struct classes *classes, uint32_t character)
{
    size_t count = sym_count_up_to(classes->spans.items, classes->spans.count,
                                   sizeof *classes->spans.items, character);
    size_t name = count ? classes->spans.items[count - 1].name : 0;
    return name ? &classes->names.items[name - 1] : NULL;
}
