/* Compares code analysis with the call frame information that the compiler wrote.
 *
 *     check-analysis ELF STRIDE < "START END" lines, one for each function
 *
 * Every STRIDE-th instruction and call is analysed with and without its function's bounds. Prints a
 * line for each wrong answer, and then the counts for each kind of question. */
#include "arch/analysis.h"
#include "arch/decode.h"
#include "host/context.h"
#include "module/cfi.h"

#include <inttypes.h>
#include <stdio.h>

#define REACH 16384

enum verdict { RIGHT, UNTOLD, WRONG };

static const char *const questions[] = {"bounded-exact", "bounded-return", "unbounded-exact",
                                        "unbounded-return"};

struct check {
    struct module *module;
    const struct machine *machine;
    struct sym_code text;
    unsigned long stride, seen[2], counts[SYM_COUNT(questions)][WRONG + 1];
};

/* False if the row is not of the kind that analysis can give. */
static bool truth_at(struct check *check, uint64_t address, struct sym_code_rule *truth)
{
    const struct cfi_row *row;
    if (cfi_find(module_cfi(check->module), CFI_EH_FRAME, address, &row) || row->root ||
        row->signal || row->cfa.kind != CFI_REGISTER)
        return false;
    *truth = (struct sym_code_rule){row->cfa.source, row->cfa.offset};
    for (const struct cfi_rule *rule = row->rules; rule < row->rules + row->rule_count; rule++) {
        if (rule->target == SYM_REGISTER_PC && rule->kind == CFI_AT_CFA)
            truth->return_offset = rule->offset;
        else if (rule->target == SYM_REGISTER_PC && rule->source != check->machine->link)
            return false;
        else if (rule->target == check->machine->fp && rule->kind == CFI_AT_CFA)
            truth->fp_offset = rule->offset;
    }
    return truth->cfa_register == check->machine->sp || truth->cfa_register == check->machine->fp;
}

/* A register that has been saved, or restored, is in two places for a while. */
static bool same_place(int32_t found, int32_t truth, bool at_call)
{
    return found == truth || (!at_call && (!found || !truth));
}

static bool agree(const struct machine *machine, const struct sym_code_rule *found,
                  const struct sym_code_rule *truth, bool at_call)
{
    if (!same_place(found->return_offset, truth->return_offset, at_call) ||
        !same_place(found->fp_offset, truth->fp_offset, false))
        return false;
    if (found->cfa_register == truth->cfa_register)
        return found->cfa_offset == truth->cfa_offset;
    /* The one that counts from the frame pointer must find it where it points. */
    const struct sym_code_rule *by_fp = found->cfa_register == machine->fp ? found : truth;
    return by_fp->cfa_offset == -(found->fp_offset ? found : truth)->fp_offset;
}

static void ask(struct check *check, const struct sym_code *function, uint64_t pc, bool returned_to)
{
    struct sym_code_rule truth, found;
    if (check->seen[returned_to]++ % check->stride || !truth_at(check, pc - returned_to, &truth))
        return;
    uint64_t offset = pc - check->text.address, start = offset - SYM_MIN(offset, REACH);
    struct sym_code around = check->text;
    around.bytes = (const uint8_t *)around.bytes + start;
    around.address += start;
    around.length = SYM_MIN(offset + REACH, around.length) - start;

    for (unsigned unbounded = !function->entry; unbounded < 2; unbounded++) {
        struct sym_code code = unbounded ? around : *function;
        code.returned_to = returned_to;
        unsigned question = 2 * unbounded + returned_to;
        enum verdict verdict = UNTOLD;
        if (!analyze_code(&code, pc, &found))
            verdict = agree(check->machine, &found, &truth, returned_to) ? RIGHT : WRONG;
        check->counts[question][verdict]++;
        if (verdict == WRONG)
            printf("wrong %s %" PRIx64 ": r%u%+d %d %d, not r%u%+d %d %d\n", questions[question],
                   pc, found.cfa_register, found.cfa_offset, found.return_offset, found.fp_offset,
                   truth.cfa_register, truth.cfa_offset, truth.return_offset, truth.fp_offset);
    }
}

static void check_function(struct check *check, uint64_t start, uint64_t end)
{
    uint64_t offset = start - check->text.address;
    struct sym_code_rule first;
    if (offset >= check->text.length || end - start > check->text.length - offset ||
        !truth_at(check, start, &first))
        return;
    struct sym_code function = check->text;
    function.bytes = (const uint8_t *)function.bytes + offset;
    function.address = start;
    function.length = end - start;
    bool is_entry =
        first.cfa_register == check->machine->sp && first.cfa_offset == check->machine->call_push;
    function.entry = is_entry ? start : 0;

    struct decoder decoder;
    if (decoder_init(&decoder, &function))
        exit(1);
    const struct instruction *instruction;
    for (uint64_t pc = start; (instruction = decoder_at(&decoder, pc)); pc += instruction->length) {
        if (!instruction->padding)
            ask(check, &function, pc, false);
        if (instruction->flow == FLOW_CALL)
            ask(check, &function, pc + instruction->length, true);
    }
    decoder_deinit(&decoder);
}

int main(int argc, char **argv)
{
    sym_context *context;
    struct check check = {.stride = argc == 3 ? strtoul(argv[2], NULL, 10) : 0};
    struct sym_object_options options = {.size = sizeof options, .path = argv[1]};
    uint32_t object;
    struct sym_symbol text;
    if (!check.stride || sym_context_create(NULL, &context) ||
        sym_object_open(context, &options, &object))
        return 1;
    check.module = module_by_id(&context->objects, object);
    check.machine = machine_of(module_info(check.module)->arch);
    void *bytes = module_find_section(check.module, ".text", &text) ? NULL : malloc(text.length);
    if (!bytes)
        return 1;
    check.text =
        (struct sym_code){.size = sizeof check.text,
                          .bytes = bytes,
                          .length = module_read(check.module, text.address, bytes, text.length),
                          .address = text.address,
                          .arch = check.machine->arch};

    char line[64], *rest;
    while (fgets(line, sizeof line, stdin)) {
        uint64_t start = strtoull(line, &rest, 16);
        check_function(&check, start, strtoull(rest, NULL, 16));
    }
    for (size_t i = 0; i < SYM_COUNT(questions); i++)
        printf("counts %s %lu %lu %lu\n", questions[i], check.counts[i][RIGHT],
               check.counts[i][UNTOLD], check.counts[i][WRONG]);
    free(bytes);
    sym_context_destroy(context);
    return 0;
}
