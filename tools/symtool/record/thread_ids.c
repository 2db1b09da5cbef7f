#include "record/thread_ids.h"

#include <dirent.h>
#include <libsym/kit/clock.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

#define TARGETS_HOLD_NS SYM_SECOND_NS
#define FOUND_HOLD_NS (10 * SYM_SECOND_NS)
#define SEARCH_BUDGET_NS (FOUND_HOLD_NS / 10) /* for writers that keep reopening the FIFO */
#define PATH_SIZE 64

typedef SYM_VECTOR(struct thread_id) thread_list;

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool thread_exists(struct thread_id thread)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task/%d", thread.pid, thread.tid);
    return access(path, F_OK) == 0;
}

static bool has_channel_open(const struct thread_ids *ids, int32_t pid)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = pid == getpid() ? NULL : opendir(path);
    bool found = false;
    struct stat file;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));)
        found =
            !fstatat(dirfd(folder), entry->d_name, &file, 0) && is_same_inode(&file, &ids->channel);
    if (folder)
        closedir(folder);
    return found;
}

static bool is_target(const struct thread_ids *ids, int32_t pid)
{
    for (size_t i = 0; i < ids->targets.count; i++)
        if (ids->targets.items[i] == pid)
            return true;
    return false;
}

static int add_target(void *targets, int32_t pid)
{
    return sym_vector_push((id_list *)targets, pid) ? 0 : SYM_ENOMEM;
}

static void list_targets(struct thread_ids *ids)
{
    ids->targets.count = 0;
    ids->listed_ns = sym_now_ns();
    sym_sampler_targets(ids->sampler, add_target, &ids->targets);
}

/* Adds the threads that have this number in a namespace below ours. */
static void list_namesakes(struct thread_ids *ids, int32_t number, thread_list *namesakes)
{
    id_list tids = {0};
    for (size_t i = 0; i < ids->targets.count; i++) {
        int32_t pid = ids->targets.items[i];
        if (!procfs_inner_id(pid, pid))
            continue;
        ids->has_met_namespaces = true;
        tids.count = 0;
        procfs_threads(pid, &tids);
        for (size_t j = 0; j < tids.count; j++) {
            struct thread_id thread = {pid, tids.items[j]};
            if (thread.tid != number && procfs_inner_id(pid, thread.tid) == number)
                (void)sym_vector_push(namesakes, thread);
        }
    }
    sym_vector_free(&tids);
}

static const char *choose(const struct thread_ids *ids, const thread_list *namesakes,
                          struct thread_id *thread)
{
    if (!namesakes->count)
        return ids->has_met_namespaces ? "no target has such a thread" : NULL;
    size_t writers = 0;
    for (size_t i = 0; i < namesakes->count; i++) {
        if (namesakes->count == 1 || has_channel_open(ids, namesakes->items[i].pid)) {
            *thread = namesakes->items[i];
            writers++;
        }
    }
    return writers == 1 ? NULL
                        : "threads of several PID namespaces have that number; keep the FIFO open "
                          "in the process that is meant, or record fewer targets";
}

static const char *search(struct thread_ids *ids, int32_t number, struct thread_id *thread)
{
    *thread =
        (struct thread_id){(int32_t)SYM_MAX(procfs_status(number, number, "Tgid"), 0), number};
    if (!ids->has_met_namespaces && sym_now_ns() < ids->listed_ns + TARGETS_HOLD_NS &&
        is_target(ids, thread->pid))
        return NULL;
    list_targets(ids);
    thread_list namesakes = {0};
    if (is_target(ids, thread->pid))
        (void)sym_vector_push(&namesakes, *thread);
    list_namesakes(ids, number, &namesakes);
    const char *problem = choose(ids, &namesakes, thread);
    sym_vector_free(&namesakes);
    return problem;
}

void thread_ids_watch(struct thread_ids *ids, const char *path)
{
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd > 0 && inotify_add_watch(fd, path, IN_OPEN) >= 0)
        ids->opens = fd;
    else if (fd >= 0)
        close(fd);
}

static bool has_new_writer(const struct thread_ids *ids)
{
    char events[4096];
    return ids->opens && ids->spent_ns < SEARCH_BUDGET_NS &&
           read(ids->opens, events, sizeof events) > 0;
}

const char *thread_ids_find(struct thread_ids *ids, int32_t number, struct thread_id *thread)
{
    bool expired = sym_now_ns() >= ids->found_since_ns + FOUND_HOLD_NS;
    if (expired) {
        ids->found_since_ns = sym_now_ns();
        ids->spent_ns = 0;
    }
    if (has_new_writer(ids) || expired)
        sym_map_free(&ids->found);
    uint64_t found = sym_map_get(&ids->found, (uint32_t)number);
    *thread = (struct thread_id){(int32_t)(found >> 32), (int32_t)found};
    if (found && thread_exists(*thread))
        return NULL;
    uint64_t started_ns = sym_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const char *problem = search(ids, number, thread);
    ids->spent_ns += sym_clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns;
    if (!problem && is_target(ids, thread->pid))
        sym_map_put(&ids->found, (uint32_t)number,
                    (uint64_t)thread->pid << 32 | (uint32_t)thread->tid);
    return problem;
}

void thread_ids_free(struct thread_ids *ids)
{
    sym_vector_free(&ids->targets);
    sym_map_free(&ids->found);
    if (ids->opens)
        close(ids->opens);
}
