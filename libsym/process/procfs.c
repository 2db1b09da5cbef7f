#include "process/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <stdio.h>
#include <unistd.h>

#define PATH_SIZE 96
#define TICK_NS (10 * SYM_MILLISECOND_NS) /* USER_HZ is 100 on both machines */

int procfs_open(int32_t pid, int32_t tid, const char *name)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

FILE *procfs_stream(int32_t pid, int32_t tid, const char *name)
{
    int fd = procfs_open(pid, tid, name);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
    if (!stream && fd >= 0)
        close(fd);
    return stream;
}

static bool read_text(int fd, char *text, size_t size)
{
    ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static bool read_and_close(int fd, char *text, size_t size)
{
    bool done = read_text(fd, text, size);
    if (fd >= 0)
        close(fd);
    return done;
}

bool procfs_read(int32_t pid, int32_t tid, const char *name, char *text, size_t size)
{
    return read_and_close(procfs_open(pid, tid, name), text, size);
}

void procfs_command_line(int32_t pid, char *text, size_t size)
{
    int fd = procfs_open(pid, pid, "cmdline");
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0)
        close(fd);
    while (length > 0 && !text[length - 1])
        length--;
    for (ssize_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    text[SYM_MAX(length, 0)] = '\0';
}

int64_t procfs_status(int32_t pid, int32_t tid, const char *label)
{
    char text[16384], line_start[64];
    int length = snprintf(line_start, sizeof line_start, "\n%s:", label);
    procfs_read(pid, tid, "status", text, sizeof text);
    const char *found = strstr(text, line_start);
    return found ? strtoll(found + length, NULL, 10) : -1;
}

int32_t procfs_inner_id(int32_t pid, int32_t tid)
{
    char text[16384];
    procfs_read(pid, tid, "status", text, sizeof text);
    char *line = strstr(text, "\nNSpid:\t");
    if (!line)
        return 0;
    line += strlen("\nNSpid:\t");
    line[strcspn(line, "\n")] = '\0';
    const char *last = strrchr(line, '\t');
    return last ? (int32_t)strtol(last, NULL, 10) : 0;
}

static bool parse_stat(const char *text, struct thread_stat *stat)
{
    enum { STATE = 3, USER_TIME = 14, SYSTEM_TIME, START_TIME = 22 };
    /* A name may hold spaces and parentheses. */
    const char *name = strchr(text, '('), *field = strrchr(text, ')');
    if (!name || !field || field < name || !field[1])
        return false;
    *stat = (struct thread_stat){.state = field[2]};
    memcpy(stat->name, name + 1, SYM_MIN((size_t)(field - name - 1), sizeof stat->name - 1));
    for (int number = STATE; number <= START_TIME && (field = strchr(field + 1, ' ')); number++) {
        if (number == USER_TIME || number == SYSTEM_TIME)
            stat->cpu_ns += strtoull(field, NULL, 10) * TICK_NS;
        else if (number == START_TIME)
            stat->started_ns = strtoull(field, NULL, 10) * TICK_NS;
    }
    return true;
}

bool procfs_stat(int fd, struct thread_stat *stat)
{
    char text[1024];
    return read_text(fd, text, sizeof text) && parse_stat(text, stat);
}

bool procfs_thread_stat(int32_t pid, int32_t tid, struct thread_stat *stat)
{
    char text[1024];
    return procfs_read(pid, tid, "stat", text, sizeof text) && parse_stat(text, stat);
}

bool procfs_schedstat(int fd, struct schedstat *times)
{
    char text[96], *rest;
    if (!read_text(fd, text, sizeof text))
        return false;
    times->cpu_ns = strtoull(text, &rest, 10);
    times->queued_ns = strtoull(rest, &rest, 10);
    times->arrivals = strtoll(rest, NULL, 10);
    return true;
}

/* Lines are like "nr_switches      :      156". */
static const char *sched_value(const char *text, const char *label)
{
    const char *line = strstr(text, label), *colon = line ? strchr(line, ':') : NULL;
    return colon ? colon + 1 : NULL;
}

bool procfs_switches(int fd, struct switches *switches)
{
    char text[4096], *rest;
    read_text(fd, text, sizeof text);
    /* The thread's name comes first. It may hold anything, but is too short for this rule. */
    const char *table = strstr(text, "----------------\n");
    if (!table)
        return false;
    const char *ran_at = sched_value(table, "\nse.exec_start");
    const char *voluntary = sched_value(table, "\nnr_voluntary_switches");
    const char *involuntary = sched_value(table, "\nnr_involuntary_switches");
    if (!ran_at || !voluntary || !involuntary)
        return false;
    switches->voluntary = strtoll(voluntary, NULL, 10);
    switches->involuntary = strtoll(involuntary, NULL, 10);
    switches->ran_at_ns = strtoull(ran_at, &rest, 10) * SYM_MILLISECOND_NS;
    if (*rest == '.')
        switches->ran_at_ns += strtoull(rest + 1, NULL, 10);
    return true;
}

uint64_t procfs_thread_cpu_time(int32_t pid, int32_t tid)
{
    char text[96];
    struct thread_stat stat;
    procfs_read(pid, tid, "schedstat", text, sizeof text);
    uint64_t cpu_ns = strtoull(text, NULL, 10);
    if (!cpu_ns && procfs_thread_stat(pid, tid, &stat))
        return stat.cpu_ns;
    return cpu_ns;
}

bool procfs_thread_lives(int32_t pid, int32_t tid)
{
    struct thread_stat stat;
    return procfs_thread_stat(pid, tid, &stat) && stat.state != 'Z' && stat.state != 'X';
}

uint64_t procfs_start_time(int32_t pid)
{
    struct thread_stat stat;
    if (!procfs_thread_stat(pid, pid, &stat))
        return 0;
    return sym_clock_ns(CLOCK_REALTIME) - sym_clock_ns(CLOCK_BOOTTIME) + stat.started_ns;
}

static int list_numbered(const char *path, id_list *ids)
{
    DIR *folder = opendir(path);
    if (!folder)
        return errno;
    int error = 0;
    for (const struct dirent *entry; !error && (entry = readdir(folder));) {
        int32_t id = (int32_t)strtol(entry->d_name, NULL, 10);
        if (id > 0 && !sym_vector_push(ids, id))
            error = ENOMEM;
    }
    closedir(folder);
    return error;
}

void procfs_processes(id_list *pids)
{
    list_numbered("/proc", pids);
}

int procfs_threads(int32_t pid, id_list *threads)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return list_numbered(path, threads);
}

void procfs_children(int32_t pid, id_list *children)
{
    char *word = NULL;
    size_t size = 0;
    id_list threads = {0};
    procfs_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        FILE *list = procfs_stream(pid, threads.items[i], "children");
        if (!list)
            continue;
        while (getdelim(&word, &size, ' ', list) > 0) {
            int32_t child = (int32_t)strtol(word, NULL, 10);
            if (child > 0 && !sym_vector_push(children, child))
                break;
        }
        fclose(list);
    }
    free(word);
    sym_vector_free(&threads);
}

void procfs_descendants(int32_t pid, id_list *descendants)
{
    size_t next = descendants->count;
    procfs_children(pid, descendants);
    while (next < descendants->count) {
        if (descendants->items[next] == getpid())
            descendants->items[next] = descendants->items[--descendants->count];
        else
            procfs_children(descendants->items[next++], descendants);
    }
}

int32_t procfs_live_thread(int32_t pid)
{
    if (procfs_thread_lives(pid, pid))
        return pid;
    id_list threads = {0};
    int32_t found = 0;
    procfs_threads(pid, &threads);
    for (size_t i = 0; i < threads.count && !found; i++)
        if (procfs_thread_lives(pid, threads.items[i]))
            found = threads.items[i];
    sym_vector_free(&threads);
    return found;
}

int procfs_setting(const char *name, int fallback)
{
    char path[PATH_SIZE], text[32];
    snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    if (!read_and_close(open(path, O_RDONLY | O_CLOEXEC), text, sizeof text))
        return fallback;
    return (int)strtol(text, NULL, 10);
}

bool procfs_is_ours(void)
{
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}
