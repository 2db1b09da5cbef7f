#include "process/proc_status.h"
#include "process/space.h"

#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOOK_PAUSE (50 * SYM_MILLISECOND_NS)
/* Start times count in clock ticks, and file times lag by up to one. */
#define CLOCK_SLACK (20 * SYM_MILLISECOND_NS)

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
    struct stat status;
    names->dump_modified_ns = file_status(fd, &status) ? 0 : sym_nanoseconds(status.st_mtim);
    names->polled_ns = 0;
    return (names->dump = jitdump_create(fd)) ? 0 : SYM_ENOMEM;
}

struct jit_file jit_file_of(const struct space *space, int fd)
{
    struct stat status = {0};
    if (space->memory.is_own)
        file_status(fd, &status);
    return (struct jit_file){fd, guard_device(space->memory.guard, fd), status.st_dev,
                             status.st_ino};
}

static bool is_closed(const struct jit_file *file)
{
    return file->inode && !file_is_still_open(file->fd, file->device, file->inode);
}

/* A perf map is then looked for again. */
static void drop_closed_files(struct jit_names *names)
{
    if (names->map && is_closed(&names->map_file)) {
        perf_map_abandon(names->map);
        names->map = NULL;
        names->looked_ns = 0;
    }
    if (names->dump && is_closed(&names->dump_file)) {
        jitdump_abandon(names->dump);
        names->dump = NULL;
    }
}

void jit_names_deinit(struct jit_names *names)
{
    drop_closed_files(names);
    perf_map_destroy(names->map);
    jitdump_destroy(names->dump);
    sym_map_free(&names->known);
}

/* Whether a file was last written before the process started. */
static bool is_stale(struct space *space, const char *kind, uint64_t modified_ns)
{
    if (modified_ns + CLOCK_SLACK >= space->started_ns)
        return false;
    /* A live process may yet write its own. */
    if (!space_is_live(space) && !space->jit_names.warned_of_age)
        log_message(space->logger, SYM_LOG_WARNING,
                    "process %d: the %s of its PID is an earlier process's, so it gives no names",
                    space->pid, kind);
    space->jit_names.warned_of_age = true;
    return true;
}

static bool is_vouched_for(const struct space *space)
{
    return space->root_given && !space_is_live(space);
}

static bool was_written_while_seen(const struct space *space, uint64_t modified_ns)
{
    return space_is_live(space) || (modified_ns + CLOCK_SLACK >= space->seen_from_ns &&
                                    modified_ns <= space->seen_until_ns);
}

static uint64_t time_of(struct statx_timestamp time)
{
    return sym_nanoseconds((struct timespec){time.tv_sec, time.tv_nsec});
}

/* A runtime that appends to the map of an earlier process leaves that one's lines in it. */
static bool may_hold_earlier_lines(const struct space *space, const char *path,
                                   const struct statx *status)
{
    return (status->stx_mask & STATX_BTIME) &&
           time_of(status->stx_btime) + CLOCK_SLACK < space->started_ns &&
           !(space_is_live(space) && proc_rewrites_file(space->view_tid, path));
}

/* /tmp is everyone's, and outlives processes: another user's file, or one that was last written
 * before this process started, describes something else. */
static int open_own_map(struct space *space)
{
    char path[48];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", space->inner_pid);
    int fd = module_store_note(space->store, guard_open(space->memory.guard, space->root, path));
    if (fd < 0)
        return fd;
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_UID | STATX_MTIME | STATX_BTIME,
              &status) ||
        (space_is_live(space) && status.stx_uid != space->owner && status.stx_uid != 0) ||
        is_stale(space, "perf map", time_of(status.stx_mtime))) {
        close(fd);
        return SYM_EMISMATCH;
    }
    space->jit_names.map_unverified =
        !is_vouched_for(space) && (!was_written_while_seen(space, time_of(status.stx_mtime)) ||
                                   may_hold_earlier_lines(space, path, &status));
    return fd;
}

/* A live process's dump is the very file that it maps. A recording has only the path. */
static void judge_dump(struct space *space)
{
    struct jit_names *names = &space->jit_names;
    uint64_t modified_ns = names->dump_modified_ns;
    names->dump_modified_ns = 0;
    if (!modified_ns || space_is_live(space))
        return;
    names->dump_unverified = !is_vouched_for(space) && !was_written_while_seen(space, modified_ns);
    if (is_stale(space, "jitdump", modified_ns)) {
        jitdump_destroy(names->dump);
        names->dump = NULL;
    }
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

static bool files_answer(const struct space *space)
{
    const struct jit_names *names = &space->jit_names;
    struct guard *guard = space->memory.guard;
    return (!names->map || guard_answers(guard, names->map_file.remote, names->map_file.fd)) &&
           (!names->dump || guard_answers(guard, names->dump_file.remote, names->dump_file.fd));
}

/* False when memory ran out. */
static bool poll_files(struct space *space)
{
    struct jit_names *names = &space->jit_names;
    uint64_t now = names->polled_ns = sym_now_ns();
    judge_dump(space);
    if (!names->given && (!names->map || perf_map_is_unlinked(names->map)) &&
        (!names->looked_ns || now - names->looked_ns >= LOOK_PAUSE)) {
        names->looked_ns = now;
        int fd = open_own_map(space);
        if (fd >= 0) {
            perf_map_destroy(names->map);
            sym_map_free(&names->known);
            names->map_file = jit_file_of(space, fd);
            if (!(names->map = perf_map_create(fd)))
                return false;
        }
    }
    if (!files_answer(space) || (names->map && !perf_map_update(names->map)) ||
        (names->dump && !jitdump_update(names->dump)))
        return false;
    warn_of_size(space);
    return true;
}

bool jit_names_find(struct space *space, uint64_t address, uint64_t time_ns,
                    struct jit_entry *entry)
{
    struct jit_names *names = &space->jit_names;
    drop_closed_files(names);
    bool due = space_is_live(space) ? !time_ns || time_ns > names->polled_ns
                                    : sym_now_ns() - names->polled_ns >= LOOK_PAUSE;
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
    if (!files_answer(space)) {
        space->starved = true;
        return false;
    }
    if (!entry->in_dump)
        return perf_map_describe(space->jit_names.map, entry, description);
    int error = jitdump_describe(space->jit_names.dump, entry, description);
    space->starved |= error == SYM_ENOMEM;
    return !error;
}
