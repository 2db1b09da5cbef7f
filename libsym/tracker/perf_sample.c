/* PERF_RECORD_SAMPLE, whose fields follow from its event's attributes. */
#include "tracker/perf_decoder.h"

#include <errno.h>
#include <libsym/kit/perf.h>

#define WORD sizeof(uint64_t)
#define BRANCH_SIZE (3 * WORD)
#define ARM64_EXECVE 221
#define ARM64_EXECVEAT 281

/* Older kernel headers lack these. */
#define READ_FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* A cursor is empty where the sample has no such field. */
struct fields {
    uint64_t ip, period, registers_abi;
    struct sym_cursor chain, branches, registers, stack;
};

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
    take_items(body, perf_words_in(times), WORD);
    take_items(body, count,
               (1 + perf_words_in(format & (PERF_FORMAT_ID | READ_FORMAT_LOST))) * WORD);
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

static bool take_fields(const struct perf_format *format, struct sym_cursor body,
                        struct sym_event *event, struct fields *fields)
{
    const struct perf_layout *layout = &format->layout;
    uint64_t present = layout->sample_type;
    if (present & PERF_SAMPLE_IDENTIFIER)
        sym_cursor_u64(&body);
    if (present & PERF_SAMPLE_IP)
        fields->ip = sym_cursor_u64(&body);
    event->pid = present & PERF_SAMPLE_TID ? (int32_t)sym_cursor_u32(&body) : -1;
    event->tid = present & PERF_SAMPLE_TID ? (int32_t)sym_cursor_u32(&body) : -1;
    const uint64_t unused = PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                            PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    take_items(&body, perf_words_in(present & unused), WORD);
    fields->period = present & PERF_SAMPLE_PERIOD ? sym_cursor_u64(&body) : format->period;
    if (present & PERF_SAMPLE_READ)
        skip_counter_values(&body, layout->read_format);
    if (present & PERF_SAMPLE_CALLCHAIN)
        fields->chain = take_items(&body, sym_cursor_u64(&body), WORD);
    if (present & PERF_SAMPLE_RAW)
        take_items(&body, sym_cursor_u32(&body), 1);
    if (present & PERF_SAMPLE_BRANCH_STACK)
        fields->branches = take_branches(&body, layout->branch_type);
    if ((present & PERF_SAMPLE_REGS_USER) && (fields->registers_abi = sym_cursor_u64(&body)))
        fields->registers = take_items(&body, perf_words_in(layout->user_registers), WORD);
    if (present & PERF_SAMPLE_STACK_USER)
        fields->stack = take_stack(&body);
    return !body.failed;
}

/* ---- Call chains ----------------------------------------------------------------------------- */

/* Room for these was reserved. */
static void append(address_vector *chain, uint64_t address)
{
    chain->items[chain->count++] = address;
}

static bool reserve_chains(struct perf_decoder *decoder, const struct fields *fields)
{
    size_t most = fields->chain.length / WORD + fields->branches.length / BRANCH_SIZE + 2;
    decoder->kernel_chain.count = decoder->user_chain.count = decoder->guest_chain.count = 0;
    return sym_vector_reserve(&decoder->kernel_chain, most) &&
           sym_vector_reserve(&decoder->user_chain, most) &&
           sym_vector_reserve(&decoder->guest_chain, most);
}

static address_vector *chain_of(struct perf_decoder *decoder, uint64_t context)
{
    if (context == PERF_CONTEXT_HV)
        decoder->record.flags |= SYM_PERF_HYPERVISOR;
    return context == PERF_CONTEXT_USER     ? &decoder->user_chain
           : context == PERF_CONTEXT_KERNEL ? &decoder->kernel_chain
                                            : &decoder->guest_chain;
}

/* Markers in a chain say whose the addresses after them are. */
static void read_chain(struct perf_decoder *decoder, const struct perf_layout *layout,
                       uint16_t misc, const struct fields *fields)
{
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    address_vector *sampled =
        chain_of(decoder, mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL
                          : mode > PERF_RECORD_MISC_USER  ? PERF_CONTEXT_GUEST
                                                          : PERF_CONTEXT_USER);
    address_vector *chain = sampled;
    size_t count = 0;
    for (struct sym_cursor words = fields->chain; sym_cursor_left(&words);) {
        uint64_t word = sym_cursor_u64(&words);
        if (word == CONTEXT_USER_DEFERRED) {
            decoder->event.gap = SYM_REASON_CAPTURE_TRUNCATED;
            break;
        }
        if (word >= PERF_CONTEXT_MAX) {
            chain = chain_of(decoder, word);
        } else {
            append(chain, word);
            count++;
        }
    }
    if (!count && (layout->sample_type & PERF_SAMPLE_IP))
        append(sampled, fields->ip);
    if (!(layout->sample_type & PERF_SAMPLE_STACK_USER) && !decoder->event.gap &&
        (!count || layout->omits_user_chain))
        decoder->event.gap = SYM_REASON_INCOMPLETE_CHAIN;
    if (count == layout->longest_chain)
        decoder->event.gap = SYM_REASON_TOO_DEEP;
}

/* With --call-graph lbr, the processor lists the calls that have not returned. */
static void read_branch_calls(address_vector *chain, struct sym_cursor branches)
{
    chain->count = SYM_MIN(chain->count, 1);
    while (sym_cursor_left(&branches)) {
        uint64_t from = sym_cursor_u64(&branches), to = sym_cursor_u64(&branches);
        sym_cursor_u64(&branches);
        if (!chain->count)
            append(chain, to);
        append(chain, from + 1);
    }
}

/* ---- Stack copies ---------------------------------------------------------------------------- */

/* False if libsym can't unwind from them, though the instruction pointer may be known even then. */
static bool read_registers(uint32_t arch, uint64_t mask, const struct fields *fields,
                           struct sym_registers *registers)
{
    struct sym_cursor values = fields->registers;
    for (; mask && sym_cursor_left(&values); mask &= mask - 1) {
        unsigned slot = sym_perf_register_slot(arch, (unsigned)__builtin_ctzll(mask));
        uint64_t value = sym_cursor_u64(&values);
        if (slot < SYM_REGISTER_COUNT) {
            registers->value[slot] = value;
            registers->known |= UINT64_C(1) << slot;
        }
    }
    return fields->registers_abi == PERF_SAMPLE_REGS_ABI_64 &&
           (registers->known >> SYM_REGISTER_PC & registers->known >> sym_stack_pointer_slot(arch) &
            1);
}

/* On x86-64, that is so in any system call. */
static bool may_be_in_exec(uint32_t arch, const struct sym_registers *registers)
{
    unsigned slot = arch == SYM_ARCH_ARM64 ? SYM_ARM64_X0 + 8 : SYM_X86_RAX;
    uint64_t value = registers->value[slot];
    return !(registers->known >> slot & 1) ||
           (arch == SYM_ARCH_ARM64 ? value == ARM64_EXECVE || value == ARM64_EXECVEAT
                                   : value == (uint64_t)-ENOSYS);
}

/* A stack copy is better than a chain, if its machine is one that libsym can unwind. */
static void use_stack_copy(struct perf_decoder *decoder, const struct perf_layout *layout,
                           const struct fields *fields)
{
    struct sym_sample *sample = &decoder->sample;
    struct sym_registers *registers = &sample->registers;
    bool usable = read_registers(decoder->arch, layout->user_registers, fields, registers);
    if (decoder->user_chain.count > 1 && !(usable && fields->stack.length)) {
        registers->known = 0;
    } else if (usable) {
        decoder->stack =
            (struct sym_window){registers->value[sym_stack_pointer_slot(decoder->arch)],
                                fields->stack.length, fields->stack.bytes};
        sample->windows = &decoder->stack;
        sample->window_count = fields->stack.length > 0;
        decoder->user_chain.count = 0;
        /* Inside exec, the registers are still the previous program's, whose stack has gone. */
        if (!fields->stack.length && decoder->kernel_chain.count &&
            may_be_in_exec(decoder->arch, registers)) {
            registers->known = 0;
            decoder->event.gap = SYM_REASON_MEMORY_UNREADABLE;
        }
    } else {
        if (!decoder->user_chain.count && (registers->known >> SYM_REGISTER_PC & 1))
            append(&decoder->user_chain, registers->value[SYM_REGISTER_PC]);
        registers->known = 0;
        decoder->event.gap = fields->registers_abi == PERF_SAMPLE_REGS_ABI_32
                                 ? SYM_REASON_32_BIT_CODE
                                 : SYM_REASON_NO_UNWIND_INFO;
        decoder->record.flags |= SYM_PERF_NOT_UNWOUND;
    }
}

int perf_decode_sample(struct perf_decoder *decoder, const struct perf_format *format,
                       const struct perf_bytes *record)
{
    const struct perf_layout *layout = &format->layout;
    struct sym_event *event = &decoder->event;
    struct sym_sample *sample = &decoder->sample;
    struct fields fields = {0};
    if (!take_fields(format, perf_body(record), event, &fields))
        return SYM_ETRUNCATED;
    if (!reserve_chains(decoder, &fields))
        return SYM_ENOMEM;
    *sample = (struct sym_sample){sizeof *sample, event->tid, decoder->sample_flags};
    read_chain(decoder, layout, record->header.misc, &fields);
    if (fields.branches.length && (layout->branch_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        read_branch_calls(&decoder->user_chain, fields.branches);
    else
        sample->flags |= SYM_SAMPLE_FRAME_POINTERS;
    if (fields.registers_abi && (layout->sample_type & PERF_SAMPLE_STACK_USER))
        use_stack_copy(decoder, layout, &fields);
    sample->kernel_chain = decoder->kernel_chain.items;
    sample->kernel_count = decoder->kernel_chain.count;
    sample->user_chain = decoder->user_chain.items;
    sample->user_count = decoder->user_chain.count;
    decoder->record.guest_chain = decoder->guest_chain.items;
    decoder->record.guest_count = decoder->guest_chain.count;

    event->type = SYM_EVENT_SAMPLE;
    event->sample = sample;
    event->event_name = format->name;
    if (format->is_clock) {
        event->weight_ns = fields.period;
    } else if (fields.period) {
        event->weight = fields.period;
        event->unit = format->name;
    }
    return 0;
}
