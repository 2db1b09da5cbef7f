/* One of each shape of frame, for a debugger to step through from begin() to finish().
 *
 *     steps [FILE]    first copies its mappings to FILE, since an emulator's debugger can't see
 * them
 */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))

char signal_stack[1 << 15];
volatile int sink, three = 3;

FUNCTION void begin(void)
{
    sink++;
}

FUNCTION _Noreturn void finish(void)
{
    _exit(0);
}

FUNCTION int leaf(int x)
{
    return x + sink;
}

FUNCTION int touch(volatile char *bytes)
{
    *bytes = 1;
    return leaf(*bytes) + 1;
}

FUNCTION int keeps_registers(int a, int b, int c, int d, int e)
{
    if (a == 0)
        return 0;
    int first = leaf(a), second = leaf(b);
    return first * a + second * b + leaf(c) * d + leaf(e) * c;
}

FUNCTION int eight_arguments(int a, int b, int c, int d, int e, int f, int g, int h)
{
    return leaf(a + b + c + d) + e + f + g + h;
}

FUNCTION int pushes_arguments(int x)
{
    return eight_arguments(x, sink, sink, sink, sink, sink, sink, sink) + 1;
}

FUNCTION int tail_calls(int x)
{
    return keeps_registers(leaf(x) + 1, x, sink, sink, sink);
}

FUNCTION int large_frame(void)
{
    char bytes[5000];
    return touch(bytes) + 1;
}

FUNCTION int sized_at_run_time(int size)
{
    return touch(alloca(size * 16)) + keeps_registers(size, size, size, size, size);
}

FUNCTION int realigned(int size)
{
    _Alignas(64) char bytes[64];
    return touch(bytes) + touch(alloca(size * 16)) + pushes_arguments(size);
}

FUNCTION int switches(int x)
{
    switch (x) {
    case 0:
        return leaf(1) + 1;
    case 1:
        return leaf(2) * 3;
    case 2:
        return large_frame() - 2;
    case 3:
        return tail_calls(x) ^ 4;
    case 4:
        return leaf(x) >> 1;
    default:
        return 0;
    }
}

FUNCTION int recurses(int depth)
{
    int result = depth ? recurses(depth - 1) : switches(three);
    sink = 0;
    return result;
}

FUNCTION int compare(const void *left, const void *right)
{
    return leaf(*(const int *)left) - *(const int *)right;
}

FUNCTION void handler(int number)
{
    sink = leaf(number);
}

FUNCTION void uses_library(void)
{
    int numbers[] = {three, 1};
    struct timespec resolution;
    qsort(numbers, 2, sizeof *numbers, compare);
    /* In the vDSO. Reading the clock would retry for ever under a debugger. */
    clock_getres(CLOCK_MONOTONIC, &resolution);
    kill(getpid(), SIGUSR1);
    kill(getpid(), SIGUSR2);
    sink = 0;
}

FUNCTION void uses_vfork(void)
{
#ifdef __x86_64__          /* qemu's debugger stub does not survive it */
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): under test */
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
#endif
    sink = 0;
}

FUNCTION _Noreturn void ends_in_call(void)
{
    sink = leaf(1);
    finish();
}

static void copy_maps(const char *path)
{
    FILE *from = fopen("/proc/self/maps", "r"), *to = fopen(path, "w");
    if (!from || !to)
        _exit(1);
    for (int c; (c = getc(from)) != EOF;)
        putc(c, to);
    fclose(from);
    fclose(to);
}

/* The dynamic linker calls this before the program starts. */
FUNCTION void early(void)
{
    sink = 0;
}

__attribute__((section(".preinit_array"), used)) static void (*const run_early)(void) = early;

int main(int argc, char **argv)
{
    stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    /* Binding a name takes many steps, so all but one are bound beforehand. */
    uses_library();
    uses_vfork();
    if (argc > 1)
        copy_maps(argv[1]);

    begin();
    sink = keeps_registers(three - 3, 0, 0, 0, 0) + recurses(2) + large_frame();
    sink = sized_at_run_time(three) + realigned(three);
    uses_library();
    uses_vfork();
    sink = getppid();
    ends_in_call();
}
