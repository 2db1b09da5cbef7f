/* The text that `perf script` prints. A sample is a line
 *
 *     THREAD [PID/]TID [[CPU]] [SECONDS:] [PERIOD] [EVENT:] ...
 *
 * and frames, either one at the end of that line or one on each line below it:
 *
 *     ADDRESS NAME[+0xOFFSET] [(MODULE)]
 *
 * Pasting changes indentation and blank lines, so neither is relied on. */
#include "formats/read/printed_gaps.h"
#include "formats/text/prefixes.h"
#include "formats/text/scan.h"
#include "profile/event_names.h"

#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <linux/perf_event.h>

#define KERNEL_START UINT64_C(0xff00000000000000)
#define NAME_SIZE 256
#define PERIOD_WIDTH 11 /* with the blank before it; an address has 17 */

struct heading {
    char thread[NAME_SIZE], event[NAME_SIZE];
    uint64_t pid, tid, time_ns, period;
    const char *rest;
};

struct script {
    struct printed_stack stack; /* first, for parse_frame() */
    struct printed_gaps gaps;
    struct heading heading;
    char host[NAME_SIZE], kernel_name[KERNEL_NAME_SIZE];
    bool in_sample;
    bool has_modules; /* so a frame without one was cut */
};

static bool scan_id(const char **at, uint64_t *id)
{
    *id = 0;
    return scan(at, "-1") || scan(at, "%u", id);
}

static bool scan_time(const char **at, uint64_t *time_ns)
{
    const char *cursor = *at;
    uint64_t seconds;
    if (!scan(&cursor, "%u.", &seconds) || !matches(cursor, "%d:"))
        return false;
    *time_ns = seconds * SYM_SECOND_NS;
    for (uint64_t unit = SYM_SECOND_NS / 10; *cursor != ':'; cursor++, unit /= 10)
        *time_ns += unit * (uint64_t)(*cursor - '0');
    *at = skip_blanks(cursor + 1);
    return true;
}

static bool scan_event(const char **at, struct heading *heading)
{
    size_t length = strcspn(*at, " \t");
    if (length < 2 || (*at)[length - 1] != ':' || !matches(*at, "%a"))
        return false;
    snprintf(heading->event, sizeof heading->event, "%.*s", (int)length - 1, *at);
    *at = skip_blanks(*at + length);
    return true;
}

/* With no event after it, only its width tells a period from an address of decimal digits. */
static bool is_period_column(const char *number)
{
    size_t width = strcspn(number, " \t");
    for (; is_blank(number[-1]); number--)
        width++;
    return width == PERIOD_WIDTH;
}

/* Without a time, a period can't be told from the ID of a thread whose name ends in a number. */
static bool scan_fields(const char *at, bool timed, struct heading *heading)
{
    heading->pid = heading->time_ns = heading->period = 0;
    *heading->event = '\0';
    if (!scan_id(&at, &heading->tid))
        return false;
    if (scan(&at, "/")) {
        heading->pid = heading->tid;
        if (!scan_id(&at, &heading->tid))
            return false;
    }
    if (!scan(&at, " "))
        return false;
    if (!scan(&at, "[%d]~"))
        scan(&at, "[-01]~");
    if (timed && !scan_time(&at, &heading->time_ns))
        return false;
    const char *event = at;
    if (timed && !scan(&event, "%u ", &heading->period))
        scan(&event, "%u$", &heading->period);
    if (scan_event(&event, heading) || (heading->period && is_period_column(at)))
        at = event;
    else if (!timed)
        return false;
    else
        heading->period = 0; /* the number was an address */
    heading->rest = at;
    return true;
}

/* A thread's name may hold spaces and digits, so each word is tried as the first field. */
static bool parse_heading(const char *text, struct heading *heading)
{
    text = skip_blanks(text);
    if (*text == '#' || !strchr(text, ':'))
        return false;
    for (int timed = 1; timed >= 0; timed--) {
        for (const char *end = text; *(end += strcspn(end, " \t")) && end - text < NAME_SIZE;) {
            const char *fields = skip_blanks(end);
            if (scan_fields(fields, timed, heading)) {
                snprintf(heading->thread, NAME_SIZE, "%.*s", (int)(end - text), text);
                return true;
            }
            end = fields;
        }
    }
    return false;
}

/* Where " (MODULE)" begins, or NULL. Both the name and the module may hold parentheses. */
static const char *find_module(const char *text)
{
    if (!sym_ends_with(text, ")"))
        return NULL;
    const char *found = strstr(text, " (/");
    if (found)
        return found;
    int depth = 0;
    for (const char *at = text + strlen(text); --at > text;) {
        depth += (*at == ')') - (*at == '(');
        if (!depth)
            return is_blank(at[-1]) ? at - 1 : NULL;
    }
    return NULL;
}

static bool is_kernel_module(const char *module)
{
    const char *name = sym_base_name(module);
    return sym_starts_with(name, "[kernel") || sym_starts_with(name, "vmlinux") ||
           sym_ends_with(name, ".ko") || strstr(name, ".ko.");
}

static void place_frame(struct sym_frame *frame, const char *module)
{
    if (!strcmp(module, "inlined"))
        frame->flags = SYM_FRAME_INLINED;
    else if (strcmp(module, "[unknown]") != 0 && strcmp(module, "unknown") != 0)
        frame->module = sym_starts_with(module, "[kernel") ? "[kernel]" : module;
    if (is_kernel_module(module) ||
        (frame->address >= KERNEL_START && strcmp(module, "[vsyscall]") != 0)) {
        frame->language = "kernel";
        frame->kind = SYM_KIND_KERNEL;
    } else if (matches(sym_base_name(module), "perf-%d.map$") ||
               matches(sym_base_name(module), "jitted-%d-%d.so$")) {
        frame->kind = SYM_KIND_JIT;
    }
}

static void strip_offset(char *name)
{
    char *plus = strrchr(name, '+');
    uint64_t offset;
    const char *at = plus;
    if (plus && plus[1] == '0' && (plus[2] | 0x20) == 'x' && scan(&at, "+%x$", &offset))
        *plus = '\0';
}

/* simpleperf prints an address that has no name as "FILE[+OFFSET]". */
static bool is_nameless(const char *name)
{
    const char *bracket = strrchr(name, '[');
    return !*name || !strcmp(name, "[unknown]") || (bracket && matches(bracket, "[+%h]$"));
}

static bool parse_frame(struct printed_stack *stack, char *text, struct sym_frame *frame)
{
    const char *at = text;
    if (!scan_hex(&at, &frame->address) || (*at && !is_blank(*at)))
        return false;
    char *end = text + strlen(text);
    const char *module = find_module(at);
    if (module) {
        end[-1] = '\0';
        end = text + (module - text);
    }
    while (end > at && is_blank(end[-1]))
        end--;
    place_frame(frame, module ? module + 2 : "[unknown]");
    *end = '\0';
    char *name = text + (skip_blanks(at) - text);
    strip_offset(name);
    if (frame->address == UINT64_MAX) /* where perf's own unwinding failed */
        *frame = (struct sym_frame){.kind = SYM_KIND_GAP, .reason = SYM_REASON_BAD_FRAME};
    else if (is_nameless(name))
        frame->reason = frame->kind == SYM_KIND_KERNEL ? SYM_REASON_NO_KERNEL_SYMBOLS : 0;
    else if (frame->kind == SYM_KIND_KERNEL)
        kernel_frame_set_name(frame, name, ((struct script *)stack)->kernel_name);
    else
        printed_spell(stack, name, frame);
    return true;
}

static void end_sample(struct script *script)
{
    const struct heading *heading = &script->heading;
    if (!script->in_sample)
        return;
    struct sample sample = {
        .origin = {.labels = {[LABEL_HOST] = *script->host ? script->host : NULL,
                              [LABEL_PROCESS] = heading->thread,
                              [LABEL_THREAD] = heading->thread,
                              [LABEL_EVENT] = *heading->event ? heading->event : NULL},
                   .pid = (int32_t)heading->pid,
                   .tid = (int32_t)heading->tid},
        .time_ns = heading->time_ns,
    };
    char unit[EVENT_UNIT_SIZE];
    if (event_is_clock(heading->event)) {
        sample.weight_ns = heading->period;
    } else if (heading->period) {
        sample.weight = heading->period;
        sample.origin.labels[LABEL_UNIT] = event_unit(heading->event, unit);
    }
    printed_gaps_insert(&script->gaps, &script->stack);
    printed_add(&script->stack, &sample);
    script->in_sample = false;
}

static void begin_sample(struct script *script, const struct heading *heading)
{
    end_sample(script);
    const char *rest = heading->rest;
    uint64_t lost;
    if (scan(&rest, "PERF_RECORD_LOST lost %u", &lost))
        profile_add_lost(script->stack.import->profile, lost);
    if (sym_starts_with(heading->rest, "PERF_RECORD_"))
        return;
    script->heading = *heading;
    script->in_sample = true;
    if (matches(rest, "%h ") && find_module(rest))
        printed_push_text(&script->stack, rest, strlen(rest), parse_frame);
}

static enum line_result take_frame(struct script *script, const char *text)
{
    uint64_t address;
    const char *at = text;
    if (!script->in_sample || !scan_hex(&at, &address) || (*at && !is_blank(*at)))
        return LINE_SKIPPED;
    if (address >= PERF_CONTEXT_MAX && address != UINT64_MAX)
        return LINE_TAKEN;
    bool has_module = sym_ends_with(at, ")");
    if (script->has_modules && !has_module) {
        printed_push(&script->stack, &(struct sym_frame){.kind = SYM_KIND_GAP,
                                                         .reason = SYM_REASON_CAPTURE_TRUNCATED});
        return LINE_SKIPPED;
    }
    script->has_modules = script->has_modules || (has_module && strstr(at, " (/"));
    printed_push_text(&script->stack, text, strlen(text), parse_frame);
    return LINE_TAKEN;
}

/* What -F +srcline prints under a frame: "file.c:12" or "libc.so.6[7f00]". */
static bool is_source_line(const char *text)
{
    const char *colon = strrchr(text, ':'), *bracket = strrchr(text, '[');
    return (colon && (matches(colon, ":%d$") || matches(colon, ":%d (inlined)$"))) ||
           (bracket && matches(bracket, "[%h]$"));
}

static enum line_result take(void *state, const struct line *line)
{
    struct script *script = state;
    /* Nearly every line of a clean file is a frame, and begins with a tab. */
    if (*line->text == '\t' && sym_ends_with(line->text, ")") && !strstr(line->text, ": ") &&
        take_frame(script, skip_blanks(line->text)) == LINE_TAKEN)
        return LINE_TAKEN;
    const char *text = skip_blanks(prefixes_skip(line->text));
    struct heading heading;
    if (scan(&text, "# hostname : ")) {
        end_sample(script);
        snprintf(script->host, sizeof script->host, "%s", text);
    } else if (parse_heading(text, &heading)) {
        begin_sample(script, &heading);
    } else if (*text && *text != '#' && take_frame(script, text) == LINE_SKIPPED &&
               !(script->in_sample && is_source_line(text))) {
        return LINE_SKIPPED;
    }
    return LINE_TAKEN;
}

/* A log line may have the same shape, so the rest must be perf's too. */
static bool claims(const char *text)
{
    struct heading heading;
    if (!parse_heading(prefixes_skip(text), &heading))
        return false;
    bool has_frame = matches(heading.rest, "%h ") && find_module(heading.rest);
    if (heading.time_ns)
        return has_frame || !*heading.rest || strchr(heading.event, ':');
    return has_frame ||
           (!*heading.rest && (strpbrk(heading.event, "-:/") || !strcmp(heading.event, "cycles") ||
                               !strcmp(heading.event, "instructions")));
}

static void *open_script(struct import *import)
{
    struct script *script = calloc(1, sizeof *script);
    if (script)
        script->stack.import = import;
    return script;
}

static int close_script(void *state, bool complete)
{
    struct script *script = state;
    if (complete)
        end_sample(script);
    printed_gaps_free(&script->gaps);
    printed_stack_free(&script->stack);
    free(script);
    return STATUS_OK;
}

const struct line_reader perf_script_reader = {"perf script's output", claims, open_script, take,
                                               close_script};
