/* A process handle's life and mappings. */
#include "host/runtimes.h"
#include "self/self.h"
#include "unwind/unwind.h"

#define PROCESS_FLAGS (SYM_PROCESS_OFFLINE | SYM_PROCESS_EVENTS)
#define MAPPING_FLAGS                                                                              \
    (SYM_MAPPING_EXECUTABLE | SYM_MAPPING_WRITABLE | SYM_MAPPING_REMOVED | SYM_MAPPING_UNVERIFIED)

sym_process *process_allocate(sym_context *context)
{
    sym_process *process = calloc(1, sizeof *process);
    if (!process)
        return NULL;
    process->context = context;
    pthread_mutex_lock(&context->lock);
    process->link = &context->processes;
    process->next = context->processes;
    if (process->next)
        process->next->link = &process->next;
    context->processes = process;
    pthread_mutex_unlock(&context->lock);
    return process;
}

static int keep_unless(int error, sym_process **process)
{
    if (error) {
        sym_process_destroy(*process);
        *process = NULL;
    }
    return error;
}

int process_create(sym_context *context, const struct sym_process_options *theirs,
                   const sym_process *relative, sym_process **process)
{
    *process = NULL;
    struct sym_process_options options;
    int error = sized_copy_in(&options, sizeof options, theirs);
    if (error)
        return error;
    if ((options.flags & ~(uint32_t)PROCESS_FLAGS) || options.arch > SYM_ARCH_OTHER ||
        options.reserved)
        return SYM_EUNSUPPORTED;
    if (!(*process = process_allocate(context)))
        return SYM_ENOMEM;
    struct space *space = &(*process)->space;
    error = space_init(space, context->modules, &context->logger, &options);
    space->memory.spare_pages = &context->spare_pages;
    if (!error && relative)
        error = space_borrow_mappings(space, &relative->space);
    if (!error && space_is_polled(space))
        error = space_refresh(space);
    return keep_unless(error, process);
}

int sym_process_create(sym_context *context, const struct sym_process_options *options,
                       sym_process **process)
{
    return process_create(context, options, NULL, process);
}

int sym_process_fork(sym_process *parent, int32_t pid, sym_process **child)
{
    if (!(*child = process_allocate(parent->context)))
        return SYM_ENOMEM;
    int error = space_init_fork(&(*child)->space, &parent->space, pid);
    (*child)->space.memory.spare_pages = &parent->context->spare_pages;
    return keep_unless(error ? error : runtimes_fork(*child, parent), child);
}

void sym_process_destroy(sym_process *process)
{
    if (!process)
        return;
    pthread_mutex_lock(&process->context->lock);
    *process->link = process->next;
    if (process->next)
        process->next->link = process->link;
    pthread_mutex_unlock(&process->context->lock);
    runtimes_detach(process);
    process_drop_rules(process);
    sym_stack_destroy(process->scratch);
    free(process->stops.planned);
    self_destroy(process->self);
    space_deinit(&process->space);
    free(process);
}

int sym_process_set_lifetime(sym_process *process, const struct sym_lifetime *theirs)
{
    struct space *space = &process->space;
    struct sym_lifetime lifetime;
    int error = sized_copy_in(&lifetime, sizeof lifetime, theirs);
    if (error || space_is_live(space))
        return error ? error : SYM_EINVAL;
    space->started_ns = lifetime.not_before_ns;
    space->seen_from_ns = lifetime.seen_from_ns;
    space->seen_until_ns = lifetime.seen_until_ns;
    return 0;
}

int sym_process_map(sym_process *process, const struct sym_mapping *theirs)
{
    struct sym_mapping mapping;
    int error = sized_copy_in(&mapping, sizeof mapping, theirs);
    if (error || (mapping.flags & ~(uint32_t)MAPPING_FLAGS) || mapping.reserved)
        return error ? error : SYM_EUNSUPPORTED;
    return space_map(&process->space, &mapping);
}

int sym_process_map_text(sym_process *process, const char *text, size_t length)
{
    return text ? space_map_text(&process->space, text, length) : SYM_EINVAL;
}

int sym_process_open_mapped(sym_process *process, uint64_t address)
{
    return process_open_mapped(process, address);
}

int sym_process_open_file(sym_process *process, const char *path)
{
    return path ? guard_open(process->space.memory.guard, process->space.root, path) : SYM_EINVAL;
}

int sym_process_refresh(sym_process *process)
{
    int error = runtimes_follow_fork(process) ?: space_refresh(&process->space);
    if (error)
        return error;
    memory_begin(&process->space.memory, NULL);
    error = runtimes_update(process, 0);
    for (size_t i = 0; i < process->runtimes.count; i++) {
        const struct runtime *runtime = &process->runtimes.items[i];
        if (runtime->attached && runtime->plugin->hooks.refresh)
            runtime->plugin->hooks.refresh(runtime->state);
    }
    /* The mappings are current even so, and the runtimes are attached later. */
    error = runtimes_conclude(process, error);
    if (error == SYM_ESTALLED)
        error = 0;
    return error || !process->self ? error : survey_update(process);
}
