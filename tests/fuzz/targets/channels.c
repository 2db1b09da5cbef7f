/* What other programs say to a running symtool: control lines, and requests to the server. */
#include "targets/channels.h"

#include "cli/units.h"
#include "record/ledger.h"
#include "serve/guard.h"
#include "serve/query.h"

#define MOST_WORDS 64

static void check_periods(const period_list *periods)
{
    for (size_t i = 0; i < periods->count; i++)
        REQUIRE(periods->items[i].begin_ns <= periods->items[i].end_ns &&
                (!i || periods->items[i - 1].end_ns <= periods->items[i].begin_ns));
}

bool run_control(const uint8_t *data, size_t size)
{
    struct option_strings wanted = {.items = {"GET *"}, .count = size % 2};
    struct ledger ledger = {.only_spans = &wanted};
    REQUIRE(ledger_start(&ledger));
    char *text = fuzz_string(data, size), *rest = text;
    uint64_t now_ns = 1000;
    for (const char *next; (next = strsep(&rest, "\n"));) {
        char *line = fuzz_string((const uint8_t *)next, strlen(next));
        struct order order;
        now_ns += 10;
        if (!order_parse(line, &order) && order.verb) {
            order.time_ns = order.time_ns ? order.time_ns : now_ns;
            /* An odd thread is one that could not be found. */
            struct thread_id thread = {1, order.tid % 2 ? 0 : order.tid};
            fuzz_touch(ledger_apply(&ledger, &order, thread));
        }
        free(line);
    }
    free(text);
    ledger_end_all(&ledger, now_ns);
    check_periods(&ledger.sampled);
    REQUIRE(!ledger.wanted_open);
    ledger_spans ended = ledger_take_ended(&ledger);
    bool named = false;
    for (size_t i = 0; i < ended.count; i++) {
        const struct span *span = &ended.items[i].span;
        REQUIRE(span->begin_ns <= span->end_ns);
        fuzz_touch(span->trace);
        named |= fuzz_touch(span->name);
    }
    ledger_free_spans(&ended);
    ledger_free(&ledger);
    return named;
}

/* A line for each parameter of a query. Its value also serves as each header that is checked. */
bool run_request(const uint8_t *data, size_t size)
{
    static const struct guard_options options = {.hosts = {.items = {"profiles.test"}, .count = 1}};
    static const struct guard guard = {.options = &options, .is_loopback = true, .token = "secret"};
    char *text = fuzz_string(data, size), *rest = NULL, *words[MOST_WORDS + 1] = {0};
    size_t count = 0;
    for (char *line = strtok_r(text, "\n", &rest); line && count < MOST_WORDS;
         line = strtok_r(NULL, "\n", &rest)) {
        words[count] = fuzz_string((const uint8_t *)line, strlen(line));
        const char *sign = strchr(words[count++], '='), *value = sign ? sign + 1 : "";
        uint64_t bytes;
        parse_size(value, &bytes);
        guard_knows_host(&guard, value);
        guard_accepts_origin(&guard, value, "localhost:4040");
        guard_accepts_authorization(&guard, value);
    }
    struct query query;
    struct outcome outcome = {0};
    bool parsed =
        query_parse(&query, false, words, &outcome) || query_parse(&query, true, words, &outcome);
    REQUIRE(parsed ? query.range.from_ms < query.range.to_ms : fuzz_touch(outcome.error));
    while (count)
        free(words[--count]);
    free(text);
    return parsed;
}
