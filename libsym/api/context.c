#include "host/plugins.h"
#include "unwind/unwind.h"

#define KNOWN_FLAGS (SYM_CONTEXT_NO_PLUGINS | SYM_CONTEXT_NO_DEMANGLE | SYM_CONTEXT_NO_DEBUG_INFO)

static int host_unwind_task(sym_process *process, const struct sym_step *theirs,
                            const struct sym_location **locations, size_t *count)
{
    struct sym_step start;
    int error = sized_copy_in(&start, sizeof start, theirs);
    if (!error && process->space.memory.sample)
        error = SYM_EINVAL;
    if (!error && !process->scratch)
        error = sym_stack_create(&process->scratch);
    error = error ?: unwind_task(process, &start, process->scratch);
    if (!error)
        *locations = sym_stack_locations(process->scratch, count);
    return error;
}

static int init(sym_context *context, const struct sym_context_options *options)
{
    context->logger = (struct logger){options->log, options->user};
    context->flags = options->flags;
    context->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    services_init(context);
    context->host.unwind_task = host_unwind_task;
    functions_init(&context->functions, &context->objects);
    int error = objects_init(&context->objects);
    if (!error)
        error = module_store_create(options, &context->objects, &context->modules);
    for (const char *const *setting = options->settings; !error && setting && *setting; setting++) {
        if (!strchr(*setting, '='))
            return SYM_EINVAL;
        char *copy = strdup(*setting);
        if (!copy || !sym_vector_push(&context->settings, copy)) {
            free(copy);
            return SYM_ENOMEM;
        }
    }
    return error || (options->flags & SYM_CONTEXT_NO_PLUGINS) ? error
                                                              : plugins_load_installed(context);
}

int sym_context_create(const struct sym_context_options *theirs, sym_context **context)
{
    *context = NULL;
    struct sym_context_options options;
    int error = sized_copy_in(&options, sizeof options, theirs);
    if (error || (options.flags & ~(uint32_t)KNOWN_FLAGS))
        return error ? error : SYM_EUNSUPPORTED;
    sym_context *made = calloc(1, sizeof *made);
    error = made ? init(made, &options) : SYM_ENOMEM;
    if (error)
        sym_context_destroy(made);
    else
        *context = made;
    return error;
}

static void unpin(void *module)
{
    module_unref(module);
}

void sym_context_destroy(sym_context *context)
{
    if (!context)
        return;
    plugins_unload(context);
    functions_clear(&context->functions);
    sym_map_free_with(&context->pinned, unpin);
    sym_map_free(&context->probed);
    free(context->spare_pages);
    if (context->modules)
        module_store_destroy(context->modules);
    objects_deinit(&context->objects);
    for (size_t i = 0; i < context->settings.count; i++)
        free(context->settings.items[i]);
    free((void *)context->settings.items);
    free(context);
}

int sym_context_load_plugin(sym_context *context, const char *path)
{
    return path ? plugins_load(context, path) : SYM_EINVAL;
}

int sym_context_add_plugin(sym_context *context, const struct sym_plugin *plugin)
{
    return plugins_add(context, plugin, NULL);
}

int sym_context_save_cache(sym_context *context)
{
    return module_store_save(context->modules);
}
