/* Lua 5.4, as a plugin that needs only libsym's installed headers:
 *
 *     cc -shared -fPIC -fvisibility=hidden -O2 *.c $(pkg-config --cflags libsym) -o lua.so
 *     symtool dump -p PID --plugin ./lua.so
 *
 * How its stacks work
 *
 * Each coroutine, and the main program, is a *state*, which points to a list of calls, innermost
 * first. A call is of a C function or of a closure, whose *proto* has the code, the file and the
 * lines. Functions have no names: like Lua's own traceback, the plugin finds in the caller's code
 * which variable or field was called.
 *
 * On the machine's stack, Lua shows only as calls of luaV_execute. One runs Lua functions until
 * they call C, and C calls a new one. A coroutine runs on its resumer's stack. When it yields, its
 * machine frames are dropped but its list stays, so after a resume its outer calls have none.
 *
 * No global leads to a state. But each luaV_execute keeps its state and its current call in
 * registers, and those tell both which lists are this thread's and where their calls belong.
 */
#include "functions.h"

#include <libsym/kit/text.h>

#define FIRST_RELEASE 4 /* of 5.4, with this layout */
#define SECTION_MAX (16 << 20)
#define EXECUTE_MAX (128 << 10) /* bytes of code */

static int probe(void *plugin, uint32_t object)
{
    const struct sym_host *host = plugin;
    struct sym_symbol symbol;
    return !host->find_export(host->context, object, "lua_newuserdatauv", &symbol);
}

static bool read_version(const struct sym_host *host, struct binary *binary)
{
    const char *prefix = "$LuaVersion: Lua ";
    struct sym_symbol ident;
    char text[32] = "";
    if (host->find_export(host->context, binary->object, "lua_ident", &ident) ||
        host->read_module(host->context, binary->object, ident.address, text, sizeof text - 1) ||
        !sym_starts_with(text, prefix))
        return false;
    const char *version = text + strlen(prefix);
    memcpy(binary->version, version, strspn(version, "0123456789."));
    return sym_starts_with(version, "5.4.") && strtol(version + 4, NULL, 10) >= FIRST_RELEASE;
}

/* Whether `words` begin with one address for each opcode, all in one function, and no more. */
static bool is_dispatch_table(const struct sym_host *host, uint32_t object, const uint64_t *words,
                              struct sym_symbol *function)
{
    if (words[OPCODE_COUNT - 1] - words[0] + EXECUTE_MAX > 2 * EXECUTE_MAX ||
        host->function_at(host->context, object, words[0], function))
        return false;
    size_t count = 0;
    while (count <= OPCODE_COUNT && words[count] - function->address < function->length)
        count++;
    return count == OPCODE_COUNT && words[-1] - function->address >= function->length;
}

/* In a stripped binary, luaV_execute is the function into which its table of opcodes points. */
static int search_section(const struct runtime *runtime, const struct sym_mapped_module *module,
                          const char *name, struct sym_symbol *function)
{
    const struct sym_host *host = runtime->host;
    struct sym_symbol section;
    if (host->find_section(host->context, module->object, name, &section) ||
        section.length > SECTION_MAX)
        return SYM_ENOENT;
    size_t count = section.length / 8;
    uint64_t *words = calloc(count + 2, 8); /* with a zero at each end */
    if (!words)
        return SYM_ENOMEM;
    int error = read_stable(runtime, module->bias + section.address, words + 1, count * 8)
                    ? SYM_ENOENT
                    : SYM_EFAULT;
    bool relocated = !module->bias;
    for (size_t i = 1; i <= count; i++) {
        relocated |= words[i] >= module->start && words[i] < module->end;
        words[i] -= module->bias;
    }
    for (size_t i = 1; error == SYM_ENOENT && i + OPCODE_COUNT <= count + 1; i++)
        if (is_dispatch_table(host, module->object, words + i, function))
            error = 0;
    free(words);
    return error == SYM_ENOENT && !relocated ? SYM_EAGAIN : error;
}

static int find_functions(struct runtime *runtime, const struct sym_mapped_module *module)
{
    const struct sym_host *host = runtime->host;
    struct sym_symbol execute, resume;
    int error = host->find_symbol(host->context, module->object, "luaV_execute", &execute);
    if (error == SYM_ENOENT)
        error =
            search_section(runtime, module, module->bias ? ".data.rel.ro" : ".rodata", &execute);
    if (error || (error = host->find_export(host->context, module->object, "lua_resume", &resume)))
        return error;
    runtime->binary.execute = (struct extent){module->bias + execute.address, execute.length};
    runtime->binary.resume = (struct extent){module->bias + resume.address, resume.length};
    runtime->binary.supported = true;
    return 0;
}

static int attach(void *plugin, sym_process *process, const struct sym_mapped_module *module,
                  void **attached)
{
    struct runtime found = {.host = plugin, .process = process, .binary.object = module->object};
    int error = read_version(found.host, &found.binary) ? find_functions(&found, module) : 0;
    if (error && error != SYM_ENOENT)
        return error;
    if (!(*attached = malloc(sizeof found)))
        return SYM_ENOMEM;
    memcpy(*attached, &found, sizeof found);
    return 0;
}

static int fork_runtime(void *attached, sym_process *process, void **child)
{
    const struct runtime *parent = attached;
    struct runtime *runtime = *child = malloc(sizeof *runtime);
    if (!runtime)
        return SYM_ENOMEM;
    *runtime = (struct runtime){.host = parent->host, .process = process, .binary = parent->binary};
    return 0;
}

static void trim(void *attached)
{
    struct runtime *runtime = attached;
    functions_forget(runtime);
    sym_map_free(&runtime->machinery);
}

static void detach(void *attached)
{
    struct runtime *runtime = attached;
    trim(runtime);
    free(runtime->states.items);
    free(runtime->calls.items);
    free(runtime->holders.items);
    free(runtime);
}

static void status(void *attached, struct sym_runtime *answer)
{
    const struct binary *binary = &((const struct runtime *)attached)->binary;
    answer->version = binary->version[0] ? binary->version : NULL;
    if (binary->supported)
        return;
    answer->state = SYM_RUNTIME_UNSUPPORTED;
    answer->remedy = "Use Lua 5.4.4 or a later 5.4, built with its jump table or with symbols.";
}

static const struct sym_plugin hooks = {
    .size = sizeof hooks,
    .abi = SYM_PLUGIN_ABI,
    .name = "lua",
    .probe = probe,
    .attach = attach,
    .fork = fork_runtime,
    .detach = detach,
    .status = status,
    .walk = runtime_walk,
    .capture_plan = runtime_capture_plan,
    .trim = trim,
};

SYM_PLUGIN_ENTRY(lua, hooks)
