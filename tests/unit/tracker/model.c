#include "model.h"

#include "machine.h"
#include "records.h"

#include <libsym/kit/cursor.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <libsym/record.h>

#define MOST_STEPS 200
#define MOST_EXITS                                                                                 \
    16 /* so that the tracker forgets no process, which the model would have to know */
#define STEPS_PER_BATCH 8
#define SLOT_SIZE 0x1000U

struct step {
    struct happening happening;
    struct sighting truth, expected, found;
    unsigned copies, fed_in_batch, form;
    bool was_found;
};

struct game {
    const struct play *play;
    struct verdict verdict;
    struct sym_cursor choices;
    struct machine machine, model;
    struct step steps[MOST_STEPS];
    size_t count, exits;
    struct step *waiting[2 * MOST_STEPS]; /* the model's queue */
    size_t waiting_count;
    sym_tracker *tracker;
    sym_stack *stack;
    uint64_t last_ns; /* of the stacks of this flush */
};

static unsigned choose(struct game *game, unsigned options)
{
    return sym_cursor_u8(&game->choices) % options;
}

static void complain(struct game *game, const char *what, const struct step *step)
{
    if (!*game->verdict.problem)
        snprintf(game->verdict.problem, sizeof game->verdict.problem,
                 "%s at step %td: found %u/%u/%u, the model has %u/%u/%u, the truth is %u/%u/%u",
                 what, step - game->steps, step->found.process_name, step->found.thread_name,
                 step->found.file, step->expected.process_name, step->expected.thread_name,
                 step->expected.file, step->truth.process_name, step->truth.thread_name,
                 step->truth.file);
}

/* ---- What happens ---- */

/* False if the machine can't do that just now. */
static bool invent(struct game *game, struct happening *next)
{
    static const uint32_t types[] = {SYM_EVENT_SAMPLE, SYM_EVENT_SAMPLE, SYM_EVENT_SAMPLE,
                                     SYM_EVENT_MAP,    SYM_EVENT_MAP,    SYM_EVENT_FORK,
                                     SYM_EVENT_EXEC,   SYM_EVENT_EXIT,   SYM_EVENT_NAME};
    *next = (struct happening){types[choose(game, SYM_COUNT(types))],
                               .number = (unsigned)game->count + 1,
                               .time_ns = 1000 * (game->count + 1)};
    next->parent = next->process = choose(game, PIDS);
    next->parent_thread = next->thread = choose(game, THREADS);
    next->slot = choose(game, SLOTS);
    const struct machine_process *process = &game->machine.processes[next->process];
    if (next->type == SYM_EVENT_EXEC) { /* which can also start a process from outside */
        next->thread = 0;
        return true;
    }
    if (!process->threads[next->thread].alive)
        return false;
    if (next->type == SYM_EVENT_EXIT)
        return game->exits++ < MOST_EXITS;
    if (next->type != SYM_EVENT_FORK)
        return true;
    if (choose(game, 2)) {
        next->thread = 1 + choose(game, THREADS - 1);
        return !process->threads[next->thread].alive;
    }
    next->process = choose(game, PIDS);
    next->thread = 0;
    const struct machine_process *child = &game->machine.processes[next->process];
    game->verdict.reuses += child->known && !machine_runs(child);
    return !machine_runs(child);
}

static void plan_delivery(struct game *game, struct step *step)
{
    unsigned mishaps = game->play->mishaps, luck = choose(game, 16);
    bool is_sample = step->happening.type == SYM_EVENT_SAMPLE;
    step->form = choose(game, 3);
    step->fed_in_batch = (unsigned)(game->count / STEPS_PER_BATCH);
    step->copies = 1;
    if (luck == 1 && (mishaps & MISHAP_LOST))
        step->copies = 0;
    if ((luck == 2 || luck == 3) && (mishaps & MISHAP_DUPLICATED) && !is_sample)
        step->copies = 2;
    if (luck >= 14 && (mishaps & (is_sample ? MISHAP_LATE_SAMPLES | MISHAP_LATE : MISHAP_LATE)))
        step->fed_in_batch += 1 + choose(game, 3);
    else if (luck >= 11 && (mishaps & MISHAP_SHUFFLED) && step->fed_in_batch)
        step->fed_in_batch--;
}

static void write_script(struct game *game)
{
    while (sym_cursor_left(&game->choices) && game->count < MOST_STEPS) {
        struct step *step = &game->steps[game->count];
        if (!invent(game, &step->happening))
            continue;
        step->truth = machine_apply(&game->machine, &step->happening);
        plan_delivery(game, step);
        game->count++;
    }
}

/* ---- The tracker's part ---- */

static void enter(const struct game *game)
{
    if (game->play->enter)
        game->play->enter();
}

static void leave(const struct game *game)
{
    if (game->play->leave)
        game->play->leave();
}

/* Says whether the call is to be made again. */
static bool conclude(struct game *game, int error)
{
    leave(game);
    game->verdict.errors += error == SYM_ENOMEM;
    if (error && (error != SYM_ENOMEM || !game->play->enter))
        complain(game, sym_strerror(error), game->steps);
    return error == SYM_ENOMEM && game->verdict.errors < 100;
}

static int32_t id_of(unsigned process, unsigned thread)
{
    return (int32_t)(100 + 10 * process + thread);
}

static unsigned number_in(const char *name)
{
    return name ? (unsigned)strtoul(name + strcspn(name, "0123456789"), NULL, 10) : 0;
}

static int on_stack(void *user, const struct sym_stack_trace *trace)
{
    struct game *game = user;
    struct step *step = trace->cookie;
    leave(game);
    if (sym_resolve(game->play->context, trace->locations, trace->location_count, game->stack) ||
        !sym_stack_frame_count(game->stack))
        complain(game, "a stack has no frames", step);
    else
        step->found = (struct sighting){false, number_in(trace->process), number_in(trace->thread),
                                        number_in(sym_stack_frame(game->stack, 0)->module)};
    if (step->was_found || trace->time_ns != step->happening.time_ns || trace->count != 1 ||
        trace->weight_ns != record_attributes.sample_period ||
        trace->tid != id_of(step->happening.process, step->happening.thread))
        complain(game, "a stack is not its sample's", step);
    if (trace->time_ns < game->last_ns)
        complain(game, "a stack is out of order", step);
    game->last_ns = trace->time_ns;
    step->was_found = true;
    enter(game);
    return 0;
}

static int feed_as_bpf(struct game *game, const struct sym_event *event)
{
    struct sym_record record = {SYM_RECORD_FORMAT, sizeof record, (uint32_t)event->pid,
                                (uint32_t)event->tid, .time_ns = event->time_ns};
    record.known = UINT64_C(1) << SYM_REGISTER_PC;
    record.registers[SYM_REGISTER_PC] = *event->sample->user_chain;
    return sym_tracker_bpf(game->tracker, &record, sizeof record, event->weight_ns, 0,
                           event->cookie);
}

/* Mappings have no times of their own here, so a late sample meets the latest, as in the model. */
static int feed(struct game *game, struct step *step)
{
    const struct happening *happening = &step->happening;
    char name[32];
    snprintf(name, sizeof name, "/absent/%u", happening->number);
    uint64_t start = SLOT_SIZE * (happening->slot + UINT64_C(1)), address = start + 16;
    struct sym_mapping mapping = {sizeof mapping, start, start + SLOT_SIZE, .path = name,
                                  .flags = SYM_MAPPING_EXECUTABLE};
    struct sym_sample sample = {sizeof sample, .user_chain = &address, .user_count = 1};
    bool is_named = happening->type == SYM_EVENT_EXEC || happening->type == SYM_EVENT_NAME;
    struct sym_event event = {
        .size = sizeof event,
        .type = happening->type,
        .pid = id_of(happening->process, 0),
        .tid = id_of(happening->process, happening->thread),
        .parent_pid = id_of(happening->parent, 0),
        .parent_tid = id_of(happening->parent, happening->parent_thread),
        .time_ns = happening->time_ns,
        .name = is_named ? name : NULL,
        .mapping = &mapping,
        .sample = &sample,
        .weight_ns = record_attributes.sample_period,
        .cookie = step,
    };
    if (step->form == 1 && event.type == SYM_EVENT_SAMPLE)
        return feed_as_bpf(game, &event);
    if (step->form != 2)
        return sym_tracker_event(game->tracker, &event, 0);
    struct record record;
    struct perf_event_attr attributes = record_attributes;
    attributes.use_clockid = 0;
    record_of_event(&record, &event);
    return sym_tracker_perf(game->tracker, &attributes, &record, sizeof record, 0, step);
}

/* ---- The model's part ---- */

static void flush_model(struct game *game, uint64_t until_ns)
{
    for (;;) {
        struct step **first = NULL;
        for (size_t i = 0; i < game->waiting_count; i++)
            if (!first || game->waiting[i]->happening.time_ns < (*first)->happening.time_ns)
                first = &game->waiting[i];
        if (!first || (*first)->happening.time_ns > until_ns)
            return;
        (*first)->expected = machine_apply(&game->model, &(*first)->happening);
        *first = game->waiting[--game->waiting_count];
    }
}

static void play_batch(struct game *game, unsigned batch)
{
    bool backwards = (game->play->mishaps & MISHAP_SHUFFLED) && batch % 2;
    for (size_t i = 0; i < game->count; i++) {
        struct step *step = &game->steps[backwards ? game->count - 1 - i : i];
        for (unsigned copy = 0; step->fed_in_batch == batch && copy < step->copies; copy++) {
            do
                enter(game);
            while (conclude(game, feed(game, step)));
            game->waiting[game->waiting_count++] = step;
        }
    }
    uint64_t until_ns = UINT64_C(1000) * STEPS_PER_BATCH * (batch + 1);
    game->last_ns = 0;
    enter(game);
    conclude(game, sym_tracker_flush(game->tracker, until_ns));
    flush_model(game, until_ns);
}

static bool is_right_or_absent(unsigned found, unsigned right)
{
    return !found || found == right;
}

static void judge_sample(struct game *game, const struct step *step)
{
    const struct sighting *found = &step->found, *expected = &step->expected, *truth = &step->truth;
    unsigned mishaps = game->play->mishaps;
    game->verdict.stacks += step->was_found;
    game->verdict.lost += !step->was_found;
    game->verdict.named += found->file != 0;
    if (game->play->enter) {
        if (!is_right_or_absent(found->file, truth->file) ||
            !is_right_or_absent(found->process_name, truth->process_name))
            complain(game, "a stack is wrong", step);
    } else if (step->was_found == expected->lost) {
        complain(game, step->was_found ? "a sample should be lost" : "a sample is lost", step);
    } else if (step->was_found && memcmp(&found->process_name, &expected->process_name,
                                         3 * sizeof found->process_name) != 0) {
        complain(game, "a stack differs from the model's", step);
    } else if (!(mishaps & ~(MISHAP_SHUFFLED | MISHAP_DUPLICATED)) &&
               (!step->was_found || found->process_name != truth->process_name ||
                found->thread_name != truth->thread_name || found->file != truth->file)) {
        complain(game, "a stack differs from the truth", step);
    }
}

static void judge(struct game *game)
{
    for (size_t i = 0; i < game->count; i++)
        if (game->steps[i].happening.type == SYM_EVENT_SAMPLE && game->steps[i].copies)
            judge_sample(game, &game->steps[i]);
    struct sym_tracker_stats stats = {sizeof stats};
    if (sym_tracker_stats(game->tracker, &stats) || stats.samples != game->verdict.stacks ||
        stats.lost != game->verdict.lost || stats.waiting)
        complain(game, "the counts are wrong", game->steps);
}

struct verdict model_play(const struct play *play, const uint8_t *bytes, size_t length)
{
    static struct game game;
    game = (struct game){.play = play, .choices = sym_cursor_of(bytes, length)};
    write_script(&game);
    struct sym_tracker_options options = {sizeof options, SYM_TRACKER_OFFLINE, .user = &game,
                                          .on_stack = on_stack};
    do
        enter(&game);
    while (conclude(&game, sym_tracker_create(play->context, &options, &game.tracker)));
    if (!game.tracker || sym_stack_create(&game.stack))
        abort();
    for (unsigned batch = 0; batch < game.count / STEPS_PER_BATCH + 5; batch++)
        play_batch(&game, batch);
    judge(&game);
    sym_tracker_destroy(game.tracker);
    sym_stack_destroy(game.stack);
    return game.verdict;
}
