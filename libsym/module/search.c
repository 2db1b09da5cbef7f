/* Where binaries and debug files are looked for. A path that a target chose is opened only inside
 * its root; the host's folders are entered by build ID, or by a name that can't lead out of them.
 */
#include "module/index.h"
#include "module/likeness.h"

#include <libdeflate.h>
#include <libsym/kit/text.h>

struct search {
    struct module_store *store;
    const char *build_id;          /* empty if only the CRC can tell */
    uint32_t kind;                 /* enum sym_file_kind */
    const struct elf_file *binary; /* whose debug file is sought; or NULL */
    bool has_crc;
    uint32_t crc;
    bool is_put_off; /* the caller may have the file later */
    bool has_stalled;
    struct elf_file *found;
    uint32_t reason; /* why a candidate was refused */
    int error;       /* only SYM_ENOMEM */
};

static void add_to_crc(void *crc, const void *bytes, size_t length)
{
    *(uint32_t *)crc = libdeflate_crc32(*(uint32_t *)crc, bytes, length);
}

static bool matches(struct search *search, struct elf_file *elf)
{
    if (search->build_id[0] && elf->build_id[0])
        return build_id_equal(search->build_id, elf->build_id) &&
               (!search->binary || likeness_of_layout(search->binary, elf));
    uint32_t crc = 0;
    int error = search->has_crc ? file_scan(&elf->file, add_to_crc, &crc) : SYM_ENOENT;
    search->error = only_fatal(error);
    return !error && crc == search->crc;
}

static bool is_useful(const struct search *search, const struct elf_file *elf)
{
    if (search->kind == SYM_FILE_BINARY)
        return !elf->section_count || elf_section(elf, ".text");
    return elf_section(elf, ".debug_info") || elf_section(elf, ".debug_str") ||
           elf_section_of_type(elf, SHT_SYMTAB);
}

static bool is_over(const struct search *search)
{
    return search->found || search->error;
}

static void consider(struct search *search, int fd, struct root *root, const char *path)
{
    struct elf_file *elf;
    int error = elf_file_open(module_store_guard(search->store), fd, root, path, &elf);
    search->error = only_fatal(error);
    bool is_wanted = error || is_useful(search, elf);
    if (is_wanted && !error && matches(search, elf)) {
        search->found = elf;
    } else if (is_wanted && !search->error) {
        search->reason = error ? SYM_REASON_BAD_FILE : SYM_REASON_DEBUG_FILE_MISMATCH;
        log_message(&search->store->logger, SYM_LOG_INFO, "%s is not used: it is %s",
                    path ? path : "the file that the callback gave",
                    error ? "damaged, or not ELF" : "from another build");
    }
    if (elf != search->found)
        elf_file_close(elf);
}

int open_formatted(struct module_store *store, struct root *root, char path[PATH_MAX],
                   const char *format, va_list arguments)
{
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    return length < PATH_MAX ? descriptors_open(&store->descriptors, root, path) : SYM_ELIMIT;
}

__attribute__((format(printf, 3, 4))) static void try_path(struct search *search, struct root *root,
                                                           const char *format, ...)
{
    if (is_over(search))
        return;
    struct guard *guard = module_store_guard(search->store);
    size_t stalls = guard_stalls(guard);
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int fd = open_formatted(search->store, root, path, format, arguments);
    va_end(arguments);
    if (fd >= 0)
        consider(search, fd, root, path);
    else if (fd == SYM_EMFILE)
        search->reason = SYM_REASON_TOO_MANY_FILES;
    /* The file may be in another place too, and symbols serve until it is found. */
    if (stalls != guard_stalls(guard)) {
        guard_forgive(guard, stalls);
        search->error = 0;
        search->has_stalled = true;
    }
}

static void try_build_id_in(struct search *search, struct root *root, const char *folder,
                            const char *suffix)
{
    /* A build ID that perf padded with zeros may really have 16 or 8 bytes. */
    const char *id = search->build_id;
    const size_t lengths[] = {strlen(id), 32, 16};
    for (size_t i = 0; i < SYM_COUNT(lengths) && lengths[0] > 2; i++)
        if (!i || (lengths[i] < lengths[0] && lengths[i] >= build_id_significant(id)))
            try_path(search, root, "%s/.build-id/%.2s/%.*s%s", folder, id, (int)lengths[i] - 2,
                     id + 2, suffix);
}

static void try_build_id(struct search *search, struct root *root, const char *suffix)
{
    for (size_t i = 0; i < search->store->debug_dirs.count; i++)
        try_build_id_in(search, NULL, search->store->debug_dirs.items[i], suffix);
    if (root)
        try_build_id_in(search, root, SYSTEM_DEBUG_DIR, suffix);
}

static void try_callback(struct search *search, const char *path)
{
    const struct module_store *store = search->store;
    if (is_over(search) || !store->find_file || (!search->build_id[0] && !search->has_crc))
        return;
    struct sym_file_request request = {sizeof request, path,
                                       search->build_id[0] ? search->build_id : NULL, search->kind};
    int fd = store->find_file(store->logger.user, &request);
    if (fd >= 0)
        consider(search, fd, NULL, NULL);
    search->is_put_off = fd == SYM_EAGAIN && search->build_id[0];
}

/* Under the index lock. */
static void request_from_caller(struct module *module, struct search *search, const char *path)
{
    try_callback(search, path);
    if (search->is_put_off) {
        snprintf(module->awaited_id, sizeof module->awaited_id, "%s", search->build_id);
        module->is_awaiting = true;
    }
}

static bool climbs(const char *path)
{
    return sym_starts_with(path, "../") || strstr(path, "/../") || sym_ends_with(path, "/..") ||
           !strcmp(path, "..");
}

static int conclude(const struct search *search, struct elf_file **found)
{
    *found = search->found;
    return search->found ? 0 : search->error ? search->error : SYM_ENOENT;
}

int search_binary(struct module_store *store, const struct module_source *source,
                  const char *build_id, struct elf_file **binary)
{
    struct search search = {store, build_id, SYM_FILE_BINARY};
    try_build_id(&search, source->root, "");
    try_build_id(&search, NULL, "/elf"); /* perf's build-ID cache */
    try_callback(&search, source->path);
    if (!is_over(&search) && !build_id[0] && store->find_file) {
        /* With nothing to check it against, the caller's word is taken. */
        struct sym_file_request request = {sizeof request, source->path, NULL, SYM_FILE_BINARY};
        int fd = store->find_file(store->logger.user, &request);
        if (fd >= 0)
            return elf_file_open(module_store_guard(store), fd, NULL, NULL, binary);
    }
    return conclude(&search, binary);
}

static void try_link_name(struct search *search, struct module *module, const char *name)
{
    char folder[PATH_MAX];
    struct root *root;
    file_folder(&module->binary->file, folder, sizeof folder, &root);
    try_path(search, root, "%s/%s", folder, name);
    try_path(search, root, "%s/.debug/%s", folder, name);
    if (root)
        try_path(search, root, SYSTEM_DEBUG_DIR "/%s/%s", folder, name);
    /* The host's own debug file of that name says nothing about a container's binary. */
    size_t count = search->store->debug_dirs.count - (root ? 1 : 0);
    for (size_t i = 0; i < count; i++) {
        const char *debug_dir = search->store->debug_dirs.items[i];
        if (!climbs(folder))
            try_path(search, NULL, "%s/%s/%s", debug_dir, folder, name);
        try_path(search, NULL, "%s/%s", debug_dir, name);
    }
    root_unref(root);
}

/* .gnu_debuglink holds a file name, padding to 4 bytes, and that file's CRC. */
static void read_debuglink(struct search *search, struct elf_file *binary, char name[NAME_MAX + 1])
{
    uint8_t *bytes;
    size_t size;
    const GElf_Shdr *section = elf_section(binary, ".gnu_debuglink");
    search->error = only_fatal(section_load(binary, section, &bytes, &size));
    struct sym_cursor link = sym_cursor_of(bytes, size);
    const char *path = sym_cursor_string(&link);
    sym_cursor_seek(&link, (link.position + 3) & ~(size_t)3);
    search->crc = sym_cursor_u32(&link);
    search->has_crc = !link.failed;
    snprintf(name, NAME_MAX + 1, "%s", path && search->has_crc ? sym_base_name(path) : "");
    free(bytes);
}

static int adopt_debug_file(struct module *module, const struct search *search)
{
    struct elf_file *found = search->found;
    int error = found ? file_share(&found->file, &module->store->descriptors) : search->error;
    if (error) {
        elf_file_close(found);
        return error;
    }
    module->debug = found;
    if (found || search->reason || search->has_stalled)
        module->debug_reason = found                 ? 0
                               : search->has_stalled ? SYM_REASON_FILE_STALLED
                                                     : search->reason;
    return 0;
}

static struct search search_folders(struct module *module)
{
    char name[NAME_MAX + 1];
    struct search search = {module->store, module->build_id, SYM_FILE_DEBUG, module->binary};
    read_debuglink(&search, module->binary, name);
    try_build_id(&search, module->root, ".debug");
    if (!is_over(&search) && name[0] && !module->binary->file.image)
        try_link_name(&search, module, name);
    return search;
}

int search_debug_file(struct module *module)
{
    if (module->debug_sought || elf_section(module->binary, ".debug_info"))
        return 0;
    struct search search = search_folders(module);
    int error = adopt_debug_file(module, &search);
    module->debug_sought = !error;
    return error;
}

/* Under the module's lock, once a debug file has come late. */
static void outdate_symbols(struct module *module)
{
    if (module->debug && !module->early_symbols) {
        module->early_symbols = module->symbols;
        module->symbols = NULL;
    }
}

static bool search_has_stalled(const struct module *module)
{
    return module->debug_reason == SYM_REASON_FILE_STALLED;
}

int request_debug_file(struct module *module)
{
    module_lock(module);
    bool had_stalled = search_has_stalled(module);
    if (had_stalled) {
        module->debug_reason = 0;
        module->debug_sought = false;
    }
    int error = search_debug_file(module);
    if (had_stalled)
        outdate_symbols(module);
    module_unlock(module);
    if (search_has_stalled(module)) {
        module->is_awaiting = true;
        return error;
    }
    bool wants_lines = !(module->store->flags & SYM_CONTEXT_NO_DEBUG_INFO);
    if (error || module->debug || module->debug_requested ||
        elf_section(module->binary, wants_lines ? ".debug_info" : ".symtab"))
        return error;
    char name[NAME_MAX + 1];
    struct search search = {module->store, module->build_id, SYM_FILE_DEBUG, module->binary};
    read_debuglink(&search, module->binary, name);
    request_from_caller(module, &search, module->info.path);

    module_lock(module);
    error = adopt_debug_file(module, &search);
    outdate_symbols(module);
    module_unlock(module);
    module->debug_requested = !error;
    return error;
}

void request_awaited_file(struct module *module)
{
    module_lock_index(module);
    struct search search = {module->store, module->awaited_id, SYM_FILE_DEBUG};
    bool had_stalled = module->is_awaiting && search_has_stalled(module);
    if (had_stalled)
        search = search_folders(module);
    else if (module->is_awaiting)
        try_callback(&search, module->info.path);
    module->is_awaiting =
        search.is_put_off || search.error || (search.has_stalled && !search.found);
    struct index *index = module->index;
    if ((search.found || (had_stalled && !module->is_awaiting)) && index) {
        index->older = module->outdated_indexes;
        module->outdated_indexes = index;
        module->index = NULL;
    }
    if (search.found && (index = module->detailed_index)) {
        index->older = module->outdated_indexes;
        module->outdated_indexes = index;
        module->detailed_index = NULL;
    }
    if (search.found)
        module->debug_requested = false;
    elf_file_close(search.found);
    module_unlock_index(module);
}

struct elf_file *module_file_with(const struct module *module, const char *section)
{
    if (elf_section(module->binary, section))
        return module->binary;
    return elf_section(module->debug, section) ? module->debug : NULL;
}

static void try_supplement_path(struct search *search, struct elf_file *debug, const char *path)
{
    char folder[PATH_MAX];
    struct root *root;
    file_folder(&debug->file, folder, sizeof folder, &root);
    try_path(search, root, "%s/%s", path[0] == '/' ? "" : folder, path);
    root_unref(root);
    /* A debug package that was unpacked somewhere else. */
    if (sym_starts_with(path, SYSTEM_DEBUG_DIR "/") && !climbs(path))
        for (size_t i = 0; i < search->store->debug_dirs.count; i++)
            try_path(search, NULL, "%s%s", search->store->debug_dirs.items[i],
                     path + strlen(SYSTEM_DEBUG_DIR));
}

/* .gnu_debugaltlink holds a path and then a build ID. */
int search_supplement(struct module *module, struct elf_file *debug, struct elf_file **supplement)
{
    uint8_t *bytes;
    size_t size;
    char build_id[BUILD_ID_TEXT] = "";
    struct search search = {module->store, build_id, SYM_FILE_DEBUG};
    const GElf_Shdr *section = elf_section(debug, ".gnu_debugaltlink");
    search.error = only_fatal(section_load(debug, section, &bytes, &size));
    struct sym_cursor link = sym_cursor_of(bytes, size);
    const char *path = sym_cursor_string(&link);
    size_t length = sym_cursor_left(&link);
    if (path && length && length <= MAX_BUILD_ID) {
        build_id_format(bytes + link.position, length, build_id);
        try_build_id(&search, module->root, ".debug");
        try_supplement_path(&search, debug, path);
        request_from_caller(module, &search, path);
        if (!is_over(&search) && !search.is_put_off)
            log_message(&module->store->logger, SYM_LOG_WARNING,
                        "%s: inlined calls may lack names; install %s, which its DWARF refers to",
                        module->info.path, path);
    }
    free(bytes);
    return conclude(&search, supplement);
}
