#include "inputs/recordings/perf/sample.h"

#include "cli/clock.h"

#define WORD sizeof(uint64_t)
#define BRANCH_SIZE (3 * WORD)
#define NO_SLOT SYM_REGISTER_COUNT

/* Fields of one word each. A sample begins with these, and other records end with those. */
#define BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define BEFORE_ID (BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define AFTER_TIME (PERF_SAMPLE_ID | AFTER_ID | PERF_SAMPLE_IDENTIFIER)

static size_t words_in(uint64_t fields)
{
    size_t count = 0;
    for (; fields; fields &= fields - 1)
        count++;
    return count;
}

static uint64_t word_at(const struct sym_cursor *body, size_t index, bool from_end)
{
    struct sym_cursor word =
        sym_cursor_slice(body, from_end ? body->length - (index + 1) * WORD : index * WORD, WORD);
    return sym_cursor_u64(&word);
}

/* The ID has the same place whatever the event. Records that perf makes up have none. */
static const struct perf_event *event_of(const struct perf_header *header,
                                         const struct perf_record *record)
{
    if (header->events.count <= 1)
        return header->events.items;
    uint64_t fields = header->events.items[0].attributes.sample_type, id = 0;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        id = word_at(&record->body, 0, !is_sample);
    else if (fields & PERF_SAMPLE_ID)
        id = word_at(&record->body, words_in(fields & (is_sample ? BEFORE_ID : AFTER_ID)),
                     !is_sample);
    uint64_t number = id ? sym_map_get(&header->event_numbers, id) : 1;
    return number ? &header->events.items[number - 1] : NULL;
}

uint64_t perf_record_time(const struct perf_header *header, const struct perf_record *record)
{
    const struct perf_event *event = event_of(header, record);
    uint64_t fields = event ? event->attributes.sample_type : 0, time_ns = 0;
    if (!(fields & PERF_SAMPLE_TIME))
        return 0;
    if (record->type == PERF_RECORD_SAMPLE)
        time_ns = word_at(&record->body, words_in(fields & BEFORE_TIME), false);
    else if (event->attributes.sample_id_all)
        time_ns = word_at(&record->body, words_in(fields & AFTER_TIME), true);
    return time_ns == UINT64_MAX ? 0 : time_ns;
}

static struct sym_cursor take_items(struct sym_cursor *body, uint64_t count, size_t item_size)
{
    uint64_t length = count <= UINT32_MAX ? count * item_size : UINT64_MAX;
    struct sym_cursor items = sym_cursor_slice(body, body->position, length);
    sym_cursor_take(body, length);
    return items;
}

static void skip_counter_values(struct sym_cursor *body, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? sym_cursor_u64(body) : 1;
    uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    take_items(body, words_in(times), WORD);
    take_items(body, count, (1 + words_in(format & (PERF_FORMAT_ID | READ_FORMAT_LOST))) * WORD);
}

static struct sym_cursor take_branches(struct sym_cursor *body, uint64_t format)
{
    uint64_t count = sym_cursor_u64(body);
    if (format & BRANCH_HW_INDEX)
        sym_cursor_u64(body);
    struct sym_cursor branches = take_items(body, count, BRANCH_SIZE);
    if (format & BRANCH_COUNTERS)
        take_items(body, count, WORD);
    return branches;
}

/* The room that was reserved, and then how much of it was filled. */
static struct sym_cursor take_stack(struct sym_cursor *body)
{
    uint64_t room = sym_cursor_u64(body);
    struct sym_cursor reserved = take_items(body, room, 1);
    uint64_t filled = room ? sym_cursor_u64(body) : 0;
    return sym_cursor_slice(&reserved, 0, SYM_MIN(filled, room));
}

bool perf_sample_decode(const struct perf_header *header, const struct perf_record *record,
                        struct perf_sample *sample)
{
    *sample = (struct perf_sample){.event = event_of(header, record), .pid = -1, .tid = -1};
    if (!sample->event)
        return false;
    const struct perf_event_attr *attributes = &sample->event->attributes;
    uint64_t fields = attributes->sample_type;
    struct sym_cursor body = record->body;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        sym_cursor_u64(&body);
    if (fields & PERF_SAMPLE_IP)
        sample->ip = sym_cursor_u64(&body);
    if (fields & PERF_SAMPLE_TID) {
        sample->pid = (int32_t)sym_cursor_u32(&body);
        sample->tid = (int32_t)sym_cursor_u32(&body);
    }
    uint64_t unused = PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | AFTER_ID;
    take_items(&body, words_in(fields & unused), WORD);
    if (fields & PERF_SAMPLE_PERIOD)
        sample->period = sym_cursor_u64(&body);
    else if (!attributes->freq)
        sample->period = attributes->sample_period;
    else if (!sample->event->unit && attributes->sample_freq) /* a clock keeps one period */
        sample->period = SECOND_NS / attributes->sample_freq;
    if (fields & PERF_SAMPLE_READ)
        skip_counter_values(&body, attributes->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->chain = take_items(&body, sym_cursor_u64(&body), WORD);
    if (fields & PERF_SAMPLE_RAW)
        take_items(&body, sym_cursor_u32(&body), 1);
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        sample->branches = take_branches(&body, attributes->branch_sample_type);
    if ((fields & PERF_SAMPLE_REGS_USER) && (sample->registers_abi = sym_cursor_u64(&body)))
        sample->registers = take_items(&body, words_in(attributes->sample_regs_user), WORD);
    if (fields & PERF_SAMPLE_STACK_USER)
        sample->stack = take_stack(&body);
    return !body.failed;
}

static unsigned slot_of(unsigned number, uint32_t arch)
{
    /* Then come the flags and six segment registers, and r8 to r15. */
    static const uint8_t x86[] = {SYM_X86_RAX, SYM_X86_RBX, SYM_X86_RCX,
                                  SYM_X86_RDX, SYM_X86_RSI, SYM_X86_RDI,
                                  SYM_X86_RBP, SYM_X86_RSP, SYM_REGISTER_PC};
    if (arch == SYM_ARCH_ARM64)
        return SYM_MIN(number, NO_SLOT);
    if (number < SYM_COUNT(x86))
        return x86[number];
    return number >= 16 && number < 24 ? SYM_X86_R8 + number - 16 : NO_SLOT;
}

bool perf_sample_registers(const struct perf_sample *sample, uint32_t arch,
                           struct sym_registers *registers)
{
    registers->known = 0;
    if (arch == SYM_ARCH_OTHER)
        return false;
    struct sym_cursor values = sample->registers;
    for (uint64_t left = sample->event->attributes.sample_regs_user;
         left && sym_cursor_left(&values); left &= left - 1) {
        unsigned slot = slot_of((unsigned)__builtin_ctzll(left), arch);
        uint64_t value = sym_cursor_u64(&values);
        if (slot != NO_SLOT) {
            registers->value[slot] = value;
            registers->known |= UINT64_C(1) << slot;
        }
    }
    unsigned stack_pointer = arch == SYM_ARCH_ARM64 ? SYM_ARM64_SP : SYM_X86_RSP;
    return sample->registers_abi == PERF_SAMPLE_REGS_ABI_64 &&
           (registers->known >> SYM_REGISTER_PC & registers->known >> stack_pointer & 1);
}
