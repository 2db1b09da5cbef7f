#include "formats/write/places.h"

#include <ctype.h>
#include <libsym/kit/text.h>

#define SHORTEST_HASH 7

void place_write_normal(struct writer *out, const char *path)
{
    if (*path == '/')
        write_char(out, '/');
    size_t root = out->length;
    for (size_t length; *(path += strspn(path, "/\\")); path += length) {
        length = strcspn(path, "/\\");
        if (length == 2 && sym_starts_with(path, "..")) {
            while (out->length > root && out->bytes[--out->length] != '/')
                continue;
        } else if (length != 1 || *path != '.') {
            write_string(out, out->length > root ? "/" : "");
            write_bytes(out, path, length);
        }
    }
}

size_t place_common_tail(const char *a, const char *b, char separator)
{
    size_t i = strlen(a), j = strlen(b), count = 0;
    for (; i && j && a[i - 1] == b[j - 1]; i--, j--)
        count += a[i - 1] == separator;
    bool both_begin = (!i || a[i - 1] == separator) && (!j || b[j - 1] == separator);
    return count + (both_begin && a[i] && a[i] != separator);
}

const char *place_tail(const char *place, size_t count, char separator)
{
    for (const char *at = place + strlen(place); at > place; at--)
        if (at[-1] == separator && !--count)
            return at;
    return place;
}

int place_compare_tails(const char *a, const char *b)
{
    size_t i = strlen(a), j = strlen(b);
    while (i && j && a[i - 1] == b[j - 1])
        i--, j--;
    return (i ? (uint8_t)a[i - 1] : 0) - (j ? (uint8_t)b[j - 1] : 0);
}

static bool is_end_of(const char *relative, const char *absolute)
{
    return *relative != '/' && *absolute == '/' && sym_ends_with(absolute, relative) &&
           absolute[strlen(absolute) - strlen(relative) - 1] == '/';
}

bool place_is_same(const char *a, const char *b)
{
    return !strcmp(a, b) || is_end_of(a, b) || is_end_of(b, a);
}

/* Such as v2, 20240131, shop-1.4, python3.12 or a commit's hash; but not app2 or oauth2. */
static bool names_release(const char *folder, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        bool begins_word = !i || strchr("-_.@", folder[i - 1]);
        const char *word = folder + i;
        if (begins_word && (isdigit((uint8_t)word[*word == 'v']) ||
                            strspn(word, "0123456789abcdef") >= SHORTEST_HASH))
            return true;
    }
    return false;
}

bool place_differs_by_release(const char *a, const char *b)
{
    for (;;) {
        size_t a_length = strcspn(a, "/"), b_length = strcspn(b, "/");
        if (!a[a_length] || !b[b_length])
            return !strcmp(a, b);
        if ((a_length != b_length || memcmp(a, b, a_length) != 0) &&
            !(names_release(a, a_length) && names_release(b, b_length)))
            return false;
        a += a_length + 1;
        b += b_length + 1;
    }
}

size_t place_stem_length(const char *base_name)
{
    const char *extension = strstr(base_name, ".so.");
    if (extension)
        return (size_t)(extension - base_name);
    return strlen(base_name) - (sym_ends_with(base_name, ".so")    ? 3
                                : sym_ends_with(base_name, ".dll") ? 4
                                                                   : 0);
}

bool place_has_same_stem(const char *a, const char *b)
{
    a = sym_base_name(a);
    b = sym_base_name(b);
    size_t length = place_stem_length(a);
    return length == place_stem_length(b) && !memcmp(a, b, length);
}
