#include "cli/messages.h"

#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <libsym/sym.h>
#include <signal.h>
#include <stdio.h>

/* The build defines SYMTOOL_COMMANDS as COMMAND(name) for each command. */
#define COMMAND(name) extern const struct command name##_command;
SYMTOOL_COMMANDS
#undef COMMAND

#define COMMAND(name) &name##_command,
static const struct command *const commands[] = {SYMTOOL_COMMANDS};

static void print_help(FILE *file)
{
    fputs("Usage: symtool COMMAND [OPTION...]\n\n"
          "Stacks of kernel, native, Python, JVM and .NET frames, with their names.\n\n"
          "Commands:\n",
          file);
    for (size_t i = 0; i < SYM_COUNT(commands); i++)
        fprintf(file, "  %-16s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'symtool COMMAND --help' lists a command's options. 'symtool --version' prints the "
          "version.\n",
          file);
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

/* Makes a write fail instead of ending the process. Unlike SIG_IGN, a handler does not pass to the
 * programs that symtool starts. */
static void survive(int signal_number)
{
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART}, inherited;
    if (!sigaction(signal_number, NULL, &inherited) && inherited.sa_handler != SIG_IGN)
        sigaction(signal_number, &action, NULL);
}

/* For a link such as "aarch64-linux-gnu-addr2line" or "llvm-symbolizer-19". Otherwise NULL. */
static const struct command *command_of_link(const char *name)
{
    if (strstr(name, "llvm-symbolizer") || strstr(name, "llvm-addr2line"))
        return &llvm_symbolizer_command;
    return strstr(name, "addr2line") ? &addr2line_command : NULL;
}

int main(int argc, char **argv)
{
    const struct command *linked = argc ? command_of_link(sym_base_name(argv[0])) : NULL;
    if (linked)
        return linked->run(linked, argc, argv);
    if (argc < 2) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    char help_option[] = "--help";
    if (!strcmp(argv[1], "help") && argc == 3) {
        argv[1] = argv[2];
        argv[2] = help_option;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_help(stdout);
        return STATUS_OK;
    }
    if (!strcmp(argv[1], "--version")) {
        printf("symtool %s\n", sym_version());
        return STATUS_OK;
    }
    survive(SIGPIPE);
    survive(SIGXFSZ);
    for (size_t i = 0; i < SYM_COUNT(commands); i++)
        if (!strcmp(argv[1], commands[i]->name))
            return commands[i]->run(commands[i], argc - 1, argv + 1);
    message_error("unknown command '%s'; see 'symtool --help'", argv[1]);
    return STATUS_USAGE;
}
