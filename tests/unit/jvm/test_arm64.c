/* The frame at each instruction of methods as HotSpot compiles them for arm64. */
#include "jvm.h"
#include "unit.h"

#define START 0x10000
#define MARGIN 16 /* words of zeros on each side */

/* An instruction, and the frame before it runs: its height, and whether the return address is in it
 * or still in the link register. */
struct row {
    uint32_t word;
    int32_t height;
    bool saved;
    enum method_part part;
};

static uint32_t memory[128];

static int read_memory(sym_process *process, uint64_t address, void *buffer, size_t length,
                       int mode)
{
    (void)process, (void)mode;
    uint64_t offset = address - (START - 4 * MARGIN);
    if (offset > sizeof memory || length > sizeof memory - offset)
        return SYM_EFAULT;
    memcpy(buffer, (const char *)memory + offset, length);
    return 0;
}

static void check(const struct row *rows, size_t count, uint64_t frame_size, size_t first_stub)
{
    static const struct sym_host host = {.size = sizeof host, .read = read_memory};
    static struct jvm jvm = {.target.host = &host};
    const struct blob blob = {.kind = BLOB_COMPILED,
                              .frame_size = frame_size,
                              .code = START,
                              .entry = START,
                              .stubs = START + 4 * first_stub,
                              .code_end = START + 4 * count};
    memset(memory, 0, sizeof memory);
    for (size_t i = 0; i < count; i++)
        memory[MARGIN + i] = rows[i].word;
    for (size_t i = 0; i < count; i++) {
        struct sym_code_rule rule;
        enum method_part part = arm64_shape_in_method(&jvm, &blob, START + 4 * i, &rule);
        if (part != rows[i].part || rule.cfa_register != SYM_RULE_SP ||
            rule.cfa_offset != rows[i].height || rule.return_offset != (rows[i].saved ? -8 : 0))
            fail_msg("instruction %zu: part %d, height %d, return address at %d", i, part,
                     rule.cfa_offset, rule.return_offset);
    }
}

TEST(a_small_frame_with_its_stubs)
{
    static const struct row rows[] = {
        {0x14000100, 0, false, PART_PROLOGUE},  /* b: the VM has retired the method */
        {0xd14053e9, 0, false, PART_PROLOGUE},  /* sub x9, sp, #0x14000 */
        {0xf900013f, 0, false, PART_PROLOGUE},  /* str xzr, [x9] */
        {0xd100c3ff, 0, false, PART_PROLOGUE},  /* sub sp, sp, #48 */
        {0xa9027bfd, 48, false, PART_PROLOGUE}, /* stp x29, x30, [sp, #32] */
        {0x94000010, 48, true, PART_BODY},      /* bl */
        {0xa9407bfd, 48, true, PART_BODY},      /* ldp x29, x30, [sp]: two spilled values */
        {0x8b1e03a0, 48, true, PART_BODY},      /* add x0, x29, x30 */
        {0xa9427bfd, 48, true, PART_EPILOGUE},  /* ldp x29, x30, [sp, #32] */
        {0x9100c3ff, 48, false, PART_EPILOGUE}, /* add sp, sp, #48 */
        {0xf941a388, 0, false, PART_EPILOGUE},  /* ldr x8, [x28, #832] */
        {0xeb2863ff, 0, false, PART_EPILOGUE},  /* cmp sp, x8 */
        {0x54000088, 0, false, PART_EPILOGUE},  /* b.hi */
        {0xd65f03c0, 0, false, PART_EPILOGUE},  /* ret */
        {0x2a1f03e0, 48, true, PART_BODY},      /* mov w0, wzr */
        {0x17fffff9, 48, true, PART_BODY},      /* b */
        {0x10ffff48, 0, false, PART_EPILOGUE},  /* adr x8 */
        {0xf901af88, 0, false, PART_EPILOGUE},  /* str x8, [x28, #856] */
        {0x14000200, 0, false, PART_EPILOGUE},  /* b */
        {0xd5033fdf, 0, false, PART_CALL_STUB}, /* isb */
        {0xd280000c, 0, false, PART_CALL_STUB}, /* mov x12, #0 */
        {0xd2800008, 0, false, PART_CALL_STUB}, /* mov x8, #0 */
        {0xd61f0100, 0, false, PART_CALL_STUB}, /* br x8 */
        {0x58000048, 0, false, PART_CALL_STUB}, /* ldr x8, target */
        {0xd61f0100, 0, false, PART_CALL_STUB}, /* br x8 */
        {0x14000300, 48, true, PART_BODY},      /* b: the handler of exceptions */
    };
    check(rows, SYM_COUNT(rows), 48, 19);
}

TEST(a_large_frame)
{
    static const struct row rows[] = {
        {0xa9bf7bfd, 0, false, PART_PROLOGUE}, /* stp x29, x30, [sp, #-16]! */
        {0xd11003ff, 16, true, PART_PROLOGUE}, /* sub sp, sp, #1024 */
        {0x94000010, 1040, true, PART_BODY},   /* bl */
        {0x911003ff, 1040, true, PART_BODY},   /* add sp, sp, #1024 */
        {0xa8c17bfd, 16, true, PART_EPILOGUE}, /* ldp x29, x30, [sp], #16 */
        {0xd65f03c0, 0, false, PART_EPILOGUE}, /* ret */
    };
    check(rows, SYM_COUNT(rows), 1040, SYM_COUNT(rows));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_frame_with_its_stubs),
        cmocka_unit_test(a_large_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
