/* Debian's static libraries were compiled for glibc. These are the functions of glibc that they
 * call and musl lacks, so that distributions.py can run a build on musl. libsym calls none. */
/* NOLINTBEGIN */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RETURN_WITH_ARGUMENTS(last, call)                                                          \
    va_list arguments;                                                                             \
    va_start(arguments, last);                                                                     \
    int result = call;                                                                             \
    va_end(arguments);                                                                             \
    return result

int vasprintf(char **text, const char *format, va_list arguments);

void *__memcpy_chk(void *to, const void *from, size_t length)
{
    return memcpy(to, from, length);
}
char *__strcpy_chk(char *to, const char *from)
{
    return strcpy(to, from);
}
char *__stpcpy_chk(char *to, const char *from)
{
    return stpcpy(to, from);
}
char *__strcat_chk(char *to, const char *from)
{
    return strcat(to, from);
}
char *__strncpy_chk(char *to, const char *from, size_t length)
{
    return strncpy(to, from, length);
}
char *__realpath_chk(const char *path, char *to)
{
    return realpath(path, to);
}
void *rawmemchr(const void *bytes, int byte)
{
    return memchr(bytes, byte, (size_t)-1 / 2);
}
void error(void) /* which libdw calls when memory has run out */
{
    abort();
}
int fcntl64(int fd, int command, ...)
{
    RETURN_WITH_ARGUMENTS(command, fcntl(fd, command, va_arg(arguments, long)));
}

int __vfprintf_chk(FILE *file, int flag, const char *format, va_list arguments)
{
    return vfprintf(file, format, arguments);
}
int __vdprintf_chk(int fd, int flag, const char *format, va_list arguments)
{
    return vdprintf(fd, format, arguments);
}
int __vsprintf_chk(char *to, int flag, size_t room, const char *format, va_list arguments)
{
    return vsprintf(to, format, arguments);
}
int __vsnprintf_chk(char *to, size_t size, int flag, size_t room, const char *format,
                    va_list arguments)
{
    return vsnprintf(to, size, format, arguments);
}
int __printf_chk(int flag, const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(format, vprintf(format, arguments));
}
int __fprintf_chk(FILE *file, int flag, const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(format, vfprintf(file, format, arguments));
}
int __asprintf_chk(char **text, int flag, const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(format, vasprintf(text, format, arguments));
}
int __sprintf_chk(char *to, int flag, size_t room, const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(format, vsprintf(to, format, arguments));
}
int __snprintf_chk(char *to, size_t size, int flag, size_t room, const char *format, ...)
{
    RETURN_WITH_ARGUMENTS(format, vsnprintf(to, size, format, arguments));
}
/* NOLINTEND */
