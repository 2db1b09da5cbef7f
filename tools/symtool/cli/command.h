/* A command of symtool. One called NAME defines `const struct command NAME_command`, and is
 * listed in commands/meson.build. */
#ifndef SYMTOOL_CLI_COMMAND_H
#define SYMTOOL_CLI_COMMAND_H

#include <stdbool.h>

enum status { STATUS_OK, STATUS_FAILED, STATUS_USAGE };

struct command {
    const char *name;
    const char *summary; /* one line, for `symtool --help` */
    const char *usage;   /* what follows "symtool NAME" */
    const char *details; /* paragraphs and examples for its own --help, or NULL */
    bool runs_program;   /* options end at the first operand: the rest are the program's */
    bool takes_prefixes; /* of long options, as the program does that it stands in for */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(const struct command *command, int argc, char **argv);
};

#endif
