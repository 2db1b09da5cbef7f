/* symtool top: the threads and functions that used the CPU in the last few seconds. */
#include "cli/messages.h"
#include "formats/write/destination.h"
#include "formats/write/weighing.h"
#include "profile/sink.h"
#include "record/session.h"
#include "top/terminal.h"

#include <errno.h>
#include <libsym/kit/clock.h>
#include <stdatomic.h>
#include <unistd.h>

#define WINDOW_NS (5 * SYM_SECOND_NS)
#define REFRESH_NS (900 * SYM_MILLISECOND_NS) /* flushes are 250 ms apart, so once a second */
#define MOST_TABLE_BYTES (16U << 20)

struct moment {
    uint64_t time_ns;
    struct losses lost;
};

struct top {
    struct sink sink;
    const char *event; /* or NULL */
    bool show_internal;
    struct option_strings languages;
    struct terminal *terminal; /* NULL for plain text */
    struct writer out;
    _Atomic uint64_t began_ns; /* when sampling did, or the tables were last emptied */

    SYM_VECTOR(struct entry) window;
    SYM_VECTOR(struct moment) losses; /* all losses so far, at each picture in the window */
    uint64_t complete_ns;             /* the samples up to here have arrived */
    uint64_t due_ns;
    bool has_news; /* samples that no picture has shown */
};

static const struct option_spec option_specs[] = {
    {0, "show-internal", NULL, OPTION_FLAG, offsetof(struct top, show_internal),
     "show the runtimes' own frames"},
    {0, "language", "NAME", OPTION_STRINGS, offsetof(struct top, languages),
     "show only this language's frames, or `managed` ones; may be repeated"},
    {0},
};

static bool add(struct sink *sink, const struct tables *tables, const struct entry *entry)
{
    struct top *top = (struct top *)sink;
    struct entry sample = *entry;
    /* A wait has the time of its start, and is in the window for as long as its end is. */
    if (!origin_is_on_cpu(tables_origin(tables, sample.origin)))
        sample.time_ns += sample.weight_ns / sample.count;
    top->has_news = true;
    top->complete_ns = SYM_MAX(top->complete_ns, tables->last_ns);
    if (!sym_vector_push(&top->window, sample))
        top->out.error = ENOMEM;
    return !top->out.error;
}

/* Returns what was lost since `start_ns`. */
static struct losses slide_losses(struct top *top, uint64_t start_ns, struct losses lost)
{
    if (!top->losses.count ||
        memcmp(&top->losses.items[top->losses.count - 1].lost, &lost, sizeof lost) != 0)
        (void)sym_vector_push(&top->losses, (struct moment){top->complete_ns, lost});
    size_t old =
        sym_count_up_to(top->losses.items, top->losses.count, sizeof(struct moment), start_ns);
    if (!old)
        return lost;
    top->losses.count -= old - 1;
    memmove(top->losses.items, top->losses.items + old - 1,
            top->losses.count * sizeof(struct moment));
    return losses_since(lost, top->losses.items[0].lost);
}

static struct picture *take_picture(struct top *top, const struct tables *tables)
{
    uint64_t began_ns = top->began_ns, end_ns = SYM_MAX(top->complete_ns, began_ns);
    uint64_t span_ns = SYM_MIN(end_ns - began_ns, WINDOW_NS);
    struct tables recent = *tables;
    recent.totals.items = top->window.items;
    recent.totals.count = recent.samples = 0;
    recent.lost = slide_losses(top, end_ns - span_ns, tables->lost);
    for (size_t i = 0; i < top->window.count; i++) {
        struct entry sample = top->window.items[i];
        if (sample.time_ns + WINDOW_NS > end_ns) {
            sample.weight_ns =
                SYM_MIN(sample.weight_ns, (sample.time_ns + WINDOW_NS - end_ns) * sample.count);
            recent.totals.items[recent.totals.count++] = sample;
            recent.samples += sample.count;
        }
    }
    top->window.count = recent.totals.count;
    top->has_news = false;
    struct view view = {
        .tables = &recent, .show_internal = top->show_internal, .languages = &top->languages};
    struct picture *picture = picture_create(&view, span_ns, top->event);
    if (!picture)
        top->out.error = ENOMEM;
    return picture;
}

static void print_picture(struct top *top, struct picture *picture)
{
    if (picture)
        picture_write(picture, &top->out);
    picture_destroy(picture);
    writer_flush(&top->out);
}

static bool flush(struct sink *sink, const struct tables *tables)
{
    struct top *top = (struct top *)sink;
    uint64_t now_ns = sym_now_ns(), began_ns = top->began_ns;
    if (began_ns && now_ns >= SYM_MAX(top->due_ns, began_ns + REFRESH_NS) && !top->out.error) {
        top->due_ns = now_ns + REFRESH_NS;
        if (top->terminal)
            terminal_show(top->terminal, take_picture(top, tables));
        else
            print_picture(top, take_picture(top, tables));
    }
    top->complete_ns = now_ns; /* by the next flush */
    return !top->out.error;
}

static bool forgets(struct sink *sink, const struct tables *tables)
{
    struct top *top = (struct top *)sink;
    if (top->has_news || tables_bytes(tables) < MOST_TABLE_BYTES)
        return false;
    top->began_ns = SYM_MAX(tables->last_ns, top->complete_ns - REFRESH_NS);
    top->window.count = top->losses.count = 0;
    return true;
}

/* A view that closes by itself leaves its last picture behind. */
static int finish(struct sink *sink, const struct tables *tables)
{
    struct top *top = (struct top *)sink;
    if (top->terminal ? !terminal_stop(top->terminal) : top->has_news || !top->due_ns)
        print_picture(top, take_picture(top, tables));
    if (top->out.error == ENOMEM)
        return message_out_of_memory();
    return top->out.error ? destination_fail(NULL, top->out.error, "send it elsewhere") : STATUS_OK;
}

static void discard(struct sink *sink)
{
    struct top *top = (struct top *)sink;
    if (top->terminal)
        terminal_stop(top->terminal);
}

static int create_profile(void *top, const struct profile_options *options, sym_context *context,
                          struct profile **profile)
{
    *profile = profile_create(context, options, top);
    return *profile ? STATUS_OK : message_out_of_memory();
}

static int begin(void *user)
{
    struct top *top = user;
    top->began_ns = sym_now_ns();
    return top->terminal ? terminal_start(top->terminal) : STATUS_OK;
}

/* Stopping a stopped terminal prints what the command has written since. */
static void relay(void *user)
{
    terminal_stop(((struct top *)user)->terminal);
}

static int run(const struct command *command, int argc, char **argv)
{
    struct session_options options = {0};
    struct top top = {.sink = {.is_view = true,
                               .add = add,
                               .flush = flush,
                               .forgets = forgets,
                               .finish = finish,
                               .discard = discard},
                      .out.fd = STDOUT_FILENO};
    options.program = options_parse(command, argc, argv,
                                    (struct option_group[]){{session_option_specs, &options},
                                                            {option_specs, &top},
                                                            {symbol_option_specs, &options.symbols},
                                                            {0}});
    int status = session_check(command, &options);
    if (status)
        return status;
    top.event = options.event;
    char title[SESSION_TITLE_SIZE];
    session_describe(&options, title);
    if (terminal_is_usable() && !(top.terminal = terminal_create(title)))
        return STATUS_FAILED;
    struct session_client client = {.create_profile = create_profile,
                                    .begin = begin,
                                    .relay = top.terminal ? relay : NULL,
                                    .user = &top,
                                    .is_shown = true,
                                    .uses_stdout = !top.terminal};
    status = session_run(&options, &client);
    terminal_destroy(top.terminal);
    sym_vector_free(&top.window);
    sym_vector_free(&top.losses);
    writer_free(&top.out);
    return status;
}

const struct command top_command = {
    .name = "top",
    .summary = "Show the busiest threads and functions, live",
    .usage = "[OPTION...] " SESSION_TARGETS,
    .details = "Shows the last five seconds, once a second. Enter shows a thread's stack, s sorts\n"
               "the functions by own or total time, Space pauses and q quits. A command's output\n"
               "is held back until then. If the output is not a terminal, it is plain text.\n"
               "\n"
               "  symtool top -p 4242\n"
               "  symtool top -d 10 -- python3 app.py > top.txt",
    .runs_program = true,
    .run = run,
};
