/* One module for each distinct file. A module is found again by the file's identity, by its layout
 * and build ID, or by its content. */
#include "module/internal.h"
#include "module/likeness.h"

#include <ctype.h>
#include <libsym/kit/text.h>
#include <unistd.h>
#include <xxhash.h>

#define MAX_MEMBER_SIZE (UINT64_C(1) << 30)
#define MAX_TWINS 64 /* modules with one key that are told apart by a closer look */

enum key_kind { KEY_IDENTITY = 1, KEY_LAYOUT, KEY_BUILD_ID, KEY_ABSENT, KEY_MEMBER };

/* ---- Keys ---- */

static uint64_t identity_key(const struct file_identity *identity)
{
    return XXH3_64bits_withSeed(identity, sizeof *identity, KEY_IDENTITY);
}

static uint64_t build_id_key(const char *build_id)
{
    return XXH3_64bits_withSeed(build_id, build_id_significant(build_id), KEY_BUILD_ID);
}

/* A stripped copy has the same build ID and fewer names, so the layout counts as well. */
static uint64_t layout_key(const struct elf_file *elf)
{
    uint64_t key = XXH3_64bits_withSeed(elf->build_id, strlen(elf->build_id), KEY_LAYOUT);
    key = XXH3_64bits_withSeed(&elf->file.size, sizeof elf->file.size, key);
    key = XXH3_64bits_withSeed(elf->segments, elf->segment_count * sizeof *elf->segments, key);
    return XXH3_64bits_withSeed(elf->sections, elf->section_count * sizeof *elf->sections, key);
}

static void add_to_hash(void *hash, const void *bytes, size_t length)
{
    *(uint64_t *)hash = XXH3_64bits_withSeed(bytes, length, *(uint64_t *)hash);
}

static int hash_content(struct elf_file *elf, uint64_t *hash)
{
    *hash = 0;
    int error = elf ? file_scan(&elf->file, add_to_hash, hash) : SYM_ENOENT;
    *hash = error || file_may_differ(&elf->file) ? 0 : *hash | 1;
    return only_fatal(error);
}

int module_content_hash(struct module *module, uint64_t *hash)
{
    if ((*hash = module->content_hash))
        return 0;
    int error = hash_content(module->binary, hash);
    if (*hash)
        module->content_hash = *hash;
    return error;
}

static struct module *find_locked(const struct module_store *store, uint64_t key)
{
    uint32_t id = (uint32_t)sym_map_get(&store->by_key, key);
    return id ? module_by_id(store->objects, id) : NULL;
}

/* A key that can't be recorded costs only sharing. */
static void remember_locked(struct module_store *store, uint64_t key, const struct module *module)
{
    sym_map_put(&store->by_key, key, module_id(module));
}

static struct module *find(struct module_store *store, uint64_t key)
{
    pthread_mutex_lock(&store->lock);
    struct module *module = find_locked(store, key);
    pthread_mutex_unlock(&store->lock);
    return module;
}

/* ---- Opening ---- */

static void describe_binary(struct module_info *info, const struct elf_file *elf)
{
    uint32_t machine = elf_word_size(elf) == 8 ? elf->header.e_machine : EM_NONE;
    info->arch = machine == EM_X86_64    ? SYM_ARCH_X86_64
                 : machine == EM_AARCH64 ? SYM_ARCH_ARM64
                                         : SYM_ARCH_OTHER;
    info->is_32_bit = elf_word_size(elf) == 4;
    info->is_program = elf->header.e_type == ET_EXEC || elf_segment(elf, PT_INTERP);
    info->entry = elf->header.e_entry;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const GElf_Phdr *segment = &elf->segments[i];
        if (segment->p_type != PT_LOAD || segment->p_vaddr + segment->p_memsz <= segment->p_vaddr)
            continue;
        info->start = info->end ? SYM_MIN(info->start, segment->p_vaddr) : segment->p_vaddr;
        info->end = SYM_MAX(info->end, segment->p_vaddr + segment->p_memsz);
        if (!(segment->p_flags & PF_X))
            continue;
        info->code_start = info->code_end ? info->code_start : segment->p_vaddr;
        info->code_end = segment->p_vaddr + segment->p_memsz;
    }
}

/* Takes over `binary`, which may be NULL. */
static int create_locked(struct module_store *store, const struct module_source *source,
                         struct elf_file *binary, const char *build_id, uint32_t reason,
                         struct module **created)
{
    size_t path_size = strlen(source->path) + 1;
    struct module *module = malloc(sizeof *module + path_size);
    if (!module) {
        elf_file_close(binary);
        return SYM_ENOMEM;
    }
    *module = (struct module){
        .store = store,
        .info = {.path = memcpy(module + 1, source->path, path_size), .reason = reason},
        .root = root_ref(source->root),
        .binary = binary,
        .index_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    memcpy(module->build_id, build_id, strlen(build_id) + 1);
    module->info.build_id = build_id[0] ? module->build_id : NULL;
    if (binary)
        describe_binary(&module->info, binary);

    int error = sym_vector_reserve(&store->modules, 1) ? 0 : SYM_ENOMEM;
    if (!error && binary)
        error = file_share(&binary->file, &store->descriptors);
    if (!error)
        error = objects_add(store->objects, &module->object, OBJECT_MODULE);
    if (error) {
        module_destroy(module);
        return error;
    }
    store->modules.items[store->modules.count++] = *created = module;
    return 0;
}

/* A build ID may have been fixed by the build, or kept by a tool that patched the file. If either
 * file can't be read, the ID has to do, unless one was written over the other. */
static bool is_same_build(struct module *twin, struct elf_file *elf, uint64_t *likeness)
{
    const struct file_identity *first = &twin->first_identity, *own = &elf->file.identity;
    if (own->inode && own->inode == first->inode && own->device == first->device &&
        own->modified_ns != first->modified_ns)
        return false;
    *likeness = *likeness ?: likeness_of_file(elf);
    twin->likeness = twin->likeness ?: likeness_of_file(twin->binary);
    return !*likeness || !twin->likeness || *likeness == twin->likeness;
}

/* A stripped copy has the build ID of its original, and the same code too. */
static void remember_build_id_locked(struct module_store *store, struct module *module)
{
    uint64_t key = build_id_key(module->build_id);
    const struct module *other = find_locked(store, key);
    uint64_t theirs = other ? likeness_of_code(other->binary) : 0;
    uint64_t own = theirs ? likeness_of_code(module->binary) : 0;
    module->shares_build_id = other && (other->shares_build_id || (own && own != theirs));
    remember_locked(store, key, module);
}

/* For a file that can't be opened. */
static struct module *find_by_build_id(struct module_store *store, const char *build_id,
                                       const char *path)
{
    struct module *module = find(store, build_id_key(build_id));
    return module && (!module->shares_build_id || !strcmp(module->info.path, path)) ? module : NULL;
}

/* Content is hashed only when two files have the same layout, and the same build ID or none. */
static int intern_binary(struct module_store *store, const struct module_source *source,
                         struct elf_file *elf, struct module **module)
{
    struct file_identity identity = elf->file.identity;
    uint64_t key = layout_key(elf), hash = 0, likeness = 0;
    int error = 0;
    pthread_mutex_lock(&store->lock);
    *module = elf->file.image ? NULL : find_locked(store, identity_key(&identity));
    for (size_t twins = 0; !*module && twins < MAX_TWINS; twins++, key++) {
        struct module *twin = find_locked(store, key);
        if (!twin)
            break;
        /* A hash that can't be had costs only sharing. */
        uint64_t twin_hash;
        if (!elf->build_id[0] && !hash)
            hash_content(elf, &hash);
        if (elf->build_id[0]
                ? is_same_build(twin, elf, &likeness)
                : (hash && !module_content_hash(twin, &twin_hash) && hash == twin_hash))
            *module = twin;
    }
    if (*module) {
        file_adopt(&(*module)->binary->file, &elf->file);
        elf_file_close(elf);
    } else if (!(error = create_locked(store, source, elf, elf->build_id, 0, module))) {
        (*module)->content_hash = hash;
        (*module)->likeness = likeness;
        (*module)->first_identity = identity;
        remember_locked(store, key, *module);
        if ((*module)->info.build_id)
            remember_build_id_locked(store, *module);
    }
    if (!error && identity.inode)
        remember_locked(store, identity_key(&identity), *module);
    pthread_mutex_unlock(&store->lock);
    return error;
}

static int intern_absent(struct module_store *store, const struct module_source *source,
                         const char *build_id, uint32_t reason, struct module **module)
{
    uint64_t key = XXH3_64bits_withSeed(source->path, strlen(source->path),
                                        build_id_key(build_id) + KEY_ABSENT + reason);
    int error = 0;
    pthread_mutex_lock(&store->lock);
    /* Without a build ID there is no debug file to find, so the root makes no difference. */
    for (size_t twins = 0; (*module = find_locked(store, key)); twins++, key++)
        if (!build_id[0] || twins == MAX_TWINS || root_equal((*module)->root, source->root))
            break;
    if (!*module && !(error = create_locked(store, source, NULL, build_id, reason, module)))
        remember_locked(store, key, *module);
    pthread_mutex_unlock(&store->lock);
    return error;
}

static bool is_wanted(const char *wanted, const char *build_id)
{
    return !wanted[0] || build_id_equal(wanted, build_id);
}

/* Such as "[vdso]". */
static bool is_pseudo_path(const char *path)
{
    return !path[0] || (path[0] == '[' && sym_ends_with(path, "]"));
}

/* Gives a known module through `module`, or else a new file through `elf`. */
static int open_file(struct module_store *store, const struct module_source *source,
                     const char *build_id, struct module **module, struct elf_file **elf)
{
    if (source->fd < 0 && is_pseudo_path(source->path))
        return SYM_ENOENT;
    int fd = source->fd >= 0 ? source->fd
                             : descriptors_open(&store->descriptors, source->root, source->path);
    if (fd < 0)
        return fd;
    struct file_identity identity;
    int error = file_identify(fd, &identity);
    /* A build ID is the better witness. Devices aren't compared, as overlayfs and btrfs show one
     * number in a mapping and another to stat. */
    if (!error && source->fd < 0 && !build_id[0] && source->inode &&
        source->inode != identity.inode)
        error = SYM_EMISMATCH;
    struct module *known = error ? NULL : find(store, identity_key(&identity));
    if (known && !is_wanted(build_id, known->build_id))
        error = SYM_EMISMATCH;
    if (error) {
        close(fd);
        return error;
    }
    if (!known)
        return elf_file_open(store->descriptors.guard, fd, source->root, source->path, elf);
    struct file twin;
    if (!file_init(&twin, store->descriptors.guard, fd, source->root, source->path))
        file_adopt(&known->binary->file, &twin);
    file_deinit(&twin);
    *module = known;
    return 0;
}

static int open_image(const struct module_source *source, struct elf_file **elf)
{
    void *copy = malloc(source->image_size + 1);
    if (!copy)
        return SYM_ENOMEM;
    memcpy(copy, source->image, source->image_size);
    return elf_file_open_image(copy, source->image_size, elf);
}

/* A member is held in memory, since every reader of ELF files takes one to start its file. */
static int open_member(struct module_store *store, const struct module_source *source,
                       struct module **module)
{
    struct file_identity identity;
    int error = file_identify(source->fd, &identity);
    uint64_t key =
        XXH3_64bits_withSeed(&identity, sizeof identity, KEY_MEMBER + source->member.start);
    if (error || (*module = find(store, key)))
        return error;
    size_t size = source->member.length;
    if (size > MAX_MEMBER_SIZE)
        return SYM_EUNSUPPORTED;
    void *image = malloc(size + 1);
    struct guard *guard = store->descriptors.guard;
    error = image ? guard_read(guard, guard_device(guard, source->fd), source->fd,
                               source->member.start, image, size)
                  : SYM_ENOMEM;
    if (error) {
        free(image);
        return error;
    }
    struct elf_file *elf;
    error = elf_file_open_image(image, size, &elf) ?: intern_binary(store, source, elf, module);
    pthread_mutex_lock(&store->lock);
    if (!error)
        remember_locked(store, key, *module);
    pthread_mutex_unlock(&store->lock);
    return error;
}

/* Leaves `text` empty for a build ID of zeros, which is how perf says that there is none. */
static bool normalize_build_id(const char *given, char text[BUILD_ID_TEXT])
{
    size_t length = given ? strlen(given) : 0;
    text[0] = '\0';
    if (!length || strspn(given, "0") == length)
        return true;
    if (length >= BUILD_ID_TEXT || strspn(given, "0123456789abcdefABCDEF") != length)
        return false;
    for (size_t i = 0; i <= length; i++)
        text[i] = (char)tolower((unsigned char)given[i]);
    return true;
}

static uint32_t reason_for(int error, const char *build_id)
{
    if (error == SYM_EMISMATCH && build_id[0])
        return SYM_REASON_BUILD_ID_MISMATCH;
    if (error == SYM_EMFILE)
        return SYM_REASON_TOO_MANY_FILES;
    bool bad = error == SYM_EFORMAT || error == SYM_ETRUNCATED || error == SYM_EUNSUPPORTED;
    return bad ? SYM_REASON_BAD_FILE : SYM_REASON_NO_FILE;
}

int module_open(struct module_store *store, const struct module_source *given,
                struct module **module)
{
    struct module_source source = *given;
    source.path = source.path ? source.path : "";
    char build_id[BUILD_ID_TEXT];
    struct elf_file *elf = NULL;
    *module = NULL;

    struct guard *guard = store->descriptors.guard;
    size_t stalls = guard_stalls(guard);
    int error = source.is_stalled ? GUARD_STALLED : SYM_EMISMATCH;
    bool well_formed = normalize_build_id(source.build_id, build_id);
    bool is_member = source.fd >= 0 && source.member.length;
    if (is_member)
        error = open_member(store, &source, module);
    if (source.fd >= 0 && (source.image || is_member || !well_formed))
        guard_close(guard, guard_device(guard, source.fd), source.fd);
    if (well_formed && !is_member && !source.is_stalled)
        error = source.image ? open_image(&source, &elf)
                             : open_file(store, &source, build_id, module, &elf);
    if (elf && !is_wanted(build_id, elf->build_id)) {
        elf_file_close(elf);
        elf = NULL;
        error = SYM_EMISMATCH;
    }
    if (error && build_id[0] && (*module = find_by_build_id(store, build_id, source.path)))
        error = 0;
    if (error && error != SYM_ENOMEM && well_formed &&
        (build_id[0] || !is_pseudo_path(source.path))) {
        int second = search_binary(store, &source, build_id, &elf);
        error = !second || second == SYM_ENOMEM ? second : error;
    }

    if (elf) {
        error = intern_binary(store, &source, elf, module);
    } else if (error && error != SYM_ENOMEM) {
        int failure = intern_absent(store, &source, build_id, reason_for(error, build_id), module);
        error = failure ? failure : error;
    }
    if (!*module && error == GUARD_STALLED && (source.is_stalled || stalls != guard_stalls(guard)))
        error = intern_absent(store, &source, build_id, SYM_REASON_FILE_STALLED, module)
                    ?: SYM_ESTALLED;
    if (*module) {
        guard_forgive(guard, stalls);
        module_ref(*module)->last_use = ++store->epoch;
        (*module)->is_released = false;
    }
    return error;
}
