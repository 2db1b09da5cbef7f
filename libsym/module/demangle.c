/* From the linker's name to the programmer's. Parameter types are left out, so overloads differ
 * only in their raw names. */
#include "module/module.h"

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* as on Fedora */
#endif
#include <libsym/kit/text.h>
#include <setjmp.h>

#define MAX_MANGLED 4096

struct output {
    struct sym_text text;
    jmp_buf full;
};

/* A short name can expand exponentially, so the demangler is left once the buffer is full. With
 * callbacks it keeps its state on the stack. */
static void collect(const char *piece, size_t length, void *opaque)
{
    struct output *output = opaque;
    sym_text_add_bytes(&output->text, piece, length);
    if (output->text.overflowed)
        longjmp(output->full, 1);
}

static bool expand(int (*demangler)(const char *, int, demangle_callbackref, void *),
                   const char *name, struct output *output, char *buffer, size_t size)
{
    output->text = sym_text_in(buffer, size);
    if (setjmp(output->full))
        return true;
    return demangler(name, DMGL_ANSI, collect, output);
}

/* The length of a name without what compilers append to their copies of a function. */
static size_t without_clone_suffix(const char *name, size_t length)
{
    static const char *const suffixes[] = {
        "cold", "part",  "isra",        "constprop", "lto_priv", "localalias",
        "llvm", "clone", "specialized", "__uniq",    "__part",
    };
    for (size_t dot = 1; dot < length; dot++) {
        if (name[dot] != '.')
            continue;
        size_t word = strcspn(name + dot + 1, ".@");
        for (size_t i = 0; i < SYM_COUNT(suffixes); i++)
            if (word == strlen(suffixes[i]) && !memcmp(name + dot + 1, suffixes[i], word))
                return dot;
    }
    return length;
}

static void drop_abi_tags(struct sym_text *text)
{
    for (char *tag, *end; (tag = strstr(text->chars, "[abi:")) && (end = strchr(tag, ']'));) {
        memmove(tag, end + 1, strlen(end + 1) + 1);
        text->length -= (size_t)(end + 1 - tag);
    }
}

enum language demangle(const char *name, char *buffer, size_t size)
{
    bool is_slot = sym_ends_with(name, "@plt");
    size_t length = without_clone_suffix(name, name[0] ? 1 + strcspn(name + 1, "@") : 0);
    enum language language = LANGUAGE_NATIVE;
    struct output output;
    char mangled[MAX_MANGLED];
    if (length < sizeof mangled && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R')) {
        *(char *)mempcpy(mangled, name, length) = '\0';
        /* Rust's older scheme is valid C++ mangling, with a hash as its last part. */
        if ((name[1] == 'R' || strstr(mangled, "17h")) &&
            expand(rust_demangle_callback, mangled, &output, buffer, size))
            language = LANGUAGE_RUST;
        else if (expand(cplus_demangle_v3_callback, mangled, &output, buffer, size))
            language = LANGUAGE_CPP;
    }
    if (language == LANGUAGE_NATIVE) {
        output.text = sym_text_in(buffer, size);
        sym_text_add_bytes(&output.text, name, length);
    } else {
        drop_abi_tags(&output.text);
    }
    if (is_slot)
        sym_text_add(&output.text, "@plt");
    return language;
}
