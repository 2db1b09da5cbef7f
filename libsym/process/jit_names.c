#include "base/clock.h"
#include "process/space.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOOK_PAUSE (50 * MILLISECOND)
/* Start times count in clock ticks, and file times lag by up to one. */
#define CLOCK_SLACK (20 * MILLISECOND)

int jit_names_use_file(struct jit_names *names, const char *path)
{
    int fd = root_open_file(NULL, path);
    if (fd < 0)
        return fd;
    names->given = true;
    if (jitdump_recognise(fd))
        return (names->dump = jitdump_create(fd)) ? 0 : SYM_ENOMEM;
    return (names->map = perf_map_create(fd)) ? 0 : SYM_ENOMEM;
}

int jit_names_use_dump(struct jit_names *names, int fd)
{
    if (fd < 0)
        return 0;
    if (names->dump || names->given) {
        close(fd);
        return 0;
    }
    names->polled_ns = 0;
    return (names->dump = jitdump_create(fd)) ? 0 : SYM_ENOMEM;
}

void jit_names_deinit(struct jit_names *names)
{
    perf_map_destroy(names->map);
    jitdump_destroy(names->dump);
    sym_map_free(&names->known);
}

/* /tmp is everyone's, and outlives processes: another user's file, or one that was last written
 * before this process started, describes something else. */
static int open_own_map(const struct space *space)
{
    char path[48];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", space->inner_pid);
    int fd = module_store_note(space->store, root_open_file(space->root, path));
    struct stat status;
    if (fd < 0 || !space_is_live(space))
        return fd;
    if (!fstat(fd, &status) && (status.st_uid == space->owner || status.st_uid == 0) &&
        nanoseconds(status.st_mtim) + CLOCK_SLACK >= space->started_ns)
        return fd;
    close(fd);
    return SYM_EMISMATCH;
}

static void warn_of_size(struct space *space)
{
    struct jit_names *names = &space->jit_names;
    const char *excess = NULL;
    if (names->map && perf_map_is_too_large(names->map))
        excess = "perf map is over 4 GiB or 4,194,304 ranges";
    else if (names->dump && jitdump_is_too_large(names->dump))
        excess = "jitdump is over 2,097,152 loads";
    if (excess && !names->warned)
        log_message(space->logger, SYM_LOG_WARNING, "process %d: its %s, so it gives no names",
                    space->pid, excess);
    names->warned |= excess != NULL;
}

/* False when memory ran out. */
static bool poll_files(struct space *space)
{
    struct jit_names *names = &space->jit_names;
    uint64_t now = names->polled_ns = clock_ns(CLOCK_MONOTONIC);
    if (!names->given && (!names->map || perf_map_is_unlinked(names->map)) &&
        (!names->looked_ns || now - names->looked_ns >= LOOK_PAUSE)) {
        names->looked_ns = now;
        int fd = open_own_map(space);
        if (fd >= 0) {
            perf_map_destroy(names->map);
            sym_map_free(&names->known);
            if (!(names->map = perf_map_create(fd)))
                return false;
        }
    }
    if ((names->map && !perf_map_update(names->map)) ||
        (names->dump && !jitdump_update(names->dump)))
        return false;
    warn_of_size(space);
    return true;
}

bool jit_names_find(struct space *space, uint64_t address, uint64_t time_ns,
                    struct jit_entry *entry)
{
    struct jit_names *names = &space->jit_names;
    bool due = space_is_live(space) ? !time_ns || time_ns > names->polled_ns
                                    : clock_ns(CLOCK_MONOTONIC) - names->polled_ns >= LOOK_PAUSE;
    if ((due || !names->polled_ns) && !poll_files(space)) {
        names->polled_ns = names->looked_ns = 0;
        space->starved = true;
        return false;
    }
    return (names->dump && jitdump_find(names->dump, address, time_ns, entry)) ||
           (names->map && perf_map_find(names->map, address, entry));
}

bool jit_names_describe(struct space *space, const struct jit_entry *entry,
                        struct jit_description *description)
{
    description->file[0] = '\0';
    description->line = 0;
    if (!entry->in_dump)
        return perf_map_describe(space->jit_names.map, entry, description);
    int error = jitdump_describe(space->jit_names.dump, entry, description);
    space->starved |= error == SYM_ENOMEM;
    return !error;
}
