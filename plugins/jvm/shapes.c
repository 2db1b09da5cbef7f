#include "shapes.h"

#include "jvm.h"

#define MAX_ANALYSED (1U << 17) /* on each side of the pc */

struct sym_code_rule shape_of_height(uint64_t bytes)
{
    return (struct sym_code_rule){bytes ? SYM_RULE_SP : 0, (int32_t)bytes, -8,
                                  bytes >= 16 ? -16 : 0};
}

struct sym_code_rule shape_of_frame_pointer(void)
{
    return (struct sym_code_rule){SYM_RULE_FP, 16, -8, -16};
}

struct sym_code_rule shape_by_analysis(struct jvm *jvm, uint64_t begin, uint64_t end,
                                       uint64_t entry, uint64_t pc, bool exact)
{
    struct sym_code_rule rule = {0};
    if (pc < begin || pc > end || begin == end)
        return rule;
    begin = pc - SYM_MIN(pc - begin, MAX_ANALYSED);
    end = pc + SYM_MIN(end - pc, MAX_ANALYSED);
    struct sym_reader reader = jvm_reader(jvm);
    void *bytes = malloc(end - begin);
    struct sym_code code = {sizeof code,        bytes, end - begin, begin, entry,
                            jvm->machine->arch, !exact};
    int error = bytes ? SYM_EFAULT : SYM_ENOMEM;
    if (bytes && sym_read_bytes(&reader, begin, bytes, code.length))
        error = jvm->target.host->analyze_code(&code, pc, &rule);
    free(bytes);
    if (error == SYM_ENOMEM)
        jvm->error = error;
    return error ? (struct sym_code_rule){0} : rule;
}
