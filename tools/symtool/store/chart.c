/* Samples come in batches, and each counts for a whole period. So a brief file, such as SIGKILL or
 * a stop leaves, can hold more CPU time than fits its length. It is joined with its neighbour, or
 * else taken to have lasted a second. */
#include "store/chart.h"

#define LEAST_LENGTH_MS 1000

static void spread(struct load_chart *chart, struct stored_file file)
{
    if (!file.length_ms)
        return;
    file.length_ms = SYM_MAX(file.length_ms, LEAST_LENGTH_MS);
    double cpus = (double)file.cpu_ms / (double)file.length_ms;
    size_t index = (SYM_MAX(file.start_ms, chart->from_ms) - chart->from_ms) / chart->step_ms;
    for (; index < chart->count; index++) {
        struct load_bucket *bucket = &chart->buckets[index];
        uint64_t start_ms = chart->from_ms + index * chart->step_ms;
        double overlap_ms = (double)file_overlap_ms(&file, start_ms, start_ms + chart->step_ms);
        if (!overlap_ms)
            break;
        bucket->cpu_ms += cpus * overlap_ms;
        bucket->recorded_ms = SYM_MIN(bucket->recorded_ms + overlap_ms, (double)chart->step_ms);
        if (cpus > bucket->peak_cpus) {
            bucket->peak_cpus = cpus;
            bucket->peak_at_ms = (double)SYM_MAX(file.start_ms, start_ms) + overlap_ms / 2;
        }
    }
}

static bool follows(const struct stored_file *first, const struct stored_file *second)
{
    return first->length_ms && second->length_ms && second->start_ms >= first->start_ms &&
           second->start_ms <= file_end_ms(first) + LEAST_LENGTH_MS;
}

/* A brief file joins the next, but the last of a series joins the one before. */
static void advance(struct load_chart *chart, struct stored_file later)
{
    struct stored_file *held = &chart->held, *next = &chart->next;
    bool is_brief_last = next->length_ms < LEAST_LENGTH_MS && !follows(next, &later);
    if (follows(held, next) && (held->length_ms < LEAST_LENGTH_MS || is_brief_last)) {
        held->length_ms = SYM_MAX(file_end_ms(held), file_end_ms(next)) - held->start_ms;
        held->cpu_ms += next->cpu_ms;
    } else {
        spread(chart, *held);
        *held = *next;
    }
    *next = later;
}

/* A file reaches back to where its first wait began, but its CPU time is of its own interval. */
void load_chart_add(struct load_chart *chart, struct stored_file file)
{
    uint64_t start_ms = file_end_ms(&chart->next);
    if (start_ms > file.start_ms && start_ms < file_end_ms(&file)) {
        file.length_ms = file_end_ms(&file) - start_ms;
        file.start_ms = start_ms;
    }
    advance(chart, file);
}

void load_chart_finish(struct load_chart *chart)
{
    advance(chart, (struct stored_file){0});
    spread(chart, chart->held);
}
