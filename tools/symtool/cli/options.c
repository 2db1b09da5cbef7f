#include "cli/options.h"

#include "cli/messages.h"

#include <getopt.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <stdlib.h>

#define MAX_OPTIONS 96
#define FIRST_LONG_KEY 256
#define MAX_SECONDS 1e9

/* The groups, as getopt_long() wants them. */
struct parser {
    struct option longs[MAX_OPTIONS + 2];
    char letters[2 * MAX_OPTIONS + 4];
    const struct option_spec *specs[MAX_OPTIONS];
    void *fields[MAX_OPTIONS];
    bool given[MAX_OPTIONS];
    int count;
};

static void prepare(struct parser *parser, const struct command *command,
                    const struct option_group *groups)
{
    struct sym_text letters = sym_text_in(parser->letters, sizeof parser->letters);
    sym_text_add(&letters, command->runs_program ? "+:h" : ":h");
    for (; groups->specs; groups++) {
        for (const struct option_spec *spec = groups->specs;
             spec->name && parser->count < MAX_OPTIONS; spec++) {
            int index = parser->count++;
            bool is_optional = spec->type == OPTION_OPTIONAL;
            bool takes_value =
                spec->type != OPTION_FLAG && spec->type != OPTION_FLAG_OFF && !is_optional;
            parser->specs[index] = spec;
            parser->fields[index] = (char *)groups->values + spec->offset;
            parser->longs[index] =
                (struct option){spec->name, is_optional ? optional_argument : takes_value, NULL,
                                spec->letter ? (int)spec->letter : FIRST_LONG_KEY + index};
            if (spec->letter)
                sym_text_printf(&letters, "%c%s", (int)spec->letter, takes_value ? ":" : "");
        }
    }
    parser->longs[parser->count] = (struct option){"help", no_argument, NULL, 'h'};
}

static void print_option(const struct option_spec *spec)
{
    enum { HELP_COLUMN = 28 };
    int width = spec->letter ? printf("  -%c, ", (int)spec->letter) : printf("      ");
    width += printf("--%s", spec->name);
    if (spec->argument)
        width += printf(" %s", spec->argument);
    if (width > HELP_COLUMN - 2) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", spec->help);
}

static void print_help(const struct command *command, const struct parser *parser)
{
    printf("Usage: symtool %s %s\n\n%s\n\nOptions:\n", command->name, command->usage,
           command->summary);
    for (int i = 0; i < parser->count; i++)
        print_option(parser->specs[i]);
    print_option(&(struct option_spec){'h', "help", .help = "print this help"});
    if (command->details)
        printf("\n%s%s", command->details, sym_ends_with(command->details, "\n") ? "" : "\n");
}

static bool parse_choice(const char *choices, const char *word, int *field)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && !memcmp(choices, word, length)) {
            *field = index;
            return true;
        }
        choices += length + (choices[length] == '|');
    }
    return false;
}

bool options_parse_seconds(const char *text, double *field)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    char *unit;
    double number = strtod(text, &unit);
    for (size_t i = 0; i < SYM_COUNT(units); i++) {
        double seconds = number * units[i].seconds;
        if (!strcmp(unit, units[i].name) && seconds > 0 && seconds <= MAX_SECONDS) {
            *field = seconds;
            return true;
        }
    }
    return false;
}

/* Returns NULL, or what the value should have been. */
static const char *set_field(const struct option_spec *spec, void *field, const char *value)
{
    char *end;
    switch (spec->type) {
    case OPTION_FLAG:
    case OPTION_FLAG_OFF:
        *(bool *)field = spec->type == OPTION_FLAG;
        return NULL;
    case OPTION_OPTIONAL:
        *(const char **)field = value;
        return NULL;
    case OPTION_STRING:
        *(const char **)field = value;
        return *value ? NULL : spec->argument;
    case OPTION_STRINGS: {
        struct option_strings *strings = field;
        if (strings->count == OPTION_MAX_REPEATS)
            return "fewer repeats";
        strings->items[strings->count++] = value;
        return *value ? NULL : spec->argument;
    }
    case OPTION_NUMBER: {
        long long number = strtoll(value, &end, 10);
        if (*end || number <= 0 || number > INT32_MAX)
            return "a whole number above zero";
        *(int32_t *)field = (int32_t)number;
        return NULL;
    }
    case OPTION_SECONDS:
        return options_parse_seconds(value, field)
                   ? NULL
                   : "seconds above zero, or a time such as 5m or 2h";
    case OPTION_CHOICE:
        return parse_choice(spec->argument, value, field) ? NULL : spec->argument;
    }
    return NULL;
}

static int find_key(const struct parser *parser, int key)
{
    for (int i = 0; i < parser->count; i++)
        if (parser->longs[i].val == key)
            return i;
    return -1;
}

static int reject(const struct command *command, const struct parser *parser, const char *word)
{
    int index = find_key(parser, optopt);
    if (index >= 0) {
        const struct option_spec *spec = parser->specs[index];
        return message_usage(command, "--%s takes %s", spec->name,
                             spec->argument ? spec->argument : "no value");
    }
    if (optopt)
        return message_usage(command, "unknown option '-%c'", optopt);
    return message_usage(command, "unknown option '%s'", word);
}

/* getopt_long() accepts any prefix that is unique today, and which the next new option would make
 * ambiguous. Returns the word that it has just read, if that was such a prefix of `name`. */
static const char *abbreviation(char **argv, const char *name)
{
    const char *word = argv[optind - (optarg == argv[optind - 1] ? 2 : 1)];
    return strcspn(word + 2, "=") < strlen(name) ? word : NULL;
}

/* Of other options the last one wins. For these, that would drop a target without a word. */
static bool names_a_target(const struct option_spec *spec)
{
    static const char *const names[] = {"pid", "cgroup", "target",  "core",
                                        "exe", "maps",   "perf-map"};
    for (size_t i = 0; i < SYM_COUNT(names); i++)
        if (!strcmp(spec->name, names[i]))
            return spec->type != OPTION_STRINGS;
    return false;
}

char **options_parse(const struct command *command, int argc, char **argv,
                     const struct option_group *groups)
{
    struct parser parser = {0};
    prepare(&parser, command, groups);
    optind = 0;
    for (;;) {
        int spelled = -1, key = getopt_long(argc, argv, parser.letters, parser.longs, &spelled);
        if (key == -1)
            return argv + optind;
        const char *word = spelled < 0 ? NULL : abbreviation(argv, parser.longs[spelled].name);
        if (word && !command->takes_prefixes)
            exit(message_usage(command, "unknown option '%s'; did you mean --%s?", word,
                               parser.longs[spelled].name));
        if (key == 'h') {
            print_help(command, &parser);
            exit(STATUS_OK);
        }
        int index = find_key(&parser, key);
        if (index < 0)
            exit(reject(command, &parser, argv[optind - 1]));
        const struct option_spec *spec = parser.specs[index];
        if (parser.given[index] && names_a_target(spec) && !command->takes_prefixes)
            exit(message_usage(command, "--%s can be given only once", spec->name));
        parser.given[index] = true;
        const char *value = optarg ? optarg : "";
        const char *wanted = set_field(spec, parser.fields[index], value);
        if (wanted)
            exit(message_usage(command, "--%s takes %s, not '%s'", spec->name, wanted, value));
    }
}
