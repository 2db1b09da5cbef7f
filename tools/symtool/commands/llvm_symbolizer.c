/* symtool llvm-symbolizer: the command line of llvm-symbolizer, and of llvm-addr2line. */
#include "cli/messages.h"
#include "standins/llvm.h"

#include <libgen.h>
#include <libsym/kit/text.h>
#include <unistd.h>

extern const struct command resolve_command;

struct settings {
    struct llvm_settings llvm;
    struct symbol_options symbols;
    int style;
    const char *names, *adjustment, *context_lines, *package, *ignored_value;
    bool base_names, relative_names, markup, version, ignored;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec specs[] = {
    {'e', "obj", "ELF", OPTION_STRING, FIELD(llvm.path), "the binary of every request"},
    {0, "build-id", "HEX", OPTION_STRING, FIELD(llvm.build_id), "the same, by its build ID"},
    {0, "output-style", "LLVM|GNU|JSON", OPTION_CHOICE, FIELD(style), "the form of the answers"},
    {'a', "addresses", NULL, OPTION_FLAG, FIELD(llvm.addresses), "print each address first"},
    {'f', "functions", NULL, OPTION_OPTIONAL, FIELD(names),
     "print names; may be followed by =linkage, =short or =none"},
    {'i', "inlines", NULL, OPTION_FLAG, FIELD(llvm.inlines), "print inlined calls (the default)"},
    {0, "no-inlines", NULL, OPTION_FLAG_OFF, FIELD(llvm.inlines), "print one frame for an address"},
    {'C', "demangle", NULL, OPTION_FLAG, FIELD(llvm.demangle), "demangle names (the default)"},
    {0, "no-demangle", NULL, OPTION_FLAG_OFF, FIELD(llvm.demangle), "print the linker's names"},
    {'p', "pretty-print", NULL, OPTION_FLAG, FIELD(llvm.pretty), "print a frame on one line"},
    {0, "verbose", NULL, OPTION_FLAG, FIELD(llvm.verbose), "print where each function starts too"},
    {'s', "basenames", NULL, OPTION_FLAG, FIELD(base_names), "leave the folders out of paths"},
    {0, "relativenames", NULL, OPTION_FLAG, FIELD(relative_names),
     "leave the build folder out of paths"},
    {0, "print-source-context-lines", "N", OPTION_STRING, FIELD(context_lines),
     "print N lines of source around each line"},
    {0, "adjust-vma", "OFFSET", OPTION_STRING, FIELD(adjustment), "take this from each address"},
    {0, "debug-file-directory", "DIR", OPTION_STRINGS, FIELD(symbols.debug_dirs),
     "look for debug files here too; may be repeated"},
    {0, "dwp", "FILE", OPTION_STRING, FIELD(package), "look for split DWARF in this file's folder"},
    {0, "debuginfod", NULL, OPTION_FLAG_OFF, FIELD(symbols.no_downloads),
     "ask the servers of DEBUGINFOD_URLS (the default)"},
    {0, "no-debuginfod", NULL, OPTION_FLAG, FIELD(symbols.no_downloads), "download nothing"},
    {0, "filter-markup", NULL, OPTION_FLAG, FIELD(markup),
     "run 'symtool resolve' on standard input"},
    {0, "relative-address", NULL, OPTION_FLAG, FIELD(ignored),
     "has no effect, as for any ELF file"},
    {0, "default-arch", "NAME", OPTION_STRING, FIELD(ignored_value), "has no effect"},
    {'v', "version", NULL, OPTION_FLAG, FIELD(version), "print the version"},
    {0},
};

/* Other spellings, without their dashes. One that ends in = takes the word's value along. */
static const char *const aliases[][2] = {
    {"exe", "obj"},
    {"exe=", "obj="},
    {"e=", "obj="},
    {"f=", "functions="},
    {"print-address", "addresses"},
    {"inlining", "inlines"},
    {"inlining=true", "inlines"},
    {"inlining=false", "no-inlines"},
    {"demangle=true", "demangle"},
    {"demangle=false", "no-demangle"},
    {"fallback-debug-path", "debug-file-directory"},
    {"fallback-debug-path=", "debug-file-directory="},
    /* These have no effect here. */
    {"cache-size", "default-arch"},
    {"cache-size=", "default-arch="},
    {"dsym-hint", "default-arch"},
    {"dsym-hint=", "default-arch="},
    {"color=", "default-arch="},
    {"use-symbol-table=", "default-arch="},
    {"color", "relative-address"},
    {"dia", "relative-address"},
    {"untag-addresses", "relative-address"},
    {"no-untag-addresses", "relative-address"},
};

static bool is_long_option(const char *name)
{
    size_t length = strcspn(name, "=");
    for (const struct option_spec *spec = specs; spec->name; spec++)
        if (strlen(spec->name) == length && !memcmp(spec->name, name, length))
            return true;
    return !strcmp(name, "help");
}

/* LLVM's long options may have one dash or two. NULL when memory ran out. */
static char *respell(struct sym_arena *arena, char *word)
{
    if (*word != '-')
        return word;
    const char *name = word + 1 + (word[1] == '-'), *value = NULL;
    for (size_t i = 0; !value && i < SYM_COUNT(aliases); i++) {
        const char *alias = aliases[i][0];
        if (sym_ends_with(alias, "=") ? sym_starts_with(name, alias) : !strcmp(name, alias)) {
            value = name + strlen(alias);
            name = aliases[i][1];
        }
    }
    if (!value && !is_long_option(name))
        return word;
    char *spelled = sym_arena_alloc(arena, strlen(name) + strlen(word) + sizeof "--");
    if (spelled)
        stpcpy(stpcpy(stpcpy(spelled, "--"), name), value ?: "");
    return spelled;
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end = NULL;
    *number = text ? strtoull(text, &end, 0) : 0;
    return !end || !*end;
}

static int complete(const struct command *command, struct settings *settings)
{
    struct llvm_settings *llvm = &settings->llvm;
    uint64_t context_lines;
    if (!parse_number(settings->adjustment, &llvm->adjustment) ||
        !parse_number(settings->context_lines, &context_lines) || context_lines > INT32_MAX)
        return message_usage(command,
                             "--adjust-vma and --print-source-context-lines take a number");
    llvm->context_lines = (uint32_t)context_lines;
    if (!strcmp(settings->names, "none"))
        llvm->names = NAMES_NONE;
    else if (!strcmp(settings->names, "short"))
        llvm->names = NAMES_SHORT;
    else if (!*settings->names || !strcmp(settings->names, "linkage"))
        llvm->names = NAMES_LINKAGE;
    else
        return message_usage(command, "--functions takes linkage, short or none, not '%s'",
                             settings->names);
    llvm->style = (enum llvm_style)settings->style;
    llvm->paths = settings->base_names       ? PATH_BASE_NAME
                  : settings->relative_names ? PATH_RELATIVE
                                             : PATH_WHOLE;
    return STATUS_OK;
}

/* Clients pass folders that may not exist, and the original passes over those. */
static void keep_existing_folders(struct option_strings *folders)
{
    size_t kept = 0;
    for (size_t i = 0; i < folders->count; i++)
        if (!access(folders->items[i], X_OK))
            folders->items[kept++] = folders->items[i];
    folders->items[folders->count = kept] = NULL;
}

static int filter_markup(const struct option_strings *folders)
{
    const char *words[2 * OPTION_MAX_REPEATS + 2] = {resolve_command.name};
    int count = 1;
    for (size_t i = 0; i < folders->count; i++) {
        words[count++] = "--debug-dir";
        words[count++] = folders->items[i];
    }
    return resolve_command.run(&resolve_command, count, (char **)words);
}

static int serve(const struct command *command, struct sym_arena *arena, int argc, char **argv)
{
    bool is_addr2line = strstr(sym_base_name(argv[0]), "addr2line");
    struct settings settings = {
        .llvm = {.inlines = !is_addr2line, .demangle = !is_addr2line, .is_addr2line = is_addr2line},
        .style = is_addr2line ? STYLE_GNU : STYLE_LLVM,
        .names = is_addr2line ? "none" : "linkage",
    };
    char **requests =
        options_parse(command, argc, argv, (struct option_group[]){{specs, &settings}, {0}});
    if (settings.version) {
        printf("llvm-symbolizer (symtool %s), compatible with LLVM version 19\n", sym_version());
        return STATUS_OK;
    }
    struct option_strings *folders = &settings.symbols.debug_dirs;
    char *package = settings.package ? sym_arena_string(arena, settings.package) : NULL;
    if (package && folders->count < OPTION_MAX_REPEATS)
        folders->items[folders->count++] = dirname(package);
    keep_existing_folders(folders);
    if (settings.markup)
        return filter_markup(folders);
    struct standin standin;
    int status = complete(command, &settings) ?: standin_open(&standin, &settings.symbols);
    return status ?: standin_close(&standin, llvm_serve(&standin, &settings.llvm, requests));
}

static int run(const struct command *command, int argc, char **argv)
{
    standin_expand_arguments(&argc, &argv);
    struct sym_arena arena = {0};
    char **words = (char **)sym_arena_copy(&arena, argv, ((size_t)argc + 1) * sizeof *argv);
    for (int i = 1; words && i < argc; i++)
        if (!(words[i] = respell(&arena, argv[i])))
            words = NULL;
    int status = words ? serve(command, &arena, argc, words) : message_out_of_memory();
    sym_arena_free(&arena);
    return status;
}

const struct command llvm_symbolizer_command = {
    .name = "llvm-symbolizer",
    .summary = "Stand in for llvm-symbolizer",
    .usage = "[OPTION...] [REQUEST...]",
    .details =
        "Takes llvm-symbolizer's options and gives its answers. A request is\n"
        "[CODE|DATA] [ELF] ADDRESS. With none, each line of standard input is one. symtool\n"
        "does the same when it is started by a link named llvm-symbolizer or llvm-addr2line,\n"
        "as in PREFIX/libexec/symtool.\n\n"
        "Examples:\n"
        "  symtool llvm-symbolizer -e ./app 0x1234\n"
        "  ASAN_SYMBOLIZER_PATH=/usr/libexec/symtool/llvm-symbolizer ./app\n",
    .takes_prefixes = true,
    .run = run,
};
