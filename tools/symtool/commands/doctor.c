/* symtool doctor: what works here, what doesn't, and the fix for each. */
#include "cli/messages.h"
#include "cli/symbols.h"
#include "cli/writer.h"
#include "record/session.h"

#include <libsym/kit/text.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum verdict { GOOD, PARTLY, BAD };

/* What a module may need. Each enum sym_reason counts from FIRST_REASON. */
enum advice { NO_LINES, NO_BUILD_ID, NO_UNWIND_DATA, FIRST_REASON, ADVICE_COUNT = 128 };

/* Advice that this many modules need is given once, after their list. */
#define MANY_MODULES 4

struct doctor {
    int32_t pid;
    sym_context *context;
    struct writer out;
    size_t runtimes;
    size_t needs[ADVICE_COUNT]; /* by how many modules */
};

static const struct option_spec doctor_options[] = {
    {'p', "pid", "PID", OPTION_NUMBER, offsetof(struct doctor, pid),
     "check this process's runtimes and modules too"},
    {0},
};

static void finding(struct doctor *doctor, enum verdict verdict, const char *subject,
                    const char *detail)
{
    static const char *const words[] = {"  ok       ", "  partly   ", "  no       "};
    write_string(&doctor->out, words[verdict]);
    write_escaped(&doctor->out, subject, ESCAPE_TERMINAL);
    if (detail && *detail) {
        write_string(&doctor->out, ": ");
        write_escaped(&doctor->out, detail, ESCAPE_TERMINAL);
    }
    write_char(&doctor->out, '\n');
}

static void fix(struct doctor *doctor, const char *remedy)
{
    write_string(&doctor->out, "           Fix: ");
    write_escaped(&doctor->out, remedy, ESCAPE_TERMINAL);
    write_char(&doctor->out, '\n');
}

static void describe_choice(struct doctor *doctor, uint32_t best, bool may_stop)
{
    write_string(&doctor->out, "\nBy default\n");
    if (best != SYM_SAMPLER_PERF)
        finding(doctor, GOOD, sym_sampler_method_name(best), "for every process");
    else if (may_stop)
        finding(doctor, GOOD, "perf", "but interpreters, such as Python, by brief ptrace stops");
    else
        finding(doctor, PARTLY, "perf", "without ptrace, an interpreter's frames are marked late");
}

static bool check_samplers(struct doctor *doctor)
{
    uint32_t best = 0;
    bool may_stop = false;
    session_raise_descriptor_limit();
    write_string(&doctor->out, "Samplers, best first\n");
    for (uint32_t method = SYM_SAMPLER_BPF; method <= SYM_SAMPLER_PTRACE; method++) {
        struct sym_problem note;
        bool allowed = !sym_sampler_check(method, doctor->pid, &note);
        finding(doctor,
                !allowed     ? BAD
                : *note.text ? PARTLY
                             : GOOD,
                sym_sampler_method_name(method), note.text);
        if (allowed && !best)
            best = method;
        may_stop |= allowed && method == SYM_SAMPLER_PTRACE;
    }
    if (best)
        describe_choice(doctor, best, may_stop);
    return best;
}

/* Every kernel has schedule(). If that isn't found, any other address tells why. */
static int check_kernel(struct doctor *doctor)
{
    sym_stack *stack;
    if (sym_stack_create(&stack))
        return SYM_ENOMEM;
    struct sym_address address = {
        .size = sizeof address, .space = SYM_SPACE_KERNEL, .symbol = "schedule"};
    int error = sym_locate(doctor->context, NULL, &address, stack);
    if (error == SYM_ENOENT) {
        address.symbol = NULL;
        error = sym_locate(doctor->context, NULL, &address, stack);
    }
    size_t count;
    const struct sym_location *locations = sym_stack_locations(stack, &count);
    if (!error)
        error = sym_resolve(doctor->context, locations, count, stack);
    const struct sym_frame *frame = error ? NULL : sym_stack_frame(stack, 0);
    write_string(&doctor->out, "\nKernel\n");
    if (frame && !frame->function) {
        finding(doctor, BAD, "names", sym_reason_name(frame->reason));
        fix(doctor, sym_reason_remedy(frame->reason));
    } else if (frame) {
        finding(doctor, GOOD, "names", NULL);
        finding(doctor, frame->line ? GOOD : BAD, "lines", frame->line ? frame->module : NULL);
        if (!frame->line)
            fix(doctor, "Install the kernel's debug package (Debian: linux-image-$(uname -r)-dbg), "
                        "or give --vmlinux.");
    }
    sym_stack_destroy(stack);
    return error;
}

static int check_runtime(void *user, const struct sym_runtime *runtime)
{
    struct doctor *doctor = user;
    char chars[PATH_MAX + 256];
    struct sym_text subject = sym_text_in(chars, sizeof chars);
    sym_text_printf(&subject, "%s %s in %s", runtime->name,
                    runtime->version ? runtime->version : "of unknown version", runtime->module);
    if (runtime->state == SYM_RUNTIME_READY)
        finding(doctor, runtime->remedy ? PARTLY : GOOD, chars, NULL);
    else if (runtime->state == SYM_RUNTIME_STARTING)
        finding(doctor, PARTLY, chars, "still starting");
    else
        finding(doctor, BAD, chars, "can't be read");
    if (runtime->remedy)
        fix(doctor, runtime->remedy);
    doctor->runtimes++;
    return 0;
}

static void suggest_debug_file(struct doctor *doctor, const struct sym_module *module)
{
    char chars[PATH_MAX];
    struct sym_text remedy = sym_text_in(chars, sizeof chars);
    sym_text_printf(&remedy,
                    "Install its debug package (Debian: the one named with -dbgsym or -dbg), which "
                    "has /usr/lib/debug/.build-id/%.2s/%s.debug, or set DEBUGINFOD_URLS. If it is "
                    "yours, build it with -g.",
                    module->build_id, module->build_id + 2);
    fix(doctor, chars);
}

static bool is_readable(const struct sym_module *module)
{
    return !(module->flags & SYM_MODULE_MANAGED) &&
           (!module->reason || module->reason == SYM_REASON_DEBUG_FILE_MISMATCH);
}

/* Returns how many pieces of advice the module needs. */
static size_t choose_advice(const struct sym_module *module, uint32_t advice[static 3])
{
    size_t count = 0;
    if (module->reason)
        advice[count++] = FIRST_REASON + SYM_MIN(module->reason, ADVICE_COUNT - FIRST_REASON - 1);
    if (!is_readable(module))
        return count;
    /* The vDSO is the kernel's, and has no debug file to install. */
    if (!(module->flags & SYM_MODULE_LINES) && module->path[0] != '[')
        advice[count++] = module->build_id && strlen(module->build_id) > 2 ? NO_LINES : NO_BUILD_ID;
    if (!(module->flags & SYM_MODULE_UNWIND))
        advice[count++] = NO_UNWIND_DATA;
    return count;
}

static int count_advice(void *user, const struct sym_module *module)
{
    struct doctor *doctor = user;
    uint32_t advice[3];
    for (size_t i = choose_advice(module, advice); i--;)
        doctor->needs[advice[i]]++;
    return 0;
}

static void give_own_advice(struct doctor *doctor, const struct sym_module *module, uint32_t advice)
{
    if (advice == NO_LINES)
        suggest_debug_file(doctor, module);
    else if (advice == NO_BUILD_ID)
        fix(doctor, "It has no build ID to find a debug file by: build it with -g and "
                    "-Wl,--build-id, and don't strip it.");
    else if (advice == NO_UNWIND_DATA)
        fix(doctor, "Its callers are found by reading its code, and flagged guessed. For certain "
                    "ones, build it with -fasynchronous-unwind-tables.");
    else
        fix(doctor, sym_reason_remedy(module->reason));
}

static void give_shared_advice(struct doctor *doctor)
{
    static const struct {
        const char *lack, *remedy;
    } words[] = {
        [NO_LINES] = {"no lines", "Install their debug packages (Debian: those named with -dbgsym "
                                  "or -dbg), or set DEBUGINFOD_URLS. Build your own with -g."},
        [NO_BUILD_ID] = {"no lines and no build ID",
                         "Build them with -g and -Wl,--build-id, and don't strip them."},
        [NO_UNWIND_DATA] = {"no unwind data",
                            "Their callers are found by reading their code, and flagged guessed. "
                            "For certain ones, build them with -fasynchronous-unwind-tables."},
    };
    for (uint32_t advice = 0; advice < ADVICE_COUNT; advice++) {
        bool is_reason = advice >= FIRST_REASON;
        if (doctor->needs[advice] >= MANY_MODULES)
            write_format(
                &doctor->out, "  Fix for the %zu modules with %s: %s\n", doctor->needs[advice],
                is_reason ? sym_reason_name(advice - FIRST_REASON) : words[advice].lack,
                is_reason ? sym_reason_remedy(advice - FIRST_REASON) : words[advice].remedy);
    }
}

static int check_module(void *user, const struct sym_module *module)
{
    struct doctor *doctor = user;
    uint32_t advice[3];
    size_t count = choose_advice(module, advice);
    if (is_readable(module)) {
        char detail[128];
        bool has_lines = module->flags & SYM_MODULE_LINES;
        snprintf(detail, sizeof detail, "%s, %s, %s%s%s",
                 module->flags & SYM_MODULE_SYMBOLS ? "symbols" : "exported symbols only",
                 has_lines ? "lines" : "no lines",
                 module->flags & SYM_MODULE_UNWIND ? "unwind data" : "no unwind data",
                 !has_lines && !module->build_id ? ", no build ID" : "",
                 module->reason ? ", debug-file-mismatch" : "");
        finding(doctor, count ? PARTLY : GOOD, module->path, detail);
    } else if (module->reason) {
        finding(doctor, BAD, module->path ? module->path : module->name,
                sym_reason_name(module->reason));
    }
    for (size_t i = 0; i < count; i++)
        if (doctor->needs[advice[i]] < MANY_MODULES)
            give_own_advice(doctor, module, advice[i]);
    return 0;
}

static int check_process(struct doctor *doctor, const char *sysroot)
{
    sym_process *process;
    struct sym_process_options options = {
        .size = sizeof options, .pid = doctor->pid, .root = sysroot};
    int error = sym_process_create(doctor->context, &options, &process);
    if (error)
        return error;
    write_format(&doctor->out, "\nRuntimes in process %d\n", doctor->pid);
    error = sym_process_runtimes(process, check_runtime, doctor);
    if (!doctor->runtimes)
        finding(doctor, GOOD, "none", "its stacks are native");
    write_string(&doctor->out, "\nModules\n");
    error = error ?: sym_process_modules(process, 0, count_advice, doctor);
    error = error ?: sym_process_modules(process, 0, check_module, doctor);
    if (!error)
        give_shared_advice(doctor);
    sym_process_destroy(process);
    return error;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct doctor doctor = {.out.fd = STDOUT_FILENO};
    struct symbol_options symbol_options = {0};
    const struct option_group groups[] = {
        {doctor_options, &doctor}, {symbol_option_specs, &symbol_options}, {0}};
    char **operands = options_parse(command, argc, argv, groups);
    if (*operands)
        return message_usage(command, "%s is not an option; give a process with -p", *operands);
    if (doctor.pid && !(doctor.pid = session_find_process(doctor.pid)))
        return STATUS_FAILED;
    struct symbols symbols;
    int status = symbols_open(&symbols, &symbol_options);
    if (status)
        return status;
    doctor.context = symbols.context;

    bool can_sample = check_samplers(&doctor);
    int error = check_kernel(&doctor);
    if (!error && doctor.pid)
        error = check_process(&doctor, symbol_options.sysroot);
    if (!writer_flush(&doctor.out))
        status = message_error("can't write to standard output: %s", strerror(doctor.out.error));
    else if (error)
        status = message_process_error(doctor.pid, error);
    else if (!can_sample)
        status = message_error("no sampler is allowed here; apply one of the fixes above");
    writer_free(&doctor.out);
    symbols_close(&symbols);
    return status;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what works here, and how to fix what doesn't",
    .usage = "[-p PID] [OPTION...]",
    .details = "Fails only if no sampler is allowed, or if the process can't be read.\n",
    .run = run,
};
