/* symtool addr2line: the command line of GNU addr2line. */
#include "standins/gnu.h"

#include <stdio.h>

struct settings {
    struct gnu_settings gnu;
    struct symbol_options symbols;
    const char *demangling, *target;
    bool version, ignored;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec specs[] = {
    {'e', "exe", "ELF", OPTION_STRING, FIELD(gnu.path), "the program or library (default a.out)"},
    {'a', "addresses", NULL, OPTION_FLAG, FIELD(gnu.addresses), "print each address first"},
    {'f', "functions", NULL, OPTION_FLAG, FIELD(gnu.functions), "print functions' names"},
    {'i', "inlines", NULL, OPTION_FLAG, FIELD(gnu.inlines), "print the callers of inlined code"},
    {'C', "demangle", NULL, OPTION_OPTIONAL, FIELD(demangling), "demangle C++ and Rust names"},
    {'p', "pretty-print", NULL, OPTION_FLAG, FIELD(gnu.pretty), "print a frame on one line"},
    {'s', "basenames", NULL, OPTION_FLAG, FIELD(gnu.base_names), "leave the folders out of paths"},
    {'j', "section", "NAME", OPTION_STRING, FIELD(gnu.section),
     "count addresses from this section"},
    {0, "debug-dir", "DIR", OPTION_STRINGS, FIELD(symbols.debug_dirs),
     "look for debug files here too; may be repeated"},
    {'b', "target", "NAME", OPTION_STRING, FIELD(target), "has no effect"},
    {'R', "recurse-limit", NULL, OPTION_FLAG, FIELD(ignored), "has no effect"},
    {'r', "no-recurse-limit", NULL, OPTION_FLAG, FIELD(ignored), "has no effect"},
    {'v', "version", NULL, OPTION_FLAG, FIELD(version), "print the version"},
    {0},
};

static int run(const struct command *command, int argc, char **argv)
{
    /* The original never downloads, and perf gives up on a program that keeps it waiting. */
    struct settings settings = {.gnu.path = "a.out", .symbols.no_downloads = true};
    standin_expand_arguments(&argc, &argv);
    char **requests =
        options_parse(command, argc, argv, (struct option_group[]){{specs, &settings}, {0}});
    if (settings.version) {
        printf("addr2line (symtool %s), compatible with GNU addr2line 2.40\n", sym_version());
        return STATUS_OK;
    }
    settings.gnu.demangle = settings.demangling && strcmp(settings.demangling, "none") != 0;
    struct standin standin;
    int status = standin_open(&standin, &settings.symbols);
    return status ?: standin_close(&standin, gnu_serve(&standin, &settings.gnu, requests));
}

const struct command addr2line_command = {
    .name = "addr2line",
    .summary = "Stand in for GNU addr2line",
    .usage = "[OPTION...] [ADDRESS...]",
    .details =
        "Takes GNU addr2line's options and gives its answers. An address is hexadecimal, or\n"
        "SYMBOL+OFFSET. With none, each line of standard input is one. symtool does the same\n"
        "when it is started by a link named addr2line, as in PREFIX/libexec/symtool.\n\n"
        "Examples:\n"
        "  symtool addr2line -Cfi -e ./app 0x1234\n"
        "  PATH=/usr/libexec/symtool:$PATH perf report --sort srcline\n",
    .takes_prefixes = true,
    .run = run,
};
