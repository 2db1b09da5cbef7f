#include "sampler/events/probes.h"

#include "sampler/bpf/program.h"

#include <errno.h>
#include <fcntl.h>
#include <libsym/kit/maps.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_ENTRIES 256
#define MOST_PLAIN 65536
#define HITS_WORTH_TIMING 1000

struct probed_file {
    int fd;
    dev_t device;
    ino_t inode;
    size_t users;
    size_t count, free_count; /* the entries that free come first */
    uint64_t offsets[MOST_ENTRIES], cookies[MOST_ENTRIES];
};

struct probed_process {
    SYM_VECTOR(struct probed_file *) files;
    fd_list fds;
    bool is_gone;
};

static const struct event *event_of(const struct probes *probes)
{
    return probes->sampler->event;
}

/* ---- Files ----------------------------------------------------------------------------------- */

struct listing {
    struct probes *probes;
    uint32_t object;
    struct probed_file *file;
    bool owns_arenas;
};

_Static_assert((int)PROGRAM_BUFFERED == SYM_ENTRY_BUFFERED && (int)PROGRAM_FREE == SYM_ENTRY_FREE,
               "the program has its own names for enum sym_entry_kind");

static int add_entry(void *user, const struct sym_entry *entry)
{
    struct listing *listing = user;
    struct probed_file *file = listing->file;
    bool is_live = event_of(listing->probes)->is_live, frees = entry->kind == SYM_ENTRY_FREE;
    listing->owns_arenas |= entry->kind == SYM_ENTRY_ARENAS;
    if (entry->kind == SYM_ENTRY_ARENAS || entry->kind > SYM_ENTRY_BUFFERED ||
        (is_live ? entry->kind >= SYM_ENTRY_COLLECTED : frees))
        return 0;
    if (file->count == MOST_ENTRIES)
        return SYM_ELIMIT;
    union program_site site = {
        {(uint8_t)entry->kind, (uint8_t)entry->size_argument,
         .length = (uint16_t)SYM_MIN(entry->length, UINT16_MAX),
         .buffer_bytes = (uint16_t)SYM_MIN(entry->buffer_bytes, UINT16_MAX)}};
    size_t at = frees ? file->free_count++ : file->count;
    file->offsets[file->count] = file->offsets[at];
    file->cookies[file->count++] = file->cookies[at];
    file->offsets[at] = entry->offset;
    file->cookies[at] = site.cookie;
    return 0;
}

static void release_file(struct probes *probes, struct probed_file *file)
{
    if (--file->users)
        return;
    for (size_t i = 0; i < probes->files.count; i++)
        if (probes->files.items[i] == file)
            probes->files.items[i] = probes->files.items[--probes->files.count];
    if (file->fd >= 0)
        close(file->fd);
    free(file);
}

/* The caller is its first user. */
static struct probed_file *create_file(void)
{
    struct probed_file *file = calloc(1, sizeof *file);
    if (file) {
        file->fd = -1;
        file->users = 1;
    }
    return file;
}

static void note_steps(struct probed_file *file)
{
    for (size_t i = 0; i < file->count; i++) {
        union program_site site = {.cookie = file->cookies[i]};
        site.steps = uprobes_must_step(file->fd, &file->offsets[i], site.kind != PROGRAM_PLAIN);
        file->cookies[i] = site.cookie;
    }
}

static struct probed_file *find_file(const struct probes *probes, const struct stat *status)
{
    for (size_t i = 0; i < probes->files.count; i++) {
        struct probed_file *file = probes->files.items[i];
        if (file->device == status->st_dev && file->inode == status->st_ino)
            return file;
    }
    return NULL;
}

/* Takes over the descriptor. Returns the file with one more user, or NULL if it has no entries. */
static struct probed_file *take_allocators(struct probes *probes, uint32_t object, int fd,
                                           const char *path)
{
    struct stat status = {0};
    struct probed_file *file = fstat(fd, &status) ? NULL : find_file(probes, &status);
    struct listing listing = {probes, object, file ? NULL : create_file()};
    if (!listing.file) {
        close(fd);
        if (file)
            file->users++;
        return file;
    }
    file = listing.file;
    file->fd = fd;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    int error = sym_object_allocators(probes->sampler->context, object, add_entry, &listing);
    if (error == SYM_ENOENT && !event_of(probes)->is_live)
        sampler_log(
            probes->sampler, SYM_LOG_WARNING,
            "the allocator of the runtime in %s can't be found, so its heap is missing from "
            "the profile; install its debug symbols",
            path);
    if (error == SYM_EUNSUPPORTED)
        sampler_log(probes->sampler, SYM_LOG_WARNING,
                    "the runtime in %s has a heap of its own, which is missing from the profile; "
                    "the event page-faults shows where it grows",
                    path);
    if (listing.owns_arenas && !sym_map_put(&probes->arena_owners, object, 1))
        error = SYM_ENOMEM;
    if (error != SYM_ENOMEM && file->count && sym_vector_push(&probes->files, file)) {
        note_steps(file);
        return file;
    }
    if (probes->plain.count >= MOST_PLAIN)
        sym_map_free(&probes->plain);
    if (error == SYM_ENOMEM || file->count)
        sampler_note(probes->sampler, SYM_ENOMEM);
    else
        sym_map_put(&probes->plain, object, 1);
    release_file(probes, file);
    return NULL;
}

/* As the target sees the path, which may be in a container, or else as we do. */
static int open_named_file(const struct probes *probes, const char *path)
{
    const struct sampler *sampler = probes->sampler;
    struct sym_process_options options = {sizeof options, sampler->options.pid, SYM_PROCESS_EVENTS};
    sym_process *process;
    int fd = -1;
    if (options.pid && *path == '/' && !sym_process_create(sampler->context, &options, &process)) {
        fd = sym_process_open_file(process, path);
        sym_process_destroy(process);
    }
    return fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool find_named_function(struct probes *probes, struct sym_text *problem)
{
    const char *path = event_of(probes)->subject, *name = event_of(probes)->member;
    struct listing listing = {probes, .file = probes->named = create_file()};
    if (!listing.file)
        return sampler_describe_shortage(ENOMEM, problem);
    if ((listing.file->fd = open_named_file(probes, path)) < 0) {
        sym_text_printf(problem,
                        "can't open %s: %s; give the file's path, as /proc/PID/maps has it", path,
                        strerror(errno));
        return false;
    }
    char own_path[32];
    snprintf(own_path, sizeof own_path, "/proc/self/fd/%d", listing.file->fd);
    char *real_path = realpath(own_path, NULL); /* beside which its debug file may be */
    struct stat ours, theirs;
    bool is_ours = real_path && !stat(real_path, &ours) && !fstat(listing.file->fd, &theirs) &&
                   ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    struct sym_object_options options = {sizeof options, is_ours ? real_path : own_path};
    int error = sym_object_open(probes->sampler->context, &options, &listing.object);
    free(real_path);
    if (error) {
        sym_text_printf(problem, "%s is not a program or a library in ELF's format", path);
        return false;
    }
    error = sym_object_entries(probes->sampler->context, listing.object, name, add_entry, &listing);
    if (error == SYM_ENOENT)
        sym_text_printf(problem, "%s has no function %s; give a name that `nm` or `nm -D` shows",
                        path, name);
    else if (error == SYM_EINVAL)
        sym_text_printf(problem, "%s is not a function", name);
    else if (error == SYM_EUNSUPPORTED)
        sym_text_printf(problem,
                        "%s is an indirect function, whose code is chosen as the library is "
                        "loaded; give the name that a profile shows for it",
                        name);
    else if (error)
        sym_text_add(problem, sym_strerror(error));
    note_steps(listing.file);
    return !error;
}

/* ---- Processes ------------------------------------------------------------------------------- */

/* In this order, no block is seen to begin whose end could be missed. */
static int set_in(const struct probes *probes, const struct probed_file *file, int32_t pid,
                  fd_list *fds)
{
    struct uprobe_set returns = {file->fd, probes->return_program,
                                 true,     file->offsets + file->free_count,
                                 NULL,     file->count - file->free_count};
    struct uprobe_set entries = {file->fd,
                                 probes->entry_program,
                                 false,
                                 file->offsets,
                                 probes->named ? NULL : file->cookies,
                                 file->count};
    if (event_of(probes)->is_live && uprobes_may_kill_at_return(pid))
        return ENOSYS;
    int error = event_of(probes)->is_live ? uprobes_set(&probes->uprobes, &returns, pid, fds) : 0;
    return error ?: uprobes_set(&probes->uprobes, &entries, pid, fds);
}

static void close_all(struct probes *probes, fd_list *fds)
{
    for (size_t i = fds->count; i--;)
        closer_take(&probes->closer, fds->items[i]);
    sym_vector_free(fds);
}

static void destroy_process(struct probes *probes, struct probed_process *process)
{
    close_all(probes, &process->fds);
    for (size_t i = 0; i < process->files.count; i++)
        release_file(probes, process->files.items[i]);
    sym_vector_free(&process->files);
    free(process);
}

static void forget_if_gone(struct probes *probes, int32_t pid)
{
    struct probed_process *process = sym_map_get_pointer(&probes->processes, pid);
    if (!process || !process->is_gone)
        return;
    sym_map_remove(&probes->processes, pid);
    destroy_process(probes, process);
}

/* Returns 0 or an errno. */
static int try_to_probe(struct probes *probes, int32_t pid, struct probed_file *file)
{
    struct probed_process *process = sym_map_get_pointer(&probes->processes, pid);
    if (!process && (!(process = calloc(1, sizeof *process)) ||
                     !sym_map_put_pointer(&probes->processes, pid, process))) {
        free(process);
        return ENOMEM;
    }
    for (size_t i = 0; i < process->files.count; i++)
        if (process->files.items[i] == file)
            return 0;
    if (!sym_vector_push(&process->files, file))
        return ENOMEM;
    file->users++;
    return set_in(probes, file, pid, &process->fds);
}

static void probe(struct probes *probes, int32_t pid, struct probed_file *file)
{
    int error = try_to_probe(probes, pid, file);
    if (!error || error == ESRCH || probes->has_warned)
        return;
    struct sym_problem problem;
    struct sym_text text = sym_text_in(problem.text, sizeof problem.text);
    uprobes_describe_error(error, &text);
    sampler_log(probes->sampler, SYM_LOG_WARNING,
                "the calls of process %d, and perhaps of others, are missing: %s", pid,
                problem.text);
    probes->has_warned = true;
}

static void take_mapping(struct probes *probes, int32_t pid, sym_process *process,
                         const struct sym_mapping *mapping)
{
    struct sym_address address = {sizeof address, mapping->start};
    if (!process || !(mapping->flags & SYM_MAPPING_EXECUTABLE) || !mapping->inode ||
        !mapping->path || sym_starts_with(mapping->path, "/memfd:") ||
        sym_locate(probes->sampler->context, process, &address, probes->stack))
        return;
    size_t count;
    const struct sym_location *location = sym_stack_locations(probes->stack, &count);
    if (!count || !location->object || location->flags & SYM_LOCATION_LINE ||
        sym_map_get(&probes->plain, location->object))
        return;
    int fd = sym_process_open_mapped(process, mapping->start);
    struct probed_file *file =
        fd < 0 ? NULL : take_allocators(probes, location->object, fd, mapping->path);
    if (!file)
        return;
    probe(probes, pid, file);
    release_file(probes, file);
}

static void take_mappings(struct probes *probes, int32_t pid, sym_process *process)
{
    FILE *maps = procfs_stream(pid, procfs_live_thread(pid), "maps");
    if (!maps)
        return;
    char line[PATH_MAX + 128];
    struct sym_mapping mapping;
    while (fgets(line, sizeof line, maps)) {
        line[strcspn(line, "\n")] = '\0';
        if (sym_parse_mapping(line, &mapping))
            take_mapping(probes, pid, process, &mapping);
    }
    fclose(maps);
}

/* A probe for the whole machine serves every process. */
static bool is_probed_singly(const struct probes *probes, int32_t pid)
{
    const struct selection *selection = probes->sampler->selection;
    return !(selection && pid == selection->excluded_pid) &&
           !(probes->named && selection && selection->kind == SELECT_ALL);
}

void probes_note_attach(struct probes *probes, int32_t pid)
{
    if (!is_probed_singly(probes, pid))
        return;
    struct probed_process *process = sym_map_get_pointer(&probes->processes, pid);
    if (process) /* it was dropped only to be read again */
        process->is_gone = false;
    if (probes->named)
        probe(probes, pid, probes->named);
    else
        take_mappings(probes, pid, sampler_process(probes->sampler, pid));
}

void probes_note_event(struct probes *probes, const struct sym_event *event)
{
    int32_t pid = event->pid;
    if (!is_probed_singly(probes, pid))
        return;
    if (event->type == SYM_EVENT_FORK && pid != event->parent_pid) {
        forget_if_gone(probes, pid);
        const struct probed_process *parent =
            sym_map_get_pointer(&probes->processes, event->parent_pid);
        for (size_t i = 0; parent && i < parent->files.count; i++)
            probe(probes, pid, parent->files.items[i]);
        uint64_t unprobed_ns = parent && probes->named ? sym_now_ns() - event->time_ns : 0;
        probes->longest_unprobed_ns = SYM_MAX(probes->longest_unprobed_ns, unprobed_ns);
    } else if (event->type == SYM_EVENT_EXEC && probes->named) {
        probes_note_attach(probes, pid);
    } else if (event->type == SYM_EVENT_MAP && !probes->named) {
        take_mapping(probes, pid, sampler_process(probes->sampler, pid), event->mapping);
    } else if (event->type == SYM_EVENT_EXIT && !sampler_process_runs(probes->sampler, pid)) {
        struct probed_process *process = sym_map_get_pointer(&probes->processes, pid);
        if (process)
            process->is_gone = sym_vector_push(&probes->gone, pid);
    }
}

void probes_review(struct probes *probes)
{
    for (size_t i = 0; i < probes->gone.count; i++)
        if (!sampler_process_runs(probes->sampler, probes->gone.items[i]))
            forget_if_gone(probes, probes->gone.items[i]);
    probes->gone.count = 0;
}

/* ---- The run --------------------------------------------------------------------------------- */

bool probes_open(struct probes *probes, struct sampler *sampler, struct sym_text *problem)
{
    probes->sampler = sampler;
    if (!uprobes_init(&probes->uprobes, problem))
        return false;
    if (sampler->event->kind == EVENT_UPROBE)
        return find_named_function(probes, problem);
    if (!probes->uprobes.has_cookies)
        sym_text_add(problem,
                     "this kernel can't tell an allocator's functions apart; it needs Linux 5.15");
    return probes->uprobes.has_cookies &&
           (!sym_stack_create(&probes->stack) || sampler_describe_shortage(ENOMEM, problem));
}

bool probes_start(struct probes *probes, struct sym_text *problem)
{
    const struct sampler *sampler = probes->sampler;
    struct sym_process_options options = {sizeof options, sampler->options.pid};
    sym_process *process;
    int error = 0;
    if (probes->named && options.pid)
        error = try_to_probe(probes, options.pid, probes->named);
    else if (probes->named && sampler->selection->kind == SELECT_ALL)
        error = set_in(probes, probes->named, 0, &probes->own);
    else if (options.pid && sampler_has(sampler, SYM_SAMPLER_FROM_EXEC) &&
             !sym_process_create(sampler->context, &options, &process)) {
        take_mappings(probes, options.pid, process);
        sym_process_destroy(process);
    }
    if (error)
        uprobes_describe_error(error, problem);
    return !error;
}

void probes_close(struct probes *probes)
{
    if (probes->longest_unprobed_ns)
        sampler_log(
            probes->sampler, SYM_LOG_INFO,
            "new processes had their probes within %.1f ms of their forks; any calls before "
            "that are missing",
            (double)probes->longest_unprobed_ns / SYM_MILLISECOND_NS);
    for (size_t i = 0; i < probes->processes.capacity; i++)
        if (probes->processes.slots[i].value)
            destroy_process(probes, sym_map_pointer_at(&probes->processes, i));
    close_all(probes, &probes->own);
    closer_finish(&probes->closer);
    if (probes->named)
        release_file(probes, probes->named);
    sym_map_free(&probes->processes);
    sym_map_free(&probes->plain);
    sym_map_free(&probes->arena_owners);
    sym_vector_free(&probes->files);
    sym_vector_free(&probes->gone);
    sym_stack_destroy(probes->stack);
}

bool probes_maps_arena(const struct probes *probes, const struct sym_stack_trace *trace)
{
    return trace->location_count > 1 &&
           sym_map_get(&probes->arena_owners, trace->locations[1].object);
}

/* A named probe has no cookie, so the program takes it for an emulated one. */
uint64_t probes_trap_time(struct probes *probes, const __u64 hits[static 2])
{
    uint64_t total_ns = 0;
    for (int i = 0; i < 2; i++) {
        bool steps =
            probes->named ? (union program_site){.cookie = probes->named->cookies[0]}.steps : i;
        if (hits[i] >= HITS_WORTH_TIMING && !probes->trap_ns[i])
            probes->trap_ns[i] =
                uprobes_measure(&probes->uprobes, probes->entry_program, steps, &probes->own) ?: 1;
        total_ns += hits[i] * probes->trap_ns[i];
    }
    return total_ns;
}
