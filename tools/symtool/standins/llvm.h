/* The requests and answers of llvm-symbolizer 19. */
#ifndef SYMTOOL_STANDINS_LLVM_H
#define SYMTOOL_STANDINS_LLVM_H

#include "standins/session.h"

enum llvm_style { STYLE_LLVM, STYLE_GNU, STYLE_JSON };
enum llvm_names { NAMES_NONE, NAMES_SHORT, NAMES_LINKAGE };

struct llvm_settings {
    const char *path, *build_id; /* with neither, each request names its binary */
    enum llvm_style style;
    enum llvm_names names;
    enum path_style paths;
    uint64_t adjustment; /* is taken from each address */
    uint32_t context_lines;
    bool addresses, inlines, pretty, verbose, demangle;
    bool is_addr2line; /* addresses are hexadecimal, and a lone frame is the innermost */
};

/* As standin_serve(). */
int llvm_serve(struct standin *standin, const struct llvm_settings *settings, char **requests);

/* ---- For the two printers ---- */

enum llvm_kind { KIND_CODE, KIND_DATA, KIND_FRAME };

struct llvm_answer {
    enum llvm_kind kind;
    const char *module;
    const char *error;  /* why its binary can't be read, or NULL */
    const char *symbol; /* that was asked for in place of an address, or NULL */
    uint64_t address;
    bool has_address;
    bool is_found; /* for a symbol */
    /* At least one, with its name to print in `name`. Of data, the declaration. */
    const struct sym_source *sources;
    size_t count;
    uint64_t start, length; /* of data */
};

void llvm_write_text(struct writer *out, const struct llvm_settings *settings,
                     const struct llvm_answer *answer);
/* The numbered lines of the source file around the frame's own. */
void llvm_write_context(struct writer *out, const struct llvm_settings *settings,
                        const struct sym_source *source);
/* With no line ending. An answer `in_list` is indented for that. False when memory ran out. */
bool llvm_write_json(struct writer *out, const struct llvm_settings *settings,
                     const struct llvm_answer *answer, bool in_list);

#endif
