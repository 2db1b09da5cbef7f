/* Closing the files of modules that are no longer mapped from them. No other thread uses the store
 * meanwhile. */
#include "module/internal.h"

bool module_is_at(const struct module *module, const struct root *root, const char *path)
{
    const struct file *file = module->binary ? &module->binary->file : NULL;
    if (!file || file->image)
        return root_equal(module->root, root) || !module->root;
    return root_equal(file->root, root) && !strcmp(file->path, path);
}

bool module_move(struct module *module, int fd, struct root *root, const char *path)
{
    struct file twin;
    bool was_rooted = module->root || (module->binary && module->binary->file.root);
    bool moved = !file_init(&twin, module->store->descriptors.guard, fd, root, path) &&
                 module->binary && file_move(&module->binary->file, &twin);
    file_deinit(&twin);
    if (!moved)
        return false;
    root_unref(module->root);
    module->root = root_ref(root);
    if (module->debug)
        file_rest(&module->debug->file);
    if (!was_rooted)
        return false;
    /* The debug files were found inside the other root. */
    struct elf_file *debug = module->debug;
    module->debug = NULL;
    module_drop_tables(module);
    elf_file_close(debug);
    return true;
}

static bool is_out_of_reach(struct module *module)
{
    return module->root || (module->binary && !file_can_reopen(&module->binary->file));
}

/* The vDSO and the absent modules keep a root only to look for debug files in. */
static void leave_root(struct module *module)
{
    if (module->binary && !module->binary->file.image)
        return;
    root_unref(module->root);
    module->root = NULL;
}

void module_store_release(struct module_store *store)
{
    struct sym_map in_use = {0};
    size_t kept = 0;
    bool knows_all = true;
    for (size_t i = 0; i < store->modules.count; i++) {
        struct module *module = store->modules.items[i];
        if (!module->references && !module->is_released && is_out_of_reach(module)) {
            module_destroy(module);
            continue;
        }
        store->modules.items[kept++] = module;
        module->is_released = !module->references;
        leave_root(module);
        struct elf_file *files[] = {module->binary, module->debug};
        for (size_t j = 0; module->references && j < SYM_COUNT(files); j++)
            knows_all &= !files[j] || sym_map_put(&in_use, (uintptr_t)&files[j]->file, 1);
    }
    store->modules.count = kept;
    module_store_forget_dead_keys(store);
    /* Any other open file, such as one of split DWARF, is opened again when it is needed. */
    for (size_t i = store->descriptors.open.count; knows_all && i--;) {
        struct file *file = store->descriptors.open.items[i];
        if (!sym_map_get(&in_use, (uintptr_t)file))
            file_rest(file);
    }
    sym_map_free(&in_use);
}
