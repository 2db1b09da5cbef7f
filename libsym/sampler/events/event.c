#include "sampler/events/event.h"

#include "sampler/perf/events.h"

#include <asm/unistd.h>
#include <errno.h>
#include <libsym/kit/vector.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_EVERY INT32_MAX
#define FORMS                                                                                      \
    "give one of perf's names such as page-faults, syscall:NAME, tracepoint:GROUP:NAME, "          \
    "kprobe:FUNCTION, uprobe:PATH:SYMBOL or alloc"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct {
    const char *name;
    uint8_t type, config;
    const char *alias;
} counters[] = {
    {"cpu-clock", SOFTWARE(CPU_CLOCK), "task-clock"},
    {"page-faults", SOFTWARE(PAGE_FAULTS), "faults"},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", SOFTWARE(CONTEXT_SWITCHES), "cs"},
    {"cpu-migrations", SOFTWARE(CPU_MIGRATIONS), "migrations"},
    {"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", SOFTWARE(EMULATION_FAULTS)},
    {"cycles", HARDWARE(CPU_CYCLES), "cpu-cycles"},
    {"instructions", HARDWARE(INSTRUCTIONS)},
    {"cache-references", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", HARDWARE(CACHE_MISSES)},
    {"branches", HARDWARE(BRANCH_INSTRUCTIONS), "branch-instructions"},
    {"branch-misses", HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), "idle-cycles-frontend"},
    {"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), "idle-cycles-backend"},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
};

static const struct {
    const char *name;
    int32_t number;
} calls[] = {
#include "calls.inc"
};

static bool find_named_counter(struct event *event, const char *name)
{
    for (size_t i = 0; i < SYM_COUNT(counters); i++) {
        if (strcmp(name, counters[i].name) != 0 && strcmp(name, counters[i].alias ?: "-") != 0)
            continue;
        event->counter.type = counters[i].type;
        event->counter.config = counters[i].config;
        bool is_clock = counters[i].type == PERF_TYPE_SOFTWARE && !counters[i].config;
        event->unit = is_clock ? NULL : counters[i].name;
        return true;
    }
    return false;
}

/* Such as "LLC-loads" and "L1-dcache-load-misses". The tables are in the kernel's order. */
static bool find_cache_counter(struct event *event, const char *name)
{
    static const char *const caches[] = {"L1-dcache-", "L1-icache-", "LLC-", "dTLB-",
                                         "iTLB-",      "branch-",    "node-"};
    static const char *const outcomes[] = {"loads",        "load-misses", "stores",
                                           "store-misses", "prefetches",  "prefetch-misses"};
    for (size_t cache = 0; cache < SYM_COUNT(caches); cache++)
        for (size_t i = 0; sym_starts_with(name, caches[cache]) && i < SYM_COUNT(outcomes); i++)
            if (!strcmp(name + strlen(caches[cache]), outcomes[i])) {
                event->counter.type = PERF_TYPE_HW_CACHE;
                event->counter.config = cache | i / 2 << 8 | i % 2 << 16;
                return true;
            }
    return false;
}

/* "r" and the processor's own number for it. */
static bool find_raw_counter(struct event *event, const char *name)
{
    size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    if (!digits || digits > 16 || name[1 + digits])
        return false;
    event->counter.type = PERF_TYPE_RAW;
    event->counter.config = strtoull(name + 1, NULL, 16);
    return true;
}

/* A missing privilege is left for the methods to explain. */
static int check_counter(const struct event *event, struct sym_text *problem)
{
    struct perf_event_attr trial = event->counter;
    trial.disabled = trial.exclude_kernel = 1;
    trial.sample_period = MOST_EVERY;
    int fd = perf_open(trial, 0, -1);
    if (fd >= 0)
        close(fd);
    if (fd >= 0 || trial.type == PERF_TYPE_SOFTWARE ||
        (errno != ENOENT && errno != EOPNOTSUPP && errno != ENODEV && errno != EINVAL))
        return 0;
    sym_text_printf(problem,
                    "this kernel or processor has no hardware counter for %s, as is usual in a "
                    "virtual machine; `perf list` shows those that it has",
                    event->name);
    return SYM_EUNSUPPORTED;
}

static int parse_counter(struct event *event, const char *name, const char *modifier,
                         struct sym_text *problem)
{
    event->kind = EVENT_COUNTER;
    event->unit = name;
    if (!find_named_counter(event, name) && !find_cache_counter(event, name) &&
        !find_raw_counter(event, name)) {
        sym_text_printf(problem, "'%.200s' is no event; " FORMS, event->name);
        return SYM_EINVAL;
    }
    event->counter.exclude_kernel = modifier && !strcmp(modifier, "u");
    event->counter.exclude_user = modifier && !strcmp(modifier, "k");
    if (!modifier || event->counter.exclude_kernel || event->counter.exclude_user)
        return check_counter(event, problem);
    sym_text_printf(problem, "only :u and :k may follow %s", name);
    return SYM_EINVAL;
}

/* Ends the text at its first colon, and returns what follows; or NULL. */
static char *split(char *text)
{
    char *colon = text ? strchr(text, ':') : NULL;
    if (colon)
        *colon++ = '\0';
    return colon;
}

static bool is_word(const char *text)
{
    return text && *text && *text != '.' &&
           !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")];
}

static int parse_name(struct event *event, struct sym_text *problem)
{
    static const struct {
        const char *prefix, *form, *unit;
    } kinds[] = {
        [EVENT_SYSCALL] = {"syscall", "syscall:NAME, as in syscall:fsync", "calls"},
        [EVENT_TRACEPOINT] = {"tracepoint",
                              "tracepoint:GROUP:NAME, as in tracepoint:sched:sched_switch",
                              "events"},
        [EVENT_KPROBE] = {"kprobe", "kprobe:FUNCTION, as in kprobe:vfs_read", "calls"},
        [EVENT_UPROBE] = {"uprobe", "uprobe:PATH:SYMBOL, as in uprobe:./app:main", "calls"},
        [EVENT_ALLOC] = {"alloc", "alloc, with nothing after it", "bytes"},
    };
    char *rest = split(event->words);
    enum event_kind kind = EVENT_SYSCALL;
    while (kind < SYM_COUNT(kinds) && strcmp(event->words, kinds[kind].prefix) != 0)
        kind++;
    if (kind == SYM_COUNT(kinds))
        return parse_counter(event, event->words, rest, problem);
    event->kind = kind;
    event->unit = kinds[kind].unit;
    event->subject = rest;
    event->member = kind == EVENT_TRACEPOINT || kind == EVENT_UPROBE ? split(rest) : NULL;
    for (size_t i = 0; kind == EVENT_SYSCALL && rest && i < SYM_COUNT(calls); i++)
        if (!strcmp(calls[i].name, rest))
            event->call = calls[i].number;
    if (kind == EVENT_ALLOC ? !rest
        : kind == EVENT_UPROBE
            ? event->member && *event->member && *rest
            : is_word(rest) && (kind != EVENT_TRACEPOINT || is_word(event->member)))
        return 0;
    sym_text_printf(problem, "'%.200s' is no event; write %s", event->name, kinds[kind].form);
    return SYM_EINVAL;
}

int event_parse(struct event *event, const struct sym_sampler_options *options,
                struct sym_text *problem)
{
    const char *name = options->event, *objection = NULL;
    *event = (struct event){
        .call = -1, .every = options->every, .is_live = options->flags & SYM_SAMPLER_LIVE};
    if (event->is_live && (!name || strcmp(name, "alloc") != 0))
        objection = "live memory is sampled only by the event alloc";
    else if (!name && !event->every)
        return 0;
    else if (!name)
        objection = "only an event can be taken one in so many times";
    else if (options->flags & SYM_SAMPLER_WALL)
        objection = "an event can't be sampled in wall mode";
    else if (event->every > MOST_EVERY)
        objection = "at least one in 2147483647 must be taken";
    else if (strlen(name) >= sizeof event->name)
        objection = "the event's name is too long";
    if (objection) {
        sym_text_add(problem, objection);
        return SYM_EINVAL;
    }
    snprintf(event->words, sizeof event->words, "%s", name);
    snprintf(event->name, sizeof event->name, "%s%s", name, event->is_live ? "-live" : "");
    return parse_name(event, problem);
}

struct perf_event_attr event_attributes(const struct event *event, uint64_t every,
                                        uint64_t single_period, uint32_t frequency)
{
    struct perf_event_attr attributes = event->counter;
    attributes.sample_period = every ?: event_counts_singly(event) ? single_period : 0;
    if (!attributes.sample_period) {
        attributes.freq = 1;
        attributes.sample_freq = frequency;
        attributes.sample_type = PERF_SAMPLE_PERIOD;
    }
    return attributes;
}

void event_weigh(const struct event *event, uint64_t weight, struct sym_stack_trace *trace)
{
    trace->event_name = event->name;
    trace->unit = event->unit;
    trace->weight = event->unit ? weight : 0;
    trace->weight_ns = event->unit ? 0 : weight;
}
