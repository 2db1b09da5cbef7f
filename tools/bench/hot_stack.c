/* Unwinds one hot stack of 46 frames with libunwind, libdw and libsym in turn, checks that they
 * agree, and prints each one's best time in nanoseconds a frame. The last two read a copy.
 * A fourth time is that of sym_unwind_here(). */
#define UNW_LOCAL_ONLY
#include <elfutils/libdwfl.h>
#include <libsym/plugin.h>
#include <libsym/self.h>
#include <libunwind.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define MAX_DEPTH 64
#define ROUNDS 25

extern void *__libc_stack_end;

static struct sym_window window;
static struct sym_sample sample = {.size = sizeof sample, .windows = &window, .window_count = 1};
static void *by_libunwind[MAX_DEPTH];
static Dwarf_Addr by_libdw[MAX_DEPTH];
static size_t libdw_count;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "hot-stack: %s\n", what);
    exit(1);
}

static double now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static pid_t next_thread(Dwfl *dwfl, void *user, void **thread)
{
    (void)user;
    bool first = !*thread;
    *thread = dwfl;
    return first ? getpid() : 0;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *user)
{
    (void)dwfl;
    (void)user;
    if (address - window.address > window.length - sizeof *word)
        return false;
    memcpy(word, (const char *)window.bytes + (address - window.address), sizeof *word);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *user)
{
    (void)user;
    const uint64_t *values = sample.registers.value;
    return dwfl_thread_state_registers(thread, 0, 16, values) &&
           dwfl_thread_state_registers(thread, 16, 1, &values[SYM_REGISTER_PC]);
}

static int note_frame(Dwfl_Frame *frame, void *user)
{
    (void)user;
    return libdw_count < MAX_DEPTH && dwfl_frame_pc(frame, &by_libdw[libdw_count++], NULL)
               ? DWARF_CB_OK
               : DWARF_CB_ABORT;
}

static Dwfl *open_libdw(void)
{
    static const Dwfl_Callbacks files = {dwfl_linux_proc_find_elf, dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    unsetenv("DEBUGINFOD_URLS");
    Dwfl *dwfl = dwfl_begin(&files);
    require(dwfl && !dwfl_linux_proc_report(dwfl, getpid()) && !dwfl_report_end(dwfl, NULL, NULL) &&
                dwfl_attach_state(dwfl, NULL, getpid(), &threads, NULL),
            "libdw can't read this process");
    return dwfl;
}

static void copy_stack(const greg_t *saved)
{
    static char copy[1 << 16];
    window =
        (struct sym_window){saved[REG_RSP], (uintptr_t)__libc_stack_end - saved[REG_RSP], copy};
    require(window.length <= sizeof copy, "the stack is too deep");
    memcpy(copy, (const void *)saved[REG_RSP], window.length);
    sym_register_set(&sample.registers, SYM_REGISTER_PC, saved[REG_RIP]);
    sym_register_set(&sample.registers, SYM_X86_RSP, saved[REG_RSP]);
    sym_register_set(&sample.registers, SYM_X86_RBP, saved[REG_RBP]);
}

#define KEEP_BEST(best, times, work)                                                               \
    do {                                                                                           \
        double started = now_ns();                                                                 \
        for (int i = 0; i < (times); i++)                                                          \
            (work);                                                                                \
        double each = (now_ns() - started) / (times);                                              \
        (best) = (best) && (best) < each ? (best) : each;                                          \
    } while (0)

__attribute__((noinline)) static int level0(void)
{
    static ucontext_t here;
    getcontext(&here);
    copy_stack(here.uc_mcontext.gregs);
    sym_context *context;
    sym_process *process;
    sym_stack *stack;
    struct sym_process_options options = {.size = sizeof options, .pid = getpid()};
    require(!sym_context_create(NULL, &context) &&
                !sym_process_create(context, &options, &process) && !sym_stack_create(&stack),
            "libsym can't read this process");
    sym_process *self;
    sym_stack *own;
    require(!sym_process_self(context, &self) && !sym_stack_create(&own), "no handle of itself");
    Dwfl *dwfl = open_libdw();

    double libunwind = 0, libdw = 0, libsym = 0, in_place = 0;
    size_t depth = 0, count;
    for (int round = 0; round < ROUNDS; round++) {
        KEEP_BEST(libunwind, 20000, depth = (size_t)unw_backtrace(by_libunwind, MAX_DEPTH));
        KEEP_BEST(libsym, 20000, sym_unwind(process, &sample, stack));
        KEEP_BEST(in_place, 20000, sym_unwind_here(self, own));
        KEEP_BEST(libdw, 500,
                  (libdw_count = 0, dwfl_getthread_frames(dwfl, getpid(), note_frame, NULL)));
    }

    /* Each was called from its own place in this function, and libsym counts from the module. */
    const struct sym_location *locations = sym_stack_locations(stack, &count);
    require(count == depth && libdw_count == depth, "the depths differ");
    for (size_t i = 1; i < depth; i++)
        require(by_libdw[i] == (uintptr_t)by_libunwind[i] &&
                    (by_libdw[i] - locations[i].value) % 4096 == 0,
                "the callers differ");
    const struct sym_location *own_locations = sym_stack_locations(own, &count);
    require(count == depth &&
                !memcmp(own_locations + 1, locations + 1, (depth - 1) * sizeof *locations),
            "sym_unwind_here() finds other callers");
    printf("%f %f %f %f\n", libsym / (double)depth, libunwind / (double)depth,
           libdw / (double)depth, in_place / (double)depth);
    sym_stack_destroy(own);
    sym_process_destroy(self);
    dwfl_end(dwfl);
    sym_stack_destroy(stack);
    sym_process_destroy(process);
    sym_context_destroy(context);
    return 0;
}

/* Forty-one functions, each with a frame of its own size. */
#define LEVEL(name, callee)                                                                        \
    __attribute__((noinline)) static int name(void)                                                \
    {                                                                                              \
        volatile char locals[8 + __COUNTER__ * 8] = {0};                                           \
        return callee() + locals[0];                                                               \
    }
#define TWO(name, callee) LEVEL(name##a, callee) LEVEL(name, name##a)
#define FOUR(name, callee) TWO(name##b, callee) TWO(name, name##b)
#define EIGHT(name, callee) FOUR(name##c, callee) FOUR(name, name##c)

EIGHT(level8, level0)
EIGHT(level16, level8)
EIGHT(level24, level16)
EIGHT(level32, level24)
EIGHT(level40, level32)
LEVEL(level41, level40)

int main(void)
{
    volatile int status = level41();
    return status;
}
