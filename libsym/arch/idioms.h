/* Short runs of machine code that C libraries and kernels all spell alike, and that no call frame
 * information describes well. */
#ifndef ARCH_IDIOMS_H
#define ARCH_IDIOMS_H

#include <libsym/plugin.h>
#include <stdbool.h>

/* How many bytes on each side of the pc an idiom may need. */
#define IDIOM_REACH 24

enum idiom {
    IDIOM_NONE,
    IDIOM_SIGNAL_RETURN, /* the trampoline that a signal handler returns to */
    IDIOM_CONTEXT_START, /* the one that a coroutine's first function returns to */
    IDIOM_THREAD_START,  /* the part of clone that only the new thread runs */
    IDIOM_CLONE_RETURN,  /* the part that both run; the new thread has a result of zero */
    IDIOM_BINDER_ENTRY,  /* the first instruction of the lazy binder, which has two words pushed */
};

enum idiom idiom_at(const struct sym_code *code, uint64_t pc);

/* Whether the code holds the loop around the exit system call with which glibc ends a thread. */
bool has_thread_exit(const struct sym_code *code);

#endif
