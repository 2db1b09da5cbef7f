#include "formats/text/prefixes.h"

#include "formats/text/scan.h"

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
        if (scan(&text, "kernel:") || (end > text && scan(&end, "[%d]:"))) {
            *at = SYM_MAX(text, end);
            return true;
        }
        if (!scan(&text, "%w "))
            break;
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
    /* "#3 |" is a frame's number, and no name of a container. */
    for (size_t i = 0; *start != '#' && i < SYM_COUNT(patterns); i++) {
        const char *end = start;
        if (scan(&end, patterns[i]) && (!*end || is_blank(*end))) {
            *at = end;
            return true;
        }
    }
    if (!scan_tag(&start))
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
