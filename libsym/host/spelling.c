#include "host/spelling.h"

#include <libsym/kit/text.h>

/* The tags that JavaScript engines put before names in a perf map. */
static const struct {
    const char *tag;
    uint32_t kind, flags;
} script_tags[] = {
    {"JS:", SYM_KIND_JIT, 0},
    {"LazyCompile:", SYM_KIND_JIT, 0},
    {"Function:", SYM_KIND_JIT, 0},
    {"Script:", SYM_KIND_JIT, 0},
    {"Eval:", SYM_KIND_JIT, 0},
    {"InterpretedFunction:", SYM_KIND_INTERPRETED, 0},
    {"RegExp:", SYM_KIND_STUB, 0},
    {"RegExp.>", SYM_KIND_STUB, 0},
    {"Builtin:", SYM_KIND_STUB, SYM_FRAME_INTERNAL},
    {"BytecodeHandler:", SYM_KIND_STUB, SYM_FRAME_INTERNAL},
    {"Handler:", SYM_KIND_STUB, SYM_FRAME_INTERNAL},
    {"Stub:", SYM_KIND_STUB, SYM_FRAME_INTERNAL},
};

/* Splits "*name file:line:column", whose first character is the tier. The line is where the
 * function begins, not where it is running, so it is dropped. */
static void split_script_name(char *text, struct sym_function *function)
{
    if (*text == '~')
        function->kind = SYM_KIND_INTERPRETED;
    text += strspn(text, "*~^+'");
    char *file = strstr(text, " /");
    if (!file)
        file = strstr(text, " file:");
    if (!file)
        file = strrchr(text, ' ');
    if (file) {
        *file++ = '\0';
        for (char *colon; (colon = strrchr(file, ':')) && colon[1] &&
                          !colon[1 + strspn(colon + 1, "0123456789")];)
            *colon = '\0';
        if (!function->file)
            function->file = file;
    }
    function->name = *text ? text : "<anonymous>";
}

static bool spell_script(const char *name, char buffer[MAX_JIT_NAME], struct sym_function *function)
{
    for (size_t i = 0; i < SYM_COUNT(script_tags); i++) {
        size_t length = strlen(script_tags[i].tag);
        if (strncmp(name, script_tags[i].tag, length) != 0 || name[length] == ':')
            continue;
        function->language = language_tags[LANGUAGE_JAVASCRIPT].name;
        function->kind = script_tags[i].kind;
        function->flags = script_tags[i].flags;
        if (function->kind != SYM_KIND_STUB) {
            snprintf(buffer, MAX_JIT_NAME, "%s", name + length);
            split_script_name(buffer, function);
        }
        return true;
    }
    return false;
}

static bool holds(const sym_process *process, const struct plugin *plugin)
{
    for (size_t i = 0; process && i < process->runtimes.count; i++)
        if (process->runtimes.items[i].plugin == plugin)
            return true;
    return false;
}

static int ask_plugins(const sym_context *context, const sym_process *process, bool present,
                       const struct sym_function *function, uint32_t *object)
{
    int error = SYM_ENOENT;
    for (size_t i = 0; error == SYM_ENOENT && i < context->plugin_count; i++) {
        const struct plugin *plugin = &context->plugins[i];
        if (plugin->hooks.spell && holds(process, plugin) == present)
            error =
                plugin->hooks.spell(plugin->state, function->raw, function->file, present, object);
    }
    return error;
}

int spell_name(sym_context *context, const sym_process *process, const char *name, const char *file,
               uint32_t kind, uint32_t *object)
{
    struct sym_function function = {.name = name, .raw = name, .file = file, .kind = kind};
    char buffer[MAX_JIT_NAME];
    if (spell_script(name, buffer, &function))
        return functions_intern(&context->functions, &function, object);
    int error = ask_plugins(context, process, true, &function, object);
    if (error == SYM_ENOENT)
        error = ask_plugins(context, process, false, &function, object);
    if (error != SYM_ENOENT)
        return error;
    enum language language = demangle(name, buffer, sizeof buffer);
    function.language = language_tags[language].name;
    if (language != LANGUAGE_NATIVE && !(context->flags & SYM_CONTEXT_NO_DEMANGLE))
        function.name = buffer;
    return functions_intern(&context->functions, &function, object);
}
