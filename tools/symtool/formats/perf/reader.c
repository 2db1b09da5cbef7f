/* perf.data, from perf or simpleperf. A pipe is a short header and records. A file has a table of
 * events before its records, and the rest of what it says of itself after them. */
#include "cli/messages.h"
#include "formats/perf/records.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_SECTION (512U << 20)
#define COPY_SIZE (16U << 10)

struct section {
    uint64_t offset, size;
};

struct file_header {
    char magic[8];
    uint64_t size, event_size;
    struct section events, data, unused;
    uint8_t features[FEATURE_COUNT / 8];
};

struct perf_input {
    struct import *import;
    struct replay replay;
    struct file_span file; /* of the records; a pipe has no descriptor here */
    uint64_t file_size;
    bool cut;
};

static bool claims(const uint8_t *head, size_t length)
{
    return length >= 8 && (!memcmp(head, PERF_MAGIC, 8) || !memcmp(head, "2ELIFREP", 8) ||
                           !memcmp(head, "PERFFILE", 8));
}

static ssize_t read_data(void *user, void *buffer, size_t capacity)
{
    struct perf_input *input = user;
    if (input->file.fd < 0)
        return source_read(input->import->source, buffer, capacity);
    ssize_t length =
        pread(input->file.fd, buffer, SYM_MIN(capacity, input->file.end - input->file.position),
              (off_t)input->file.position);
    if (length < 0) {
        message_error("cannot read %s: %s", input->import->name, strerror(errno));
        return -1;
    }
    input->file.position += (size_t)length;
    return length;
}

static int read_records(struct perf_input *input)
{
    const char *name = input->import->name;
    struct record_source source = {input->file.fd < 0 ? NULL : &input->file, read_data, input};
    struct records_outcome outcome = perf_records_read(&input->replay, source);
    if (outcome.end == RECORDS_UNREADABLE)
        return STATUS_FAILED;
    if (outcome.end == RECORDS_NO_MEMORY)
        return message_out_of_memory();
    if (outcome.end == RECORDS_DAMAGED)
        message_warning("%s is damaged; the samples before the damage were read", name);
    else if ((outcome.end == RECORDS_CUT || input->cut) && !source_was_cut(input->import->source))
        message_warning("%s is cut short; every whole sample was read", name);
    if (outcome.misplaced)
        message_warning("%" PRIu64 " records of %s were too far out of order to sort, so code that "
                        "was loaded near them may be misnamed; record with smaller buffers (-m)",
                        outcome.misplaced, name);
    replay_conclude(&input->replay);
    return STATUS_OK;
}

/* The caller frees the bytes. The cursor has failed if the file doesn't hold the section. */
static struct sym_cursor load(struct perf_input *input, struct section section)
{
    struct sym_cursor missing = {.failed = true};
    if (section.offset > input->file_size || section.size > input->file_size - section.offset ||
        section.size > LARGEST_SECTION) {
        input->cut = true;
        return missing;
    }
    uint8_t *bytes = malloc(section.size + 1);
    input->replay.header.out_of_memory |= !bytes;
    if (bytes &&
        pread(input->file.fd, bytes, section.size, (off_t)section.offset) == (ssize_t)section.size)
        return sym_cursor_of(bytes, section.size);
    free(bytes);
    return missing;
}

static void unload(struct sym_cursor loaded)
{
    free((void *)loaded.bytes);
}

static struct section take_section(struct sym_cursor *cursor)
{
    uint64_t offset = sym_cursor_u64(cursor);
    return (struct section){offset, sym_cursor_u64(cursor)};
}

/* Each entry is an event's attributes, and then where its IDs are. */
static void read_events(struct perf_input *input, const struct file_header *header)
{
    if (header->event_size < PERF_ATTR_SIZE_VER0 + sizeof(struct section))
        return;
    uint64_t attributes_size = header->event_size - sizeof(struct section), id_bytes = 0;
    struct sym_cursor table = load(input, header->events);
    while (sym_cursor_left(&table) >= header->event_size && id_bytes <= input->file_size) {
        struct sym_cursor attributes = sym_cursor_slice(&table, table.position, attributes_size);
        sym_cursor_take(&table, attributes_size);
        struct sym_cursor ids = load(input, take_section(&table));
        id_bytes += ids.length;
        perf_header_add_event(&input->replay.header, attributes, ids);
        unload(ids);
    }
    unload(table);
}

/* The records are followed by a table that places each feature whose bit is set. */
static void read_features(struct perf_input *input, const struct file_header *header)
{
    struct section entry = {input->file.end, sizeof entry};
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!(header->features[feature / 8] >> feature % 8 & 1))
            continue;
        struct sym_cursor place = load(input, entry);
        struct section section = take_section(&place);
        unload(place);
        entry.offset += sizeof entry;
        bool of_files = feature == FEATURE_SIMPLEPERF_FILES || feature == FEATURE_SIMPLEPERF_FILES2;
        if (place.failed || !(of_files || perf_header_wants_feature(feature)))
            continue;
        struct sym_cursor data = load(input, section);
        if (of_files)
            embedded_add_table(&input->replay.embedded, feature, data);
        else
            perf_header_add_feature(&input->replay.header, feature, data);
        unload(data);
    }
}

static int read_file(struct perf_input *input)
{
    struct file_header header = {0};
    struct stat status;
    if (!fstat(input->file.fd, &status) &&
        pread(input->file.fd, &header, sizeof header, 0) == sizeof header) {
        input->file_size = (uint64_t)status.st_size;
        input->replay.trust.times = here_time_recording(input->file.fd);
        read_events(input, &header);
    }
    if (input->replay.header.out_of_memory)
        return message_out_of_memory();
    if (!input->replay.header.events.count || header.data.offset > input->file_size)
        return message_error("%s is cut short or damaged before its first record; get a whole copy",
                             input->import->name);
    /* perf writes the size last, so one that was killed leaves zero. */
    bool whole = header.data.size && header.data.size <= input->file_size - header.data.offset;
    input->file.position = header.data.offset;
    input->file.end = whole ? header.data.offset + header.data.size : input->file_size;
    input->cut |= !whole;
    if (whole)
        read_features(input, &header);
    return input->replay.header.out_of_memory ? message_out_of_memory() : read_records(input);
}

/* The build IDs come last and are needed first, so a file that arrives as a stream is copied. */
static int read_through_copy(struct perf_input *input)
{
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/var/tmp";
    char path[PATH_MAX], buffer[COPY_SIZE];
    snprintf(path, sizeof path, "%s/symtool-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    FILE *copy = fd >= 0 && !unlink(path) ? fdopen(fd, "w") : NULL;
    ssize_t length = 0;
    bool written = copy;
    while (written && (length = source_read(input->import->source, buffer, sizeof buffer)) > 0) {
        written = fwrite(buffer, (size_t)length, 1, copy);
        import_show_progress(input->import);
    }
    input->file.fd = fd;
    int status = STATUS_FAILED;
    if (!written || fflush(copy))
        message_error("cannot copy %s to %s: %s; set TMPDIR, or give it as an uncompressed file",
                      input->import->name, folder, strerror(errno));
    else if (!length)
        status = read_file(input);
    if (copy)
        fclose(copy);
    else if (fd >= 0)
        close(fd);
    return status;
}

static int read_pipe(struct perf_input *input)
{
    char header[PIPE_HEADER_SIZE];
    for (ssize_t left = sizeof header, length; left; left -= length)
        if ((length = source_read(input->import->source, header, (size_t)left)) <= 0)
            return STATUS_FAILED;
    input->replay.trust.times = here_time_recording(input->file.fd);
    input->replay.is_stream = input->file.fd < 0;
    input->file.fd = -1;
    return read_records(input);
}

static int read_perf_data(struct import *import)
{
    struct file_header header = {0};
    if (source_peek(import->source, &header, PIPE_HEADER_SIZE) < 0)
        return STATUS_FAILED;
    if (memcmp(header.magic, PERF_MAGIC, sizeof header.magic) != 0)
        return message_error("%s is from a big-endian machine, or from a perf older than 3.2; give "
                             "the output of 'perf script' for it",
                             import->name);
    struct perf_input input = {.import = import, .file.fd = source_file(import->source)};
    replay_init(&input.replay, import);
    int status = header.size == PIPE_HEADER_SIZE ? read_pipe(&input)
                 : input.file.fd >= 0            ? read_file(&input)
                                                 : read_through_copy(&input);
    replay_deinit(&input.replay);
    profile_end_input(import->profile);
    return status;
}

const struct binary_reader perf_data_reader = {claims, read_perf_data};
