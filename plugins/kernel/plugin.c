/* Kernel frames.
 *
 * The kernel unwinds its own stacks, so there is only naming to do. kallsyms lists the functions of
 * the image, of modules and of eBPF programs at their addresses of this boot. The image never
 * changes, but the others come and go, so an address outside the image may cause the list to be
 * read again. Where vmlinux is at hand, the image's frames are that ELF module's, with lines.
 * So are those of a module whose file lies near vmlinux.
 *
 * Without vmlinux, and with the privilege, the running kernel is asked for each name instead.
 *
 * Settings: kernel.kallsyms, a saved list to use in place of the running kernel's, and
 * kernel.vmlinux.
 */
#include "modules.h"
#include "oracle.h"
#include "vmlinux.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/map.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <pthread.h>
#include <time.h>

/* Reading the list takes tens of milliseconds, so the pause between reads doubles while they don't
 * help. */
#define SHORTEST_PAUSE 1
#define LONGEST_PAUSE 64

#define MAX_ANSWERS (1U << 18)

struct kernel {
    const struct sym_host *host;
    const char *saved; /* or NULL for the running kernel */
    pthread_mutex_t lock;
    bool loaded, looked_for_image;
    time_t read_at, pause;
    struct kallsyms table;
    struct vmlinux image;
    struct modules modules;

    bool tried_oracle, has_oracle;
    struct oracle oracle;
    struct sym_map answers; /* addresses in the image, to their objects */
};

static time_t now(void)
{
    return (time_t)(sym_clock_ns(CLOCK_MONOTONIC_COARSE) / SYM_SECOND_NS);
}

static int load(struct kernel *kernel)
{
    const char *path = kernel->saved ? kernel->saved : "/proc/kallsyms";
    kallsyms_free(&kernel->table);
    modules_forget_places(&kernel->modules);
    int error = kallsyms_read(&kernel->table, path);
    kernel->loaded = error != SYM_ENOMEM && error != SYM_EMFILE;
    kernel->read_at = now();
    if (!kernel->loaded)
        return error;
    if (error && kernel->saved) {
        char message[PATH_MAX + 96];
        snprintf(message, sizeof message, "%s %s, so kernel frames have no names", path,
                 error == SYM_EFORMAT ? "is not a copy of /proc/kallsyms" : "can't be read");
        kernel->host->log(kernel->host->context, SYM_LOG_WARNING, message);
    }
    kernel->table.restricted |= error == SYM_EPERM && !kernel->saved;
    if (!kernel->table.symbols.count)
        return 0;
    if (!kernel->saved)
        kallsyms_measure(&kernel->table);
    if (!kernel->looked_for_image)
        kernel->image = vmlinux_find(kernel->host, &kernel->table, !kernel->saved);
    kernel->loaded = kernel->looked_for_image = !kernel->image.starved;
    return kernel->loaded ? 0 : SYM_ENOMEM;
}

static bool in_image(const struct kernel *kernel, uint64_t address)
{
    return kernel->table.text_start <= address && address < kernel->table.text_end;
}

/* `found` is NULL if no function is there. An error means that the list could not be read. */
static int look_up(struct kernel *kernel, uint64_t address, struct kernel_symbol **found)
{
    int error = kernel->loaded ? 0 : load(kernel);
    struct kernel_symbol *symbol = *found = kallsyms_at(&kernel->table, address);
    if (error || kernel->saved || !kernel->table.symbols.count || in_image(kernel, address))
        return error;
    time_t age = now() - kernel->read_at;
    if (symbol && symbol->program && !program_is_loaded(symbol->program))
        symbol = *found = NULL;
    if (symbol ? symbol->program || age < LONGEST_PAUSE : age < kernel->pause)
        return 0;
    error = load(kernel);
    *found = kallsyms_at(&kernel->table, address);
    kernel->pause = *found ? SHORTEST_PAUSE : SYM_MIN(kernel->pause * 2, LONGEST_PAUSE);
    return error;
}

static int intern(const struct kernel *kernel, const struct kernel_symbol *symbol, uint32_t reason,
                  uint32_t *object)
{
    char name[1024];
    struct sym_function function = {.size = sizeof function,
                                    .module = "[kernel]",
                                    .language = "kernel",
                                    .kind = SYM_KIND_KERNEL,
                                    .reason = reason};
    if (symbol) {
        /* No C name holds a dot: what follows one is the compiler's, as in ".isra.0". */
        snprintf(name, sizeof name, "%.*s", (int)strcspn(symbol->name + 1, ".") + 1, symbol->name);
        function.name = name;
        function.raw = symbol->name;
        function.module = symbol->module ? symbol->module : function.module;
    }
    return kernel->host->intern(kernel->host->context, &function, object);
}

static int ask_kernel(struct kernel *kernel, uint64_t address, uint32_t *object)
{
    if ((*object = (uint32_t)sym_map_get(&kernel->answers, address)))
        return 0;
    struct oracle_answer answer;
    if (!oracle_ask(&kernel->oracle, address, &answer))
        return intern(kernel, NULL, SYM_REASON_NO_KERNEL_SYMBOLS, object);
    struct kernel_symbol symbol = {.name = answer.name, .module = answer.module};
    int error = intern(kernel, &symbol, 0, object);
    if (kernel->answers.count >= MAX_ANSWERS)
        sym_map_free(&kernel->answers);
    if (!error && !symbol.module && !sym_starts_with(symbol.name, "bpf_trampoline_"))
        sym_map_put(&kernel->answers, address, *object);
    return error;
}

static int locate(struct kernel *kernel, uint64_t address, struct sym_location *location)
{
    if (!kernel->tried_oracle)
        kernel->has_oracle =
            !kernel->saved && !vmlinux_may_exist(kernel->host) && oracle_open(&kernel->oracle);
    kernel->tried_oracle = true;
    if (kernel->has_oracle)
        return ask_kernel(kernel, address, &location->object);
    struct kernel_symbol *symbol;
    int error = look_up(kernel, address, &symbol);
    if (error)
        return error == SYM_EMFILE
                   ? intern(kernel, NULL, SYM_REASON_TOO_MANY_FILES, &location->object)
                   : error;
    if (!symbol) {
        uint32_t reason = kernel->table.restricted ? SYM_REASON_KALLSYMS_RESTRICTED
                                                   : SYM_REASON_NO_KERNEL_SYMBOLS;
        return intern(kernel, NULL, reason, &location->object);
    }
    const struct sym_host *host = kernel->host;
    if (symbol->module && kernel->image.object &&
        (error = modules_locate(&kernel->modules, host, &kernel->table, symbol, kernel->image.path,
                                !kernel->saved, location)) != SYM_ENOENT)
        return error;
    struct sym_symbol known;
    error = symbol->module || !kernel->image.object
                ? SYM_ENOENT
                : host->symbol_at(host->context, kernel->image.object,
                                  address - kernel->image.slide, &known);
    if (error == SYM_ENOMEM)
        return error;
    if (!error) {
        location->value -= kernel->image.slide;
        location->object = kernel->image.object;
        location->flags |= SYM_LOCATION_KERNEL;
        return 0;
    }
    error = symbol->object ? 0 : intern(kernel, symbol, 0, &symbol->object);
    location->object = symbol->object;
    return error;
}

static int describe_kernel(void *plugin, sym_walk *walk, uint64_t address, uint32_t kind)
{
    struct kernel *kernel = plugin;
    const struct sym_host *host = kernel->host;
    /* A recording's addresses are those of another boot. */
    struct sym_process_info info = {.size = sizeof info};
    if (host->process(walk))
        host->process_info(host->process(walk), &info);
    if ((info.flags & SYM_PROCESS_OFFLINE) && !kernel->saved)
        return SYM_ENOENT;

    bool returns = kind == SYM_ADDRESS_RETURN;
    struct sym_location location = {address, 0, returns ? SYM_LOCATION_RETURN : 0};
    pthread_mutex_lock(&kernel->lock);
    int error = locate(kernel, address - returns, &location);
    pthread_mutex_unlock(&kernel->lock);
    return error ? error : host->emit(walk, location, 0);
}

static int find_kernel_symbol(void *plugin, const char *name, uint64_t *address)
{
    struct kernel *kernel = plugin;
    pthread_mutex_lock(&kernel->lock);
    int error = kernel->loaded ? 0 : load(kernel);
    const struct kernel_symbol *symbol = kallsyms_named(&kernel->table, name);
    if (symbol)
        *address = symbol->start;
    pthread_mutex_unlock(&kernel->lock);
    return error ? error : symbol ? 0 : SYM_ENOENT;
}

static void trim_plugin(void *plugin)
{
    struct kernel *kernel = plugin;
    sym_map_free(&kernel->answers);
    for (size_t i = 0; i < kernel->table.symbols.count; i++)
        kernel->table.symbols.items[i].object = 0;
}

static size_t plugin_bytes(void *plugin)
{
    struct kernel *kernel = plugin;
    pthread_mutex_lock(&kernel->lock);
    size_t bytes = sym_map_bytes(&kernel->answers) + sym_vector_bytes(&kernel->table.symbols) +
                   kernel->table.names.bytes + sym_map_bytes(&kernel->modules.places) +
                   kernel->modules.names.bytes;
    pthread_mutex_unlock(&kernel->lock);
    return bytes;
}

static int create(const struct sym_host *host, void **plugin)
{
    struct kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return SYM_ENOMEM;
    *kernel = (struct kernel){.host = host,
                              .saved = host->setting(host->context, "kernel.kallsyms"),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .pause = SHORTEST_PAUSE};
    *plugin = kernel;
    return 0;
}

static void destroy(void *plugin)
{
    struct kernel *kernel = plugin;
    if (kernel->has_oracle)
        oracle_close(&kernel->oracle);
    sym_map_free(&kernel->answers);
    kallsyms_free(&kernel->table);
    modules_free(&kernel->modules);
    free(kernel);
}

static const struct sym_plugin hooks = {
    .size = sizeof hooks,
    .abi = SYM_PLUGIN_ABI,
    .name = "kernel",
    .create = create,
    .destroy = destroy,
    .describe_kernel = describe_kernel,
    .find_kernel_symbol = find_kernel_symbol,
    .trim_plugin = trim_plugin,
    .plugin_bytes = plugin_bytes,
};

SYM_PLUGIN_ENTRY(kernel, hooks)
