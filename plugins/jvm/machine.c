#include "jvm.h"

static const struct jvm_machine x86_64 = {
    .arch = SYM_ARCH_X86_64,
    .first_version = 8,
    .last_version = UINT32_MAX,
    .bytecode_register = SYM_X86_R13,
    .thrown_at_register = SYM_X86_RDX,
    .kept_by_routines = 1U << SYM_X86_R13,
    .no_frame = {SYM_RULE_SP, 8, -8, 0},
    .shape_in_method = x86_shape_in_method,
    .leave_adapter = x86_leave_adapter,
    .inspect_entry = x86_inspect_entry,
    .step_codelet = x86_step_codelet,
};

static const struct jvm_machine arm64 = {
    .arch = SYM_ARCH_ARM64,
    .first_version = 17,
    .last_version = 25,
    .extra_slots = 1,
    .bytecode_register = 22,
    .thrown_at_register = 3,
    /* The entry of Math.sin keeps its return address in x19, or later in x23. */
    .kept_by_routines = 1U << 19 | 1U << 22 | 1U << 23,
    .no_frame = {SYM_RULE_SP, 0, 0, 0},
    .shape_in_method = arm64_shape_in_method,
    .leave_adapter = arm64_leave_adapter,
    .inspect_entry = arm64_inspect_entry,
    .step_codelet = arm64_step_codelet,
};

const struct jvm_machine *jvm_machine_of(uint32_t arch)
{
    return arch == SYM_ARCH_X86_64 ? &x86_64 : arch == SYM_ARCH_ARM64 ? &arm64 : NULL;
}
