#include "tracker/services.h"

#include <ctype.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <stdlib.h>

#define MOST_WORDS 4096

/* How a launcher reads its options. Lists are of words with a space after each. */
struct launcher {
    const char *programs; /* which a version may follow */
    const char *suffixes; /* of scripts, which a name goes without */
    /* Letters, of which one word may hold several. NULL if every option is a whole word. */
    const char *ending_letters;   /* there is no script: the program is inline, say */
    const char *valued_letters;   /* the rest of the word, or else the next word, is a value */
    const char *attached_letters; /* the rest of the word is a value */
    const char *naming_letters;   /* the value is the script or the module */
    const char *ending_words, *valued_words, *naming_words;
    bool lists_all_words; /* so any other option has no value */
    bool needs_suffix;
};

static const struct launcher launchers[] = {
    {"python pypy platform-python ", ".py .pyc .pyz .pex ", "c", "WX", "", "m",
     .valued_words = "--check-hash-based-pycs ", .lists_all_words = true},
    {"java ", ".jar .war .java ",
     .valued_words = "-cp -classpath --class-path -p --module-path --upgrade-module-path "
                     "--add-modules --limit-modules --add-opens --add-exports --add-reads "
                     "--patch-module --enable-native-access --source ",
     .naming_words = "-jar -m --module ", .lists_all_words = true},
    {"dotnet ", ".dll .exe ",
     .valued_words = "--runtimeconfig --depsfile --additionalprobingpath --additional-deps "
                     "--fx-version --roll-forward ",
     .needs_suffix = true},
    {"node nodejs ", ".js .mjs .cjs .ts .mts .cts ", "ep", "rC", "", "", "--eval --print ",
     "--require --import --loader --experimental-loader --conditions --title --env-file "},
    {"ruby ", ".rb ", "e", "rICE", ":Fix", ""},
    {"php ", ".php .phar ", "aBERrS", "cdtz", "", "f",
     "--run --server --process-begin --process-code --process-end ", .naming_words = "--file "},
    {"perl ", ".pl ", "eE", "I", ":CDFMimx", ""},
};

static bool lists(const char *list, const char *word, size_t length)
{
    for (; list && *list; list += strcspn(list, " ") + 1)
        if (strcspn(list, " ") == length && !memcmp(list, word, length))
            return true;
    return false;
}

/* As in "python3.13t" and "php8.2". */
static const struct launcher *launcher_of(const char *path)
{
    const char *program = sym_base_name(path);
    for (size_t i = 0; i < SYM_COUNT(launchers); i++)
        if (lists(launchers[i].programs, program, strcspn(program, "0123456789")))
            return &launchers[i];
    return NULL;
}

/* Where the script's suffix begins, or NULL. */
static char *suffix_of(const struct launcher *launcher, const char *path)
{
    char *dot = strrchr(path, '.');
    return dot && lists(launcher->suffixes, dot, strlen(dot)) ? dot : NULL;
}

/* "shop-1.4.2" is the same service as "shop-1.5.0-SNAPSHOT". */
static void drop_version(char *name)
{
    for (char *dash = name; *dash && (dash = strchr(dash + 1, '-'));)
        if (isdigit((unsigned char)dash[1]) && dash[1 + strspn(dash + 1, "0123456789")] == '.') {
            *dash = '\0';
            return;
        }
}

static bool name_script(const struct launcher *launcher, char *path, char *name)
{
    if (!strcmp(path, "-") || sym_starts_with(path, "/dev/fd/") || !strcmp(path, "/dev/stdin"))
        return false;
    char *suffix = suffix_of(launcher, path);
    if (suffix)
        *suffix = '\0';
    if (sym_ends_with(path, "/__main__"))
        *strrchr(path, '/') = '\0';
    for (size_t length = strlen(path); length && path[length - 1] == '/';)
        path[--length] = '\0';
    snprintf(name, SERVICE_NAME_SIZE, "%s", sym_base_name(path));
    drop_version(name);
    return *name && *name != '.';
}

/* What the next word is. */
enum expectation {
    EXPECT_SCRIPT, /* unless it is an option */
    EXPECT_SCRIPT_OR_VALUE,
    EXPECT_VALUE,
    EXPECT_NAME,
    EXPECT_NOTHING,
};

/* These two set `value` if the option's own word holds the name. */
static enum expectation read_letters(const struct launcher *launcher, char *letters, char **value)
{
    for (; *letters && !strchr(launcher->attached_letters, *letters); letters++) {
        if (strchr(launcher->ending_letters, *letters))
            return EXPECT_NOTHING;
        if (strchr(launcher->valued_letters, *letters))
            return letters[1] ? EXPECT_SCRIPT : EXPECT_VALUE;
        if (strchr(launcher->naming_letters, *letters)) {
            *value = letters[1] ? letters + 1 : NULL;
            return EXPECT_NAME;
        }
    }
    return EXPECT_SCRIPT;
}

static enum expectation read_option(const struct launcher *launcher, char *word, char **value)
{
    if (word[1] != '-' && launcher->ending_letters)
        return read_letters(launcher, word + 1, value);
    size_t length = strcspn(word, "=");
    if (lists(launcher->ending_words, word, length))
        return EXPECT_NOTHING;
    if (lists(launcher->naming_words, word, length)) {
        *value = word[length] ? word + length + 1 : NULL;
        return EXPECT_NAME;
    }
    if (!word[length] && lists(launcher->valued_words, word, length))
        return EXPECT_VALUE;
    return word[length] || launcher->lists_all_words ? EXPECT_SCRIPT : EXPECT_SCRIPT_OR_VALUE;
}

bool service_of_command_line(FILE *words, char name[static SERVICE_NAME_SIZE])
{
    char *word = NULL, *script = NULL;
    size_t size = 0;
    const struct launcher *launcher =
        getdelim(&word, &size, '\0', words) > 0 ? launcher_of(word) : NULL;
    enum expectation next = launcher ? EXPECT_SCRIPT : EXPECT_NOTHING;
    /* A file of options may hold the main class, and the words after it are then arguments. */
    bool follows_file = false;
    for (size_t i = 0; i < MOST_WORDS && next != EXPECT_NOTHING && !script &&
                       getdelim(&word, &size, '\0', words) > 0;
         i++) {
        if (next == EXPECT_VALUE || (launcher->needs_suffix && !strcmp(word, "exec"))) {
            next = EXPECT_SCRIPT;
        } else if (*word == '@') {
            follows_file = true;
        } else if (next != EXPECT_NAME && word[0] == '-' && word[1]) {
            next = read_option(launcher, word, &script);
        } else {
            bool is_sure = next != EXPECT_SCRIPT_OR_VALUE && !launcher->needs_suffix;
            script = is_sure || suffix_of(launcher, word) ? word : NULL;
            next = EXPECT_NOTHING;
        }
    }
    bool found = script && (!follows_file || suffix_of(launcher, script)) &&
                 name_script(launcher, script, name);
    free(word);
    return found;
}

bool service_of_environment(FILE *variables, char name[static SERVICE_NAME_SIZE])
{
    static const char key[] = "OTEL_SERVICE_NAME=";
    char *variable = NULL;
    size_t size = 0;
    *name = '\0';
    for (size_t i = 0; i < MOST_WORDS && !*name && getdelim(&variable, &size, '\0', variables) > 0;
         i++)
        if (sym_starts_with(variable, key))
            snprintf(name, SERVICE_NAME_SIZE, "%s", variable + strlen(key));
    free(variable);
    return *name;
}
