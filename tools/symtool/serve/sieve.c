#include "serve/sieve.h"

#define MOST_CHOSEN_SPANS 4000000

bool sieve_collect(struct sieve *sieve, const struct origin *scope, const struct span *span)
{
    struct span times = {"chosen", NULL, span->begin_ns, span->end_ns};
    return !span_filter_chooses(&sieve->filter, span) ||
           (sieve->chosen.spans.count < MOST_CHOSEN_SPANS &&
            tables_add_span(&sieve->chosen, scope, times));
}

static void unfocus(struct sieve *sieve)
{
    window_free(&sieve->filter.window);
    tables_free(&sieve->local);
    sieve->filter.window = (struct window){&sieve->local};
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
        window_add(&sieve->filter.window, &local->spans.items[i]);
    window_seal(&sieve->filter.window);
    return !sieve->filter.window.failed;
}

void sieve_free(struct sieve *sieve)
{
    unfocus(sieve);
    tables_free(&sieve->chosen);
}
