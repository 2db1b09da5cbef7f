/* Errors and messages. */
#ifndef BASE_ERRORS_H
#define BASE_ERRORS_H

#include "base/sized.h"

#include <errno.h>
#include <libsym/sym.h>

/* The SYM_E code nearest to an errno. */
static inline int error_from_errno(int number)
{
    switch (number) {
    case ENOMEM:
        return SYM_ENOMEM;
    case EINVAL:
        return SYM_EINVAL;
    case ENOENT:
    case ENOTDIR:
    case ELOOP:
    case EXDEV:
        return SYM_ENOENT;
    case ESRCH:
        return SYM_ESRCH;
    case EPERM:
    case EACCES:
        return SYM_EPERM;
    case EFAULT:
        return SYM_EFAULT;
    case EMFILE:
    case ENFILE:
        return SYM_EMFILE;
    case ENAMETOOLONG:
        return SYM_ELIMIT;
    default:
        return SYM_EIO;
    }
}

struct logger {
    void (*write)(void *user, int level, const char *message);
    void *user;
};

__attribute__((format(printf, 3, 4))) void log_message(const struct logger *logger, int level,
                                                       const char *format, ...);

#endif
