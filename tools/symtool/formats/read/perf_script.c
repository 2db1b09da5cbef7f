/* The text that `perf script` prints. A sample is a heading and frames, either one at the end of
 * the heading or one on each line below it:
 *
 *     ADDRESS [NAME[+0xOFFSET]] [(MODULE)]
 *
 * Pasting changes indentation and blank lines, so neither is relied on, unless headings are bare.
 */
#include "formats/read/printed_gaps.h"
#include "formats/read/script_heading.h"
#include "formats/text/prefixes.h"
#include "formats/text/scan.h"
#include "profile/event_names.h"

#include <libsym/kit/text.h>
#include <linux/perf_event.h>

#define KERNEL_START UINT64_C(0xff00000000000000)

struct script {
    struct printed_stack stack; /* first, for parse_frame() */
    struct printed_gaps gaps;
    struct heading heading;
    char host[SCRIPT_NAME_SIZE], kernel_name[KERNEL_NAME_SIZE];
    bool in_sample;
    bool is_unprefixed;    /* the last line that was looked at for a log's prefix */
    bool is_flat;          /* its frame is the heading's, or else a data address before its chain */
    bool has_modules;      /* so a frame without one is inlined, or was cut */
    uint64_t doubted_line; /* of such a frame, until the next line tells which */
    /* Among bare headings: */
    bool has_heading, has_frames, follows_blank;
    uint64_t heading_line;
};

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
    const char *module = script_find_module(at, (size_t)(end - at));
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

static void replace_last_frame(struct script *script, const struct sym_frame *frame)
{
    script->stack.frames.count--;
    printed_push(&script->stack, frame);
}

/* The doubted frame has turned out not to be inlined. */
static void settle_doubt(struct script *script)
{
    if (!script->doubted_line || !script->stack.frames.count)
        return;
    replace_last_frame(
        script, &(struct sym_frame){.kind = SYM_KIND_GAP, .reason = SYM_REASON_CAPTURE_TRUNCATED});
    import_skip_line(script->stack.import, script->doubted_line);
    script->doubted_line = 0;
}

static void end_sample(struct script *script)
{
    const struct heading *heading = &script->heading;
    if (!script->in_sample)
        return;
    settle_doubt(script);
    const char *thread = *heading->thread ? heading->thread : NULL;
    struct sample sample = {
        .origin = {.labels = {[LABEL_HOST] = *script->host ? script->host : NULL,
                              [LABEL_PROCESS] = thread,
                              [LABEL_THREAD] = thread,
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
    if (*rest == 'P' && scan(&rest, "PERF_RECORD_LOST lost %u", &lost))
        profile_add_lost(script->stack.import->profile, lost);
    if (*heading->rest == 'P' && sym_starts_with(heading->rest, "PERF_RECORD_"))
        return;
    script->heading = *heading;
    script->in_sample = true;
    script->is_flat = heading->frame;
    if (heading->frame)
        printed_push_text(&script->stack, heading->frame, heading->frame_length, parse_frame);
}

static enum line_result take_frame(struct script *script, const char *text, size_t length,
                                   const struct line *line)
{
    uint64_t address;
    const char *at = text;
    if (!script->in_sample || !scan_hex(&at, &address) || (*at && !is_blank(*at)))
        return LINE_SKIPPED;
    settle_doubt(script);
    bool has_module = text[length - 1] == ')';
    if (script->is_flat) {
        if (!has_module && *line->text != '\t')
            return LINE_SKIPPED;
        script->is_flat = false;
        script->stack.frames.count = 0;
    }
    if (address >= PERF_CONTEXT_MAX && address != UINT64_MAX)
        return LINE_TAKEN;
    if (script->has_modules && !has_module)
        script->doubted_line = line->number;
    script->has_modules = script->has_modules || (has_module && strstr(at, " (/"));
    printed_push_text(&script->stack, text, length, parse_frame);
    return LINE_TAKEN;
}

/* What -F +srcline prints under a frame: "file.c:12" or "libc.so.6[7f00]". An inlined frame then
 * has no module, and says "(inlined)" here. */
static bool take_source_line(struct script *script, const char *text)
{
    const char *colon = strrchr(text, ':'), *bracket = strrchr(text, '[');
    const struct printed_stack *stack = &script->stack;
    bool is_inlined = sym_ends_with(text, " (inlined)") || !strcmp(text, "(inlined)");
    if (is_inlined && stack->frames.count) {
        struct sym_frame frame = *tables_frame(profile_tables(stack->import->profile),
                                               stack->frames.items[stack->frames.count - 1]);
        frame.flags |= SYM_FRAME_INLINED;
        replace_last_frame(script, &frame);
        script->doubted_line = 0;
    }
    return is_inlined || (colon && matches(colon, ":%d$")) ||
           (bracket && (bracket == text || !is_blank(bracket[-1])) && matches(bracket, "[%h]$"));
}

/* Of the hexadecimal number that starts the line, with the blanks before it; or 0. */
static size_t address_width(const char *line)
{
    const char *at = line;
    return scan(&at, "~%h") && (!*at || is_blank(*at)) ? (size_t)(at - line) : 0;
}

/* What follows a call chain: source code, registers and the like, or a physical address. */
static bool is_trailer(const struct script *script, const char *line, const char *text)
{
    if (*text == '|' || !script->stack.frames.count)
        return matches(text, "|%d");
    return script_is_trailer(text) ||
           (!script->is_flat && *line == ' ' && address_width(line) == SCRIPT_ADDRESS_WIDTH - 1 &&
            matches(text, "%h$"));
}

static bool take_comment(struct script *script, const char *text)
{
    if (*text != '#')
        return false;
    if (scan(&text, "# hostname : ")) {
        end_sample(script);
        snprintf(script->host, sizeof script->host, "%s", text);
    }
    return true;
}

static enum line_result take(void *state, const struct line *line)
{
    struct script *script = state;
    const char *text = skip_blanks(line->text);
    size_t length = strlen(text);
    if (!length)
        return LINE_TAKEN;
    /* Nearly every line of a clean file is a frame, and begins with a tab. */
    if (*line->text == '\t' && text[length - 1] == ')' &&
        (!memchr(text, ':', length) || !strstr(text, ": ")) &&
        take_frame(script, text, length, line) == LINE_TAKEN)
        return LINE_TAKEN;
    /* Looking for prefixes costs more than the rest, and most headings start as the last did. */
    size_t known = strlen(script->heading.thread);
    bool is_unprefixed = script->is_unprefixed && known &&
                         !strncmp(text, script->heading.thread, known) && is_blank(text[known]);
    const char *unprefixed = is_unprefixed ? line->text : prefixes_skip(line->text);
    script->is_unprefixed = unprefixed == line->text;
    text = skip_blanks(unprefixed);
    struct heading heading;
    if (!*text || take_comment(script, text) ||
        ((is_blank(*unprefixed) || *text == '|') && *unprefixed != '\t' &&
         is_trailer(script, unprefixed, text)))
        return LINE_TAKEN;
    if (heading_parse(unprefixed, &heading) && (heading.has_id || !script->heading.has_id))
        begin_sample(script, &heading);
    else if (take_frame(script, text, strlen(text), line) == LINE_SKIPPED &&
             !(script->in_sample && take_source_line(script, text)))
        return LINE_SKIPPED;
    return LINE_TAKEN;
}

/* Any text can be a bare heading, so those before the first frame count only if it is theirs. */
static void begin_bare_sample(struct script *script, const char *text, const struct line *line)
{
    if (script->in_sample && !script->has_frames && !script->stack.frames.count) {
        import_skip_line(script->stack.import, script->heading_line);
        script->in_sample = false;
    }
    script->has_frames |= script->stack.frames.count > 0;
    struct heading heading;
    const char *end = line->bytes + line->length;
    size_t padding = 0;
    while (end > line->bytes && strchr(" \r\n", end[-1]))
        padding += *--end == ' ';
    heading_parse_bare(text, padding, &heading);
    begin_sample(script, &heading);
    script->has_heading = *text;
    script->heading_line = line->number;
}

static enum line_result take_bare(void *state, const struct line *line)
{
    struct script *script = state;
    const char *unprefixed = prefixes_skip(line->text), *text = skip_blanks(unprefixed);
    size_t width = address_width(unprefixed);
    bool follows_blank = script->follows_blank;
    script->follows_blank = !*text;
    bool is_lone_frame = width == SCRIPT_ADDRESS_WIDTH && *unprefixed == ' ' &&
                         (!script->has_heading || script->is_flat || !script->has_frames);
    if (width && (*unprefixed == '\t' || width >= SCRIPT_ADDRESS_WIDTH) && !is_lone_frame) {
        if (!script->in_sample)
            begin_bare_sample(script, "", line);
        script->has_frames = true;
        return take_frame(script, text, strlen(text), line);
    }
    if (!*text && !script->has_heading)
        end_sample(script);
    else if (*text && !take_comment(script, text) && !is_trailer(script, unprefixed, text) &&
             !(script->stack.frames.count && !follows_blank && text - unprefixed == 2 &&
               !strstr(text, "  ") && take_source_line(script, text)))
        begin_bare_sample(script, unprefixed, line);
    return LINE_TAKEN;
}

/* A log line may have the same shape, so the rest must be perf's too. */
static bool claims(const char *text)
{
    struct heading heading;
    if (!strchr(text, ':') || !heading_parse(prefixes_skip(text), &heading))
        return false;
    if (heading.frame && script_find_module(heading.frame, heading.frame_length))
        return true;
    if (heading.time_ns)
        return heading.has_id && (!*heading.rest || strchr(heading.event, ':'));
    return heading.has_id && !*heading.rest && is_event_name(heading.event);
}

/* In the column where perf puts it, or with what only perf's frames have. */
static bool is_chain_frame(const char *line)
{
    size_t width = address_width(line);
    return width && ((*line == '\t' && width == SCRIPT_ADDRESS_WIDTH) ||
                     (line[width] && (strstr(line, "+0x") || strstr(line, " (/"))));
}

/* With fewer fields, a heading is known by its frames. */
static bool claims_start(const struct line *lines, size_t count)
{
    struct heading heading;
    bool follows_heading = false;
    for (size_t i = 0; i < count; i++) {
        const char *text = prefixes_skip(lines[i].text);
        if (follows_heading && is_chain_frame(text))
            return true;
        if (*text && (follows_heading = heading_parse(text, &heading)) && heading.frame)
            return true;
    }
    return false;
}

static bool has_lone_frame(const char *line)
{
    struct heading heading;
    heading_parse_bare(line, 0, &heading);
    if (!heading.frame)
        return false;
    /* A dump of memory has such columns too, and nothing else. */
    size_t digits = strcspn(heading.frame, " \t");
    return (*line == ' ' || !*heading.thread) && digits > 4 && heading.frame == heading.rest &&
           !matches(heading.frame, "%h %d");
}

/* Frames are a good part of the lines, though each may have a heading and a source line. */
static bool claims_bare_start(const struct line *lines, size_t count)
{
    size_t frames = 0, others = 0;
    for (size_t i = 0; i < count; i++) {
        const char *text = prefixes_skip(lines[i].text);
        if ((is_blank(*text) && is_chain_frame(text)) || has_lone_frame(text))
            frames++;
        else
            others += *text && *text != '#';
    }
    return frames && 3 * frames >= others;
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

const struct line_reader perf_script_reader = {
    "perf script's output", claims, open_script, take, close_script, claims_start};
const struct line_reader bare_script_reader = {
    "perf script's output", NULL, open_script, take_bare, close_script, claims_bare_start};
