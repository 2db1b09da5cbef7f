#include "vmlinux.h"

#include <libsym/kit/notes.h>
#include <sys/utsname.h>
#include <unistd.h>

#define PROBES 64

bool read_build_id(const char *path, char id[BUILD_ID_SIZE])
{
    uint8_t notes[4096];
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    struct sym_cursor cursor = sym_cursor_of(notes, fread(notes, 1, sizeof notes, file));
    fclose(file);
    return sym_notes_build_id(cursor, id, BUILD_ID_SIZE);
}

/* Another build has its functions elsewhere, so a function must begin in the file wherever one of
 * a spread of the table's does. Assembly labels have no size, so a few may be missing. */
static bool find_slide(const struct sym_host *host, const struct kallsyms *table,
                       struct vmlinux *image)
{
    const struct kernel_symbol *anchor = kallsyms_named(table, "_stext");
    struct sym_symbol symbol;
    if (!anchor || host->find_symbol(host->context, image->object, anchor->name, &symbol))
        return false;
    image->slide = anchor->start - symbol.address;
    size_t right = 0, wrong = 0;
    for (size_t i = 0; i < table->symbols.count; i += table->symbols.count / PROBES + 1) {
        const struct kernel_symbol *probe = &table->symbols.items[i];
        if (probe->module || probe->end == probe->start || sym_starts_with(probe->name, "__pfx_"))
            continue;
        uint64_t address = probe->start - image->slide;
        if (!host->symbol_at(host->context, image->object, address, &symbol) &&
            symbol.address == address)
            right++;
        else
            wrong++;
    }
    return right > 0 && wrong * 8 <= right;
}

static struct vmlinux try_file(const struct sym_host *host, const struct kallsyms *table,
                               const char *path, const char *build_id)
{
    struct sym_object_options options = {sizeof options, path, NULL, build_id};
    struct vmlinux image = {0};
    snprintf(image.path, sizeof image.path, "%s", path);
    int error = host->open_module(host->context, &options, &image.object);
    /* The first look-up reads the symbols, and so is the one that needs memory. */
    struct sym_symbol unused;
    if (error == SYM_ENOMEM ||
        (!error && host->symbol_at(host->context, image.object, 0, &unused) == SYM_ENOMEM))
        return (struct vmlinux){.starved = true};
    if (!error && find_slide(host, table, &image))
        return image;
    char message[PATH_MAX + 128];
    snprintf(message, sizeof message, "%s is not used for kernel lines: %s", path,
             error && error != SYM_EMISMATCH
                 ? "it can't be read as an ELF file"
                 : "it is not the kernel that kallsyms describes; supply that build's vmlinux");
    host->log(host->context, SYM_LOG_WARNING, message);
    return (struct vmlinux){0};
}

/* Finds the next readable file among the usual places of the running kernel's. */
static bool next_place(size_t *index, char path[PATH_MAX])
{
    static const char *const places[][2] = {
        {"/usr/lib/debug/boot/vmlinux-", ""},
        {"/usr/lib/debug/lib/modules/", "/vmlinux"},
        {"/lib/modules/", "/build/vmlinux"},
        {"/boot/vmlinux-", ""},
    };
    struct utsname system;
    while (*index < SYM_COUNT(places) && !uname(&system)) {
        const char *const *place = places[(*index)++];
        snprintf(path, PATH_MAX, "%s%s%s", place[0], system.release, place[1]);
        if (!access(path, R_OK))
            return true;
    }
    return false;
}

bool vmlinux_may_exist(const struct sym_host *host)
{
    char path[PATH_MAX];
    size_t index = 0;
    return host->setting(host->context, "kernel.vmlinux") || next_place(&index, path);
}

struct vmlinux vmlinux_find(const struct sym_host *host, const struct kallsyms *table, bool running)
{
    char id[BUILD_ID_SIZE], path[PATH_MAX];
    const char *build_id = running && read_build_id("/sys/kernel/notes", id) ? id : NULL;
    const char *given = host->setting(host->context, "kernel.vmlinux");
    if (given)
        return try_file(host, table, given, build_id);
    struct vmlinux image = {0};
    for (size_t index = 0; build_id && !image.object && !image.starved && next_place(&index, path);)
        image = try_file(host, table, path, build_id);
    return image;
}
