/* The files that wait to be pushed are the recordings themselves. Each has a mark of the same name
 * in unsent/, whose length counts the requests that are done, and so takes no room on the disk. */
#include "serve/store.h"

#include "cli/messages.h"
#include "serve/load.h"
#include "serve/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNSENT_FOLDER "unsent"
#define DISK_BLOCK 4096
#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define CREATE_PRIVATE (O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC)

static uint64_t room_taken(uint64_t bytes)
{
    return (bytes + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK;
}

bool store_trusts(uid_t user)
{
    return user == geteuid();
}

int store_create_file(int folder, const char *name)
{
    int fd = openat(folder, name, CREATE_PRIVATE | O_EXCL, 0600);
    return fd < 0 ? -errno : fd;
}

static void make_folders(const char *path)
{
    char parent[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0755);
    }
    mkdir(path, 0700);
}

static int claim_directory(struct store *store)
{
    const char *path = store->options.path;
    errno = 0;
    make_folders(path);
    int making_error = errno;
    struct stat status;
    store->directory = open(path, OPEN_FOLDER);
    if (store->directory < 0 || fstat(store->directory, &status) ||
        faccessat(store->directory, ".", W_OK, AT_EACCESS))
        return message_error("cannot use %s: %s; give --dir a directory that you may write", path,
                             strerror(errno == ENOENT && making_error ? making_error : errno));
    if (!store_trusts(status.st_uid) || status.st_mode & (S_IWGRP | S_IWOTH))
        return message_error("another user may write to %s; give --dir a directory that is yours "
                             "alone, or a new one",
                             path);
    if (!flock(store->directory, LOCK_EX | LOCK_NB))
        return STATUS_OK;
    if (errno == EWOULDBLOCK)
        return message_error("another symtool serve is using %s; stop it, or give another --dir",
                             path);
    return message_error("cannot lock %s: %s; give --dir a local directory", path, strerror(errno));
}

static int take_stock(struct store *store)
{
    if (store->options.pushes)
        mkdirat(store->directory, UNSENT_FOLDER, 0700);
    store->unsent = openat(store->directory, UNSENT_FOLDER, OPEN_FOLDER | O_NOFOLLOW);
    if (store->unsent < 0 && store->options.pushes)
        return errno;
    int error = files_list(store->directory, &store->files);
    for (size_t i = 0; i < store->files.count; i++) {
        struct stored_file *file = &store->files.items[i];
        char name[FILE_NAME_SIZE];
        struct stat status;
        if (!fstatat(store->directory, file_name(file, name), &status, AT_SYMLINK_NOFOLLOW))
            file->bytes = room_taken((uint64_t)status.st_size);
        file->unsent = store->unsent >= 0 && !fstatat(store->unsent, name, &status, 0);
        store->bytes += file->bytes;
    }
    return error;
}

int store_open(struct store *store, const struct store_options *options)
{
    *store = (struct store){*options, -1, -1, PTHREAD_MUTEX_INITIALIZER};
    int status = claim_directory(store);
    if (status)
        return status;
    int error = take_stock(store);
    if (error)
        return message_error("cannot use %s: %s", options->path, strerror(error));
    uint64_t samples;
    if (!store_salvage(store, &samples) && samples) /* else it is tried before each new file */
        message_info("the last server did not stop cleanly; kept its last %llu samples",
                     (unsigned long long)samples);
    store_prune(store);
    return STATUS_OK;
}

void store_close(struct store *store)
{
    if (store->directory >= 0) {
        flock(store->directory, LOCK_UN); /* the process that saves the cache has a copy */
        close(store->directory);
    }
    if (store->unsent >= 0)
        close(store->unsent);
    sym_vector_free(&store->files);
}

int store_begin_file(struct store *store)
{
    uint64_t samples;
    int error = store_salvage(store, &samples);
    return error ? -error : store_create_file(store->directory, CURRENT_FILE);
}

void store_update(struct store *store, const struct stored_file *current)
{
    pthread_mutex_lock(&store->lock);
    store->current = *current;
    store->current.bytes = room_taken(current->bytes);
    pthread_mutex_unlock(&store->lock);
}

/* The mark comes first, so that no crash leaves a file that is never sent. */
static int mark_and_rename(const struct store *store, struct stored_file *file)
{
    char name[FILE_NAME_SIZE];
    while (!faccessat(store->directory, file_name(file, name), F_OK, 0))
        file->length_ms++; /* the clock was set back */
    if (file->unsent) {
        int mark = openat(store->unsent, name, CREATE_PRIVATE | O_TRUNC, 0600);
        if (mark < 0)
            return errno;
        close(mark);
    }
    int error = renameat(store->directory, CURRENT_FILE, store->directory, name) ? errno : 0;
    if (error && file->unsent)
        unlinkat(store->unsent, name, 0);
    return error;
}

int store_end_file(struct store *store, const struct stored_file *file)
{
    struct stored_file finished = *file;
    finished.bytes = room_taken(file->bytes);
    finished.unsent = store->options.pushes && file->samples;
    pthread_mutex_lock(&store->lock);
    int error = sym_vector_reserve(&store->files, 1) ? mark_and_rename(store, &finished) : ENOMEM;
    if (!error) {
        store->files.items[store->files.count++] = finished;
        store->bytes += finished.bytes;
    }
    store->current = (struct stored_file){0};
    pthread_mutex_unlock(&store->lock);
    return error;
}

static struct stored_file survey(const struct tables *tables)
{
    uint64_t end_ns = 0, cpu_ns = 0;
    for (size_t i = 0; i < tables->timeline.count; i++) {
        struct sample sample = tables_sample(tables, &tables->timeline.items[i]);
        end_ns = SYM_MAX(end_ns, sample.time_ns + sample_length(&sample));
        cpu_ns += entry_cpu_ns(tables, &tables->timeline.items[i]);
    }
    uint64_t start_ms = (tables->epoch_ns + tables->first_ns) / MILLISECOND_NS;
    uint64_t end_ms = (tables->epoch_ns + end_ns) / MILLISECOND_NS + 1;
    return (struct stored_file){start_ms, end_ms - start_ms, tables->timeline.count,
                                cpu_ns / MILLISECOND_NS};
}

const char *store_path(const struct store *store, const char *name, char path[static PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s", store->options.path, name);
    return path;
}

int store_salvage(struct store *store, uint64_t *samples)
{
    struct stored_file file = {0};
    struct stat status;
    *samples = 0;
    store_update(store, &file);
    if (fstatat(store->directory, CURRENT_FILE, &status, AT_SYMLINK_NOFOLLOW))
        return errno == ENOENT ? 0 : errno;
    char path[PATH_MAX];
    if (mend_file(store_path(store, CURRENT_FILE, path))) {
        struct loaded loaded;
        bool is_loaded = load_file(&loaded, path);
        if (is_loaded)
            file = survey(loaded.tables);
        loaded_free(&loaded);
        if (!is_loaded)
            return ENOMEM;
    }
    if (!file.samples)
        return unlinkat(store->directory, CURRENT_FILE, 0) ? errno : 0;
    fstatat(store->directory, CURRENT_FILE, &status, AT_SYMLINK_NOFOLLOW);
    file.bytes = (uint64_t)status.st_size;
    *samples = file.samples;
    return store_end_file(store, &file);
}

void store_prune(struct store *store)
{
    const struct store_options *options = &store->options;
    uint64_t now = now_ms();
    size_t removed = 0;
    pthread_mutex_lock(&store->lock);
    file_list *files = &store->files;
    for (; removed < files->count; removed++) {
        const struct stored_file *file = &files->items[removed];
        if (store->bytes + store->current.bytes <= options->max_bytes &&
            file_end_ms(file) + options->max_age_ms >= now)
            break;
        char name[FILE_NAME_SIZE];
        file_name(file, name);
        if (file->unsent)
            unlinkat(store->unsent, name, 0);
        if (unlinkat(store->directory, name, 0) && errno != ENOENT)
            message_warning("cannot remove %s/%s: %s", options->path, name, strerror(errno));
        if (file->unsent && options->pushes && !store->is_dropping)
            message_warning("--max-size or --max-age is removing profiles that were not pushed");
        store->is_dropping = file->unsent;
        store->expired_marks += file->unsent;
        store->bytes -= file->bytes;
    }
    if (removed) {
        files->count -= removed;
        memmove(files->items, files->items + removed, files->count * sizeof *files->items);
    }
    pthread_mutex_unlock(&store->lock);
}

/* The finished files and then the current one, whose length is 0 if there is none. */
static const struct stored_file *file_at(const struct store *store, size_t index)
{
    return index < store->files.count ? &store->files.items[index] : &store->current;
}

struct store_summary store_summarize(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct store_summary summary = {.expired_unsent = store->expired_marks};
    for (size_t i = 0; i <= store->files.count; i++) {
        const struct stored_file *file = file_at(store, i);
        if (!file->length_ms)
            continue;
        if (!summary.files++ || file->start_ms < summary.first_ms)
            summary.first_ms = file->start_ms;
        summary.last_ms = SYM_MAX(summary.last_ms, file_end_ms(file));
        summary.bytes += file->bytes;
        summary.unsent += file->unsent;
    }
    pthread_mutex_unlock(&store->lock);
    return summary;
}

/* A file reaches back to where its first wait began, but its CPU time is of its own interval. */
static struct stored_file own_part(const struct store *store, size_t index)
{
    struct stored_file file = *file_at(store, index);
    uint64_t start_ms = index ? file_end_ms(file_at(store, index - 1)) : 0;
    if (start_ms > file.start_ms && start_ms < file_end_ms(&file)) {
        file.length_ms = file_end_ms(&file) - start_ms;
        file.start_ms = start_ms;
    }
    return file;
}

void store_chart(struct store *store, uint64_t from_ms, uint64_t step_ms, size_t count,
                 double *cpu_ms, double *recorded_ms)
{
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i <= store->files.count; i++) {
        struct stored_file own = own_part(store, i), *file = &own;
        size_t bucket = (SYM_MAX(file->start_ms, from_ms) - from_ms) / step_ms;
        for (; bucket < count; bucket++) {
            uint64_t start_ms = from_ms + bucket * step_ms;
            double overlap_ms = (double)file_overlap_ms(file, start_ms, start_ms + step_ms);
            if (!overlap_ms)
                break;
            cpu_ms[bucket] += (double)file->cpu_ms * overlap_ms / (double)file->length_ms;
            recorded_ms[bucket] = SYM_MIN(recorded_ms[bucket] + overlap_ms, (double)step_ms);
        }
    }
    pthread_mutex_unlock(&store->lock);
}

bool store_next_unsent(struct store *store, struct stored_file *file, uint32_t *done)
{
    bool found = false;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < store->files.count && !found; i++)
        if ((found = store->files.items[i].unsent))
            *file = store->files.items[i];
    pthread_mutex_unlock(&store->lock);
    char name[FILE_NAME_SIZE];
    struct stat mark;
    *done = found && !fstatat(store->unsent, file_name(file, name), &mark, 0)
                ? (uint32_t)mark.st_size
                : 0;
    return found;
}

void store_note_progress(struct store *store, const struct stored_file *file, uint32_t done)
{
    char name[FILE_NAME_SIZE];
    int mark = openat(store->unsent, file_name(file, name), O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (mark < 0)
        return; /* the file has expired */
    if (ftruncate(mark, done))
        message_warning("cannot note what was pushed: %s", strerror(errno));
    close(mark);
}

void store_note_sent(struct store *store, const struct stored_file *file)
{
    char name[FILE_NAME_SIZE];
    unlinkat(store->unsent, file_name(file, name), 0);
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < store->files.count; i++) {
        struct stored_file *listed = &store->files.items[i];
        if (listed->start_ms == file->start_ms && listed->length_ms == file->length_ms &&
            listed->samples == file->samples && listed->cpu_ms == file->cpu_ms)
            listed->unsent = false;
    }
    pthread_mutex_unlock(&store->lock);
}
