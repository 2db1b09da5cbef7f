#include "formats/write/diff.h"

#include <ctype.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

#define LONGEST_BRACKETS 16384 /* bounds the work on a name whose brackets never close */
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

/* A marker that a serial number, hash or address follows. */
static const struct serial {
    const char *marker, *characters;
    size_t least;
    const char *replacement;
} serials[] = {
    {"$_", DIGITS, 1, "{lambda}"},                /* clang */
    {"{closure#", DIGITS, 1, "{closure"},         /* Rust */
    {"{closure_env#", DIGITS, 1, "{closure_env"}, /* Rust, in DWARF */
    {"{impl#", DIGITS, 1, "{impl"},               /* Rust, in DWARF */
    {"::h", HEX_DIGITS, 16, ""},                  /* Rust's hash */
    {".func", DIGITS, 1, ".func"},                /* Go */
    {"/0x", HEX_DIGITS, 8, ""}, /* the JVM's hidden classes, as other tools print them */
    {".0x", HEX_DIGITS, 8, ""},
    {"$", DIGITS, 1, "$"},                               /* lambda$main$0, $anonfun$run$1 */
    {">b__", DIGITS "_", 1, ">b__"},                     /* C# */
    {"__DisplayClass", DIGITS "_", 1, "__DisplayClass"}, /* C# */
    {".isra.", DIGITS, 1, ""},                           /* GCC's clones */
    {".constprop.", DIGITS, 1, ""},
    {".part.", DIGITS, 1, ""},
    {".lto_priv.", DIGITS, 1, ""},
    {".llvm.", DIGITS, 1, ""},
};

/* These return how much of `at` they have dealt with, or 0. */
static size_t rewrite_serial(struct writer *out, const char *at)
{
    for (const struct serial *serial = serials; serial < serials + SYM_COUNT(serials); serial++) {
        if (*at != *serial->marker || !sym_starts_with(at, serial->marker))
            continue;
        const char *number = at + strlen(serial->marker);
        size_t length = strspn(number, serial->characters);
        if (length < serial->least || isalpha((uint8_t)number[length]))
            continue;
        write_string(out, serial->replacement);
        return (size_t)(number + length - at);
    }
    return 0;
}

/* Up to and with the bracket that closes the one at `at`, or 0 if none does. */
static size_t bracketed(const char *at, char close)
{
    size_t depth = 0;
    for (size_t i = 0; at[i] && i < LONGEST_BRACKETS; i++) {
        depth += at[i] == at[0];
        if (at[i] == close && !(close == '>' && at[i - 1] == '-') && !--depth)
            return i + 1;
    }
    return 0;
}

/* GCC's {lambda(int)#2} and, in DWARF, <lambda(int)>. */
static size_t rewrite_lambda(struct writer *out, const char *at)
{
    size_t length = sym_starts_with(at, "{lambda(")   ? bracketed(at, '}')
                    : sym_starts_with(at, "<lambda(") ? bracketed(at, '>')
                                                      : 0;
    if (length)
        write_string(out, "{lambda}");
    return length;
}

/* Brackets hold a generic's arguments if they follow a name: unlike those of Main.<init>,
 * <T as Trait>::run, operator<< and [unknown]. */
static size_t rewrite_arguments(struct writer *out, const char *name, const char *at)
{
    size_t before = (size_t)(at - name);
    if (!before || (*at != '<' && *at != '[') || at[1] == ']')
        return 0;
    bool is_turbofish = at[-1] == ':' && *at == '<' && !sym_starts_with(at, "<impl ");
    bool is_operator = before >= 8 && sym_starts_with(at - 8, "operator");
    if (is_operator || !(isalnum((uint8_t)at[-1]) || at[-1] == '_' || is_turbofish))
        return 0;
    size_t length = bracketed(at, *at == '<' ? '>' : ']');
    if (length)
        write_string(out, *at == '<' ? "<\u2026>" : "[\u2026]");
    return length;
}

void diff_write_stable_name(struct writer *out, const char *name)
{
    for (const char *at = name; *at;) {
        size_t length = rewrite_serial(out, at);
        if (!length)
            length = rewrite_lambda(out, at);
        if (!length)
            length = rewrite_arguments(out, name, at);
        if (!length)
            write_char(out, at[length++]);
        at += length;
    }
    write_char(out, '\0');
}
