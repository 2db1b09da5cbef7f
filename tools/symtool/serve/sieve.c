#include "serve/sieve.h"

#include "spans/choice.h"

#define MOST_CHOSEN_SPANS 4000000

bool sieve_is_used(const struct sieve *sieve)
{
    return sieve->query->spans.count || sieve->query->traces.count;
}

bool sieve_collect(struct sieve *sieve, const struct origin *scope, const struct span *span)
{
    struct span times = {"chosen", NULL, span->begin_ns, span->end_ns};
    return !span_is_chosen(&sieve->query->spans, &sieve->query->traces, span) ||
           (sieve->chosen.spans.count < MOST_CHOSEN_SPANS &&
            tables_add_span(&sieve->chosen, scope, times));
}

static void unfocus(struct sieve *sieve)
{
    window_free(&sieve->window);
    tables_free(&sieve->local);
    sieve->window = (struct window){&sieve->local};
}

bool sieve_focus(struct sieve *sieve, const struct tables *file, struct period period)
{
    struct tables *local = &sieve->local;
    unfocus(sieve);
    for (uint32_t id = 0; id < file->origins.entries.count; id++)
        if (tables_add_origin(local, tables_origin(file, id)) != id)
            return false;
    for (size_t i = 0; i < sieve->chosen.spans.count; i++) {
        const struct scoped_span *scoped = &sieve->chosen.spans.items[i];
        if (scoped->span.end_ns >= period.begin_ns && scoped->span.begin_ns <= period.end_ns &&
            !tables_add_span(local, tables_origin(&sieve->chosen, scoped->scope), scoped->span))
            return false;
    }
    for (size_t i = 0; i < local->spans.count; i++)
        window_add(&sieve->window, &local->spans.items[i]);
    window_seal(&sieve->window);
    return !sieve->window.failed;
}

bool sieve_next_piece(struct sieve *sieve, uint32_t origin, const struct sample *sample,
                      uint64_t *cursor, struct sample *piece)
{
    *piece = *sample;
    if (!sieve_is_used(sieve))
        return !(*cursor)++;
    uint64_t last_ns = sample->time_ns + sample_length(sample);
    struct period period = {.end_ns = SYM_MAX(*cursor, sample->time_ns)};
    while (period.end_ns <= last_ns &&
           window_find(&sieve->window, origin, period.end_ns, last_ns, &period)) {
        *cursor = period.end_ns;
        if (sample_clip(piece, period.begin_ns, period.end_ns))
            return true;
    }
    return false;
}

bool sieve_keeps_span(struct sieve *sieve, uint32_t scope, const struct span *span)
{
    struct period period;
    return span_is_chosen(&sieve->query->spans, &sieve->query->traces, span) ||
           ((!span->trace || span_is_of_trace(&sieve->query->traces, span)) &&
            window_find(&sieve->window, scope, span->begin_ns, span->end_ns, &period) &&
            period.begin_ns <= span->begin_ns && period.end_ns >= span->end_ns);
}

void sieve_free(struct sieve *sieve)
{
    unfocus(sieve);
    tables_free(&sieve->chosen);
}
