/* Errors, messages and the sized structs of the public interface. */
#ifndef BASE_ERRORS_H
#define BASE_ERRORS_H

#include <libsym/sym.h>

/* The SYM_E code nearest to an errno. */
int error_from_errno(int number);

struct logger {
    void (*write)(void *user, int level, const char *message);
    void *user;
};

__attribute__((format(printf, 3, 4))) void log_message(const struct logger *logger, int level,
                                                       const char *format, ...);

/* Copies a caller's struct, which begins with its size, into ours. What the caller lacks is zero;
 * what we lack must be. A NULL `theirs` is all defaults. */
int sized_copy_in(void *ours, size_t our_size, const void *theirs);
/* Fills as much of a caller's struct as its size allows, and keeps that size. */
int sized_copy_out(void *theirs, const void *ours, size_t our_size);

#endif
