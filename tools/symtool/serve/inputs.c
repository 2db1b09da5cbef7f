#include "serve/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <sys/stat.h>
#include <unistd.h>

/* The current file always lacks its end, which is not worth a warning. */
static bool load_quietly(struct inputs *inputs, int fd)
{
    char path[DESCRIPTOR_PATH_SIZE];
    int saved = dup(STDERR_FILENO), nothing = open("/dev/null", O_WRONLY);
    bool muted = saved >= 0 && nothing >= 0 && dup2(nothing, STDERR_FILENO) >= 0;
    bool done =
        load_unnamed_file(&inputs->current, descriptor_path(fd, path), &inputs->current_file);
    if (muted)
        dup2(saved, STDERR_FILENO);
    if (saved >= 0)
        close(saved);
    if (nothing >= 0)
        close(nothing);
    return done;
}

static bool is_same_inode(const struct stored_file *file, int fd)
{
    char name[FILE_NAME_SIZE];
    struct stat named, opened;
    return !stat(file_name(file, name), &named) && !fstat(fd, &opened) &&
           named.st_ino == opened.st_ino;
}

static struct snapshot take_snapshot(const struct inputs *inputs, int current)
{
    const struct tables *tables = inputs->current.tables;
    struct snapshot snapshot = {1, tables ? tables->timeline.count : 0,
                                tables ? tables->spans.count : 0};
    for (size_t i = inputs->files.count; i--;) {
        const struct stored_file *file = &inputs->files.items[i];
        if (file_end_ms(file) > snapshot.end_ms && !is_same_inode(file, current))
            snapshot.end_ms = file_end_ms(file);
    }
    snapshot.recorded_ms = SYM_MAX(snapshot.end_ms, file_end_ms(&inputs->live));
    if (snapshot.samples)
        snapshot.recorded_ms = SYM_MAX(snapshot.recorded_ms, file_end_ms(&inputs->current_file));
    return snapshot;
}

/* The end of the file that was the current one at the snapshot, or 0 if it still is. */
static uint64_t find_successor(const struct inputs *inputs, int current)
{
    uint64_t earliest_ms = 0;
    for (size_t i = 0; i < inputs->files.count; i++) {
        const struct stored_file *file = &inputs->files.items[i];
        uint64_t end_ms = file_end_ms(file);
        if (end_ms > inputs->snapshot.end_ms && (!earliest_ms || end_ms < earliest_ms) &&
            !is_same_inode(file, current))
            earliest_ms = end_ms;
    }
    return earliest_ms;
}

/* The current file is opened first. If it gets its final name meanwhile, it is still read once. */
int inputs_find(struct inputs *inputs, uint64_t from_ms, uint64_t to_ms, struct snapshot *snapshot)
{
    file_list *files = &inputs->files;
    int current = open(CURRENT_FILE, O_RDONLY), error = files_list(AT_FDCWD, files);
    if (current >= 0 && !load_quietly(inputs, current))
        error = ENOMEM;
    if (!snapshot->end_ms)
        *snapshot = take_snapshot(inputs, current);
    inputs->snapshot = *snapshot;
    uint64_t successor_ms = find_successor(inputs, current);
    if (successor_ms)
        loaded_free(&inputs->current);
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (file_end_ms(&files->items[i]) <= SYM_MAX(snapshot->end_ms, successor_ms) &&
            file_overlap_ms(&files->items[i], from_ms, to_ms) &&
            !is_same_inode(&files->items[i], current))
            files->items[kept++] = files->items[i];
    files->count = kept;
    if (current >= 0)
        close(current);
    return error;
}

void inputs_free(struct inputs *inputs)
{
    loaded_free(&inputs->current);
    sym_vector_free(&inputs->files);
}

/* Files overlap in wall mode, since each reaches back to where its first wait began. */
static void cover(struct coverage *coverage, const struct stored_file *file, uint64_t from_ns,
                  uint64_t to_ns)
{
    uint64_t begin_ns =
        SYM_MAX(file->start_ms * SYM_MILLISECOND_NS, SYM_MAX(from_ns, coverage->end_ns));
    uint64_t end_ns = SYM_MIN(file_end_ms(file) * SYM_MILLISECOND_NS, to_ns);
    if (begin_ns < end_ns)
        *coverage = (struct coverage){coverage->begin_ns ?: begin_ns, end_ns,
                                      coverage->length_ns + end_ns - begin_ns};
}

struct coverage inputs_coverage(const struct inputs *inputs, struct time_range range)
{
    struct coverage coverage = {0};
    uint64_t to_ns = SYM_MIN(range.to_ns, SYM_MIN(inputs->snapshot.recorded_ms, range.to_ms) *
                                              SYM_MILLISECOND_NS);
    for (size_t i = 0; i < inputs->files.count; i++)
        cover(&coverage, &inputs->files.items[i], range.from_ns, to_ns);
    cover(&coverage, &inputs->live, range.from_ns, to_ns);
    if (inputs->current.tables && inputs->current.tables->timeline.count)
        cover(&coverage, &inputs->current_file, range.from_ns, to_ns);
    return coverage;
}

/* Of the file that was being written at the snapshot, only what it held then. */
static bool visit_beginning(const struct inputs *inputs, struct stored_file file,
                            struct tables tables, input_visitor *visitor, void *user)
{
    size_t samples = SYM_MIN(tables.timeline.count, inputs->snapshot.samples);
    file.samples -= SYM_MIN(file.samples, tables.timeline.count - samples);
    tables.timeline.count = samples;
    tables.spans.count = SYM_MIN(tables.spans.count, inputs->snapshot.spans);
    return visitor(user, &file, &tables);
}

bool inputs_visit(const struct inputs *inputs, input_visitor *visitor, void *user)
{
    bool done = true;
    for (size_t i = 0; done && i < inputs->files.count; i++) {
        char name[FILE_NAME_SIZE];
        const struct stored_file *file = &inputs->files.items[i];
        if (access(file_name(file, name), F_OK) && errno == ENOENT)
            continue; /* it has just expired */
        struct loaded loaded;
        done = load_file(&loaded, name) &&
               (file_end_ms(file) <= inputs->snapshot.end_ms
                    ? visitor(user, file, loaded.tables)
                    : visit_beginning(inputs, *file, *loaded.tables, visitor, user));
        loaded_free(&loaded);
    }
    const struct tables *current = inputs->current.tables;
    return done &&
           (!current || visit_beginning(inputs, inputs->current_file, *current, visitor, user));
}
