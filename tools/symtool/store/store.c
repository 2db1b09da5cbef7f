/* The files that wait to be pushed are the recordings themselves. Each has a mark of the same name
 * in unsent/, which holds a receipt for each request that is done. */
#include "store/store.h"

#include "cli/messages.h"
#include "cli/units.h"
#include "store/load.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define UNSENT_FOLDER "unsent"
#define DISK_BLOCK 4096
#define LEAST_RESERVE (16U << 10) /* and a store no larger than that is not worth shrinking */
#define MOST_RESERVE (4U << 20)
#define RESERVED_INODES 3
#define NEXT_ATTEMPT_NS (600 * SYM_SECOND_NS)

static uint64_t room_taken(uint64_t bytes)
{
    return (bytes + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK;
}

static int take_stock(struct store *store)
{
    const struct directory *directory = &store->directory;
    store->has_foreign_files = directory->owner != geteuid();
    store->unsent =
        store->options.pushes
            ? directory_make_folder(directory, directory->fd, UNSENT_FOLDER)
            : openat(directory->fd, UNSENT_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (store->unsent < 0 && store->options.pushes)
        return -store->unsent;
    int error = files_list(store->directory.fd, &store->files);
    for (size_t i = 0; i < store->files.count; i++) {
        struct stored_file *file = &store->files.items[i];
        char name[FILE_NAME_SIZE];
        struct stat status;
        if (!fstatat(store->directory.fd, file_name(file, name), &status, AT_SYMLINK_NOFOLLOW)) {
            file->bytes = room_taken((uint64_t)status.st_size);
            store->has_foreign_files |= status.st_uid != geteuid();
        }
        file->unsent = store->unsent >= 0 && !fstatat(store->unsent, name, &status, 0);
        store->bytes += file->bytes;
    }
    return error;
}

int store_open(struct store *store, const struct store_options *options)
{
    *store = (struct store){*options, .unsent = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    int status = directory_open(&store->directory, options->path);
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

bool store_has_recordings(const char *path)
{
    file_list files = {0};
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool has_any =
        (!files_list(fd, &files) && files.count) || !faccessat(fd, CURRENT_FILE, F_OK, 0);
    sym_vector_free(&files);
    close(fd);
    return has_any;
}

void store_close(struct store *store)
{
    directory_close(&store->directory);
    if (store->unsent >= 0)
        close(store->unsent);
    sym_vector_free(&store->files);
}

int store_begin_file(struct store *store)
{
    uint64_t samples;
    int error = store_salvage(store, &samples);
    store_make_room(store, 0);
    return error ? -error
                 : directory_make_file(&store->directory, store->directory.fd, CURRENT_FILE);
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
    while (!faccessat(store->directory.fd, file_name(file, name), F_OK, 0))
        file->length_ms++; /* the clock was set back */
    if (file->unsent) {
        unlinkat(store->unsent, name, 0); /* a crash may have left one */
        int mark = directory_make_file(&store->directory, store->unsent, name);
        if (mark < 0)
            return -mark;
        close(mark);
    }
    int error = renameat(store->directory.fd, CURRENT_FILE, store->directory.fd, name) ? errno : 0;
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
    if (fstatat(store->directory.fd, CURRENT_FILE, &status, AT_SYMLINK_NOFOLLOW))
        return errno == ENOENT ? 0 : errno;
    char path[PATH_MAX];
    store_path(store, CURRENT_FILE, path);
    if (S_ISREG(status.st_mode) && mend_file(store->directory.fd, CURRENT_FILE)) {
        struct loaded loaded;
        bool is_loaded = load_unnamed_file(&loaded, path, &file);
        *samples = is_loaded ? loaded.tables->timeline.count : 0;
        loaded_free(&loaded);
        if (!is_loaded)
            return ENOMEM;
    }
    if (!*samples)
        return unlinkat(store->directory.fd, CURRENT_FILE, 0) ? errno : 0;
    fstatat(store->directory.fd, CURRENT_FILE, &status, AT_SYMLINK_NOFOLLOW);
    file.bytes = (uint64_t)status.st_size;
    return store_end_file(store, &file);
}

static uint64_t total_bytes(const struct store *store)
{
    return store->bytes + store->current.bytes;
}

/* Under the lock. Removes the oldest files while the store has over `most_bytes`, or they ended
 * before `oldest_ms`. */
static void remove_oldest(struct store *store, uint64_t most_bytes, uint64_t oldest_ms,
                          const char *cause)
{
    file_list *files = &store->files;
    size_t removed = 0;
    for (; removed < files->count; removed++) {
        const struct stored_file *file = &files->items[removed];
        if (total_bytes(store) <= most_bytes && file_end_ms(file) >= oldest_ms)
            break;
        char name[FILE_NAME_SIZE];
        file_name(file, name);
        if (file->unsent)
            unlinkat(store->unsent, name, 0);
        if (unlinkat(store->directory.fd, name, 0) && errno != ENOENT)
            message_warning("cannot remove %s/%s: %s", store->options.path, name, strerror(errno));
        if (file->unsent && store->options.pushes && !store->is_dropping)
            message_warning("%s is removing profiles that were not pushed", cause);
        store->is_dropping = file->unsent;
        store->expired_marks += file->unsent;
        store->bytes -= file->bytes;
    }
    if (removed) {
        files->count -= removed;
        memmove(files->items, files->items + removed, files->count * sizeof *files->items);
    }
}

void store_prune(struct store *store)
{
    if (!store->options.max_bytes)
        return;
    uint64_t now = now_ms();
    pthread_mutex_lock(&store->lock);
    remove_oldest(store, store->options.max_bytes, now - SYM_MIN(now, store->options.max_age_ms),
                  "--max-size or --max-age");
    pthread_mutex_unlock(&store->lock);
}

/* The bytes to free so that about one more file fits. A quota shows only as a write that fails. */
static uint64_t room_lacking(const struct store *store, int write_error)
{
    uint64_t reserve = SYM_MAX(store->files.items[store->files.count - 1].bytes, LEAST_RESERVE);
    reserve = SYM_MIN(SYM_MAX(reserve, store->current.bytes), MOST_RESERVE);
    struct statvfs disk;
    if (write_error == ENOSPC || write_error == EDQUOT)
        return reserve;
    if (fstatvfs(store->directory.fd, &disk) || !disk.f_blocks)
        return 0;
    uint64_t room = (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
    return room < reserve ? reserve - room : disk.f_files && disk.f_ffree < RESERVED_INODES;
}

/* New samples take the place of old ones, so the store keeps its size. It shrinks only if another
 * program takes the room that it frees. After giving up a quarter, it frees a little more only now
 * and then, to learn whether that program has stopped. */
void store_make_room(struct store *store, int write_error)
{
    pthread_mutex_lock(&store->lock);
    uint64_t lacking = store->bytes > LEAST_RESERVE ? room_lacking(store, write_error) : 0;
    if (lacking) {
        uint64_t now_ns = sym_now_ns(), bytes = total_bytes(store);
        uint64_t wanted_bytes = bytes - SYM_MIN(bytes, lacking);
        if (!store->least_bytes)
            message_warning("the disk of %s is full, so the oldest files go before --max-size",
                            store->options.path);
        if (now_ns > store->made_room_ns + NEXT_ATTEMPT_NS)
            store->least_bytes = SYM_MIN(store->least_bytes, wanted_bytes);
        store->least_bytes = SYM_MAX(store->least_bytes, bytes / 4 * 3);
        remove_oldest(store, SYM_MAX(wanted_bytes, store->least_bytes), 0, "the full disk");
        if (total_bytes(store) < bytes)
            store->made_room_ns = now_ns;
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

struct stored_file store_current_file(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct stored_file current = store->current;
    pthread_mutex_unlock(&store->lock);
    return current;
}

void store_chart(struct store *store, struct load_chart *chart)
{
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i <= store->files.count; i++)
        load_chart_add(chart, *file_at(store, i));
    pthread_mutex_unlock(&store->lock);
    load_chart_finish(chart);
}

bool store_next_unsent(struct store *store,
                       bool (*is_wanted)(void *user, const struct stored_file *file), void *user,
                       struct stored_file *file)
{
    bool found = false;
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < store->files.count && !found; i++)
        if ((found = store->files.items[i].unsent && is_wanted(user, &store->files.items[i])))
            *file = store->files.items[i];
    pthread_mutex_unlock(&store->lock);
    return found;
}

static int open_mark(const struct store *store, const struct stored_file *file, int access)
{
    char name[FILE_NAME_SIZE];
    return openat(store->unsent, file_name(file, name),
                  access | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

bool store_load_receipts(struct store *store, const struct stored_file *file,
                         receipt_list *receipts)
{
    int mark = open_mark(store, file, O_RDONLY);
    if (mark < 0)
        return errno != EMFILE && errno != ENFILE && errno != ENOMEM;
    bool done = true;
    for (struct receipt receipt; done && receipts->count < file->samples &&
                                 read(mark, &receipt, sizeof receipt) == sizeof receipt;)
        done = sym_vector_push(receipts, receipt);
    close(mark);
    return done;
}

/* A second link could be to any file, in a directory that is not root's alone. */
bool store_save_receipts(struct store *store, const struct stored_file *file,
                         const receipt_list *receipts)
{
    int mark = open_mark(store, file, O_WRONLY);
    if (mark < 0)
        return false;
    struct stat status;
    size_t size = receipts->count * sizeof *receipts->items;
    bool done = !fstat(mark, &status) && status.st_nlink == 1 &&
                write(mark, receipts->items, size) == (ssize_t)size;
    close(mark);
    return done;
}

void store_note_sent(struct store *store, const struct stored_file *file)
{
    char name[FILE_NAME_SIZE];
    unlinkat(store->unsent, file_name(file, name), 0);
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < store->files.count; i++) {
        struct stored_file *listed = &store->files.items[i];
        if (file_equals(listed, file))
            listed->unsent = false;
    }
    pthread_mutex_unlock(&store->lock);
}
