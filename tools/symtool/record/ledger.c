#include "record/ledger.h"

#include "spans/filter.h"

#define MOST_OPEN 16384
#define GIVEN_UP_AT_ONCE 1024
#define MOST_ENDED_BYTES (32U << 20)
#define MOST_PERIODS 65536 /* samples arrive within seconds, so older periods don't matter */

bool ledger_is_sampling(const struct ledger *ledger)
{
    return !ledger->paused && (!ledger->only_spans->count || ledger->wanted_open);
}

static void update_sampled(struct ledger *ledger, uint64_t time_ns)
{
    period_list *sampled = &ledger->sampled;
    struct period *items = sampled->items;
    size_t count = sampled->count;
    bool is_sampling = ledger_is_sampling(ledger);
    if (is_sampling == (count && items[count - 1].end_ns == UINT64_MAX))
        return;
    if (!is_sampling) {
        items[count - 1].end_ns = SYM_MAX(time_ns, items[count - 1].begin_ns);
    } else if (count && time_ns <= items[count - 1].end_ns) {
        items[count - 1].end_ns = UINT64_MAX;
    } else {
        if (count == MOST_PERIODS) {
            count /= 2;
            memcpy(items, items + count, count * sizeof *items);
        }
        items[count] = (struct period){time_ns, UINT64_MAX};
        sampled->count = count + 1;
    }
}

bool ledger_start(struct ledger *ledger)
{
    if (!sym_vector_reserve(&ledger->sampled, MOST_PERIODS))
        return false;
    update_sampled(ledger, 0);
    return true;
}

static size_t text_size(const char *name, const char *trace)
{
    return strlen(name) + 1 + (trace ? strlen(trace) + 1 : 0);
}

static void close_span(struct ledger *ledger, struct ledger_span closed, uint64_t time_ns,
                       uint32_t flags)
{
    closed.span.end_ns = SYM_MAX(time_ns, closed.span.begin_ns);
    closed.span.flags = flags;
    ledger->wanted_open -= closed.is_wanted;
    bool is_listed = !closed.written_tid || closed.thread.tid;
    if (is_listed && ledger->ended_bytes < MOST_ENDED_BYTES &&
        sym_vector_push(&ledger->ended, closed)) {
        ledger->ended_bytes += sizeof closed + text_size(closed.span.name, closed.span.trace);
        ledger->unended += flags == SPAN_UNENDED;
    } else {
        ledger->overflowed += is_listed;
        ledger->lost++;
        free((char *)closed.span.name);
    }
}

static void close_spans(struct ledger *ledger, size_t first, size_t count, uint64_t time_ns,
                        uint32_t flags)
{
    ledger_spans *open = &ledger->open;
    if (!count)
        return;
    for (size_t i = first; i < first + count; i++)
        close_span(ledger, open->items[i], time_ns, flags);
    open->count -= count;
    memmove(open->items + first, open->items + first + count,
            (open->count - first) * sizeof *open->items);
}

void ledger_refuse(struct ledger *ledger)
{
    ledger->lost++;
    ledger->refused++;
}

static const char *begin(struct ledger *ledger, const struct order *order, struct thread_id thread)
{
    bool is_full = ledger->open.count == MOST_OPEN;
    if (is_full)
        close_spans(ledger, 0, GIVEN_UP_AT_ONCE, order->time_ns, SPAN_UNENDED);
    char *name = malloc(text_size(order->name, order->trace));
    if (!name || !sym_vector_reserve(&ledger->open, 1)) {
        free(name);
        ledger_refuse(ledger);
        return "out of memory";
    }
    char *trace = stpcpy(name, order->name) + 1;
    if (order->trace)
        stpcpy(trace, order->trace);
    bool is_wanted = span_name_matches(ledger->only_spans, name);
    ledger->open.items[ledger->open.count++] = (struct ledger_span){
        {name, order->trace ? trace : NULL, order->time_ns, .id = order->span_id},
        thread,
        order->tid,
        is_wanted};
    ledger->wanted_open += is_wanted;
    return is_full ? "too many spans are open, so the oldest were closed; end each one" : NULL;
}

static bool is_same_trace(const char *a, const char *b)
{
    return a && b ? !strcmp(a, b) : a == b;
}

/* An option that only one of the two lines has is no obstacle. */
static bool could_end(const struct order *order, const struct ledger_span *open)
{
    return (!order->tid || !open->written_tid || order->tid == open->written_tid) &&
           (!order->trace || !open->span.trace || !strcmp(order->trace, open->span.trace)) &&
           !strcmp(order->name, open->span.name);
}

static bool has_options(const struct ledger_span *open, int32_t tid, const char *trace)
{
    return open->written_tid == tid && is_same_trace(open->span.trace, trace);
}

/* The latest span with just the order's options, or else the latest that it could mean. */
static const char *end(struct ledger *ledger, const struct order *order)
{
    const struct ledger_span *chosen = NULL;
    bool is_guess = false;
    for (size_t i = ledger->open.count; i--;) {
        const struct ledger_span *open = &ledger->open.items[i];
        if (!could_end(order, open))
            continue;
        if (has_options(open, order->tid, order->trace)) {
            chosen = open;
            is_guess = false;
            break;
        }
        chosen = chosen ? chosen : open;
        is_guess |= !has_options(open, chosen->written_tid, chosen->span.trace);
    }
    if (!chosen) {
        if (ledger->refused)
            ledger->refused--;
        else /* its `begin` never came, as when the FIFO was full */
            ledger->lost++;
        return "no such span is open";
    }
    close_spans(ledger, (size_t)(chosen - ledger->open.items), 1, order->time_ns, 0);
    return is_guess
               ? "several such spans are open, and the latest was ended; repeat tid= and trace="
               : NULL;
}

const char *ledger_apply(struct ledger *ledger, const struct order *order, struct thread_id thread)
{
    const char *problem = NULL;
    if (order->verb == VERB_BEGIN)
        problem = begin(ledger, order, thread);
    else if (order->verb == VERB_END)
        problem = end(ledger, order);
    else if (order->verb != VERB_NONE)
        ledger->paused = order->verb == VERB_PAUSE;
    update_sampled(ledger, order->time_ns);
    return problem;
}

void ledger_end_all(struct ledger *ledger, uint64_t time_ns)
{
    close_spans(ledger, 0, ledger->open.count, time_ns, SPAN_UNENDED);
}

ledger_spans ledger_take_ended(struct ledger *ledger)
{
    ledger_spans ended = ledger->ended;
    ledger->ended = (ledger_spans){0};
    ledger->ended_bytes = 0;
    return ended;
}

void ledger_free_spans(ledger_spans *spans)
{
    for (size_t i = 0; i < spans->count; i++)
        free((char *)spans->items[i].span.name);
    sym_vector_free(spans);
}

void ledger_free(struct ledger *ledger)
{
    ledger_free_spans(&ledger->open);
    ledger_free_spans(&ledger->ended);
    sym_vector_free(&ledger->sampled);
}
