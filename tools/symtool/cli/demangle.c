#include "cli/demangle.h"

#include <setjmp.h>

struct output {
    struct sym_text *text;
    jmp_buf full;
};

/* A short name can expand exponentially, so the demangler is left once the buffer is full. */
static void collect(const char *piece, size_t length, void *user)
{
    struct output *output = user;
    sym_text_add_bytes(output->text, piece, length);
    if (output->text->overflowed)
        longjmp(output->full, 1);
}

bool demangle_into(struct sym_text *text, demangler *expand, const char *mangled, int options)
{
    struct output output = {text};
    if (setjmp(output.full))
        return false;
    return expand(mangled, options, collect, &output);
}
