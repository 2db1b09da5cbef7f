/* The stacks that bcc's profile, offcputime and stackcount print by default:
 *
 *     leaf                      leaf
 *     ...                       ...
 *     -        THREAD (PID)       THREAD [PID]      (only with -P)
 *         COUNT                   COUNT
 *
 * Kernel frames come first. With -d, a line "--" follows them. */
#include "cli/messages.h"
#include "formats/read/labels.h"
#include "formats/read/printed_gaps.h"
#include "formats/text/prefixes.h"
#include "formats/text/scan.h"

#include <libsym/kit/text.h>

struct held_line {
    char *text;
    size_t indent;
    uint64_t number;
    bool follows_blank;
};

struct bcc {
    struct printed_stack stack;
    struct printed_gaps gaps;
    SYM_VECTOR(struct held_line) lines; /* since the last count */
    struct sym_arena text;
    bool follows_blank;
    bool is_off_cpu; /* so counts are microseconds */
    uint64_t period_ns;
};

/* Under Python 3, older versions print names as b'name'. */
static char *unquote(char *name)
{
    size_t length = strlen(name);
    if (length < 3 || !matches(name, "b'") || name[length - 1] != '\'')
        return name;
    name[length - 1] = '\0';
    return name + 2;
}

/* Where the ID of "NAME (ID)" or "NAME [ID]" begins, or NULL. */
static const char *find_id(const char *text, const char *pattern)
{
    const char *blank = strrchr(text, ' ');
    return blank && matches(blank, pattern) ? blank : NULL;
}

static bool is_thread_line(const char *text)
{
    return matches(text, "- ") && find_id(text, " (%d)$");
}

static bool is_banner(const char *text)
{
    return matches(text, "Sampling %w") || matches(text, "Tracing %w") || matches(text, "^C$") ||
           matches(text, "Detaching...$") || matches(text, "%d:%d:%d$");
}

/* The outermost kernel frame of a system call, an interrupt or a kernel thread. */
static bool is_kernel_entry(const char *name)
{
    static const char *const starts[] = {
        "entry_SYSCALL",
        "entry_SYSENTER",
        "entry_INT80",
        "asm_exc_",
        "asm_sysvec_",
        "asm_common_interrupt",
        "ret_from_fork",
        "ret_from_intr",
        "secondary_startup_64",
        "common_startup_64",
        "el0t_64_",
        "el0_sync",
        "el0_svc",
        "system_call_fastpath",
        "apic_timer_interrupt",
        "async_page_fault",
    };
    for (size_t i = 0; i < SYM_COUNT(starts); i++)
        if (*name == *starts[i] && sym_starts_with(name, starts[i]))
            return true;
    return false;
}

/* stackcount may put an address before a name, and an offset after it. */
static char *bare_name(char *text)
{
    const char *at = text;
    if (scan(&at, "%h ") && at - text > 16)
        text += at - text;
    text = unquote(text);
    char *plus = strrchr(text, '+');
    if (plus && matches(plus, "+0x%h$"))
        *plus = '\0';
    return text;
}

static void push_frame(struct bcc *bcc, const char *name, bool is_kernel)
{
    char buffer[KERNEL_NAME_SIZE];
    struct sym_frame frame = kernel_frame(0);
    if (matches(name, "[Missed %a Stack]")) {
        frame = (struct sym_frame){.kind = SYM_KIND_GAP, .reason = SYM_REASON_INCOMPLETE_CHAIN};
    } else if (!is_kernel || label_has_suffix(name)) {
        printed_push_text(&bcc->stack, name, strlen(name), label_parse);
        return;
    } else if (strcmp(name, "[unknown]") != 0) {
        kernel_frame_set_name(&frame, name, buffer);
    }
    printed_push(&bcc->stack, &frame);
}

static void push_frames(struct bcc *bcc, struct held_line *lines, size_t count)
{
    size_t kernel_end = 0;
    for (size_t i = 0; i < count; i++) {
        lines[i].text = bare_name(lines[i].text);
        if (!strcmp(lines[i].text, "--") || is_kernel_entry(lines[i].text))
            kernel_end = i + 1;
    }
    for (size_t i = 0; i < count; i++)
        if (strcmp(lines[i].text, "--") != 0)
            push_frame(bcc, lines[i].text, i < kernel_end);
}

/* Skips the first `count` lines, and forgets all. */
static void drop_lines(struct bcc *bcc, size_t count)
{
    for (size_t i = 0; i < count; i++)
        import_skip_line(bcc->stack.import, bcc->lines.items[i].number);
    bcc->lines.count = 0;
    sym_arena_free(&bcc->text);
}

/* A title is set off from the first stack by its indentation or by a blank line, unless a blank
 * line follows every line. */
static size_t find_first_frame(const struct bcc *bcc, size_t count)
{
    const struct held_line *lines = bcc->lines.items;
    size_t first = count;
    if (count < bcc->lines.count && lines[count].follows_blank && !bcc->follows_blank)
        return first;
    while (first && lines[first - 1].indent == lines[count - 1].indent &&
           (first == count || bcc->follows_blank || !lines[first].follows_blank))
        first--;
    return first;
}

static void add_sample(struct bcc *bcc, uint64_t value)
{
    struct sample sample = {.count = value, .weight_ns = value * bcc->period_ns};
    size_t count = bcc->lines.count;
    char *last = count ? bcc->lines.items[count - 1].text : NULL;
    const char *id = !last                  ? NULL
                     : is_thread_line(last) ? find_id(last, " (%d)$")
                                            : find_id(last, " [%d]$");
    if (id) {
        count--;
        last[id - last] = '\0';
        const char *name = unquote(last + (matches(last, "- ") ? skip_blanks(last + 1) - last : 0));
        sample.origin.labels[LABEL_PROCESS] = sample.origin.labels[LABEL_THREAD] = name;
        /* offcputime prints the thread's ID, and the others its process's. */
        *(bcc->is_off_cpu ? &sample.origin.tid : &sample.origin.pid) =
            (int32_t)strtoul(id + 2, NULL, 10);
    }
    sample.origin.labels[LABEL_EVENT] = bcc->is_off_cpu ? "off-cpu" : NULL;
    size_t first = find_first_frame(bcc, count);
    if (value && first < bcc->lines.count) {
        push_frames(bcc, bcc->lines.items + first, count - first);
        printed_gaps_insert(&bcc->gaps, &bcc->stack);
        printed_add(&bcc->stack, &sample);
    }
    drop_lines(bcc, first);
}

static void read_banner(struct bcc *bcc, const char *text)
{
    uint64_t hertz;
    if (matches(text, "Tracing off-CPU time (us)")) {
        if (!bcc->is_off_cpu)
            message_info("%s holds time off the CPU, and a sample is a microsecond of it",
                         bcc->stack.import->name);
        bcc->is_off_cpu = true;
        bcc->period_ns = 1000;
    } else if (scan(&text, "Sampling at %u Hertz", &hertz) && hertz) {
        bcc->is_off_cpu = false;
        bcc->period_ns = 1000000000 / hertz;
    }
    drop_lines(bcc, bcc->lines.count);
}

static enum line_result take(void *state, const struct line *line)
{
    struct bcc *bcc = state;
    const char *unprefixed = prefixes_skip(line->text), *text = skip_blanks(unprefixed), *at = text;
    uint64_t value;
    if (is_banner(text)) {
        read_banner(bcc, text);
    } else if (scan(&at, "%u$", &value)) {
        add_sample(bcc, value);
    } else if (*text) {
        struct held_line held = {sym_arena_string(&bcc->text, text), (size_t)(text - unprefixed),
                                 line->number, bcc->follows_blank};
        if (!held.text || !sym_vector_push(&bcc->lines, held))
            bcc->stack.import->error = SYM_ENOMEM;
        if (bcc->lines.count > PRINTED_MOST_FRAMES)
            drop_lines(bcc, bcc->lines.count);
    }
    bcc->follows_blank = !*text;
    return LINE_TAKEN;
}

static bool claims(const char *text)
{
    if (!strstr(text, "- ") && !strstr(text, "Tracing "))
        return false;
    text = skip_blanks(prefixes_skip(text));
    return matches(text, "Tracing %d functions for \"") ||
           (is_thread_line(text) && is_blank(text[2]));
}

/* Pasting may have left one blank after the dash, which any list has. */
static bool claims_start(const struct line *lines, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (matches(prefixes_skip(lines[i].text), "~%d$") &&
            is_thread_line(skip_blanks(prefixes_skip(lines[i - 1].text))))
            return true;
    return false;
}

static void *open_bcc(struct import *import)
{
    struct bcc *bcc = calloc(1, sizeof *bcc);
    if (bcc)
        bcc->stack.import = import;
    return bcc;
}

static int close_bcc(void *state, bool complete)
{
    struct bcc *bcc = state;
    (void)complete;
    drop_lines(bcc, bcc->lines.count);
    sym_vector_free(&bcc->lines);
    printed_gaps_free(&bcc->gaps);
    printed_stack_free(&bcc->stack);
    free(bcc);
    return STATUS_OK;
}

const struct line_reader bcc_reader = {"bcc's stacks", claims,    open_bcc,
                                       take,           close_bcc, claims_start};
