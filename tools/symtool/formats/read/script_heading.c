#include "formats/read/script_heading.h"

#include "formats/text/scan.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

#define MOST_WORDS 48
#define PERIOD_WIDTH 11 /* with the blank before it */
#define ID_WIDTH 6
#define THREAD_WIDTH 16 /* where there is no call chain */
#define MISC_WIDTH 6
#define TIME_DIGITS 6
#define LONGEST_ID 7

struct word {
    const char *start, *end;
    size_t width; /* with the blanks before it */
};

struct words {
    const char *line;
    size_t padding;
    bool is_bare; /* so its columns must be as perf printed them */
    struct word items[MOST_WORDS];
    size_t count;
};

static bool next_word(const char *at, struct word *word)
{
    word->start = word->end = skip_blanks(at);
    word->end += strcspn(word->start, " \t\f");
    word->width = (size_t)(word->end - at);
    return word->end > word->start;
}

static size_t length_of(const struct word *word)
{
    return (size_t)(word->end - word->start);
}

static bool word_is(const struct word *word, const char *pattern)
{
    const char *at = word->start;
    return scan(&at, pattern) && at == word->end;
}

static bool is_hexadecimal(const struct word *word)
{
    const char *at = word->start;
    while (hex_digit(*at) >= 0)
        at++;
    return at == word->end;
}

static bool scan_id(const char **at, uint64_t *id)
{
    *id = 0;
    return scan(at, "%u", id) || scan(at, "-1");
}

static bool take_ids(const struct word *word, struct heading *heading)
{
    const char *at = word->start;
    uint64_t first, second;
    if (!scan_id(&at, &first))
        return false;
    bool has_both = *at++ == '/';
    if (has_both ? !scan_id(&at, &second) || at != word->end : at - 1 != word->end)
        return false;
    heading->pid = has_both ? first : 0;
    heading->tid = has_both ? second : first;
    return true;
}

static bool is_cpu(const struct word *word)
{
    return *word->start == '[' && (word_is(word, "[%d]") || word_is(word, "[-01]"));
}

static bool is_id_column(const struct words *words, size_t index)
{
    return words->items[index].width + !index >= ID_WIDTH;
}

/* Letters such as U for user mode, padded on the right. A thread's name may end in one too. */
static bool is_misc(const struct words *words, size_t index)
{
    const struct word *word = &words->items[index];
    struct heading unused;
    if (*word->start < 'A' || strspn(word->start, "KUHGgMESp") != length_of(word) ||
        (is_blank(*words->line) && word->end - words->line == THREAD_WIDTH))
        return false;
    size_t padding = *word->end ? (size_t)(skip_blanks(word->end) - word->end) : words->padding;
    return length_of(word) + padding >= MISC_WIDTH ||
           (index &&
            (is_cpu(word - 1) || (is_id_column(words, index - 1) && take_ids(word - 1, &unused))));
}

static bool is_time_of_day(const struct words *words, size_t index)
{
    return index && length_of(&words->items[index]) >= strlen("00:00:00") &&
           word_is(&words->items[index - 1], "%d-%d-%d") &&
           matches(words->items[index].start, "%d:%d:%d");
}

/* Without a time between them, a period must be told from a thread's ID. */
static bool is_period(const struct words *words, size_t index)
{
    const struct word *word = &words->items[index];
    return word_is(word, "%d") && (word->width + !index >= PERIOD_WIDTH ||
                                   length_of(word) > LONGEST_ID || (index && is_cpu(word - 1)));
}

/* Reads the first `count` words, from the last. What no field takes is the thread's name. */
static void take_fields(const struct words *words, size_t count, bool may_end_in_period,
                        struct heading *heading)
{
    const struct word *items = words->items;
    heading->pid = heading->tid = heading->time_ns = heading->period = 0;
    if (count && may_end_in_period && is_period(words, count - 1))
        heading->period = strtoull(items[--count].start, NULL, 10);
    if (count && is_time_of_day(words, count - 1))
        count -= 2;
    count -= count && is_misc(words, count - 1);
    count -= count && is_cpu(&items[count - 1]);
    heading->has_id = count && (!words->is_bare || is_id_column(words, count - 1)) &&
                      take_ids(&items[count - 1], heading);
    count -= heading->has_id;
    struct sym_text name = sym_text_in(heading->thread, sizeof heading->thread);
    if (count)
        sym_text_add_bytes(&name, items->start, (size_t)(items[count - 1].end - items->start));
    *heading->event = '\0';
}

static bool take_event(const struct word *word, struct heading *heading)
{
    if (length_of(word) < 2 || word->end[-1] != ':' || !matches(word->start, "%a"))
        return false;
    struct sym_text name = sym_text_in(heading->event, sizeof heading->event);
    sym_text_add_bytes(&name, word->start, length_of(word) - 1);
    return true;
}

bool is_event_name(const char *name)
{
    return strpbrk(name, "-:/") || !strcmp(name, "cycles") || !strcmp(name, "instructions");
}

/* Gives the end of the fields, or NULL unless the last word is a time. */
static const char *take_timed(const struct words *words, struct heading *heading)
{
    const struct word *time = &words->items[words->count - 1];
    const char *at = time->start;
    uint64_t seconds;
    if (!scan(&at, "%u.", &seconds) || at + strspn(at, "0123456789") != time->end - 1 || *at == ':')
        return NULL;
    take_fields(words, words->count - 1, false, heading);
    if (!heading->has_id && time->end - 1 - at < TIME_DIGITS)
        return NULL;
    heading->time_ns = seconds * SYM_SECOND_NS;
    for (uint64_t unit = SYM_SECOND_NS / 10; *at != ':'; at++, unit /= 10)
        heading->time_ns += unit * (uint64_t)(*at - '0');

    /* With no event after it, only its width tells a period from an address of decimal digits. */
    struct word period, event;
    bool is_number = next_word(time->end, &period) && word_is(&period, "%d");
    bool has_event =
        next_word(is_number ? period.end : time->end, &event) && take_event(&event, heading);
    if (is_number && (has_event || period.width == PERIOD_WIDTH))
        heading->period = strtoull(period.start, NULL, 10);
    return has_event ? event.end : heading->period ? period.end : time->end;
}

static const char *take_untimed(const struct words *words, struct heading *heading)
{
    for (int needs_id = 1; needs_id >= 0; needs_id--) {
        for (size_t i = 0; i < words->count; i++) {
            if (words->items[i].end[-1] != ':')
                continue;
            take_fields(words, i, true, heading);
            if (take_event(&words->items[i], heading) &&
                (needs_id ? heading->has_id : is_event_name(heading->event)))
                return words->items[i].end;
        }
    }
    return NULL;
}

bool script_is_trailer(const char *word)
{
    switch (*word) {
    case 'A':
        return matches(word, "ABI:%d");
    case 'I':
        return matches(word, "IPC: %d");
    case 'i':
        return matches(word, "ilen: %d") || matches(word, "insn: %h");
    case '0': /* branches */
        return word[1] == 'x' && matches(word, "0x%h/0x");
    default:
        return *word == '=' && word[1] == '>';
    }
}

const char *script_find_module(const char *text, size_t length)
{
    if (!length || text[length - 1] != ')')
        return NULL;
    const char *found = memmem(text, length, " (/", 3);
    if (found)
        return found;
    int depth = 0;
    for (const char *at = text + length; --at > text;) {
        depth += (*at == ')') - (*at == '(');
        if (!depth)
            return is_blank(at[-1]) ? at - 1 : NULL;
    }
    return NULL;
}

/* A data address, which may have a name too, comes before the frame, and a physical one after it.
 * So the frame starts at the last column of an address's width that has a name, if any has. */
static void find_frame(const char *fields_end, struct heading *heading)
{
    heading->rest = skip_blanks(fields_end);
    heading->frame = NULL;
    if (!*heading->rest)
        return;
    const char *end = fields_end, *column = NULL, *named = NULL, *named_end = NULL;
    bool follows_column = false;
    for (struct word word; next_word(end, &word) && !script_is_trailer(word.start);
         end = word.end) {
        bool is_column = word.width >= SCRIPT_ADDRESS_WIDTH - !!named && is_hexadecimal(&word);
        if (!is_column && follows_column && *word.start != '|') {
            named = column;
            named_end = NULL;
        } else if (is_column && named && !named_end) {
            named_end = end;
        }
        follows_column = is_column;
        column = is_column ? word.start : column;
    }
    const char *frame = named ?: column ?: heading->rest;
    end = SYM_MAX(named_end ? named_end : end, frame);
    /* Pasting may have narrowed the columns, and a tracepoint's own text may hold a wide number. */
    const char *modifier = strchr(heading->event, ':');
    if ((column && (frame == heading->rest || !modifier ||
                    !modifier[1 + strspn(modifier + 1, "ukhIGHpPSDWe")])) ||
        (matches(frame, "%h ") && script_find_module(frame, (size_t)(end - frame)))) {
        heading->frame = frame;
        heading->frame_length = (size_t)(end - frame);
    }
}

bool heading_parse(const char *line, struct heading *heading)
{
    if (*skip_blanks(line) == '#' || !strchr(line, ':'))
        return false;
    struct words words;
    const char *end = NULL;
    words.line = line;
    words.is_bare = false;
    words.padding = 0;
    words.count = 0;
    for (const char *at = line;
         !end && words.count < MOST_WORDS && next_word(at, &words.items[words.count]);) {
        at = words.items[words.count++].end;
        if (at[-1] == ':')
            end = take_timed(&words, heading);
    }
    if (!end && !(end = take_untimed(&words, heading)))
        return false;
    find_frame(end, heading);
    return true;
}

void heading_parse_bare(const char *line, size_t padding, struct heading *heading)
{
    struct words words;
    const char *at = words.line = line;
    words.is_bare = true;
    words.padding = padding;
    for (words.count = 0; words.count < MOST_WORDS; at = words.items[words.count++].end) {
        struct word *word = &words.items[words.count];
        if (!next_word(at, word) || (word->width >= SCRIPT_ADDRESS_WIDTH && is_hexadecimal(word)))
            break;
    }
    take_fields(&words, words.count, true, heading);
    find_frame(at, heading);
}
