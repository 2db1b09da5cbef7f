/* The format is in Linux's tools/perf/Documentation/jitdump-specification.txt. */
#include "process/jitdump.h"

#include "base/files.h"

#include <libsym/kit/cursor.h>
#include <libsym/kit/map.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <libsym/sym.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC 0x4a695444U
#define HEADER_SIZE 40U
#define FLAG_CPU_CLOCK 1U /* times are cycle counts, which samples can't be compared with */

enum record_type { CODE_LOAD, CODE_MOVE, DEBUG_INFO };

#define RECORD_HEAD_SIZE 16U
#define LOAD_SIZE 56U /* up to the name */
#define MOVE_SIZE 64U

#define MAX_LOADS (1U << 21)
#define MAX_UNSORTED 256U
#define MAX_LINE_TABLE (16U << 20)
#define MAX_CANDIDATES 65536U

struct load {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this and all loads sorted before it */
    uint64_t time_ns, order;
    uint64_t position, lines_position;
};

struct jitdump {
    int fd;
    bool timed, broken;
    uint64_t consumed;
    uint64_t lines_position, lines_address; /* a table that waits for its load */
    SYM_VECTOR(struct load) loads;
    size_t sorted_count;
    struct sym_map origins; /* a code index to its load record's position */
};

bool jitdump_recognise(int fd)
{
    uint32_t magic;
    return !file_read_at(fd, 0, &magic, sizeof magic) && magic == MAGIC;
}

struct jitdump *jitdump_create(int fd)
{
    struct jitdump *dump = calloc(1, sizeof *dump);
    if (dump)
        dump->fd = fd;
    else
        close(fd);
    return dump;
}

bool jitdump_is_too_large(const struct jitdump *dump)
{
    return dump->loads.count > MAX_LOADS;
}

void jitdump_destroy(struct jitdump *dump)
{
    if (!dump)
        return;
    if (dump->fd >= 0)
        close(dump->fd);
    free(dump->loads.items);
    sym_map_free(&dump->origins);
    free(dump);
}

void jitdump_abandon(struct jitdump *dump)
{
    dump->fd = -1;
    jitdump_destroy(dump);
}

static bool read_header(struct jitdump *dump)
{
    uint8_t bytes[HEADER_SIZE];
    if (file_read_at(dump->fd, 0, bytes, sizeof bytes))
        return false;
    struct sym_cursor cursor = sym_cursor_of(bytes, sizeof bytes);
    uint32_t magic = sym_cursor_u32(&cursor);
    sym_cursor_seek(&cursor, 8);
    dump->consumed = sym_cursor_u32(&cursor);
    sym_cursor_seek(&cursor, 32);
    dump->timed = !(sym_cursor_u64(&cursor) & FLAG_CPU_CLOCK);
    dump->broken = magic != MAGIC || dump->consumed < HEADER_SIZE;
    return !dump->broken;
}

/* The cursor stands after the record's type and size. False when memory ran out. */
static bool add_record(struct jitdump *dump, uint32_t type, struct sym_cursor *cursor)
{
    struct load load = {.time_ns = sym_cursor_u64(cursor), .order = dump->consumed};
    if (type == DEBUG_INFO) {
        dump->lines_address = sym_cursor_u64(cursor);
        dump->lines_position = dump->consumed;
    }
    if (type != CODE_LOAD && type != CODE_MOVE)
        return true;
    sym_cursor_take(cursor, type == CODE_LOAD ? 16 : 24); /* pid, tid, vma; a move's old address */
    load.start = sym_cursor_u64(cursor);
    load.end = load.start + sym_cursor_u64(cursor);
    uint64_t index = sym_cursor_u64(cursor);
    if (cursor->failed || load.end <= load.start)
        return true;
    if (type == CODE_MOVE) {
        load.position = sym_map_get(&dump->origins, index);
    } else {
        load.position = dump->consumed;
        load.lines_position = dump->lines_address == load.start ? dump->lines_position : 0;
        if (!sym_map_put(&dump->origins, index, load.position))
            return false;
    }
    if (!sym_vector_push(&dump->loads, load))
        return false;
    if (type == CODE_LOAD)
        dump->lines_address = 0;
    dump->broken = jitdump_is_too_large(dump);
    return true;
}

static void sort_loads(struct jitdump *dump)
{
    sym_vector_sort(&dump->loads, sym_compare_keys);
    uint64_t reach = 0;
    for (size_t i = 0; i < dump->loads.count; i++)
        dump->loads.items[i].reach = reach = SYM_MAX(reach, dump->loads.items[i].end);
    dump->sorted_count = dump->loads.count;
}

bool jitdump_update(struct jitdump *dump)
{
    struct stat status;
    if (dump->broken || file_status(dump->fd, &status) || (!dump->consumed && !read_header(dump)))
        return true;
    while (!dump->broken && dump->consumed + RECORD_HEAD_SIZE <= (uint64_t)status.st_size) {
        uint8_t bytes[MOVE_SIZE];
        uint64_t left = (uint64_t)status.st_size - dump->consumed;
        struct sym_cursor cursor = sym_cursor_of(bytes, SYM_MIN(left, sizeof bytes));
        if (file_read_at(dump->fd, dump->consumed, bytes, cursor.length))
            break;
        uint32_t type = sym_cursor_u32(&cursor), size = sym_cursor_u32(&cursor);
        if (size < RECORD_HEAD_SIZE || size > left)
            break;
        cursor.length = SYM_MIN(cursor.length, size);
        if (!add_record(dump, type, &cursor))
            return false;
        dump->consumed += size;
    }
    if (dump->loads.count - dump->sorted_count > MAX_UNSORTED)
        sort_loads(dump);
    return true;
}

static void consider(const struct load *load, uint64_t address, uint64_t time_ns,
                     const struct load **best)
{
    if (load->start <= address && address < load->end && load->time_ns <= time_ns &&
        (!*best || load->order > (*best)->order))
        *best = load;
}

bool jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time_ns,
                  struct jit_entry *entry)
{
    if (dump->broken)
        return false;
    if (!time_ns || !dump->timed)
        time_ns = UINT64_MAX;
    const struct load *loads = dump->loads.items, *best = NULL;
    for (size_t i = dump->sorted_count; i < dump->loads.count; i++)
        consider(&loads[i], address, time_ns, &best);
    size_t below = sym_count_up_to(loads, dump->sorted_count, sizeof *loads, address);
    for (size_t i = below; i-- && loads[i].reach > address;) {
        if (below - i > MAX_CANDIDATES)
            return false;
        consider(&loads[i], address, time_ns, &best);
    }
    if (!best || !best->position)
        return false;
    *entry = (struct jit_entry){best->position, best->lines_position,
                                best->lines_position ? address - best->start : 0, 0, true};
    return true;
}

/* A row holds from its address up to the next row's. */
static void find_line(struct sym_cursor *table, uint64_t offset,
                      struct jit_description *description)
{
    uint64_t start = sym_cursor_u64(table), rows = sym_cursor_u64(table), best = 0;
    /* V8 adds the size of the ELF header that `perf inject` puts before the code. */
    if (sym_starts_with(description->name, "JS:") ||
        sym_starts_with(description->name, "LazyCompile:"))
        start += 0x40;
    const char *file = "";
    while (rows--) {
        uint64_t row = sym_cursor_u64(table) - start;
        uint32_t line = sym_cursor_u32(table);
        sym_cursor_u32(table); /* the discriminator */
        const char *name = sym_cursor_string(table);
        if (!name)
            return;
        if (strcmp(name, "\xff") != 0) /* which means "as before" */
            file = name;
        if (row <= offset && row >= best) {
            best = row;
            description->line = line;
            snprintf(description->file, sizeof description->file, "%s", file);
        }
    }
}

int jitdump_describe(const struct jitdump *dump, const struct jit_entry *entry,
                     struct jit_description *description)
{
    ssize_t length = pread(dump->fd, description->name, sizeof description->name - 1,
                           (off_t)(entry->position + LOAD_SIZE));
    if (length <= 0)
        return SYM_ENOENT;
    description->name[length] = '\0';
    uint32_t size = 0;
    if (entry->lines_position &&
        !file_read_at(dump->fd, entry->lines_position + 4, &size, sizeof size) &&
        size > RECORD_HEAD_SIZE && size <= MAX_LINE_TABLE) {
        size -= RECORD_HEAD_SIZE;
        void *bytes = malloc(size);
        if (!bytes)
            return SYM_ENOMEM;
        if (!file_read_at(dump->fd, entry->lines_position + RECORD_HEAD_SIZE, bytes, size)) {
            struct sym_cursor table = sym_cursor_of(bytes, size);
            find_line(&table, entry->address, description);
        }
        free(bytes);
    }
    return description->name[0] ? 0 : SYM_ENOENT;
}
