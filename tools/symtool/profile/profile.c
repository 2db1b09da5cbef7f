#include "profile/profile.h"

#include "cli/clock.h"
#include "cli/messages.h"
#include "profile/backlog.h"
#include "profile/namer.h"
#include "profile/sink.h"
#include "profile/summary.h"

#include <libsym/kit/text.h>
#include <stdatomic.h>

#define TRIM_PATIENCE_NS (10 * MILLISECOND_NS)

/* While the backlog holds samples, the tables, the namer and the sink are its thread's. */
struct profile {
    struct profile_options options;
    struct tables tables;
    struct namer namer;
    struct sink *sink;
    struct backlog *backlog;
    atomic_int error;
    _Atomic uint64_t lost;
};

struct profile *profile_create(sym_context *context, const struct profile_options *options,
                               struct sink *sink)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile) {
        sink->discard(sink);
        return NULL;
    }
    profile->options = *options;
    profile->namer = (struct namer){.context = context, .tables = &profile->tables};
    profile->sink = sink;
    return profile;
}

static void destroy(struct profile *profile)
{
    namer_clear(&profile->namer);
    tables_free(&profile->tables);
    free(profile);
}

static void deliver(struct profile *profile, const struct sample *sample, uint32_t stack)
{
    struct tables *tables = &profile->tables;
    struct sink *sink = profile->sink;
    struct entry entry = {tables_add_origin(tables, &sample->origin), stack, sample->time_ns,
                          sample->count, sample->weight_ns};
    if (entry.origin == NO_ID || stack == NO_ID || !tables_add_to_total(tables, &entry) ||
        (sink->wants_timeline && !sym_vector_push(&tables->timeline, entry)))
        profile->error = SYM_ENOMEM;
    else if (sink->add && !sink->add(sink, tables, &entry))
        profile->error = SYM_EIO;
}

static void name_and_deliver(void *user, const struct sample *sample,
                             const struct sym_location *locations, size_t count)
{
    struct profile *profile = user;
    deliver(profile, sample,
            namer_add_locations(&profile->namer, (struct frame_list){0}, locations, count));
}

static void flush_sink(void *user)
{
    struct profile *profile = user;
    profile->tables.lost = profile->lost;
    if (profile->sink->flush && !profile->sink->flush(profile->sink, &profile->tables))
        profile->error = SYM_EIO;
}

/* Makes the tables, the namer and the sink the calling thread's. */
static void settle(struct profile *profile)
{
    if (profile->backlog)
        backlog_drain(profile->backlog, 0);
    profile->tables.lost = profile->lost;
}

/* Fills in the defaults, and says whether the sample is wanted. */
static bool admit(const struct profile *profile, struct sample *sample)
{
    const struct profile_options *options = &profile->options;
    sample->count = sample->count ? sample->count : 1;
    for (size_t i = 0; i < LABEL_COUNT; i++)
        if (!sample->origin.labels[i])
            sample->origin.labels[i] = options->labels[i];
    return !options->filter || options->filter(options->filter_user, sample);
}

int profile_add(struct profile *profile, const struct sample *sample,
                const struct sym_location *locations, size_t count)
{
    struct sample admitted = *sample;
    if (!admit(profile, &admitted))
        return profile->error;
    if (profile->options.kind == PROFILE_LIVE && !profile->backlog)
        profile->backlog =
            backlog_create((struct backlog_consumer){name_and_deliver, flush_sink, profile});
    if (!profile->backlog)
        name_and_deliver(profile, &admitted, locations, count);
    else if (!backlog_push(profile->backlog, &admitted, locations, count))
        profile_add_lost(profile, admitted.count);
    return profile->error;
}

int profile_add_frames(struct profile *profile, const struct sample *sample,
                       const struct sym_frame *frames, size_t count)
{
    struct sample admitted = *sample;
    if (admit(profile, &admitted)) {
        settle(profile);
        deliver(profile, &admitted, namer_add_frames(&profile->namer, frames, count));
    }
    return profile->error;
}

uint32_t profile_add_frame(struct profile *profile, const struct sym_frame *frame)
{
    settle(profile);
    return tables_add_frame(&profile->tables, frame);
}

int profile_add_joined(struct profile *profile, const struct sample *sample,
                       struct frame_list leaves, const struct sym_location *locations, size_t count)
{
    struct sample admitted = *sample;
    if (admit(profile, &admitted)) {
        settle(profile);
        deliver(profile, &admitted, namer_add_locations(&profile->namer, leaves, locations, count));
    }
    return profile->error;
}

void profile_keep(struct profile *profile, origin_test *wanted, const void *user)
{
    settle(profile);
    if (!tables_keep(&profile->tables, wanted, user))
        profile->error = SYM_ENOMEM;
}

void profile_add_lost(struct profile *profile, uint64_t count)
{
    profile->lost += count;
}

/* "NAME VERSION (PATH): REMARK", of which any part may be missing. */
static int add_note(struct profile *profile, int32_t pid, const char *topic, const char *name,
                    const char *version, const char *path, const char *remark)
{
    char buffer[4096];
    struct sym_text text = sym_text_in(buffer, sizeof buffer);
    sym_text_add(&text, name ? name : path ? sym_base_name(path) : "?");
    if (version)
        sym_text_printf(&text, " %s", version);
    if (path)
        sym_text_printf(&text, " (%s)", path);
    if (remark)
        sym_text_printf(&text, ": %s", remark);
    settle(profile);
    if (!tables_add_note(&profile->tables, (struct note){topic, buffer, pid}))
        profile->error = SYM_ENOMEM;
    return profile->error;
}

int profile_add_runtime(struct profile *profile, int32_t pid, const struct sym_runtime *runtime)
{
    const char *state = runtime->state == SYM_RUNTIME_STARTING      ? "still starting"
                        : runtime->state == SYM_RUNTIME_UNSUPPORTED ? "not supported"
                                                                    : NULL;
    return add_note(profile, pid, "runtime", runtime->name, runtime->version, runtime->module,
                    runtime->remedy ? runtime->remedy : state);
}

int profile_add_module(struct profile *profile, int32_t pid, const struct sym_module *module)
{
    return add_note(profile, pid, "module", module->name, module->version, module->path,
                    module->reason ? sym_reason_name(module->reason) : NULL);
}

int profile_flush(struct profile *profile)
{
    settle(profile);
    flush_sink(profile);
    return profile->error;
}

const struct tables *profile_tables(struct profile *profile)
{
    settle(profile);
    return &profile->tables;
}

bool profile_trim(struct profile *profile, uint64_t budget)
{
    if (profile->backlog && !backlog_drain(profile->backlog, TRIM_PATIENCE_NS))
        return false;
    /* Locations in evicted objects never come again. */
    namer_clear(&profile->namer);
    sym_context_trim(profile->namer.context, budget);
    return true;
}

static int fail_empty(const struct profile *profile)
{
    if (profile->error == SYM_ENOMEM)
        return message_out_of_memory();
    if (profile->lost)
        return message_error("no samples were recorded: all %llu were lost; " LOST_REMEDY,
                             (unsigned long long)profile->lost);
    return message_error("no samples were recorded: %s",
                         profile->options.why_empty
                             ? profile->options.why_empty
                             : "the target used no CPU time; record for longer, or raise -F");
}

int profile_finish(struct profile *profile)
{
    settle(profile);
    if (!profile->tables.samples) {
        int status = fail_empty(profile);
        profile_discard(profile);
        return status;
    }
    backlog_destroy(profile->backlog);
    int status = profile->sink->finish(profile->sink, &profile->tables);
    if (profile->error == SYM_ENOMEM)
        status = message_out_of_memory();
    if (!status && profile->options.kind != PROFILE_SNAPSHOT)
        summary_print(&profile->tables);
    destroy(profile);
    return status;
}

void profile_discard(struct profile *profile)
{
    if (!profile)
        return;
    backlog_destroy(profile->backlog);
    profile->sink->discard(profile->sink);
    destroy(profile);
}
