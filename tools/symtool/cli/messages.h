/* Lines for a person, on standard error. A message may quote a target's text: it is escaped, and
 * stays one line. Give no final newline. Any thread may call these. */
#ifndef SYMTOOL_CLI_MESSAGES_H
#define SYMTOOL_CLI_MESSAGES_H

#include "cli/command.h"

#include <stdint.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

PRINTF_LIKE(1) void message_info(const char *format, ...);
PRINTF_LIKE(1) void message_warning(const char *format, ...);

/* Replaces the last progress line on a terminal, and prints nothing elsewhere. */
PRINTF_LIKE(1) void message_progress(const char *format, ...);
void message_progress_end(void);

/* "cause; remedy". These three return STATUS_FAILED. */
PRINTF_LIKE(1) int message_error(const char *format, ...);
int message_out_of_memory(void);
/* Explains the SYM_E code of an attempt to read a process. */
int message_process_error(int32_t pid, int error);

/* Adds a pointer to the command's --help, and returns STATUS_USAGE. */
PRINTF_LIKE(2) int message_usage(const struct command *command, const char *format, ...);

#endif
