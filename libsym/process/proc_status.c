#include "process/proc_status.h"

#include "base/errors.h"
#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libsym/kit/text.h>
#include <limits.h>
#include <unistd.h>

const char *proc_path(char buffer[PROC_PATH_SIZE], int32_t tid, const char *name)
{
    snprintf(buffer, PROC_PATH_SIZE, "/proc/%d/%s", tid, name);
    return buffer;
}

int proc_read(int32_t tid, const char *name, char **text, size_t *length)
{
    char path[PROC_PATH_SIZE];
    int error = file_read_text(AT_FDCWD, proc_path(path, tid, name), text, length);
    return error == SYM_ENOENT ? SYM_ESRCH : error;
}

int proc_list_threads(int32_t pid, id_list *tids)
{
    int error = procfs_threads(pid, tids);
    return !error ? 0 : error == ENOENT ? SYM_ESRCH : error_from_errno(error);
}

/* Reads up to `most` numbers of a line, keeps the last, and returns how many there were. The only
 * text of the target's in this file is its name, in which the kernel escapes line breaks. */
static int status_field(const char *text, const char *key, int most, long *value)
{
    const char *at = strstr(text, key);
    if (!at)
        return 0;
    int count = 0;
    for (at += strlen(key); count < most && *at == '\t'; count++) {
        char *end;
        *value = strtol(at, &end, 10);
        at = end;
    }
    return count;
}

int proc_read_status(int32_t tid, struct proc_status *status)
{
    char *text;
    int error = proc_read(tid, "status", &text, NULL);
    if (error)
        return error;
    long pid = tid, inner_tid = tid, owner = 0;
    status_field(text, "\nTgid:", 1, &pid);
    long inner_pid = pid;
    status_field(text, "\nUid:", 2, &owner);
    status_field(text, "\nNSpid:", 64, &inner_tid);
    bool nested = status_field(text, "\nNStgid:", 64, &inner_pid) > 1;
    *status = (struct proc_status){(int32_t)pid,
                                   (int32_t)inner_pid,
                                   (int32_t)inner_tid,
                                   (uint32_t)owner,
                                   nested,
                                   strstr(text, "\nVmSize:") != NULL};
    free(text);
    return 0;
}

static bool is_open_to_rewrite(int32_t tid, const char *descriptor)
{
    char name[32], *text;
    snprintf(name, sizeof name, "fdinfo/%s", descriptor);
    if (proc_read(tid, name, &text, NULL))
        return false;
    const char *field = strstr(text, "\nflags:");
    long flags = field ? strtol(field + strlen("\nflags:"), NULL, 8) : O_RDONLY;
    free(text);
    return (flags & O_ACCMODE) != O_RDONLY && !(flags & O_APPEND);
}

bool proc_rewrites_file(int32_t tid, const char *path)
{
    char folder[PROC_PATH_SIZE], target[PATH_MAX];
    DIR *directory = opendir(proc_path(folder, tid, "fd"));
    if (!directory)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(directory));) {
        ssize_t length = readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1);
        target[SYM_MAX(length, 0)] = '\0';
        found = sym_ends_with(target, path) && is_open_to_rewrite(tid, entry->d_name);
    }
    closedir(directory);
    return found;
}
