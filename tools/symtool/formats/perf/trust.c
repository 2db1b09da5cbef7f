#include "formats/perf/trust.h"

#include "cli/messages.h"

#include <libsym/kit/text.h>
#include <xxhash.h>

#define STARTED_EARLIER 1 /* in place of the time of a start that the recording lacks */
#define NO_SUCH_INODE UINT64_MAX

void trust_free(struct trust *trust)
{
    sym_map_free(&trust->doubted_paths);
    sym_map_free(&trust->starts);
}

/* A process keeps its start through an exec. */
void trust_date_process(struct trust *trust, sym_tracker *tracker, const struct sym_event *event)
{
    uint32_t key = (uint32_t)event->pid;
    bool is_sample = event->type == SYM_EVENT_SAMPLE;
    uint64_t start = event->type == SYM_EVENT_FORK ? 0 : sym_map_get(&trust->starts, key);
    sym_process *process;
    if ((is_sample && start) || !sym_tracker_find(tracker, event->pid, &process))
        return;
    if (start <= STARTED_EARLIER)
        start = is_sample ? STARTED_EARLIER : SYM_MAX(event->time_ns, STARTED_EARLIER);
    bool is_new = start != STARTED_EARLIER;
    struct sym_lifetime lifetime = here_lifetime(trust->header, trust->times, event->pid,
                                                 is_new ? start : event->time_ns, is_new);
    sym_process_set_lifetime(process, &lifetime);
    if (!sym_map_put(&trust->starts, key, start))
        trust->import->error = SYM_ENOMEM;
}

static uint64_t path_key(const char *path)
{
    return XXH3_64bits(path, strlen(path));
}

/* A jitdump grows after it is mapped. */
static bool is_jitdump(const struct sym_mapping *mapping)
{
    return sym_ends_with(mapping->path, ".dump");
}

static bool doubts_file(struct trust *trust, const struct sym_mapping *mapping, uint64_t generation)
{
    uint64_t written_ns = is_jitdump(mapping) ? 0 : trust->times.written_ns;
    if (mapping->build_id || !here_has_other_file(trust->header, mapping, generation, written_ns))
        return false;
    if (!sym_map_put(&trust->doubted_paths, path_key(mapping->path), 1))
        trust->import->error = SYM_ENOMEM;
    return true;
}

/* A build ID in the record itself is that of the mapped file. */
static bool was_replaced(struct trust *trust, const struct sym_event *event)
{
    const struct sym_mapping *mapping = event->mapping;
    if (mapping->build_id || is_jitdump(mapping) ||
        !here_changed_while_recorded(trust->header, trust->times, mapping->path, event->time_ns))
        return false;
    if (!trust->warned_of_replacement)
        message_warning("%s changed while %s was recorded, so the earlier frames of such files are "
                        "marked as guessed; record with --buildid-mmap",
                        mapping->path, trust->import->name);
    return trust->warned_of_replacement = true;
}

/* With --sysroot, the user vouches for the files. A stacked file system changes the device. */
void trust_judge_mapping(struct trust *trust, const struct sym_perf_record *record,
                         struct sym_mapping *mapping)
{
    bool is_judged = mapping->path && (mapping->flags & SYM_MAPPING_EXECUTABLE) &&
                     !trust->import->symbols->sysroot;
    mapping->inode =
        is_judged && doubts_file(trust, mapping, record->generation) ? NO_SUCH_INODE : 0;
    mapping->device = 0;
    if (is_judged && was_replaced(trust, record->event))
        mapping->flags |= SYM_MAPPING_UNVERIFIED;
}

void trust_conclude(const struct trust *trust)
{
    const struct tables *tables = profile_tables(trust->import->profile);
    for (uint32_t id = 0; trust->doubted_paths.count && id < tables->frames.entries.count; id++) {
        const struct sym_frame *frame = tables_frame(tables, id);
        if (frame->function || !frame->module ||
            !sym_map_get(&trust->doubted_paths, path_key(frame->module)))
            continue;
        message_warning("%s gives no names: %s has no build ID for it, and it is not the file that "
                        "was mapped; if it is a true copy, give --sysroot /",
                        frame->module, trust->import->name);
        return;
    }
}
