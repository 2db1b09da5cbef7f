#include "inputs/recordings/perf/here.h"

#include <elf.h>
#include <fcntl.h>
#include <libsym/kit/notes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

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

/* A file that was deleted and made again often gets its old inode, but not its generation. */
static bool has_other_generation(const struct perf_mapping *mapping)
{
    int fd = mapping->generation ? open(mapping->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    long generation = 0;
    bool known = !ioctl(fd, FS_IOC_GETVERSION, &generation);
    close(fd);
    return known && (uint32_t)generation != (uint32_t)mapping->generation;
}

bool here_has_other_file(const struct perf_header *header, const struct perf_mapping *mapping,
                         time_t recorded)
{
    struct stat status;
    if (stat(mapping->path, &status) || !S_ISREG(status.st_mode))
        return false;
    if (recorded && status.st_mtime > recorded)
        return true;
    if (!mapping->inode)
        return !is_recorded_host(header);
    return status.st_ino != mapping->inode || has_other_generation(mapping);
}
