#include "resolve/words.h"

#include <libsym/kit/vector.h>

#define LONGEST_WORD 16
#define SLOT_BITS 10

#define SYMBOL (CHARACTER_OF_SYMBOL | CHARACTER_OF_WORD)
#define STOP CHARACTER_AFTER_PATH
/* clang-format off */
const uint8_t character_classes[256] = {
    ['0' ... '9'] = SYMBOL, ['A' ... 'Z'] = SYMBOL, ['a' ... 'z'] = SYMBOL,
    ['_'] = SYMBOL, ['.'] = SYMBOL, ['$'] = SYMBOL,
    ['/'] = CHARACTER_OF_WORD, ['-'] = CHARACTER_OF_WORD, ['~'] = CHARACTER_OF_WORD,
    [0x80 ... 0xff] = CHARACTER_OF_WORD,
    [0 ... '"'] = STOP, ['\'' ... ')'] = STOP, ['+'] = STOP, [','] = STOP, [':' ... '<'] = STOP,
    ['>'] = STOP, ['@'] = STOP, ['['] = STOP, [']'] = STOP, ['`'] = STOP, ['{' ... '}'] = STOP,
};
/* clang-format on */

struct slice slice_between(const char *start, const char *end)
{
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    return start < end ? (struct slice){start, (size_t)(end - start)} : (struct slice){0};
}

bool looks_like_module(struct slice word)
{
    if (!word.length)
        return false;
    const char *end = slice_end(word), *slash = word.text + strspn(word.text, ".");
    if (*slash == '/' && slash + 1 < end)
        return true;
    const char *suffix = find_last(word.text, end, ".so");
    return suffix && (suffix + 3 == end || !isalpha((unsigned char)suffix[3]));
}

bool looks_like_symbol(struct slice word)
{
    return word.length && !isdigit((unsigned char)*word.text) &&
           (slice_end(word)[-1] == ')' || slice_has(word, "_") || slice_has(word, "::"));
}

/* Beside those of enum cue: "stack trace" is a heading, and so are "stack:" and a last "from". */
enum {
    CUE_OPENS = 1 << 10,
    CUE_CLOSES = 1 << 11,
    CUE_KEY = 1 << 12,
    CUE_END = 1 << 13,
    CUE_FROM = 1 << 14
};

static const struct meaning {
    const char *words;
    enum role role;
    unsigned cues;
} meanings[] = {
    {"pc rip eip epc mepc sepc nip", ROLE_PC, CUE_PC},
    {"a ip abs caller retaddr return_address instruction_addr", ROLE_ADDRESS},
    {"addr address lr ra", ROLE_ANY_ADDRESS},
    {"b base image_addr", ROLE_BASE},
    {"o offset module_offset rel_pc virt", ROLE_OFFSET},
    {"s+ function_offset symbol_offset", ROLE_NAME_OFFSET},
    {"sp fp bp rsp rbp esp ebp cfa tid thread size", ROLE_OTHER_NUMBER},
    {"buildid build_id build-id", ROLE_BUILD_ID},
    {"line lineno line_number", ROLE_LINE},
    {"s fn function func symbol sym name function_name symbol_name", ROLE_NAME},
    {"module module_name object obj binary library lib package", ROLE_MODULE},
    {"file filename file_name source path", ROLE_FILE},
    {"frame", ROLE_FRAME},
    {"x86_64 x86_64h i386 arm64 arm64e", ROLE_MACHINE},
    {"at by", ROLE_AT},
    {"in from", ROLE_IN},
    {"unknown unknownfunction unresolved unavailable undefined n/a null nil inline inlined mapped "
     "discriminator deleted missing non-go",
     ROLE_UNKNOWN},
    {"backtrace stacktrace stack_trace callstack calltrace traceback goroutine",
     .cues = CUE_HEADING},
    {"stack call back", .cues = CUE_OPENS},
    {"trace stack dump frames", .cues = CUE_CLOSES},
    {"stack frames bt lbt", .cues = CUE_KEY},
    {"from", .cues = CUE_FROM},
    {"end", .cues = CUE_END},
    {"signal sigsegv sigabrt segmentation assertion panic unhandled", .cues = CUE_ALARM},
    {"fault faulting segfault signal sigsegv sigbus sigill sigfpe crashed", .cues = CUE_FAULT},
    {"debug info notice warn warning err error crit critical fatal", .cues = CUE_LEVEL},
    {"more elided omitted skipped skipping truncated hidden snip snipped", .cues = CUE_OMISSION},
    {"assertion verification", .cues = CUE_CHECK},
    {"thread", .cues = CUE_THREAD},
    {"ip psw", .cues = CUE_PC},
    {"lr ra", .cues = CUE_LINK},
    {"c cc cpp cxx h hh hpp hxx inl ipp tcc s m mm f f90 rs go zig swift d nim cr pas pp adb cu",
     .cues = CUE_SOURCE},
    {"java kt scala clj py js mjs ts rb php cs lua pl erl ex", .cues = CUE_MANAGED},
};

struct entry {
    uint64_t key;
    uint16_t role, cues;
};

/* The word's place in the table, which is empty if the word has no meaning. */
static struct entry *find_entry(const char *word, size_t length, uint64_t *key)
{
    static struct entry entries[1 << SLOT_BITS];
    *key = 0;
    for (size_t i = 0; i < length; i++)
        *key = (*key + (uint8_t)(word[i] | 0x20)) * UINT64_C(0x9e3779b97f4a7c15);
    size_t slot = *key >> (64 - SLOT_BITS);
    while (entries[slot].key && entries[slot].key != *key)
        slot = (slot + 1) % SYM_COUNT(entries);
    return &entries[slot];
}

static struct entry look_up(const char *word, size_t length)
{
    static bool is_filled;
    uint64_t key;
    for (size_t i = 0; !is_filled && i < SYM_COUNT(meanings); i++)
        for (const char *at = meanings[i].words, *end; *at; at = skip_blanks(end)) {
            end = strchrnul(at, ' ');
            struct entry *entry = find_entry(at, (size_t)(end - at), &key);
            *entry = (struct entry){key, (uint16_t)(entry->role | meanings[i].role),
                                    (uint16_t)(entry->cues | meanings[i].cues)};
        }
    is_filled = true;
    return length <= LONGEST_WORD ? *find_entry(word, length, &key) : (struct entry){0};
}

enum role words_role(struct slice word)
{
    return look_up(word.text, word.length).role;
}

unsigned words_suffix(struct slice file)
{
    const char *end = slice_end(file), *dot = find_last(file.text, end, ".");
    if (!dot || dot == file.text)
        return 0;
    return look_up(dot + 1, (size_t)(end - dot - 1)).cues & (CUE_SOURCE | CUE_MANAGED);
}

unsigned words_cues(struct slice text)
{
    unsigned found = 0, last = 0;
    for (const char *at = text.text, *end = slice_end(text); at < end; at++) {
        if (!is_symbol_character(*at) || *at == '.')
            continue;
        const char *word = at;
        while (at < end && is_symbol_character(*at) && *at != '.')
            at++;
        /* A part of a path or of a name says nothing. */
        bool is_part = *word <= '9' || *at == '/' || matches(at, "::") ||
                       (*at == '.' && is_symbol_character(at[1]));
        unsigned cues = is_part ? 0 : look_up(word, (size_t)(at - word)).cues;
        if (((cues & CUE_CLOSES) && (last & CUE_OPENS)) ||
            ((cues & CUE_FROM) && at + (*at == ':') == end) ||
            ((cues & CUE_KEY) && (is_one_of(*at, ":=") || matches(at, "\":~["))))
            cues |= CUE_HEADING;
        found |= cues;
        last = is_blank(*at) ? cues : 0;
    }
    return found & CUE_END ? found & ~(unsigned)CUE_HEADING : found;
}
