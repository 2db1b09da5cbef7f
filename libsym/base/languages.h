/* The languages that have a colour of their own. */
#ifndef BASE_LANGUAGES_H
#define BASE_LANGUAGES_H

#include <stdint.h>

enum language {
    LANGUAGE_NATIVE, /* not known */
    LANGUAGE_C,
    LANGUAGE_CPP,
    LANGUAGE_RUST,
    LANGUAGE_GO,
    LANGUAGE_KERNEL,
    LANGUAGE_PYTHON,
    LANGUAGE_JAVA,
    LANGUAGE_SCALA,
    LANGUAGE_KOTLIN,
    LANGUAGE_DOTNET,
    LANGUAGE_JAVASCRIPT,
    LANGUAGE_RUBY,
    LANGUAGE_PHP,
    LANGUAGE_COUNT
};

struct language_tag {
    const char *name;
    uint32_t color;
};

extern const struct language_tag language_tags[LANGUAGE_COUNT];

/* Any other name gets one of a few spare colours, always the same. */
uint32_t language_color(const char *name);

#endif
