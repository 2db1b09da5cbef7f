/* Unwinds this program's own stack, through code that it generates and a plugin that it holds. */
#include "host/walk.h"
#include "unit.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define MARK 0x1234567

extern void *__libc_stack_end;

static size_t allocations;

#define COUNT_ALLOCATIONS(name, parameters, arguments)                                             \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        allocations++;                                                                             \
        return __real_##name arguments;                                                            \
    }

COUNT_ALLOCATIONS(malloc, (size_t size), (size))
COUNT_ALLOCATIONS(calloc, (size_t count, size_t size), (count, size))
COUNT_ALLOCATIONS(realloc, (void *old, size_t size), (old, size))
COUNT_ALLOCATIONS(aligned_alloc, (size_t alignment, size_t size), (alignment, size))

/* push %rbx; mov $MARK, %ebx; call *%rdi; pop %rbx; ret */
static const char stub[] = "\x53\xbb\x67\x45\x23\x01\xff\xd7\x5b\xc3";

enum behaviour { IGNORES, STEPS, STANDS_STILL, INTERPRETS };

static struct {
    const struct sym_host *host;
    sym_context *context;
    sym_process *process;
    sym_stack *stack;
    char *code;
    enum behaviour behaviour;
    uint64_t recovered;
    size_t cold_allocations, warm_allocations;
} test;

static int create(const struct sym_host *host, void **plugin)
{
    test.host = host;
    *plugin = &test;
    return 0;
}

static int probe(void *plugin, uint32_t object)
{
    (void)plugin;
    return !test.host->find_symbol(test.context, object, "__wrap_aligned_alloc",
                                   &(struct sym_symbol){0});
}

static int attach(void *plugin, sym_process *process, const struct sym_mapped_module *module,
                  void **runtime)
{
    (void)process;
    (void)module;
    *runtime = plugin;
    return 0;
}

static int step(void *runtime, sym_walk *walk, struct sym_step *frame)
{
    (void)runtime;
    if (test.behaviour != STEPS && test.behaviour != STANDS_STILL)
        return SYM_STEP_NOT_MINE;
    struct sym_registers *registers = &frame->registers;
    test.host->emit(walk, sym_location_line(0, MARK, 0), 0);
    if (test.behaviour == STANDS_STILL)
        return SYM_STEP_CALLER;

    test.host->recover_registers(walk, registers);
    test.recovered = sym_register_known(registers, SYM_X86_RBX) ? registers->value[SYM_X86_RBX] : 0;
    uint64_t saved[2];
    if (test.host->read(test.process, registers->value[SYM_X86_RSP], saved, sizeof saved,
                        SYM_READ_CAPTURED))
        return SYM_EFAULT;
    registers->value[SYM_X86_RBX] = saved[0];
    registers->value[SYM_REGISTER_PC] = saved[1];
    registers->value[SYM_X86_RSP] += sizeof saved;
    return SYM_STEP_CALLER;
}

/* Runs one frame inside the stub, which it marks as machinery. */
static int interpret(void *runtime, sym_walk *walk)
{
    (void)runtime;
    size_t count;
    struct sym_native_frame *frames = test.host->native_frames(walk, &count);
    for (size_t i = 0; test.behaviour == INTERPRETS && i < count; i++) {
        if (frames[i].pc - (uintptr_t)test.code < sizeof stub) {
            frames[i].location.flags |= SYM_FRAME_INTERNAL;
            test.host->emit(walk, sym_location_line(0, MARK, 0), frames[i].cfa - 1);
        }
    }
    return 0;
}

static int set_up(void **state)
{
    (void)state;
    static const struct sym_plugin plugin = {.size = sizeof plugin,
                                             .abi = SYM_PLUGIN_ABI,
                                             .name = "test",
                                             .create = create,
                                             .probe = probe,
                                             .attach = attach,
                                             .step = step,
                                             .walk = interpret};
    test.code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (test.code == MAP_FAILED)
        return 1;
    memcpy(test.code, stub, sizeof stub);
    struct sym_context_options settings = {.size = sizeof settings,
                                           .flags = SYM_CONTEXT_NO_PLUGINS};
    struct sym_process_options options = {.size = sizeof options, .pid = getpid()};
    return sym_context_create(&settings, &test.context) ||
           sym_context_add_plugin(test.context, &plugin) ||
           sym_process_create(test.context, &options, &test.process) ||
           sym_stack_create(&test.stack);
}

static int tear_down(void **state)
{
    (void)state;
    sym_stack_destroy(test.stack);
    sym_process_destroy(test.process);
    sym_context_destroy(test.context);
    return munmap(test.code, 4096);
}

/* Unwinds twice, and requires the warm answer to equal the cold one. */
__attribute__((noinline)) static void unwind_here(void)
{
    static ucontext_t here;
    getcontext(&here);
    const greg_t *saved = here.uc_mcontext.gregs;
    struct sym_window window = {saved[REG_RSP], (uintptr_t)__libc_stack_end - saved[REG_RSP],
                                (const void *)saved[REG_RSP]};
    struct sym_sample sample = {.size = sizeof sample, .windows = &window, .window_count = 1};
    sym_register_set(&sample.registers, SYM_REGISTER_PC, saved[REG_RIP]);
    sym_register_set(&sample.registers, SYM_X86_RSP, saved[REG_RSP]);
    sym_register_set(&sample.registers, SYM_X86_RBP, saved[REG_RBP]);
    sym_register_set(&sample.registers, SYM_X86_RBX, saved[REG_RBX]);

    allocations = 0;
    assert_int_equal(sym_unwind(test.process, &sample, test.stack), 0);
    test.cold_allocations = allocations;
    size_t count = test.stack->locations.count, size = count * sizeof(struct sym_location);
    void *cold = memcpy(test_malloc(size), test.stack->locations.items, size);
    allocations = 0;
    assert_int_equal(sym_unwind(test.process, &sample, test.stack), 0);
    test.warm_allocations = allocations;
    assert_int_equal(test.stack->locations.count, count);
    assert_memory_equal(test.stack->locations.items, cold, size);
    test_free(cold);
}

__attribute__((noinline)) static void unwind_below(unsigned depth)
{
    if (depth)
        unwind_below(depth - 1);
    else
        unwind_here();
    __asm__ volatile("xor %%ebx, %%ebx" ::: "rbx");
}

static void unwind_two_below(void)
{
    unwind_below(0);
    __asm__ volatile("");
}

/* Returns the locations from the stub's on. */
static const struct sym_location *unwind_through_stub(enum behaviour behaviour)
{
    test.behaviour = behaviour;
    ((void (*)(void (*)(void)))test.code)(unwind_two_below);
    assert_true(test.stack->locations.count >= 5);
    return test.stack->locations.items + 3;
}

static uint32_t gap(void)
{
    struct sym_location last = test.stack->locations.items[test.stack->locations.count - 1];
    return last.flags & SYM_LOCATION_GAP ? (uint32_t)last.value : SYM_REASON_NONE;
}

TEST(the_warm_path_allocates_nothing)
{
    unwind_below(200);
    assert_true(test.stack->locations.count > 200);
    assert_int_equal(gap(), SYM_REASON_NONE);
    assert_true(test.cold_allocations > 0);
    assert_int_equal(test.warm_allocations, 0);
}

TEST(a_stack_has_a_greatest_depth)
{
    unwind_below(MAX_FRAMES);
    assert_int_equal(test.stack->locations.count, MAX_FRAMES + 1);
    assert_int_equal(gap(), SYM_REASON_TOO_DEEP);
}

TEST(the_caller_of_unknown_code_is_a_guess)
{
    const struct sym_location *from_stub = unwind_through_stub(IGNORES);
    assert_int_equal(from_stub[0].value, (uintptr_t)test.code + 8);
    assert_int_equal(from_stub[0].flags & SYM_FRAME_GUESSED, 0);
    assert_int_equal(from_stub[1].flags & SYM_FRAME_GUESSED, SYM_FRAME_GUESSED);
    assert_int_equal(from_stub[2].flags & SYM_FRAME_GUESSED, 0);
    assert_int_equal(gap(), SYM_REASON_NONE);
}

TEST(a_plugin_gets_the_saved_registers)
{
    const struct sym_location *from_stub = unwind_through_stub(STEPS);
    assert_int_equal(test.recovered, MARK);
    assert_int_equal(from_stub[0].value, MARK);
    assert_int_equal(from_stub[1].flags & SYM_FRAME_GUESSED, 0);
    assert_int_equal(gap(), SYM_REASON_NONE);
}

TEST(a_plugin_must_make_progress)
{
    unwind_through_stub(STANDS_STILL);
    assert_int_equal(test.stack->locations.count, 5);
    assert_int_equal(gap(), SYM_REASON_BAD_FRAME);
}

TEST(an_interpreter_places_its_frames_and_marks_its_own)
{
    const struct sym_location *from_stub = unwind_through_stub(INTERPRETS);
    assert_int_equal(from_stub[0].value, MARK);
    assert_int_equal(from_stub[1].flags & SYM_FRAME_INTERNAL, SYM_FRAME_INTERNAL);
    assert_int_equal(gap(), SYM_REASON_NONE);
}

TEST(a_sample_may_lack_registers)
{
    uint64_t chain[] = {(uintptr_t)set_up, (uintptr_t)tear_down + 1};
    struct sym_sample sample = {.size = sizeof sample, .kernel_chain = chain, .kernel_count = 1};
    assert_int_equal(sym_unwind(test.process, &sample, test.stack), 0);
    assert_int_equal(test.stack->locations.count, 1);

    sym_register_set(&sample.registers, SYM_REGISTER_PC, 0x1000);
    assert_int_equal(sym_unwind(test.process, &sample, test.stack), 0);
    assert_int_equal(gap(), SYM_REASON_MISSING_REGISTER);
    sym_register_set(&sample.registers, SYM_X86_RSP, 0x2000);
    assert_int_equal(sym_unwind(test.process, &sample, test.stack), 0);
    assert_int_equal(gap(), SYM_REASON_NO_MAPPING);

    sample.user_chain = chain;
    sample.user_count = 2;
    assert_int_equal(sym_unwind(test.process, &sample, test.stack), 0);
    assert_int_equal(test.stack->locations.count, 5);
    assert_int_equal(gap(), SYM_REASON_INCOMPLETE_CHAIN);
    assert_int_equal(test.stack->locations.items[1].flags, 0);
    assert_int_equal(test.stack->locations.items[2].value, SYM_REASON_NO_INTERPRETER_FRAMES);
    assert_int_equal(test.stack->locations.items[3].flags, SYM_LOCATION_RETURN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_warm_path_allocates_nothing),
        cmocka_unit_test(a_stack_has_a_greatest_depth),
        cmocka_unit_test(the_caller_of_unknown_code_is_a_guess),
        cmocka_unit_test(a_plugin_gets_the_saved_registers),
        cmocka_unit_test(a_plugin_must_make_progress),
        cmocka_unit_test(an_interpreter_places_its_frames_and_marks_its_own),
        cmocka_unit_test(a_sample_may_lack_registers),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
