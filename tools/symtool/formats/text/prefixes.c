#include "formats/text/prefixes.h"

#include "formats/text/scan.h"

#include <ctype.h>
#include <libsym/kit/vector.h>

#define MOST_PREFIXES 16

/* The first that matches, and is followed by a blank or the end, is taken. */
static const char *const patterns[] = {
    /* journald and syslog */
    "%a %d %d:%d:%r %w %c:",
    "%a %d %d:%d:%r",
    "%a %d-%d-%d %d:%d:%r %w %w %c:",
    "%d-%d-%dT%d:%d:%d+%w %w %c:",
    "%d-%d-%dT%d:%d:%d-%w %w %c:",
    "%d-%d-%dT%d:%d:%d.%d+%w %w %c:",
    "%d-%d-%dT%d:%d:%d.%d-%w %w %c:",
    /* Docker, Kubernetes and Compose */
    "%d-%d-%dT%d:%d:%r stdout %a",
    "%d-%d-%dT%d:%d:%r stderr %a",
    "%d-%d-%dT%d:%d:%r",
    "%d-%d-%d %d:%d:%r",
    "[pod/%w",
    "%w |",
    /* logcat */
    "%d-%d %d:%d:%r",
    "%d %d %a %c~:",
    "%d-%d/%w %a/%c~:",
    "%a/%c~(~%d):",
    "%a/%c %d):",
    "%a/%c~:",
    /* dmesg */
    "[~%d.%d]",
    "[~%d.%d][~%a%d]",
    "<%d>[~%d.%d]",
    "[~+%d.%d]",
    "[%a %a %d %d:%d:%d %d]",
    "[%d-%d-%d %d:%d:%w",
    "[%d-%d-%dT%w",
};

/* "app[4242]:" or "kernel:", perhaps after the host's name. */
static bool scan_tag(const char **at)
{
    const char *text = *at;
    for (int words = 0; words < 2; words++) {
        const char *end = text + strcspn(text, "[ \t");
        if (scan(&text, "kernel:") ||
            (end > text && *end && isdigit((unsigned char)end[1]) && scan(&end, "[%d]:"))) {
            *at = SYM_MAX(text, end);
            return true;
        }
        text = skip_blanks(end + strcspn(end, " \t"));
    }
    return false;
}

static bool scan_prefix(const char **at)
{
    const char *start = skip_blanks(*at);
    if (*start == '>') {
        *at = start + 1;
        return true;
    }
    /* Most patterns are ruled out by the sign after the first letters or digits. */
    const char *sign = start;
    char class = isdigit((unsigned char)*sign) ? 'd' : isalpha((unsigned char)*sign) ? 'a' : '\0';
    while (class == 'd' ? isdigit((unsigned char)*sign) : isalpha((unsigned char)*sign))
        sign++;
    /* "#3 |" is a frame's number, and no name of a container. */
    bool may_be_stamp =
        *start != '#' && ((class && (is_blank(*sign) || *sign == '-' || *sign == '/')) ||
                          *start == '[' || *start == '<' || strchr(start, '|'));
    for (size_t i = 0; may_be_stamp && i < SYM_COUNT(patterns); i++) {
        const char *end = start, *pattern = patterns[i];
        bool may_match = *pattern != '%' ? *pattern == *start
                         : pattern[1] == 'w'
                             ? strchr(start, '|') != NULL
                             : pattern[1] == class && (pattern[2] == *sign || is_blank(*sign));
        if (may_match && scan(&end, patterns[i]) && (!*end || is_blank(*end))) {
            *at = end;
            return true;
        }
    }
    if (!strchr(start, ':') || !scan_tag(&start))
        return false;
    *at = start;
    return true;
}

const char *prefixes_skip(const char *text)
{
    for (int i = 0; i < MOST_PREFIXES && scan_prefix(&text); i++)
        text += *text == ' ';
    return text;
}
