/* What a line of text says of a frame. */
#ifndef SYMTOOL_RESOLVE_REFERENCE_H
#define SYMTOOL_RESOLVE_REFERENCE_H

#include <libsym/sym.h>
#include <stdbool.h>

#define LOWEST_CODE 0x100 /* a file's headers come first */

/* A part of the line. Once the reference is in a queue, it is a string of its own, or NULL. */
struct slice {
    const char *text;
    size_t length;
};

enum form {
    FORM_NONE,
    FORM_BARE, /* the line tells neither space nor kind: the options do */
    FORM_ANY,  /* the parts of a frame, from a tool that is not known */
    FORM_GLIBC,
    FORM_SANITIZER,
    FORM_GDB,
    FORM_EU_STACK,
    FORM_VALGRIND,
    FORM_MARKUP,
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
    PLACE_MODULE, /* one of those two */
    PLACE_FILE,   /* the start of the module's file */
    PLACE_CODE,   /* the start of the module's executable mapping */
    PLACE_SYMBOL, /* `name` */
    PLACE_GAP,    /* `value` is an enum sym_reason */
};

/* How sure it is that the text is a frame. A backtrace is as sure as its surest frame. */
enum evidence {
    EVIDENCE_NAME,    /* no position: a frame only among others */
    EVIDENCE_ADDRESS, /* a frame if the address follows a call */
    EVIDENCE_CUE,     /* a frame number, label or heading too: a frame if the address is of code */
    EVIDENCE_SURE,
};

/* What stands before an address. Of several addresses, that with the highest is the frame's. */
enum lead {
    LEAD_NONE,    /* there is no address */
    LEAD_WORD,    /* "freed 0x55d0", "QObject(0x55d0)", "key=0x55d0" */
    LEAD_PLAIN,   /* nothing, or punctuation */
    LEAD_SIGN,    /* "@", "at", "by" or "from" */
    LEAD_BRACKET, /* "[0x55d0]" */
    LEAD_LABEL,   /* "pc=", "ip:" and the like */
};

enum reference_flags {
    REFERENCE_NUMBERED = 1 << 0,    /* "#3" */
    REFERENCE_COUNTED = 1 << 1,     /* "3:", "[3]" and the like, which a logger may print too */
    REFERENCE_NAME_OFFSET = 1 << 2, /* `name_offset` was printed */
    REFERENCE_GUESSED = 1 << 3,
    REFERENCE_SIGNAL = 1 << 4,     /* a signal's frame: the next one was interrupted, not calling */
    REFERENCE_HEADLINE = 1 << 5,   /* stands above a backtrace, which may repeat it */
    REFERENCE_REPEATED = 1 << 6,   /* stands elsewhere too, so it is left out of its stack */
    REFERENCE_SECTION = 1 << 7,    /* the first of the kernel's or the user's part of a stack */
    REFERENCE_MISFIT = 1 << 8,     /* its file has the function, but elsewhere or of another size */
    REFERENCE_AS_PRINTED = 1 << 9, /* naming found nothing to add to the line */
    REFERENCE_INLINED = 1 << 10,   /* into the next, which has the address of both */
    REFERENCE_ANY_KIND = 1 << 11,  /* `kind` is a default, which the code there may overrule */
    REFERENCE_FIRST = 1 << 12,     /* begins a backtrace */
    REFERENCE_LAST = 1 << 13,      /* ends one */
    REFERENCE_JOINED = 1 << 14,    /* goes on from a frame on the same line */
    REFERENCE_IN_CODE = 1 << 15,   /* placing found code at its address */
    REFERENCE_CALLED = 1 << 16,    /* and a call just before that */
    REFERENCE_ALIAS = 1 << 17,     /* and a symbol of its name around it */
    REFERENCE_ON_TRIAL = 1 << 18,  /* it is in the file of -e only if it fits there */
    REFERENCE_IN_DOUBT = 1 << 19,  /* what its address counts from is not certain */
    REFERENCE_IN_CALL = 1 << 20,   /* its address is a call's last byte */
};

struct reference {
    uint64_t value;
    uint64_t absolute;       /* the address in the process, or 0 if it was not printed */
    uint64_t others[2];      /* other numbers of the line that could be that address, or 0 */
    uint64_t name_offset;    /* how far the address is into the function that `name` names */
    uint64_t offset_in_hex;  /* another reading of it, if it was printed without 0x */
    uint64_t size;           /* of a kernel function, or of the executable mapping; or 0 */
    uint64_t archive_offset; /* where the module begins inside its file, which is an APK; or 0 */
    uint64_t number, line, pid;
    uint32_t android; /* the version that wrote a tombstone, or 0 */
    struct slice name, file, module, build_id, process;
    struct slice callee; /* 32-bit Arm's kernel names it too; not kept in a queue */
    enum form form;
    enum evidence evidence;
    enum lead lead;
    enum place place;
    uint32_t kind;       /* enum sym_address_kind */
    uint32_t frame_kind; /* enum sym_frame_kind */
    uint32_t flags;
};

/* Whether the frame is a program's, in a form whose lines other such forms may resemble. */
static inline bool form_is_common(enum form form)
{
    return form >= FORM_ANY && form <= FORM_VALGRIND;
}

#endif
