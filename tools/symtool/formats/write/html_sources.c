/* A target chooses the paths of its frames, and the page may be shared. So only files that are
 * plainly source code are read, and only the lines near samples are kept. */
#include "formats/write/html_sources.h"

#include "cli/messages.h"
#include "formats/text/lines.h"
#include "formats/write/diff.h"
#include "formats/write/groups.h"
#include "formats/write/html_columns.h"

#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define NEARBY_LINES 8
#define LARGEST_FILE (16 << 20)
#define LONGEST_LINE 400

struct sampled_line {
    uint32_t file, line;
};

struct embedder {
    const struct view *view;
    struct intern_table files;
    SYM_VECTOR(struct sampled_line) lines;
    struct sym_map foreign; /* the files that a container or another host ran */
    size_t embedded;
};

static bool is_foreign(const struct origin *origin, const char *this_host)
{
    const char *host = origin->labels[LABEL_HOST];
    return origin->labels[LABEL_CONTAINER] || (host && strcmp(host, this_host) != 0);
}

static int compare_lines(const void *left, const void *right)
{
    const struct sampled_line *a = left, *b = right;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

enum { RAN_HERE = 1, RAN_ELSEWHERE = 2 };

/* Of a comparison, only the second profile's lines: an edit has moved the first's. */
static bool list_lines(struct embedder *embedder)
{
    struct tables tables = diff_side(embedder->view->tables, false);
    struct utsname system = {0};
    uname(&system);
    uint8_t *places = calloc(tables.frames.entries.count + 1, 1);
    for (size_t i = 0; places && i < tables.totals.count; i++) {
        const struct entry *total = &tables.totals.items[i];
        bool elsewhere = is_foreign(tables_origin(&tables, total->origin), system.nodename);
        struct frame_list stack = tables_stack(&tables, total->stack);
        for (size_t j = 0; j < stack.count; j++)
            places[stack.ids[j]] |= elsewhere ? RAN_ELSEWHERE : RAN_HERE;
    }
    struct writer path = {0};
    bool done = places;
    for (uint32_t id = 0; done && id < tables.frames.entries.count; id++) {
        const struct sym_frame *frame = tables_frame(&tables, id);
        if (!places[id] || !frame->file || !frame->line)
            continue;
        path.length = 0;
        frame_write_file(&path, frame);
        uint32_t file = path.error ? NO_ID : intern(&embedder->files, path.bytes, path.length);
        done = file != NO_ID &&
               sym_vector_push(&embedder->lines, (struct sampled_line){file, frame->line}) &&
               (!(places[id] & RAN_ELSEWHERE) || sym_map_put(&embedder->foreign, file, 1));
    }
    sym_vector_sort(&embedder->lines, compare_lines);
    writer_free(&path);
    free(places);
    return done;
}

static bool has_source_suffix(const char *path)
{
    static const char *const suffixes[] = {
        ".c",   ".h",   ".cc",   ".cpp", ".cxx", ".C",     ".hh",     ".hpp", ".hxx", ".inc",
        ".inl", ".tcc", ".cu",   ".s",   ".S",   ".rs",    ".go",     ".zig", ".f90", ".swift",
        ".py",  ".pyx", ".java", ".kt",  ".kts", ".scala", ".groovy", ".clj", ".cs",  ".fs",
        ".vb",  ".js",  ".mjs",  ".cjs", ".jsx", ".ts",    ".tsx",    ".rb",  ".php",
    };
    for (size_t i = 0; i < SYM_COUNT(suffixes); i++)
        if (sym_ends_with(path, suffixes[i]))
            return true;
    return false;
}

static bool is_script(const char *path)
{
    char start[2];
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool has_mark = read(fd, start, sizeof start) == sizeof start && !memcmp(start, "#!", 2);
    close(fd);
    return has_mark;
}

struct found_file {
    char path[PATH_MAX]; /* with no links, so that its own name is judged */
    struct stat status;
    bool is_given; /* by --source-dir */
};

static bool try_path(struct found_file *found, const char *path)
{
    return realpath(path, found->path) && !stat(found->path, &found->status) &&
           S_ISREG(found->status.st_mode) && found->status.st_size <= LARGEST_FILE &&
           !access(found->path, R_OK) && (has_source_suffix(found->path) || is_script(found->path));
}

/* A folder may stand for any of the path's own, and the longest end that is found wins. */
static bool find_file(const struct option_strings *folders, const char *file,
                      struct found_file *found)
{
    for (const char *tail = file; tail; tail = strchr(tail + 1, '/')) {
        for (size_t i = 0; i < folders->count; i++) {
            char path[2 * PATH_MAX];
            snprintf(path, sizeof path, "%s/%s", folders->items[i], tail);
            if (try_path(found, path))
                return found->is_given = true;
        }
    }
    return try_path(found, file);
}

/* Why the file may not be the one that ran, or NULL. */
static const char *doubt_about(const struct embedder *embedder, uint32_t file,
                               const struct found_file *found)
{
    const struct tables *tables = embedder->view->tables;
    const struct timespec *changed = &found->status.st_mtim;
    if (tables->epoch_ns && tables->first_ns &&
        (uint64_t)changed->tv_sec * SYM_SECOND_NS + (uint64_t)changed->tv_nsec >
            tables->epoch_ns + tables->first_ns)
        return "This file was written after the recording began, so its lines may have moved.";
    if (!found->is_given && sym_map_get(&embedder->foreign, file))
        return "The code ran in a container or on another host, whose file may differ from this.";
    return NULL;
}

/* `sampled` is sorted. Returns the number of the last line that was read. */
static uint64_t write_lines(struct writer *out, struct lines *lines,
                            const struct sampled_line *sampled, const struct sampled_line *end)
{
    struct line line = {0};
    uint64_t last = 0;
    write_string(out, "\"lines\":{");
    for (bool any = false; sampled < end && lines_next(lines, &line) > 0;) {
        if (line.number == last)
            continue; /* a further piece of a long line */
        last = line.number;
        while (sampled < end && (uint64_t)sampled->line + NEARBY_LINES < last)
            sampled++;
        if (sampled == end || last + NEARBY_LINES < sampled->line)
            continue;
        char text[LONGEST_LINE];
        snprintf(text, sizeof text, "%s", line.text);
        write_format(out, "%s\"%u\":", any ? "," : "", (unsigned)last);
        page_write_code(out, text);
        any = true;
    }
    write_string(out, "},");
    return last;
}

static void write_file(struct embedder *embedder, const struct sampled_line *first,
                       const struct sampled_line *end)
{
    struct writer *out = embedder->view->out;
    const char *file = embedder->files.entries.items[first->file].bytes;
    struct found_file found = {0};
    struct lines *lines = find_file(embedder->view->source_dirs, file, &found)
                              ? lines_open(found.path, (struct source_idle){0})
                              : NULL;
    if (!lines)
        return;
    write_string(out, embedder->embedded++ ? ",\n{" : "{");
    bool is_short = write_lines(out, lines, first, end) < end[-1].line;
    page_write_member(out, "doubt",
                      is_short
                          ? "This file lacks some sampled lines, so it is not the one that ran."
                          : doubt_about(embedder, first->file, &found));
    write_string(out, "\"file\":");
    page_write_text(out, file);
    write_char(out, '}');
    lines_close(lines);
}

bool page_write_sources(const struct view *view)
{
    struct embedder embedder = {view};
    bool done = !view->source_dirs || list_lines(&embedder);
    write_string(view->out, ",\n\"sources\":[");
    const struct sampled_line *lines = embedder.lines.items;
    for (size_t first = 0, end = 0; done && first < embedder.lines.count; first = end) {
        while (end < embedder.lines.count && lines[end].file == lines[first].file)
            end++;
        write_file(&embedder, &lines[first], &lines[end]);
        writer_flush_if_full(view->out);
    }
    write_char(view->out, ']');
    if (done && view->source_dirs)
        message_info("the page holds source code from %zu of %zu files%s", embedder.embedded,
                     embedder.files.entries.count,
                     embedder.embedded < embedder.files.entries.count
                         ? "; --source-dir says where others are"
                         : "");
    intern_table_free(&embedder.files);
    sym_vector_free(&embedder.lines);
    sym_map_free(&embedder.foreign);
    return done;
}
