#include "formats/perf/here.h"

#include "process/procfs.h"

#include <elf.h>
#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/notes.h>
#include <libsym/kit/text.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Without -k, perf's clock is near CLOCK_MONOTONIC, but is not set with it. */
#define CLOCK_MARGIN_NS (250 * SYM_MILLISECOND_NS)

bool here_find_build_id_cache(char path[static PATH_MAX])
{
    const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (!chosen && !home)
        return false;
    struct stat status;
    snprintf(path, PATH_MAX, "%s%s", chosen ? chosen : home, chosen ? "" : "/.debug");
    return !stat(path, &status) && S_ISDIR(status.st_mode) && !access(path, X_OK);
}

static bool kernel_build_id(char text[static BUILD_ID_TEXT_SIZE])
{
    uint8_t notes[4096];
    int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, notes, sizeof notes);
    close(fd);
    return length > 0 &&
           sym_notes_build_id(sym_cursor_of(notes, (size_t)length), text, BUILD_ID_TEXT_SIZE);
}

static bool is_recorded_host(const struct perf_header *header)
{
    struct utsname system;
    return header->host && header->release && !uname(&system) &&
           !strcmp(header->host, system.nodename) && !strcmp(header->release, system.release);
}

/* A perf in another PID namespace would give processes other numbers than ours. */
static bool is_perf_with(int32_t pid, const char *arguments)
{
    char text[LONGEST_ARGUMENTS + PATH_MAX];
    if (!procfs_read(pid, pid, "comm", text, sizeof text) || !sym_starts_with(text, "perf"))
        return false;
    procfs_command_line(pid, text, sizeof text);
    return strstr(text, arguments) && !procfs_inner_id(pid, pid);
}

bool here_is_recording(const struct perf_header *header)
{
    id_list pids = {0};
    if (header->arguments && is_recorded_host(header) && procfs_is_ours())
        procfs_processes(&pids);
    bool found = false;
    for (size_t i = pids.count; i-- && !found;)
        found = is_perf_with(pids.items[i], header->arguments);
    sym_vector_free(&pids);
    return found;
}

bool here_runs_kernel(const struct perf_header *header)
{
    char running[BUILD_ID_TEXT_SIZE];
    if (header->kernel_build_id && kernel_build_id(running))
        return !strncmp(running, header->kernel_build_id, strlen(running));
    return is_recorded_host(header);
}

bool here_vdso_build_id(char text[static BUILD_ID_TEXT_SIZE])
{
    const uint8_t *image = (const uint8_t *)getauxval(AT_SYSINFO_EHDR);
    const Elf64_Ehdr *elf = (const Elf64_Ehdr *)image;
    for (size_t i = 0; image && i < elf->e_phnum; i++) {
        const Elf64_Phdr *segment = (const Elf64_Phdr *)(image + elf->e_phoff) + i;
        if (segment->p_type == PT_NOTE &&
            sym_notes_build_id(sym_cursor_of(image + segment->p_offset, segment->p_filesz), text,
                               BUILD_ID_TEXT_SIZE))
            return true;
    }
    return false;
}

static uint64_t time_of(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * SYM_SECOND_NS + time.tv_nsec;
}

/* A tool that writes over a file may set its modification time back, but not its change time. That
 * moves too when perf links the file into its build-ID cache. */
static uint64_t last_write(const struct statx *status)
{
    uint64_t modified_ns = time_of(status->stx_mtime);
    return status->stx_nlink > 1 ? modified_ns : SYM_MAX(modified_ns, time_of(status->stx_ctime));
}

struct recording_times here_time_recording(int fd)
{
    struct statx status;
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME, &status))
        return (struct recording_times){0};
    return (struct recording_times){status.stx_mask & STATX_BTIME ? time_of(status.stx_btime) : 0,
                                    time_of(status.stx_mtime)};
}

static uint64_t epoch_of_this_boot(void)
{
    return sym_clock_ns(CLOCK_REALTIME) - sym_now_ns();
}

/* A time that is no later than a record's, or 0. perf makes its file before the first record, so a
 * file that was made after this one is a copy. */
static uint64_t time_not_after(const struct perf_header *header, struct recording_times times,
                               uint64_t time_ns)
{
    if (header->epoch_ns && time_ns)
        return header->epoch_ns + time_ns;
    if (!is_recorded_host(header))
        return 0;
    uint64_t by_clock = epoch_of_this_boot() + time_ns;
    bool is_original =
        times.created_ns && times.created_ns <= times.written_ns && times.created_ns <= by_clock;
    if (is_original)
        return times.created_ns;
    /* Otherwise the recording is of an earlier boot. */
    return !times.written_ns || by_clock <= times.written_ns ? by_clock - CLOCK_MARGIN_NS : 0;
}

struct sym_lifetime here_lifetime(const struct perf_header *header, struct recording_times times,
                                  int32_t pid, uint64_t time_ns, bool is_new)
{
    uint64_t first_ns = time_not_after(header, times, time_ns);
    /* Nothing shows which boot a stream is of. */
    bool dated = is_new && (header->epoch_ns || times.written_ns);
    struct sym_lifetime lifetime = {sizeof lifetime, .not_before_ns = dated ? first_ns : 0};
    if (!is_recorded_host(header))
        return lifetime;
    /* A recording that comes through a pipe is taken to be going on. */
    uint64_t last_ns = times.written_ns ?: UINT64_MAX, living_ns = procfs_start_time(pid);
    if (living_ns && living_ns <= last_ns)
        return (struct sym_lifetime){sizeof lifetime, living_ns, living_ns, UINT64_MAX};
    lifetime.seen_from_ns = first_ns;
    lifetime.seen_until_ns = first_ns ? last_ns : 0;
    return lifetime;
}

bool here_changed_while_recorded(const struct perf_header *header, struct recording_times times,
                                 const char *path, uint64_t time_ns)
{
    struct statx status;
    if (!times.created_ns || *path != '/' || statx(AT_FDCWD, path, 0, STATX_BASIC_STATS, &status))
        return false;
    uint64_t changed_ns = last_write(&status);
    if (changed_ns <= times.created_ns || changed_ns > times.written_ns ||
        !is_recorded_host(header))
        return false;
    return changed_ns > (header->epoch_ns ?: epoch_of_this_boot() + CLOCK_MARGIN_NS) + time_ns;
}

/* A file that was deleted and made again often gets its old inode, but not its generation. */
static bool has_other_generation(const char *path, uint64_t recorded)
{
    int fd = recorded ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    long generation = 0;
    bool known = !ioctl(fd, FS_IOC_GETVERSION, &generation);
    close(fd);
    return known && (uint32_t)generation != (uint32_t)recorded;
}

bool here_has_other_file(const struct perf_header *header, const struct sym_mapping *mapping,
                         uint64_t generation, uint64_t written_ns)
{
    struct statx status;
    if (statx(AT_FDCWD, mapping->path, 0, STATX_BASIC_STATS, &status) || !S_ISREG(status.stx_mode))
        return false;
    if (written_ns && last_write(&status) > written_ns)
        return true;
    if (!mapping->inode)
        return !is_recorded_host(header);
    return status.stx_ino != mapping->inode || has_other_generation(mapping->path, generation);
}
