#include "store/files.h"

#include "cli/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define STAMP "%Y%m%dT%H%M%S"

uint64_t file_overlap_ms(const struct stored_file *file, uint64_t from_ms, uint64_t to_ms)
{
    uint64_t start = SYM_MAX(file->start_ms, from_ms), end = SYM_MIN(file_end_ms(file), to_ms);
    return end > start ? end - start : 0;
}

const char *file_name(const struct stored_file *file, char name[static FILE_NAME_SIZE])
{
    struct tm utc;
    gmtime_r(&(time_t){(time_t)(file->start_ms / 1000)}, &utc);
    size_t length = strftime(name, FILE_NAME_SIZE, STAMP, &utc);
    snprintf(name + length, FILE_NAME_SIZE - length,
             ".%03uZ_%" PRIu64 "ms_%" PRIu64 "samples_%" PRIu64 "cpu.symrec",
             (unsigned)(file->start_ms % 1000), file->length_ms, file->samples, file->cpu_ms);
    return name;
}

const char *descriptor_path(int fd, char path[static DESCRIPTOR_PATH_SIZE])
{
    snprintf(path, DESCRIPTOR_PATH_SIZE, "/proc/self/fd/%d", fd);
    return path;
}

static bool parse_name(const char *name, struct stored_file *file)
{
    struct tm utc = {0};
    uint64_t ms;
    const char *rest = strptime(name, STAMP, &utc);
    if (!rest || sscanf(rest, ".%3" SCNu64 "Z_%12" SCNu64 "ms_%18" SCNu64 "samples_%18" SCNu64, &ms,
                        &file->length_ms, &file->samples, &file->cpu_ms) != 4)
        return false;
    file->start_ms = (uint64_t)timegm(&utc) * 1000 + ms;
    char ours[FILE_NAME_SIZE];
    return file->start_ms < LATEST_MS && file->length_ms && !strcmp(name, file_name(file, ours));
}

int files_list(int directory, file_list *files)
{
    int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    int error = listing ? 0 : errno;
    if (!listing) {
        if (fd >= 0)
            close(fd);
        return error;
    }
    for (const struct dirent *entry; !error && (entry = readdir(listing));) {
        struct stored_file file = {0};
        if (parse_name(entry->d_name, &file) && !sym_vector_push(files, file))
            error = ENOMEM;
    }
    closedir(listing);
    sym_vector_sort(files, sym_compare_keys);
    return error;
}
