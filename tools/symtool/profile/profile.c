/* A profile's beginning and end. */
#include "cli/messages.h"
#include "profile/state.h"

#include <libsym/kit/clock.h>

#define TRIM_PATIENCE_NS (10 * SYM_MILLISECOND_NS)
#define TRIM_PAUSE_NS (200 * SYM_MILLISECOND_NS)

struct profile *profile_create(sym_context *context, const struct profile_options *options,
                               struct sink *sink)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile) {
        if (sink->discard)
            sink->discard(sink);
        return NULL;
    }
    profile->options = *options;
    for (size_t i = 0; i < LABEL_COUNT; i++)
        profile->has_common_labels |= options->labels[i] != NULL;
    profile->namer.context = context;
    profile->namer.tables = &profile->tables;
    profile->sink = sink;
    return profile;
}

static void destroy(struct profile *profile)
{
    namer_clear(&profile->namer);
    meter_free(&profile->meter);
    sym_map_free(&profile->kept_processes);
    sym_map_free(&profile->conditions);
    sym_vector_free(&profile->offered_spans);
    intern_table_free(&profile->remedies);
    tables_free(&profile->tables);
    free(profile);
}

int profile_error(const struct profile *profile)
{
    return profile->error;
}

bool profile_streams(const struct profile *profile)
{
    return profile->sink->add;
}

int profile_flush(struct profile *profile)
{
    profile_settle(profile);
    deliver_flush(profile);
    return profile->error;
}

const struct tables *profile_tables(struct profile *profile)
{
    profile_settle(profile);
    return &profile->tables;
}

int profile_before_trim(struct profile *profile)
{
    uint64_t now_ns = sym_now_ns();
    if (now_ns < profile->trim_wait_at_ns)
        return SYM_EAGAIN;
    if (profile->backlog && !backlog_drain(profile->backlog, TRIM_PATIENCE_NS)) {
        backlog_resume(profile->backlog);
        profile->trim_wait_at_ns = now_ns + TRIM_PAUSE_NS;
        return SYM_EAGAIN;
    }
    /* Locations in evicted objects never come again. */
    namer_clear(&profile->namer);
    return 0;
}

void profile_after_trim(struct profile *profile)
{
    if (profile->backlog)
        backlog_resume(profile->backlog);
}

static int fail_empty(const struct profile *profile)
{
    if (profile->error == SYM_ENOMEM)
        return message_out_of_memory();
    if (profile->summary.sum.lost.samples)
        return message_error("no samples were recorded: all %llu were lost; " LOST_REMEDY,
                             (unsigned long long)profile->summary.sum.lost.samples);
    return message_error("no samples were recorded: %s",
                         profile->options.why_empty
                             ? profile->options.why_empty
                             : "the target used no CPU time; record for longer, or raise -F");
}

int profile_finish(struct profile *profile)
{
    profile_settle(profile);
    bool is_view = profile->sink->is_view;
    summary_add(&profile->summary, &profile->tables);
    if (!is_view && !profile->summary.sum.samples) {
        int status = fail_empty(profile);
        profile_discard(profile);
        return status;
    }
    backlog_destroy(profile->backlog);
    if (profile->measuring && !meter_tick(&profile->meter, &profile->tables, true))
        profile->error = SYM_ENOMEM;
    int status = profile->sink->finish(profile->sink, &profile->tables);
    if (profile->error == SYM_ENOMEM)
        status = message_out_of_memory();
    if (!status && !is_view && profile->options.kind != PROFILE_SNAPSHOT) {
        summary_print(&profile->summary.sum);
        for (size_t i = 0; i < profile->remedies.entries.count; i++)
            message_info("  %s", (const char *)profile->remedies.entries.items[i].bytes);
    }
    destroy(profile);
    return status;
}

void profile_discard(struct profile *profile)
{
    if (!profile)
        return;
    backlog_destroy(profile->backlog);
    if (profile->sink->discard)
        profile->sink->discard(profile->sink);
    destroy(profile);
}
