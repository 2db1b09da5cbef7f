#include "inputs/recordings/perf/replay.h"

#include "cli/messages.h"
#include "inputs/recordings/perf/sample.h"
#include "profile/tracker.h"

#include <inttypes.h>
#include <libsym/kit/text.h>
#include <sys/mman.h>
#include <time.h>
#include <xxhash.h>

#define USUAL_CHAIN_LIMIT 127
#define STARTED_EARLIER 1 /* in place of the time of a start that the recording lacks */
#define NO_SUCH_INODE UINT64_MAX

void replay_init(struct replay *replay, struct import *import)
{
    *replay = (struct replay){
        .import = import,
        .embedded = {.stack = &replay->stack},
        .kernel = {.stack = &replay->stack, .header = &replay->header},
        .stack = {.import = import},
    };
}

void replay_deinit(struct replay *replay)
{
    tracker_destroy(replay->tracker);
    recorded_kernel_free(&replay->kernel);
    embedded_free(&replay->embedded);
    perf_header_free(&replay->header);
    printed_gaps_free(&replay->gaps);
    printed_stack_free(&replay->stack);
    sym_map_free(&replay->doubted_paths);
    sym_map_free(&replay->starts);
    sym_vector_free(&replay->user_chain);
    sym_vector_free(&replay->locations);
}

static void push(struct replay *replay, const struct event *event)
{
    int error = tracker_push(replay->tracker, event);
    if (error)
        replay->import->error = error;
}

/* The tracker has unwound the user's part of the sample in hand. */
static int add_sample(void *user, const struct sample *sample, const struct sym_location *locations,
                      size_t count)
{
    struct replay *replay = user;
    struct sample labelled = *sample;
    labelled.origin.labels[LABEL_HOST] = replay->header.host;
    profile_set_epoch(replay->import->profile, replay->header.epoch_ns);
    /* The library has said whether the user's part reaches a root, but not always why not. */
    bool rooted = count && !(locations[count - 1].flags & SYM_LOCATION_GAP);
    if (replay->gap && !rooted) {
        count -= count > 0;
        replay->locations.count = 0;
        if (!sym_vector_reserve(&replay->locations, count + 1) || !replay->locations.items)
            return SYM_ENOMEM;
        if (count)
            memcpy(replay->locations.items, locations, count * sizeof *locations);
        replay->locations.items[count++] = (struct sym_location){replay->gap, 0, SYM_LOCATION_GAP};
        locations = replay->locations.items;
    }
    struct frame_list leaves = {replay->stack.frames.items, replay->stack.frames.count};
    return profile_add_joined(replay->import->profile, &labelled, leaves, locations, count);
}

static bool start_tracker(struct replay *replay)
{
    const struct perf_header *header = &replay->header;
    struct import *import = replay->import;
    replay->arch = perf_header_arch(header);
    replay->monotonic = header->events.count && header->events.items[0].attributes.use_clockid &&
                        header->events.items[0].attributes.clockid == CLOCK_MONOTONIC;
    struct tracker_options options = {.process_flags = SYM_PROCESS_OFFLINE,
                                      .arch = replay->arch,
                                      .sysroot = import->symbols->sysroot,
                                      .perf_map = import->perf_map,
                                      .add = add_sample,
                                      .user = replay};
    replay->tracker = tracker_create(import->context, import->profile, &options);
    if (replay->tracker)
        push(replay, &(struct event){.type = EVENT_PROCESS, .name = "swapper"});
    else
        import->error = SYM_ENOMEM;
    return !import->error;
}

/* Records come in order, so the library needs their times only to search a jitdump, whose clock is
 * not perf's usual one. */
static uint64_t library_time(const struct replay *replay, const struct perf_record *record)
{
    return replay->monotonic ? record->time_ns : 0;
}

/* The library needs a process's lifetime to tell its perf map from another's. `type` is that of the
 * event that was just pushed. A process keeps its start through an exec. */
static void date_process(struct replay *replay, enum event_type type, int32_t pid, uint64_t time_ns)
{
    uint64_t start = type == EVENT_FORK ? 0 : sym_map_get(&replay->starts, (uint32_t)pid);
    sym_process *process =
        type == EVENT_SAMPLE && start ? NULL : tracker_process(replay->tracker, pid);
    if (!process)
        return;
    if (start <= STARTED_EARLIER)
        start = type == EVENT_SAMPLE ? STARTED_EARLIER : SYM_MAX(time_ns, STARTED_EARLIER);
    bool is_new = start != STARTED_EARLIER;
    struct sym_lifetime lifetime =
        here_lifetime(&replay->header, replay->times, pid, is_new ? start : time_ns, is_new);
    sym_process_set_lifetime(process, &lifetime);
    if (!sym_map_put(&replay->starts, (uint32_t)pid, start))
        replay->import->error = SYM_ENOMEM;
}

static bool decode_mapping(const struct perf_record *record, struct perf_mapping *mapping,
                           char build_id[static BUILD_ID_TEXT_SIZE])
{
    struct sym_cursor body = record->body;
    *mapping = (struct perf_mapping){.pid = (int32_t)sym_cursor_u32(&body)};
    sym_cursor_u32(&body);
    mapping->start = sym_cursor_u64(&body);
    mapping->end = mapping->start + sym_cursor_u64(&body);
    mapping->offset = sym_cursor_u64(&body);
    if (record->type == PERF_RECORD_MMAP) {
        mapping->protection = record->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC;
    } else {
        if (record->misc & MISC_MMAP_BUILD_ID) {
            size_t length = sym_cursor_u32(&body) & 0xff;
            const uint8_t *bytes = sym_cursor_take(&body, BUILD_ID_BYTES);
            build_id_to_text(bytes, bytes ? length : 0, build_id);
            mapping->build_id = *build_id ? build_id : NULL;
        } else {
            sym_cursor_u64(&body); /* the device, which a stacked file system changes */
            mapping->inode = sym_cursor_u64(&body);
            mapping->generation = sym_cursor_u64(&body);
        }
        mapping->protection = sym_cursor_u32(&body);
        sym_cursor_u32(&body);
    }
    mapping->path = sym_cursor_string(&body);
    return mapping->path;
}

static uint64_t path_key(const char *path)
{
    return XXH3_64bits(path, strlen(path));
}

/* With --sysroot, the user vouches for the files. A jitdump grows after it is mapped. */
static bool doubts_file(struct replay *replay, const struct perf_mapping *mapping)
{
    uint64_t written_ns = sym_ends_with(mapping->path, ".dump") ? 0 : replay->times.written_ns;
    if (mapping->build_id || replay->import->symbols->sysroot ||
        !here_has_other_file(&replay->header, mapping, written_ns))
        return false;
    if (!sym_map_put(&replay->doubted_paths, path_key(mapping->path), 1))
        replay->import->error = SYM_ENOMEM;
    return true;
}

/* A build ID in the record itself is that of the mapped file. */
static bool was_replaced(struct replay *replay, const struct perf_record *record,
                         const struct perf_mapping *mapping)
{
    if ((record->misc & MISC_MMAP_BUILD_ID) || replay->import->symbols->sysroot ||
        sym_ends_with(mapping->path, ".dump") ||
        !here_changed_while_recorded(&replay->header, replay->times, mapping->path,
                                     record->time_ns))
        return false;
    if (!replay->warned_of_replacement)
        message_warning("%s changed while %s was recorded, so the earlier frames of such files are "
                        "marked as guessed; record with --buildid-mmap",
                        mapping->path, replay->import->name);
    return replay->warned_of_replacement = true;
}

static void map_in_process(struct replay *replay, const struct perf_record *record,
                           const struct perf_mapping *mapping)
{
    bool executable = mapping->protection & PROT_EXEC;
    struct sym_mapping described = {
        .size = sizeof described,
        .start = mapping->start,
        .end = mapping->end,
        .offset = mapping->offset,
        .time_ns = library_time(replay, record),
        .inode = executable && doubts_file(replay, mapping) ? NO_SUCH_INODE : 0,
        .path = mapping->path,
        .build_id = mapping->build_id,
        .flags = (executable ? SYM_MAPPING_EXECUTABLE : 0) |
                 (mapping->protection & PROT_WRITE ? SYM_MAPPING_WRITABLE : 0),
    };
    if (executable && was_replaced(replay, record, mapping))
        described.flags |= SYM_MAPPING_UNVERIFIED;
    char vdso[BUILD_ID_TEXT_SIZE];
    if (!described.build_id && !strcmp(mapping->path, "[vdso]") && mapping->start > UINT32_MAX &&
        here_runs_kernel(&replay->header) && here_vdso_build_id(vdso))
        described.build_id = vdso;
    push(replay, &(struct event){EVENT_MAP, mapping->pid, .time_ns = record->time_ns,
                                 .mapping = &described});
}

static bool on_mapping(struct replay *replay, const struct perf_record *record)
{
    struct perf_mapping mapping;
    char build_id[BUILD_ID_TEXT_SIZE];
    if (!decode_mapping(record, &mapping, build_id))
        return false;
    if (record_is_guests(record))
        return true;
    if (!mapping.build_id)
        mapping.build_id = perf_header_build_id(&replay->header, mapping.path);
    if (replay->embedded.present)
        embedded_map(&replay->embedded, &mapping, record_is_kernels(record));
    if (record_is_kernels(record))
        recorded_kernel_map(&replay->kernel, &mapping);
    else
        map_in_process(replay, record, &mapping);
    return true;
}

static bool on_name(struct replay *replay, const struct perf_record *record)
{
    struct sym_cursor body = record->body;
    struct event event = {record->misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_NAME,
                          .time_ns = record->time_ns};
    event.pid = (int32_t)sym_cursor_u32(&body);
    event.tid = (int32_t)sym_cursor_u32(&body);
    if ((event.name = sym_cursor_string(&body)))
        push(replay, &event);
    if (event.name && event.type == EVENT_EXEC)
        date_process(replay, EVENT_EXEC, event.pid, record->time_ns);
    return event.name;
}

static bool on_task(struct replay *replay, const struct perf_record *record)
{
    struct sym_cursor body = record->body;
    struct event event = {record->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT,
                          .time_ns = record->time_ns};
    event.pid = (int32_t)sym_cursor_u32(&body);
    event.parent_pid = (int32_t)sym_cursor_u32(&body);
    event.tid = (int32_t)sym_cursor_u32(&body);
    event.parent_tid = (int32_t)sym_cursor_u32(&body);
    uint64_t time_ns = sym_cursor_u64(&body);
    /* perf makes up a fork for each task that was there already. That one has its own mappings. */
    bool made_up =
        event.type == EVENT_FORK && (!time_ns || (record->misc & PERF_RECORD_MISC_FORK_EXEC));
    if (body.failed || made_up)
        return !body.failed;
    if (event.type == EVENT_FORK && replay->embedded.present)
        embedded_fork(&replay->embedded, event.parent_pid, event.pid);
    push(replay, &event);
    if (event.type == EVENT_FORK && event.pid != event.parent_pid)
        date_process(replay, EVENT_FORK, event.pid, time_ns);
    return true;
}

static bool on_loss(struct replay *replay, const struct perf_record *record)
{
    struct sym_cursor body = record->body;
    if (record->type == PERF_RECORD_LOST)
        sym_cursor_u64(&body);
    uint64_t count = sym_cursor_u64(&body);
    if (record->type == PERF_RECORD_LOST)
        replay->lost += count;
    else if (record->misc & MISC_LOST_BY_FILTER)
        return true;
    else if (record->time_ns)
        profile_add_lost(replay->import->profile, count);
    else /* perf ends with each event's total, which the kernel's reports are part of */
        replay->lost_by_perfs_count += count;
    return !body.failed;
}

static void add_user_address(struct replay *replay, uint64_t address)
{
    if (!sym_vector_push(&replay->user_chain, address))
        replay->import->error = SYM_ENOMEM;
}

static void add_address(struct replay *replay, uint64_t context, uint64_t address, bool first)
{
    if (context == PERF_CONTEXT_USER) {
        add_user_address(replay, address);
    } else if (context != PERF_CONTEXT_KERNEL) {
        printed_push(
            &replay->stack,
            &(struct sym_frame){.module = context == PERF_CONTEXT_HV ? "[hypervisor]" : "[guest]",
                                .address = address,
                                .reason = SYM_REASON_NO_MAPPING});
    } else if (!replay->embedded.present || !embedded_push_kernel(&replay->embedded, address)) {
        recorded_kernel_push(&replay->kernel, address, !first);
    }
}

/* Markers in a chain say whose the addresses after them are. */
static void read_chain(struct replay *replay, const struct perf_record *record,
                       const struct perf_sample *sample)
{
    uint64_t context = record_is_kernels(record)  ? PERF_CONTEXT_KERNEL
                       : record_is_guests(record) ? PERF_CONTEXT_GUEST
                                                  : PERF_CONTEXT_USER;
    uint64_t sampled_context = context;
    size_t count = 0;
    for (struct sym_cursor chain = sample->chain; sym_cursor_left(&chain) && !replay->gap;) {
        uint64_t word = sym_cursor_u64(&chain);
        if (word == CONTEXT_USER_DEFERRED)
            replay->gap = SYM_REASON_CAPTURE_TRUNCATED;
        else if (word >= PERF_CONTEXT_MAX)
            context = word;
        else
            add_address(replay, context, word, !count++);
    }
    const struct perf_event_attr *attributes = &sample->event->attributes;
    if (!count && (attributes->sample_type & PERF_SAMPLE_IP))
        add_address(replay, sampled_context, sample->ip, true);
    if (!(attributes->sample_type & PERF_SAMPLE_STACK_USER) && !replay->gap &&
        (!count || attributes->exclude_callchain_user))
        replay->gap = SYM_REASON_INCOMPLETE_CHAIN;
    size_t limit = attributes->sample_max_stack ? attributes->sample_max_stack : USUAL_CHAIN_LIMIT;
    if (count == limit && !replay->header.by_simpleperf)
        replay->gap = SYM_REASON_TOO_DEEP;
}

/* With --call-graph lbr, the processor lists the calls that have not returned. */
static void read_branch_calls(struct replay *replay, struct sym_cursor branches)
{
    replay->user_chain.count = SYM_MIN(replay->user_chain.count, 1);
    while (sym_cursor_left(&branches)) {
        uint64_t from = sym_cursor_u64(&branches), to = sym_cursor_u64(&branches);
        sym_cursor_u64(&branches);
        if (!replay->user_chain.count)
            add_user_address(replay, to);
        add_user_address(replay, from + 1);
    }
}

/* A stack copy is better than a chain, if its machine is one that libsym can unwind. */
static void use_stack_copy(struct replay *replay, const struct perf_sample *sample,
                           struct sym_sample *taken, struct sym_window *window)
{
    struct sym_registers *registers = &taken->registers;
    bool usable = perf_sample_registers(sample, replay->arch, registers);
    if (replay->user_chain.count > 1 && !(usable && sample->stack.length)) {
        registers->known = 0;
    } else if (usable) {
        unsigned slot = replay->arch == SYM_ARCH_ARM64 ? SYM_ARM64_SP : SYM_X86_RSP;
        *window =
            (struct sym_window){registers->value[slot], sample->stack.length, sample->stack.bytes};
        taken->windows = window;
        taken->window_count = window->length > 0;
        replay->user_chain.count = 0;
        /* Inside exec or exit, the registers are those of a program whose memory has gone. */
        if (!window->length && replay->stack.frames.count) {
            registers->known = 0;
            replay->gap = SYM_REASON_MEMORY_UNREADABLE;
        }
    } else {
        if (!replay->user_chain.count && (registers->known >> SYM_REGISTER_PC & 1))
            add_user_address(replay, registers->value[SYM_REGISTER_PC]);
        registers->known = 0;
        replay->gap = SYM_REASON_NO_UNWIND_INFO;
        replay->not_unwound++;
    }
}

static bool on_sample(struct replay *replay, const struct perf_record *record)
{
    struct perf_sample sample;
    if (!perf_sample_decode(&replay->header, record, &sample))
        return false;
    const struct perf_event_attr *attributes = &sample.event->attributes;
    replay->stack.frames.count = replay->user_chain.count = replay->gap = 0;
    read_chain(replay, record, &sample);
    bool by_branches =
        sample.branches.length && (attributes->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
    if (by_branches)
        read_branch_calls(replay, sample.branches);

    struct sym_window window;
    struct sym_sample taken = {sizeof taken, sample.tid, .time_ns = library_time(replay, record)};
    if (sample.registers_abi && (attributes->sample_type & PERF_SAMPLE_STACK_USER))
        use_stack_copy(replay, &sample, &taken, &window);
    if (replay->embedded.present) {
        for (size_t i = 0; i < replay->user_chain.count; i++)
            embedded_push(&replay->embedded, sample.pid, replay->user_chain.items[i]);
        if (!replay->gap)
            printed_gaps_insert(&replay->gaps, &replay->stack);
    } else {
        /* simpleperf unwinds as it records. */
        taken.flags = by_branches || replay->header.by_simpleperf ? 0 : SYM_SAMPLE_FRAME_POINTERS;
        taken.user_chain = replay->user_chain.items;
        taken.user_count = replay->user_chain.count;
    }
    struct event event = {EVENT_SAMPLE,     sample.pid,
                          sample.tid,       .time_ns = record->time_ns,
                          .sample = &taken, .event_name = sample.event->name};
    if (!sample.event->unit) {
        event.weight_ns = sample.period;
    } else if (sample.period) {
        event.weight = sample.period;
        event.unit = sample.event->unit;
    }
    date_process(replay, EVENT_SAMPLE, sample.pid, record->time_ns);
    if (!replay->import->error)
        push(replay, &event);
    return true;
}

static bool dispatch(struct replay *replay, const struct perf_record *record)
{
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        return on_sample(replay, record);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return on_mapping(replay, record);
    case PERF_RECORD_COMM:
        return on_name(replay, record);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return on_task(replay, record);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        return on_loss(replay, record);
    case PERF_RECORD_KSYMBOL:
        recorded_kernel_change(&replay->kernel, record);
        return true;
    default:
        return true;
    }
}

bool replay_record(struct replay *replay, const struct perf_record *record)
{
    if (replay->import->error || (!replay->tracker && !start_tracker(replay)))
        return false;
    replay->undecoded += !dispatch(replay, record);
    import_show_progress(replay->import);
    return !replay->import->error;
}

static void warn_of_doubted_files(const struct replay *replay)
{
    const struct tables *tables = profile_tables(replay->import->profile);
    for (uint32_t id = 0; replay->doubted_paths.count && id < tables->frames.entries.count; id++) {
        const struct sym_frame *frame = tables_frame(tables, id);
        if (frame->function || !frame->module ||
            !sym_map_get(&replay->doubted_paths, path_key(frame->module)))
            continue;
        message_warning("%s gives no names: %s has no build ID for it, and it is not the file that "
                        "was mapped; if it is a true copy, give --sysroot /",
                        frame->module, replay->import->name);
        return;
    }
}

void replay_conclude(struct replay *replay)
{
    const char *name = replay->import->name;
    profile_add_lost(replay->import->profile, SYM_MAX(replay->lost, replay->lost_by_perfs_count));
    if (replay->undecoded)
        message_warning("skipped %" PRIu64 " damaged record%s of %s", replay->undecoded,
                        replay->undecoded == 1 ? "" : "s", name);
    if (replay->not_unwound)
        message_warning("%" PRIu64 " stack copies in %s are not of x86-64 or arm64 code, and were "
                        "not unwound; record with --call-graph fp",
                        replay->not_unwound, name);
    warn_of_doubted_files(replay);
}
