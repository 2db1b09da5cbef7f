#include "modules.h"

#include "vmlinux.h"

#include <dirent.h>
#include <libsym/kit/text.h>
#include <limits.h>

#define DEEPEST 10
#define MOST_ENTRIES 300000 /* a built tree of the kernel has fewer */
#define MOST_PADDING 64     /* between two functions */

static bool list_folder(struct modules *modules, const char *folder, unsigned depth, size_t *left)
{
    DIR *entries = depth < DEEPEST ? opendir(folder) : NULL;
    bool good = true;
    for (const struct dirent *entry; good && entries && *left && (entry = readdir(entries));) {
        char path[PATH_MAX];
        --*left;
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        if (sym_ends_with(path, ".ko") || sym_ends_with(path, ".ko.debug")) {
            const char *kept = sym_arena_string(&modules->names, path);
            good = kept && sym_vector_push(&modules->paths, kept);
        } else if (*entry->d_name != '.' && (entry->d_type == DT_DIR || !entry->d_type)) {
            good = list_folder(modules, path, depth + 1, left);
        }
    }
    if (entries)
        closedir(entries);
    return good;
}

/* A build tree has the modules under vmlinux's folder. Distributions put them in
 * lib/modules/RELEASE, where vmlinux is either too, or is boot/vmlinux-RELEASE. */
static bool list_files(struct modules *modules, const char *image)
{
    const char *name = sym_base_name(image), *release = name + strlen("vmlinux-");
    bool is_in_boot = sym_starts_with(name, "vmlinux-");
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s%s%s", (int)(name - image), image,
             is_in_boot ? "../lib/modules/" : ".", is_in_boot ? release : "");
    size_t left = MOST_ENTRIES;
    modules->paths.count = 0;
    return modules->listed = list_folder(modules, folder, 0, &left);
}

/* kallsyms spells "snd-pcm.ko" as "[snd_pcm]". */
static bool is_file_of(const char *path, const char *module)
{
    const char *name = sym_base_name(path);
    for (module++; *module == (*name == '-' ? '_' : *name) && *name; name++)
        module++;
    return *module == ']' && sym_starts_with(name, ".ko");
}

static uint64_t hash(const char *name)
{
    uint64_t sum = 0;
    for (; *name; name++)
        sum = (sum + (uint8_t)*name) * UINT64_C(0x9e3779b97f4a7c15);
    return sum ?: 1;
}

struct match {
    const struct kernel_symbol *listed;
    struct sym_symbol filed;
};

typedef SYM_VECTOR(struct match) match_list;

/* The module's functions that the file has too. Two static functions may share a name, and then
 * nothing tells which of the file's is which. */
static int match_functions(const struct sym_host *host, const struct kallsyms *table,
                           const char *module, uint32_t object, match_list *matches)
{
    struct sym_map uses = {0};
    int error = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; !error && i < table->symbols.count; i++) {
            struct match match = {&table->symbols.items[i]};
            if (!match.listed->module || strcmp(match.listed->module, module) != 0)
                continue;
            uint64_t key = hash(match.listed->name), count = sym_map_get(&uses, key);
            if (!pass)
                error = sym_map_put(&uses, key, count + 1) ? 0 : SYM_ENOMEM;
            else if (count == 1 && !(error = host->find_symbol(host->context, object,
                                                               match.listed->name, &match.filed)))
                error = sym_vector_push(matches, match) ? 0 : SYM_ENOMEM;
            error = error == SYM_ENOMEM ? error : 0;
        }
    }
    sym_map_free(&uses);
    return error;
}

/* The kernel lays the sections out in its own way. Within one, the functions of the same build are
 * as far apart as in the file. A section's last function may be followed by any other. */
static bool is_same_build(const match_list *matches)
{
    size_t right = 0, wrong = 0;
    for (const struct match *at = matches->items + 1; at < matches->items + matches->count; at++) {
        uint64_t listed = at->listed->start - at[-1].listed->start;
        uint64_t filed = at->filed.address - at[-1].filed.address;
        if (listed && listed < at[-1].filed.length)
            return false;
        right += listed && listed == filed;
        wrong += listed != filed && filed <= at[-1].filed.length + MOST_PADDING;
    }
    return right > 0 && wrong * 8 <= right;
}

static int try_file(struct modules *modules, const struct sym_host *host,
                    const struct kallsyms *table, const char *module,
                    const struct sym_object_options *options)
{
    uint32_t object;
    match_list matches = {0};
    int error = host->open_module(host->context, options, &object)
                    ?: match_functions(host, table, module, object, &matches);
    if (!error && !options->build_id && (!matches.count || !is_same_build(&matches)))
        error = SYM_EMISMATCH;
    for (size_t i = 0; !error && i < matches.count; i++)
        if (!sym_map_put(&modules->places, matches.items[i].listed->start,
                         (uint64_t)object << 32 | (uint32_t)matches.items[i].filed.address))
            error = SYM_ENOMEM;
    sym_vector_free(&matches);
    return error;
}

static int find_file(struct modules *modules, const struct sym_host *host,
                     const struct kallsyms *table, const char *module, bool running)
{
    char notes[PATH_MAX], id[BUILD_ID_SIZE];
    snprintf(notes, sizeof notes, "/sys/module/%.*s/notes/.note.gnu.build-id",
             (int)strcspn(module + 1, "]"), module + 1);
    struct sym_object_options options = {
        sizeof options, .build_id = running && read_build_id(notes, id) ? id : NULL};
    int error = SYM_ENOENT;
    for (size_t i = 0; error && error != SYM_ENOMEM && i < modules->paths.count; i++) {
        if (!is_file_of(modules->paths.items[i], module))
            continue;
        options.path = modules->paths.items[i];
        error = try_file(modules, host, table, module, &options);
    }
    if (error && error != SYM_ENOMEM && options.path) {
        char message[PATH_MAX + 128];
        snprintf(message, sizeof message,
                 "%s is not used for kernel lines: it is not the build of "
                 "the module that kallsyms describes",
                 options.path);
        host->log(host->context, SYM_LOG_WARNING, message);
    }
    return error == SYM_ENOMEM || !sym_map_put(&modules->sought, hash(module), 1) ? SYM_ENOMEM : 0;
}

int modules_locate(struct modules *modules, const struct sym_host *host,
                   const struct kallsyms *table, const struct kernel_symbol *function,
                   const char *image, bool running, struct sym_location *location)
{
    if (!sym_map_get(&modules->sought, hash(function->module)) &&
        ((!modules->listed && !list_files(modules, image)) ||
         find_file(modules, host, table, function->module, running)))
        return SYM_ENOMEM;
    uint64_t place = sym_map_get(&modules->places, function->start);
    uint64_t value = (uint32_t)place + (location->value - function->start);
    struct sym_symbol known;
    int error = place ? host->symbol_at(host->context, (uint32_t)(place >> 32),
                                        value - !!(location->flags & SYM_LOCATION_RETURN), &known)
                      : SYM_ENOENT;
    if (error || known.address != (uint32_t)place)
        return error == SYM_ENOMEM ? error : SYM_ENOENT;
    *location = (struct sym_location){value, (uint32_t)(place >> 32),
                                      location->flags | SYM_LOCATION_KERNEL};
    return 0;
}

void modules_forget_places(struct modules *modules)
{
    sym_map_free(&modules->sought);
    sym_map_free(&modules->places);
}

void modules_free(struct modules *modules)
{
    modules_forget_places(modules);
    sym_vector_free(&modules->paths);
    sym_arena_free(&modules->names);
}
