#include "sampler/targets/cgroup.h"

#include <errno.h>
#include <fts.h>
#include <libsym/kit/text.h>
#include <libsym/sym.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

/* What follows `top` in `path`, if that is `top` or lies below it; else NULL. */
static const char *below(const char *path, const char *top)
{
    size_t length = strcmp(top, "/") ? strlen(top) : 0;
    bool inside = !strncmp(path, top, length) && (!path[length] || path[length] == '/');
    return inside ? path + length : NULL;
}

/* A line is like "35 24 0:30 / /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu". */
static bool read_mount(struct cgroup *cgroup, const char *device, char *line)
{
    enum { DEVICE = 2, ROOT, MOUNT_POINT, FIELD_COUNT };
    const char *fields[FIELD_COUNT];
    line[strcspn(line, "\n")] = '\0';
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = strsep(&line, " ");
    const char *options = line ? strrchr(line, ' ') : NULL;
    const char *rest = options ? below(cgroup->folder, fields[MOUNT_POINT]) : NULL;
    if (!rest || strcmp(fields[DEVICE], device) != 0)
        return false;
    struct sym_text path = sym_text_in(cgroup->path, sizeof cgroup->path);
    sym_text_printf(&path, "%s%s", strcmp(fields[ROOT], "/") ? fields[ROOT] : "", rest);
    snprintf(cgroup->options, sizeof cgroup->options, ",%s,", options + 1);
    return true;
}

static bool find_mount(struct cgroup *cgroup, dev_t number)
{
    char device[32], *line = NULL;
    snprintf(device, sizeof device, "%u:%u", major(number), minor(number));
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    bool found = false;
    for (size_t size = 0; mounts && getline(&line, &size, mounts) > 0;)
        found |= read_mount(cgroup, device, line);
    free(line);
    if (mounts)
        fclose(mounts);
    return found;
}

int cgroup_find(struct cgroup *cgroup, const char *folder, struct sym_text *problem)
{
    const char *remedy = "give a folder under /sys/fs/cgroup; /proc/PID/cgroup shows a process's";
    struct statfs system;
    struct stat status;
    if (!realpath(folder, cgroup->folder) || statfs(folder, &system) || stat(folder, &status)) {
        sym_text_printf(problem, "can't open the cgroup %s: %s; %s", folder, strerror(errno),
                        remedy);
        return SYM_ENOENT;
    }
    cgroup->unified = system.f_type == CGROUP2_SUPER_MAGIC;
    if (!S_ISDIR(status.st_mode) || (!cgroup->unified && system.f_type != CGROUP_SUPER_MAGIC) ||
        !find_mount(cgroup, status.st_dev)) {
        sym_text_printf(problem, "%s is not a cgroup; %s", folder, remedy);
        return SYM_ENOENT;
    }
    return 0;
}

static bool is_our_hierarchy(const struct cgroup *cgroup, const char *controllers)
{
    char option[sizeof cgroup->options];
    snprintf(option, sizeof option, ",%.*s,", (int)strcspn(controllers, ","), controllers);
    return cgroup->unified ? !*controllers : *controllers && strstr(cgroup->options, option);
}

/* A line is like "3:cpu,cpuacct:/system.slice". */
bool cgroup_holds(const struct cgroup *cgroup, int32_t pid)
{
    char text[16384], *rest = text;
    procfs_read(pid, pid, "cgroup", text, sizeof text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && is_our_hierarchy(cgroup, controllers))
            return below(line, cgroup->path);
    }
    return false;
}

static void add_members(const char *folder, id_list *pids)
{
    char path[PATH_MAX], line[32];
    snprintf(path, sizeof path, "%s/cgroup.procs", folder);
    FILE *members = fopen(path, "re");
    if (!members)
        return;
    while (fgets(line, sizeof line, members)) {
        int32_t pid = (int32_t)strtol(line, NULL, 10);
        if (pid > 0 && !sym_vector_push(pids, pid))
            break;
    }
    fclose(members);
}

void cgroup_processes(const struct cgroup *cgroup, id_list *pids)
{
    char *roots[] = {(char *)cgroup->folder, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
    if (!walk)
        return;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D)
            add_members(entry->fts_path, pids);
    fts_close(walk);
}
