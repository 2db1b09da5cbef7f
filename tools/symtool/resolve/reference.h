/* What a line of text says of a frame. */
#ifndef SYMTOOL_RESOLVE_REFERENCE_H
#define SYMTOOL_RESOLVE_REFERENCE_H

#include <libsym/sym.h>
#include <stdbool.h>

/* A part of the line. Once the reference is in a queue, it is a string of its own, or NULL. */
struct slice {
    const char *text;
    size_t length;
};

enum form {
    FORM_NONE,
    FORM_BARE, /* the line tells neither space nor kind: the options do */
    FORM_GLIBC,
    FORM_PYTHON,
    FORM_SANITIZER,
    FORM_GDB,
    FORM_EU_STACK,
    FORM_TOMBSTONE,
    FORM_SEGFAULT,
    FORM_KERNEL,
    FORM_BPFTRACE,
    FORM_HOTSPOT,
};

/* What `value` counts from. */
enum place {
    PLACE_NONE, /* the line has only a name */
    PLACE_ABSOLUTE,
    PLACE_ELF,
    PLACE_BASE,   /* the module's first mapped byte */
    PLACE_FILE,   /* the start of the module's file */
    PLACE_CODE,   /* the start of the module's executable mapping */
    PLACE_SYMBOL, /* `name` */
    PLACE_GAP,    /* `value` is an enum sym_reason */
};

enum reference_flags {
    REFERENCE_NUMBERED = 1 << 0,
    REFERENCE_NAME_OFFSET = 1 << 1, /* `name_offset` was printed */
    REFERENCE_GUESSED = 1 << 2,
    REFERENCE_SIGNAL = 1 << 3,     /* a signal's frame: the next one was interrupted, not calling */
    REFERENCE_HEADLINE = 1 << 4,   /* stands above a backtrace, which may repeat it */
    REFERENCE_REPEATED = 1 << 5,   /* stands elsewhere too, so it is left out of its stack */
    REFERENCE_SECTION = 1 << 6,    /* the first of the kernel's or the user's part of a stack */
    REFERENCE_MISFIT = 1 << 7,     /* its file has the function, but of another size */
    REFERENCE_AS_PRINTED = 1 << 8, /* naming found nothing to add to the line */
    REFERENCE_INLINED = 1 << 9,    /* into the next, which has the address of both */
};

struct reference {
    uint64_t value;
    uint64_t absolute;       /* the address in the process, or 0 if it was not printed */
    uint64_t name_offset;    /* how far the address is into the function that `name` names */
    uint64_t size;           /* of a kernel function, or of the executable mapping; or 0 */
    uint64_t archive_offset; /* where the module begins inside its file, which is an APK; or 0 */
    uint64_t number, line, pid;
    struct slice name, file, module, build_id, process;
    enum form form;
    enum place place;
    uint32_t kind;       /* enum sym_address_kind */
    uint32_t frame_kind; /* enum sym_frame_kind */
    uint32_t flags;
};

#endif
