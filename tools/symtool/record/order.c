#include "record/order.h"

#include "profile/sample.h"

#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <strings.h>

#define BLANKS " \t"
#define KEY_CHARS "abcdefghijklmnopqrstuvwxyz_"

static char *next_word(char *word)
{
    word += strcspn(word, BLANKS);
    return word + strspn(word, BLANKS);
}

/* Any such word is an option, known or not, so that later versions can have more. */
static bool is_option(const char *word)
{
    size_t length = strspn(word, KEY_CHARS);
    return length && word[length] == '=';
}

/* 0 unless it is a number from 1 to `most`. */
static uint64_t parse_number(const char *text, uint64_t most)
{
    uint64_t value = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
    return value <= most ? value : 0;
}

static const char *parse_option(const char *word, struct order *order)
{
    if (!is_option(word))
        return "only options may follow an option";
    const char *value = strchr(word, '=') + 1;
    if (sym_starts_with(word, "time_ns=")) {
        order->time_ns = parse_number(value, INT64_MAX);
        return order->time_ns ? NULL : "time_ns= takes nanoseconds on CLOCK_MONOTONIC";
    }
    if (order->name && sym_starts_with(word, "tid=")) {
        order->tid = (int32_t)parse_number(value, INT32_MAX);
        return order->tid ? NULL : "tid= takes the kernel's ID of a thread, as gettid() gives it";
    }
    if (order->name && sym_starts_with(word, "trace=")) {
        order->trace = *value ? value : NULL;
        return NULL;
    }
    if (order->name && sym_starts_with(word, "span=")) {
        order->span_id = span_id_parse(value);
        return order->span_id ? NULL : "span= takes a span's ID, as 16 hexadecimal digits";
    }
    return order->name ? "the options are tid=, trace=, span= and time_ns="
                       : "the only option is time_ns=";
}

static enum verb parse_verb(const char *word)
{
    static const char *const verbs[] = {[VERB_BEGIN] = "begin",
                                        [VERB_END] = "end",
                                        [VERB_PAUSE] = "pause",
                                        [VERB_RESUME] = "resume"};
    size_t length = strcspn(word, BLANKS);
    for (size_t i = VERB_BEGIN; i < SYM_COUNT(verbs); i++)
        if (length == strlen(verbs[i]) && !strncasecmp(word, verbs[i], length))
            return (enum verb)i;
    return VERB_NONE;
}

/* Ends the name, and returns the options that follow it. */
static char *cut_name(char *name)
{
    char *options = name, *end = name;
    for (; *options && !is_option(options); options = next_word(options))
        end = options + strcspn(options, BLANKS);
    if (end > name)
        *end = '\0';
    return options;
}

const char *order_parse(char *line, struct order *order)
{
    line += strspn(line, BLANKS);
    *order = (struct order){parse_verb(line)};
    if (!order->verb)
        return !*line || *line == '#' ? NULL : "a line starts with begin, end, pause or resume";
    char *name = next_word(line), *options = cut_name(name);
    order->name = options > name ? name : NULL;
    if (order->verb == VERB_BEGIN || order->verb == VERB_END ? !order->name : !!order->name)
        return order->name ? "pause and resume take no name" : "the span needs a name";
    const char *problem = NULL;
    for (const char *word; !problem && (word = strtok_r(options, BLANKS, &options));)
        problem = parse_option(word, order);
    return problem;
}
