#include "resolve/binaries.h"

#include "resolve/unpacking.h"

#include <errno.h>
#include <fcntl.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xxhash.h>

#define CODE_BLOCK 4096U
#define MOST_CODE_BLOCKS 1024
#define MOST_WORDS 8

struct search {
    struct binaries *binaries;
    const struct binary_request *request;
    struct binary *binary;
    bool found, out_of_memory;
};

/* A handle that opens no device. A link inside a root stays inside it. */
static int open_handle(const char *root, const char *path)
{
    if (!root)
        return open(path, O_PATH | O_CLOEXEC);
    int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int handle = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    if (handle < 0 && (errno == ENOSYS || errno == EPERM) && !strstr(path, ".."))
        handle = openat(folder, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
    close(folder);
    return handle;
}

static const char *path_of_descriptor(char buffer[static 32], int fd)
{
    snprintf(buffer, 32, "/proc/self/fd/%d", fd);
    return buffer;
}

static int open_regular(const char *root, const char *path)
{
    int handle = open_handle(root, path), fd = -1;
    if (handle < 0)
        return -1;
    struct stat status;
    char link[32];
    if (!fstat(handle, &status) && S_ISREG(status.st_mode))
        fd = open(path_of_descriptor(link, handle), O_RDONLY | O_CLOEXEC);
    close(handle);
    return fd;
}

static int open_again(const struct binary *binary)
{
    return binary->path ? open_regular(binary->root, binary->path) : -1;
}

static int open_object(struct search *search, const char *root, const char *path, uint32_t *object)
{
    struct sym_object_options options = {sizeof options, path, root, search->request->build_id};
    int error = sym_object_open(search->binaries->context, &options, object);
    search->out_of_memory |= error == SYM_ENOMEM;
    return error;
}

static void keep(struct search *search, const char *root, const char *path, int fd)
{
    struct binary *binary = search->binary;
    binary->root = root;
    binary->path = sym_arena_string(&search->binaries->arena, path);
    search->out_of_memory |= !binary->path;
    search->found = true;
    elf_facts_read_layout(&binary->facts, fd);
}

/* The first file that is refused gives the frames their reason, unless a later one is right. */
static void try_file(struct search *search, const char *root, const char *path)
{
    int fd = search->found ? -1 : open_regular(root, path);
    if (fd < 0)
        return;
    const struct binary *given = search->binaries->given;
    bool named = root || (given && !strcmp(path, given->path));
    char link[32];
    uint64_t offset = search->request->archive_offset;
    int copy = offset                                ? unpack_member(fd, offset)
               : strstr(sym_base_name(path), ".ko.") ? unpack_module(fd)
                                                     : -1;
    if (copy >= 0) {
        close(fd);
        fd = copy;
        root = NULL;
        path = path_of_descriptor(link, copy);
    }
    uint32_t object;
    int error = open_object(search, root, path, &object);
    if (!error || !search->binary->object)
        search->binary->object = object;
    if (!error)
        keep(search, root, path, fd);
    search->binary->vouched_for = !error && named;
    if (!error && copy >= 0)
        search->binary->extracted = copy;
    else
        close(fd);
}

static void try_in(struct search *search, const char *root, const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path)
        try_file(search, root, path);
}

static void list_trees(struct search *search)
{
    struct binaries *binaries = search->binaries;
    if (binaries->folders_listed)
        return;
    binaries->folders_listed = true;
    bool listed = !binaries->root || binaries->root_is_live ||
                  folders_add(&binaries->folders, binaries->root);
    for (const char *const *folder = binaries->debug_dirs; listed && *folder; folder++)
        listed = folders_add(&binaries->folders, *folder);
    search->out_of_memory |= !listed;
}

/* Without a build ID to choose by, only a name that is unique is trusted. */
static void try_trees(struct search *search, const char *name)
{
    struct binaries *binaries = search->binaries;
    if (search->found)
        return;
    list_trees(search);
    const struct folder_file *file = folders_find(&binaries->folders, name);
    if (file && file->next && !search->request->build_id)
        return;
    for (; file; file = file->next) {
        if (file->top == binaries->root)
            try_file(search, file->top, file->path);
        else
            try_in(search, NULL, file->top, file->path + 1);
    }
    search->binary->vouched_for = search->found;
}

static void try_system(struct search *search, const char *name)
{
    static const char *const folders[] = {
        "/usr/local/bin",
        "/usr/local/sbin",
        "/usr/bin",
        "/usr/sbin",
        "/usr/local/lib",
        "/usr/lib64",
        "/usr/lib/x86_64-linux-gnu",
        "/usr/lib/aarch64-linux-gnu",
        "/usr/lib",
        "/lib/x86_64-linux-gnu",
        "/lib/aarch64-linux-gnu",
        "/lib64",
        "/lib",
    };
    for (size_t i = 0; i < SYM_COUNT(folders); i++)
        try_in(search, search->binaries->root, folders[i], name);
}

/* "app" is also "app.debug" and "app.unstripped". */
static bool has_name(const struct binary *binary, const char *name, size_t length)
{
    const char *own = binary && binary->path ? sym_base_name(binary->path) : "";
    return length && !strncmp(own, name, length) && strchr(".", own[length]);
}

bool binary_is_called(const struct binary *binary, const char *module)
{
    for (const char *at = module; *at; at += strcspn(at, " /"), at += *at != '\0')
        if (has_name(binary, at, strlen(at)) || (!strchr(at, '/') || at[strcspn(at, " /")] == ' '
                                                     ? has_name(binary, at, strcspn(at, " :("))
                                                     : false))
            return true;
    return false;
}

static void try_everywhere(struct search *search, const char *path, const char *name)
{
    const struct binaries *binaries = search->binaries;
    const char *folder = search->request->folder;
    if (has_name(binaries->given, name, strlen(name)))
        try_file(search, binaries->given->root, binaries->given->path);
    try_file(search, binaries->root, path);
    if (*path != '/' && binaries->root)
        try_trees(search, name);
    if (*path != '/' && folder)
        try_in(search, NULL, folder, path);
    if (*path != '/' && binaries->root)
        try_file(search, NULL, path);
    /* A file that is there but is refused may be an old copy of one in a tree, if they can be told
     * apart. */
    if (!search->binary->object || search->request->build_id)
        try_trees(search, name);
    if (!strchr(path, '/'))
        try_system(search, name);
}

/* A process's title may follow its path, and a logger's prefix may come before. */
static void try_words(struct search *search, char *text)
{
    const struct binary *given = search->binaries->given;
    if (binary_is_called(given, text))
        try_file(search, given->root, given->path);
    char *last = strrchr(text, ' ');
    if (last && *text != '/' && *text != '.' && !search->binary->object)
        try_everywhere(search, last + 1, sym_base_name(last + 1));
    for (int tries = 0; last && tries < MOST_WORDS && !search->binary->object; tries++) {
        last[-(last > text && last[-1] == ':')] = '\0';
        last = strrchr(text, ' ');
        if (strchr(text, '/'))
            try_everywhere(search, text, sym_base_name(text));
        else if (!last) /* a prefix's first word may well be the name of a system's program */
            try_trees(search, text);
    }
}

static void look_for(struct search *search)
{
    const struct binary_request *request = search->request;
    const struct binary *given = search->binaries->given;
    /* A library inside an APK is "base.apk!libx.so", or "base.apk!/lib/arm64-v8a/libx.so". */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", request->path);
    char *member = strstr(path, ".apk!");
    if (member) {
        member += strlen(".apk");
        *member++ = '\0';
        const char *name = sym_base_name(member);
        try_everywhere(search, name, name); /* the copy that was not stripped for the APK */
    }
    const char *name = sym_base_name(path);
    if (*path != '[' && *path != '<')
        try_everywhere(search, path, name);
    if (!search->binary->object && !member)
        try_words(search, path);
    if (search->binary->object)
        return;
    if (given && !request->build_id && !strstr(request->path, ".so") && !strchr("[<", *path)) {
        try_file(search, given->root, given->path);
        search->binary->assumed = search->found;
    }
    if (!search->found) /* its build ID may still lead to it */
        open_object(search, search->binaries->root, request->path, &search->binary->object);
}

static void destroy_binary(void *pointer)
{
    struct binary *binary = pointer;
    if (binary->extracted >= 0)
        close(binary->extracted);
    elf_facts_free(&binary->facts);
    sym_map_free_with(&binary->code_blocks, free);
}

static struct binary *add_binary(struct binaries *binaries, uint64_t key)
{
    struct binary *binary = sym_arena_alloc(&binaries->arena, sizeof *binary);
    if (binary)
        *binary = (struct binary){.extracted = -1};
    return binary && sym_map_put_pointer(&binaries->known, key, binary) ? binary : NULL;
}

static uint64_t add_to_key(uint64_t key, const char *text)
{
    return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, key);
}

struct binary *binaries_find(struct binaries *binaries, const struct binary_request *request)
{
    uint64_t key = add_to_key(request->archive_offset, request->path);
    key = add_to_key(add_to_key(key, request->build_id), request->folder);
    struct binary *binary = sym_map_get_pointer(&binaries->known, key);
    if (binary || !(binary = add_binary(binaries, key)))
        return binary;
    struct search search = {binaries, request, binary};
    look_for(&search);
    return search.out_of_memory || !binary->object ? NULL : binary;
}

/* A build tree has the modules under vmlinux's folder. Distributions put them in
 * lib/modules/RELEASE, where vmlinux is either too, or is boot/vmlinux-RELEASE. */
static void list_kernel_tree(struct search *search, const char *image)
{
    const char *name = sym_base_name(image);
    char folder[PATH_MAX];
    if (sym_starts_with(name, "vmlinux-"))
        snprintf(folder, sizeof folder, "%.*s../lib/modules/%s", (int)(name - image), image,
                 name + strlen("vmlinux-"));
    else
        snprintf(folder, sizeof folder, "%.*s.", (int)(name - image), image);
    const char *kept = sym_arena_string(&search->binaries->arena, folder);
    search->out_of_memory |= !kept || !folders_add(&search->binaries->folders, kept);
    search->binaries->kernel_listed = true;
}

/* The kernel prints "_" for each "-" of a module's file, and a name may have both. */
static void try_module(struct search *search, const char *name)
{
    static const char *const suffixes[] = {".ko.debug", ".ko", ".ko.xz", ".ko.zst", ".ko.gz"};
    const struct binary *given = search->binaries->given;
    for (unsigned dashes = 0, count = 0; dashes < 1U << SYM_MIN(count, MOST_WORDS); dashes++) {
        for (size_t i = 0; i < SYM_COUNT(suffixes); i++) {
            char file[NAME_MAX + 1];
            snprintf(file, sizeof file, "%s%s", name, suffixes[i]);
            count = 0;
            for (char *at = file; count < MOST_WORDS && (at = strchr(at, '_')); at++)
                *at = dashes >> count++ & 1 ? '-' : '_';
            if (has_name(given, file, strlen(file)))
                try_file(search, given->root, given->path);
            try_trees(search, file);
        }
    }
}

struct binary *binaries_find_module(struct binaries *binaries, const char *name,
                                    const char *build_id, const struct binary *image)
{
    uint64_t key = add_to_key(add_to_key(UINT64_MAX, name), build_id);
    struct binary *binary = sym_map_get_pointer(&binaries->known, key);
    if (binary || !(binary = add_binary(binaries, key)))
        return binary;
    struct search search = {binaries, &(struct binary_request){name, build_id}, binary};
    try_module(&search, name);
    if (!search.found && image && !binaries->kernel_listed) {
        list_kernel_tree(&search, image->path);
        try_module(&search, name);
    }
    return search.out_of_memory ? NULL : binary;
}

struct binary *binaries_open(struct binaries *binaries, const char *root, const char *path,
                             int *error)
{
    struct binary *binary = add_binary(binaries, binaries->known.count + 1);
    struct search search = {binaries, &(struct binary_request){0}, binary};
    *error = binary ? open_object(&search, root, path, &binary->object) : SYM_ENOMEM;
    if (!*error) {
        binary->vouched_for = true;
        int fd = open_regular(root, path);
        keep(&search, root, path, fd);
        if (fd >= 0)
            close(fd);
    }
    if (search.out_of_memory)
        *error = SYM_ENOMEM;
    return *error == SYM_ENOMEM ? NULL : binary;
}

void binaries_free(struct binaries *binaries)
{
    sym_map_free_with(&binaries->known, destroy_binary);
    folders_free(&binaries->folders);
    sym_arena_free(&binaries->arena);
}

bool binary_read_symbols(struct binary *binary)
{
    int fd = binary->symbols_read ? -1 : open_again(binary);
    binary->symbols_read = true;
    if (fd < 0)
        return true;
    bool good = elf_facts_read_symbols(&binary->facts, fd);
    close(fd);
    return good;
}

/* Every frame of a log has its call checked, so opening the file each time would take most of the
 * time. NULL if the block can't be read. */
static const uint8_t *code_block(struct binary *binary, uint64_t number)
{
    const struct elf_segment *code = &binary->facts.code;
    uint8_t *block = sym_map_get_pointer(&binary->code_blocks, number);
    int fd = block ? -1 : open_again(binary);
    if (fd < 0)
        return block;
    if (binary->code_blocks.count == MOST_CODE_BLOCKS)
        sym_map_free_with(&binary->code_blocks, free);
    size_t length = SYM_MIN(CODE_BLOCK, code->size - number * CODE_BLOCK);
    bool is_kept =
        (block = malloc(length)) &&
        pread(fd, block, length, (off_t)(code->offset + number * CODE_BLOCK)) == (ssize_t)length &&
        sym_map_put_pointer(&binary->code_blocks, number, block);
    close(fd);
    if (!is_kept)
        free(block);
    return is_kept ? block : NULL;
}

bool binary_read_code(struct binary *binary, uint64_t address, void *bytes, size_t length)
{
    const struct elf_segment *code = &binary->facts.code;
    uint64_t at = address - code->address;
    if (!binary->facts.has_code || at >= code->size || length > code->size - at)
        return false;
    for (size_t part; length; length -= part, at += part) {
        const uint8_t *block = code_block(binary, at / CODE_BLOCK);
        if (!block)
            return false;
        part = SYM_MIN(length, CODE_BLOCK - at % CODE_BLOCK);
        bytes = mempcpy(bytes, block + at % CODE_BLOCK, part);
    }
    return true;
}
