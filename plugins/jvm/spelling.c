#include "spelling.h"

#include "serials.h"

#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define LAMBDA_CLASS "$$Lambda"

/* The strings are cut and rewritten in place. */
struct parts {
    char *package; /* its last component, or "" */
    char *owner;   /* the class, without its package */
    char *method;
    bool bridge, internal;
    struct sym_text name;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static bool cut_suffix(char *string, const char *suffix)
{
    bool found = sym_ends_with(string, suffix) && strlen(string) > strlen(suffix);
    if (found)
        string[strlen(string) - strlen(suffix)] = '\0';
    return found;
}

/* Ends the string where the marker begins. Returns what followed the marker, or NULL. */
static char *cut_at(char *string, const char *marker)
{
    char *found = strstr(string, marker);
    if (!found)
        return NULL;
    *found = '\0';
    return found + strlen(marker);
}

/* Cuts each "$1" from the end. */
static bool cut_numbers(char *string)
{
    bool cut = false;
    for (char *dollar; (dollar = strrchr(string, '$')) && is_digit(dollar[1]) &&
                       !dollar[1 + strspn(dollar + 1, DIGITS)];
         cut = true)
        *dollar = '\0';
    return cut;
}

static void add_part(struct sym_text *name, const char *part)
{
    if (*part && name->length)
        sym_text_add_char(name, '.');
    sym_text_add(name, part);
}

static void add_lambda(struct sym_text *name, const char *method)
{
    add_part(name, !strcmp(method, "new") ? "<init>" : method);
    add_part(name, "<lambda>");
}

/* A dollar between two names parts a nested class from its outer one. */
static void add_nested(struct sym_text *name, char *owner)
{
    for (char *at = owner; *at; at++)
        if (*at == '$' && at > owner && at[-1] != '$' && at[1] && at[1] != '$' && !is_digit(at[1]))
            *at = '.';
    add_part(name, owner);
}

/* ---- Java ---- */

static void spell_java(struct parts *parts)
{
    add_nested(&parts->name, parts->owner);
    char *method = parts->method;
    if (!sym_starts_with(method, "lambda$") || !cut_numbers(method)) {
        add_part(&parts->name, method);
        return;
    }
    /* A serialisable lambda has a hash after its method's name. JDK 8 calls a lambda's "null". */
    method += strlen("lambda");
    method += *method == '$';
    cut_at(method, "$");
    add_lambda(&parts->name, !strcmp(method, "static") ? "<clinit>"
                             : !strcmp(method, "null") ? ""
                                                       : method);
}

/* ---- Kotlin ---- */

static void spell_kotlin(struct parts *parts)
{
    char *method = parts->method;
    cut_suffix(parts->owner, "$DefaultImpls");
    if ((!strcmp(method, "invoke") || !strcmp(method, "invokeSuspend")) &&
        cut_numbers(parts->owner)) {
        add_nested(&parts->name, parts->owner);
        add_lambda(&parts->name, "");
        parts->internal |= parts->bridge;
        return;
    }
    add_nested(&parts->name, parts->owner);
    bool lambda = cut_at(method, "$lambda");
    parts->internal |= cut_suffix(method, "$default");
    cut_suffix(method, "$suspendImpl");
    cut_suffix(method, "-impl");
    if (lambda)
        add_lambda(&parts->name, method);
    else
        add_part(&parts->name, method);
}

/* ---- Scala ---- */

static const struct {
    const char *word;
    char sign;
} operators[] = {
    {"$plus", '+'},  {"$minus", '-'}, {"$times", '*'},   {"$div", '/'},     {"$bslash", '\\'},
    {"$eq", '='},    {"$less", '<'},  {"$greater", '>'}, {"$bang", '!'},    {"$qmark", '?'},
    {"$colon", ':'}, {"$hash", '#'},  {"$up", '^'},      {"$percent", '%'}, {"$amp", '&'},
    {"$bar", '|'},   {"$tilde", '~'}, {"$at", '@'},
};

/* The length of the code for one character at the start of the string, or 0. */
static size_t match_operator(const char *string, uint32_t *character)
{
    for (size_t i = 0; *string == '$' && i < SYM_COUNT(operators); i++) {
        size_t length = strlen(operators[i].word);
        *character = (uint32_t)operators[i].sign;
        /* "$update" is a name, but a hyphen is common in the middle of a quoted one. */
        if (!strncmp(string, operators[i].word, length) &&
            (!is_lower(string[length]) || *character == '-'))
            return length;
    }
    if (!sym_starts_with(string, "$u") || strspn(string + 2, HEX_DIGITS) < 4)
        return 0;
    char digits[] = {string[2], string[3], string[4], string[5], '\0'};
    *character = (uint32_t)strtoul(digits, NULL, 16);
    return 6;
}

static void decode_operators(char *string)
{
    char *to = string;
    for (const char *from = string; *from;) {
        uint32_t character;
        size_t length = match_operator(from, &character);
        if (!length) {
            *to++ = *from++;
            continue;
        }
        char encoded[5];
        struct sym_text text = sym_text_in(encoded, sizeof encoded);
        sym_text_add_code_point(&text, character);
        to = mempcpy(to, encoded, text.length);
        from += length;
    }
    *to = '\0';
}

/* "put$mcI$sp" is put, specialised for Int. */
static bool cut_specialisation(char *string)
{
    if (!cut_suffix(string, "$sp"))
        return false;
    char *types = strrchr(string, '$');
    if (types && types[1] == 'm')
        *types = '\0';
    return true;
}

/* A private member that another class uses has its owner's full name and "$$" in front. */
static char *cut_qualifier(char *member)
{
    for (char *mark = member; *member != '$' && (mark = strstr(mark, "$$")) && mark[2]; mark += 2)
        if (!sym_starts_with(mark, "$$anonfun"))
            member = mark + 2;
    return member;
}

static bool skip_prefix(char **string, const char *prefix)
{
    bool found = sym_starts_with(*string, prefix) && (*string)[strlen(prefix)];
    *string += found ? strlen(prefix) : 0;
    return found;
}

static void add_scala_owner(struct parts *parts)
{
    char *owner = parts->owner;
    cut_specialisation(owner);
    cut_suffix(owner, "$class");
    cut_suffix(owner, "$");
    /* Definitions outside any class go into an object named after their package or file. */
    bool top_level = cut_suffix(owner, "$package") || !strcmp(owner, "package");
    if (top_level && *parts->package) {
        add_part(&parts->name, parts->package);
        return;
    }
    char *rest = NULL;
    for (char *word = strtok_r(owner, "$", &rest); word; word = strtok_r(NULL, "$", &rest)) {
        if (!strcmp(word, "package") && !parts->name.length && *parts->package)
            add_part(&parts->name, parts->package);
        else if (word[strspn(word, DIGITS)])
            add_part(&parts->name, !strcmp(word, "anon") ? "<anon>" : word);
    }
}

/* Returns whether the compiler made the member, to pass a call on. */
static bool add_scala_member(struct parts *parts, char *member)
{
    member = cut_qualifier(member);
    cut_specialisation(member);
    char *argument = cut_at(member, "$default$"), *set = cut_at(member, "$_setter_$");
    bool lazy = cut_at(member, "$lzycompute") || cut_at(member, "$lzyINIT");
    if (set)
        member = cut_qualifier(set);
    /* The body of an App is moved out of its constructor. */
    bool constructs = sym_starts_with(member, "$init$") ||
                      sym_starts_with(member, "$lessinit$greater") ||
                      sym_starts_with(member, "delayedEndpoint$");
    /* A trait's method is reached through a static one that ends in a dollar. */
    bool forwards = !constructs && cut_suffix(member, "$");
    forwards |= skip_prefix(&member, "super$") || skip_prefix(&member, "protected$") ||
                !strcmp(member, "$outer");
    cut_at(member, "$extension");
    cut_numbers(member);
    cut_specialisation(member);
    decode_operators(member);
    add_part(&parts->name, constructs || !strcmp(member, "new") ? "<init>" : member);
    if (lazy)
        sym_text_add(&parts->name, " (lazy init)");
    if (argument)
        sym_text_printf(&parts->name, " (default %.*s)", (int)strspn(argument, DIGITS), argument);
    return forwards;
}

/* `host` is what follows "$anonfun": the method that holds the lambda, if any, and numbers. */
static void add_scala_lambda(struct parts *parts, char *host)
{
    cut_at(host, "$$anon");
    host += *host == '$';
    while (skip_prefix(&host, "$nestedInanonfun$") || skip_prefix(&host, "$nestedIn"))
        continue;
    if (host[strspn(host, DIGITS "$")])
        add_scala_member(parts, host);
    add_part(&parts->name, "<lambda>");
}

static bool is_lambda_body(const char *method)
{
    static const char *const bodies[] = {"apply", "applyOrElse"};
    size_t length = strcspn(method, "$");
    for (size_t i = 0; i < SYM_COUNT(bodies); i++)
        if (length == strlen(bodies[i]) && sym_starts_with(method, bodies[i]))
            return true;
    return false;
}

/* A lambda is a class Owner$$anonfun$method$1 in Scala 2.11, and a partial function is one in every
 * version. Otherwise it is a method: $anonfun$method$1, or in Scala 3 method$$anonfun$1. */
static void spell_scala(struct parts *parts)
{
    char *method = cut_qualifier(parts->method), *class_host = cut_at(parts->owner, "$$anonfun");
    decode_operators(parts->owner);
    add_scala_owner(parts);
    bool is_proxy = class_host && cut_at(class_host, "$<proxy>");
    if (class_host)
        add_scala_lambda(parts, class_host);
    if (is_proxy)
        add_part(&parts->name, "<proxy>");
    parts->internal |= (cut_at(method, "$adapted") != NULL) | parts->bridge;
    char *host = cut_at(method, "$anonfun");
    if (!host) {
        if (!class_host || is_proxy || !is_lambda_body(method))
            parts->internal |= add_scala_member(parts, method);
        return;
    }
    if (*method) {
        cut_suffix(method, "$");
        add_scala_member(parts, method);
    }
    bool is_named = !*method && !(class_host && is_lambda_body(host + (*host == '$')));
    add_scala_lambda(parts, is_named ? host : host + strlen(host));
}

/* ---- Telling the language ---- */

static bool looks_like_scala(const char *class_name, const char *method)
{
    static const char *const marks[] = {"$anonfun", "$$anon$",    "$lzycompute", "$lzyINIT",
                                        "$adapted", "$extension", "$default$"};
    for (size_t i = 0; i < SYM_COUNT(marks); i++)
        if (strstr(class_name, marks[i]) || strstr(method, marks[i]))
            return true;
    uint32_t character;
    for (const char *at = method; *at; at++)
        if (match_operator(at, &character))
            return true;
    return sym_starts_with(class_name, "scala.") || sym_ends_with(class_name, "$") ||
           strstr(class_name, "$" LAMBDA_CLASS) || sym_ends_with(class_name, "$class") ||
           sym_ends_with(class_name, "$sp") || sym_ends_with(method, "$sp") ||
           (sym_ends_with(method, "$") && method[0] != '$') || !strcmp(method, "$init$");
}

static bool looks_like_kotlin(const char *class_name, const char *method)
{
    return sym_starts_with(class_name, "kotlin.") || sym_starts_with(class_name, "kotlinx.") ||
           sym_ends_with(class_name, "Kt") || strstr(class_name, "Kt$") ||
           strstr(method, "$lambda") || sym_ends_with(method, "$suspendImpl") ||
           !strcmp(method, "invokeSuspend");
}

struct language {
    const char *name, *extensions[2];
    bool (*shows_in)(const char *class_name, const char *method);
    void (*spell)(struct parts *parts);
};

static const struct language java = {.name = "java", .spell = spell_java};
static const struct language languages[] = {
    {"scala", {".scala", ".sc"}, looks_like_scala, spell_scala},
    {"kotlin", {".kt", ".kts"}, looks_like_kotlin, spell_kotlin},
};

static const struct language *language_of(const char *class_name, const char *method,
                                          const char *file)
{
    for (size_t i = 0; i < SYM_COUNT(languages); i++) {
        const struct language *language = &languages[i];
        if (file && *file ? sym_ends_with(file, language->extensions[0]) ||
                                sym_ends_with(file, language->extensions[1])
                          : language->shows_in(class_name, method))
            return language;
    }
    return &java;
}

size_t spelling_host_length(const char *class_name)
{
    const char *mark = strstr(class_name, LAMBDA_CLASS);
    return mark && !is_lower(mark[strlen(LAMBDA_CLASS)]) ? (size_t)(mark - class_name) : 0;
}

/* A hidden class's name ends in its address or hash, and a lambda's has a serial number too. */
static bool cut_instance(char *class_name)
{
    char *mark = class_name + strlen(class_name);
    while (mark > class_name && !strchr("+/.", mark[-1]))
        mark--;
    const char *digits = mark + (sym_starts_with(mark, "0x") ? 2 : 0);
    bool hidden = mark > class_name && is_digit(*mark) && !digits[strspn(digits, HEX_DIGITS)];
    if (hidden)
        mark[-1] = '\0';
    if (spelling_host_length(class_name))
        cut_numbers(class_name);
    return hidden;
}

void spell_method(const char *class_name, const char *method, const char *file, bool bridge,
                  struct spelling *spelling)
{
    char owner[MAX_JVM_NAME], member[MAX_JVM_NAME];
    struct sym_text text = sym_text_in(owner, sizeof owner);
    sym_text_add(&text, class_name);
    text = sym_text_in(member, sizeof member);
    sym_text_add(&text, method);
    bool hidden = cut_instance(owner);
    for (char *slash = owner; (slash = strchr(slash, '/'));)
        *slash = '.';
    serials_cut_from_class(owner);
    serials_cut_from_method(member);
    text = sym_text_in(spelling->raw, sizeof spelling->raw);
    sym_text_printf(&text, "%s.%s", owner, member);

    const struct language *language = language_of(owner, member, file);
    size_t host_length = spelling_host_length(owner);
    struct parts parts = {.package = owner + strlen(owner),
                          .owner = owner,
                          .method = member,
                          .bridge = bridge,
                          .internal = hidden || host_length ||
                                      sym_starts_with(owner, "java.lang.invoke.LambdaForm$"),
                          .name = sym_text_in(spelling->name, sizeof spelling->name)};
    if (host_length)
        memcpy(owner + host_length, "$<proxy>", sizeof LAMBDA_CLASS - 1);
    char *dot = strrchr(owner, '.');
    if (dot) {
        *dot = '\0';
        parts.owner = dot + 1;
        dot = strrchr(owner, '.');
        parts.package = dot ? dot + 1 : owner;
    }
    language->spell(&parts);
    spelling->language = language->name;
    spelling->internal = parts.internal;
}

struct sym_function spelling_function(const struct spelling *spelling, const char *file,
                                      uint32_t kind)
{
    return (struct sym_function){.size = sizeof(struct sym_function),
                                 .name = spelling->name,
                                 .raw = spelling->raw,
                                 .file = file,
                                 .language = spelling->language,
                                 .kind = kind,
                                 .flags = spelling->internal ? SYM_FRAME_INTERNAL : 0};
}
