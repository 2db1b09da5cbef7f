#include "push/holdback.h"

#include <libsym/kit/clock.h>
#include <string.h>
#include <zlib.h>

#define PATIENCE 4           /* failures in a row, after which the next request gets a turn */
#define PATIENCE_IF_ABSENT 7 /* since the next will probably fail too */
#define FIRST_PAUSE_NS (2 * SYM_SECOND_NS)
#define MOST_STRIKES 5
#define MOST_HELD 1024 /* past which the oldest is forgotten: its file has probably expired */

static uint64_t hash_of(const char *series)
{
    return crc32_z(0, (const Bytef *)series, strlen(series));
}

static struct held_request *find(struct holdback *holdback, const struct stored_file *file,
                                 const char *series)
{
    for (size_t i = 0; i < holdback->held.count; i++) {
        struct held_request *held = &holdback->held.items[i];
        if (file_equals(&held->file, file) && held->series == hash_of(series))
            return held;
    }
    return NULL;
}

static void release(struct holdback *holdback, struct held_request *held)
{
    const struct held_request *end = holdback->held.items + --holdback->held.count;
    memmove(held, held + 1, (size_t)(end - held) * sizeof *held);
}

/* Until the server takes something, a request that has not been tried tells more. */
static bool is_due(const struct holdback *holdback, const struct held_request *held)
{
    return ((holdback->is_idle && !held->had_turn) || holdback->taken > held->taken_then) &&
           sym_now_ns() >= held->retry_at_ns;
}

bool holdback_holds_file(const struct holdback *holdback, const struct stored_file *file)
{
    bool holds = false;
    for (size_t i = 0; i < holdback->held.count; i++) {
        const struct held_request *held = &holdback->held.items[i];
        if (!file_equals(&held->file, file))
            continue;
        if (!held->rest_is_done || is_due(holdback, held))
            return false;
        holds = true;
    }
    return holds;
}

bool holdback_holds(struct holdback *holdback, const struct stored_file *file, const char *series)
{
    const struct held_request *held = find(holdback, file, series);
    return held && !is_due(holdback, held);
}

/* Whether the series is known to fail in an earlier file. */
static bool has_strikes(const struct holdback *holdback, const char *series)
{
    for (size_t i = 0; i < holdback->held.count; i++)
        if (holdback->held.items[i].strikes && holdback->held.items[i].series == hash_of(series))
            return true;
    return false;
}

bool holdback_note_failure(struct holdback *holdback, const struct stored_file *file,
                           const char *series, bool server_is_absent)
{
    struct held_request *held = find(holdback, file, series);
    if (held) {
        if (holdback->taken > held->taken_then) {
            held->strikes++;
            held->retry_at_ns = sym_now_ns() + (FIRST_PAUSE_NS << held->strikes);
        }
        if (server_is_absent) /* so only another success can earn it the next strike */
            held->taken_then = holdback->taken;
        held->had_turn = true;
        return held->strikes == MOST_STRIKES;
    }
    uint32_t patience = server_is_absent ? PATIENCE_IF_ABSENT : PATIENCE;
    if (++holdback->failures < patience && !has_strikes(holdback, series))
        return false;
    holdback->failures = 0;
    if (holdback->held.count == MOST_HELD)
        release(holdback, holdback->held.items);
    struct held_request fresh = {*file, hash_of(series), holdback->taken};
    (void)sym_vector_push(&holdback->held, fresh); /* or else it stays at the head for now */
    return false;
}

bool holdback_is_pausing(struct holdback *holdback, const struct stored_file *file,
                         const char *series)
{
    const struct held_request *held = find(holdback, file, series);
    return held && held->retry_at_ns > sym_now_ns();
}

void holdback_note_done(struct holdback *holdback, const struct stored_file *file,
                        const char *series, bool was_taken)
{
    struct held_request *held = find(holdback, file, series);
    if (held)
        release(holdback, held);
    holdback->taken += was_taken;
    holdback->failures = 0;
    for (size_t i = 0; i < holdback->held.count; i++) /* the series may have more to send */
        holdback->held.items[i].rest_is_done &= !file_equals(&holdback->held.items[i].file, file);
}

void holdback_note_pass(struct holdback *holdback, const struct stored_file *file)
{
    for (size_t i = 0; i < holdback->held.count; i++)
        holdback->held.items[i].rest_is_done |= file_equals(&holdback->held.items[i].file, file);
}

void holdback_start_round(struct holdback *holdback)
{
    for (size_t i = 0; i < holdback->held.count; i++)
        holdback->held.items[i].had_turn = false;
}

void holdback_free(struct holdback *holdback)
{
    sym_vector_free(&holdback->held);
}
