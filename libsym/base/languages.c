#include "base/languages.h"

#include <libsym/kit/vector.h>

/* Light enough to carry black text. */
const struct language_tag language_tags[LANGUAGE_COUNT] = {
    [LANGUAGE_NATIVE] = {"native", 0xb8c4d0}, [LANGUAGE_C] = {"c", 0x8fb8ea},
    [LANGUAGE_CPP] = {"cpp", 0x5fc4b4},       [LANGUAGE_RUST] = {"rust", 0xd2a679},
    [LANGUAGE_GO] = {"go", 0x7fdcf0},         [LANGUAGE_KERNEL] = {"kernel", 0xf4a6c6},
    [LANGUAGE_PYTHON] = {"python", 0xf2d24b}, [LANGUAGE_JAVA] = {"java", 0x7ccf7a},
    [LANGUAGE_SCALA] = {"scala", 0xf0796b},   [LANGUAGE_KOTLIN] = {"kotlin", 0xf7a24a},
    [LANGUAGE_DOTNET] = {"dotnet", 0xb196ee}, [LANGUAGE_JAVASCRIPT] = {"javascript", 0xc3dd5c},
    [LANGUAGE_RUBY] = {"ruby", 0xe8749c},     [LANGUAGE_PHP] = {"php", 0xa9aee0},
};

uint32_t language_color(const char *name)
{
    static const uint32_t spare[] = {0x8e9af5, 0xdd8fe8, 0x9fe3b8, 0xe6c9a8};
    if (!name)
        return language_tags[LANGUAGE_NATIVE].color;
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        if (!strcmp(name, language_tags[i].name))
            return language_tags[i].color;
    size_t sum = 0;
    while (*name)
        sum += (uint8_t)*name++;
    return spare[sum % SYM_COUNT(spare)];
}
