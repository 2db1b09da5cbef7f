#include "base/errors.h"

#include <stdarg.h>
#include <stdio.h>

void log_message(const struct logger *logger, int level, const char *format, ...)
{
    if (!logger || !logger->write)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    logger->write(logger->user, level, message);
}
