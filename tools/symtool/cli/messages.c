#include "cli/messages.h"

#include "cli/writer.h"

#include <libsym/sym.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static atomic_bool progress_shown;

static void say(const char *prefix, const char *text, const struct command *help)
{
    struct writer line = {.fd = STDERR_FILENO};
    write_format(&line, "%ssymtool: %s", atomic_exchange(&progress_shown, false) ? CLEAR_LINE : "",
                 prefix);
    write_escaped(&line, text, ESCAPE_TERMINAL);
    if (help)
        write_format(&line, "; see 'symtool %s --help'", help->name);
    write_char(&line, '\n');
    writer_flush(&line);
    writer_free(&line);
}

#define FORMAT_INTO(text, format)                                                                  \
    char(text)[4096];                                                                              \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vsnprintf(text, sizeof(text), format, arguments);                                              \
    va_end(arguments)

void message_info(const char *format, ...)
{
    FORMAT_INTO(text, format);
    say("", text, NULL);
}

void message_warning(const char *format, ...)
{
    FORMAT_INTO(text, format);
    say("warning: ", text, NULL);
}

int message_error(const char *format, ...)
{
    FORMAT_INTO(text, format);
    say("", text, NULL);
    return STATUS_FAILED;
}

int message_usage(const struct command *command, const char *format, ...)
{
    FORMAT_INTO(text, format);
    say("", text, command);
    return STATUS_USAGE;
}

void message_progress(const char *format, ...)
{
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size))
        return;
    FORMAT_INTO(text, format);
    struct writer line = {.fd = STDERR_FILENO};
    write_string(&line, CLEAR_LINE);
    write_clipped(&line, text, size.ws_col ? size.ws_col - 1U : 79, ESCAPE_TERMINAL);
    progress_shown = true;
    writer_flush(&line);
    writer_free(&line);
}

/* Needs no memory. */
static void put(char *text)
{
    writer_flush(&(struct writer){.bytes = text, .length = strlen(text), .fd = STDERR_FILENO});
}

void message_progress_end(void)
{
    if (atomic_exchange(&progress_shown, false))
        put((char[]){CLEAR_LINE});
}

int message_out_of_memory(void)
{
    put((char[]){"symtool: out of memory; raise the limit, or use --no-debug-info\n"});
    return STATUS_FAILED;
}

int message_process_error(int32_t pid, int error)
{
    switch (error) {
    case SYM_ENOMEM:
        return message_out_of_memory();
    case SYM_ESRCH:
    case SYM_ENOENT:
        return message_error("no such process: %d; check the PID with ps, from the same container",
                             pid);
    case SYM_EPERM:
        return message_error("no permission to read process %d; run as root (sudo), or with "
                             "CAP_SYS_PTRACE",
                             pid);
    default:
        return message_error("cannot read process %d: %s; try 'symtool doctor -p %d'", pid,
                             sym_strerror(error), pid);
    }
}
