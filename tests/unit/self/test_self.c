/* Captures and unwindings of the calling thread, on every kind of stack. */
#include "inside.h"

#include <errno.h>
#include <execinfo.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <libsym/record.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define SMALL_STACK (256 << 10)

static struct taken taken;
static size_t capacity = sizeof taken.record;
static int captured;
static sigjmp_buf escape;

static void on_signal(int signal, siginfo_t *info, void *ucontext)
{
    (void)info;
    captured = sym_capture_signal(self, ucontext, taken.record, capacity, &taken.length);
    if (signal == SIGSEGV)
        siglongjmp(escape, 1);
}

static void handle(int signal, int flags, struct sigaction *old)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | flags};
    assert_int_equal(sigaction(signal, &action, old), 0);
}

/* Takes the stack in both ways. */
FRAME void leaf(void)
{
    handle(SIGPROF, 0, NULL);
    raise(SIGPROF);
    assert_int_equal(captured, 0);
    assert_int_equal(sym_unwind_here(self, stack), 0);
    STAY();
}

FRAME void *middle(void *unused)
{
    leaf();
    STAY();
    return unused;
}

FRAME void deep(int levels)
{
    volatile char room[1000];
    room[0] = 0;
    if (levels)
        deep(levels - 1 + room[0]);
    else
        middle(NULL);
    STAY();
}

static void assert_both_hold(const char *part)
{
    const char *here = names_of_stack();
    assert_true(sym_starts_with(here, "leaf;"));
    assert_whole_with(here, part);
    assert_whole_with(names_of_record(&taken), part);
}

TEST(the_main_thread)
{
    middle(NULL);
    assert_both_hold("leaf;middle;the_main_thread;");
    const struct sym_record *record = (const void *)taken.record;
    assert_int_equal(record->pid, getpid());
    assert_int_equal(record->tid, getpid());
}

TEST(the_callers_are_those_of_backtrace)
{
    void *theirs[64];
    sym_stack *one;
    size_t count, depth = (size_t)backtrace(theirs, SYM_COUNT(theirs));
    assert_int_equal(sym_unwind_here(self, stack), 0);
    assert_int_equal(sym_stack_create(&one), 0);
    const struct sym_location *ours = sym_stack_locations(stack, &count);
    assert_in_range(depth - count, 0, 1); /* a sanitizer wraps backtrace() */
    for (size_t i = 1, found; i < count; i++) {
        struct sym_address address = {sizeof address, (uintptr_t)theirs[depth - count + i],
                                      .kind = SYM_ADDRESS_RETURN};
        assert_int_equal(sym_locate(context, self, &address, one), 0);
        assert_memory_equal(sym_stack_locations(one, &found), &ours[i], sizeof *ours);
    }
    sym_stack_destroy(one);
}

TEST(another_thread)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, middle, NULL) || pthread_join(thread, NULL), 0);
    assert_both_hold("leaf;middle;");
}

TEST(a_capture_with_no_signal)
{
    assert_int_equal(sym_capture_signal(self, NULL, taken.record, capacity, &taken.length), 0);
    assert_whole_with(names_of_record(&taken), "sym_capture_signal;a_capture_with_no_signal;");
}

/* A stack with an unreadable page on each side. */
static stack_t fenced_stack(void)
{
    size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, SMALL_STACK + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(memory + page, SMALL_STACK, PROT_READ | PROT_WRITE), 0);
    return (stack_t){.ss_sp = memory + page, .ss_size = SMALL_STACK};
}

FRAME void outer_handler(int signal)
{
    (void)signal;
    middle(NULL);
    STAY();
}

TEST(a_signal_stack_leads_back_to_the_threads)
{
    stack_t alternate = fenced_stack(), old;
    struct sigaction action = {.sa_handler = outer_handler, .sa_flags = SA_ONSTACK};
    assert_int_equal(sigaltstack(&alternate, &old) || sigaction(SIGUSR1, &action, NULL), 0);
    raise(SIGUSR1);
    sigaltstack(&old, NULL);
    assert_both_hold("a_signal_stack_leads_back_to_the_threads;");
}

FRAME void *overflow(void *unused)
{
    volatile char room[500];
    room[0] = 1;
    if (room[0])
        overflow(unused);
    STAY();
    return unused;
}

FRAME void *crash(void *unused)
{
    stack_t alternate = fenced_stack(), old;
    sigaltstack(&alternate, &old);
    if (!sigsetjmp(escape, 1))
        overflow(unused);
    sigaltstack(&old, NULL);
    return unused;
}

TEST(a_crash_handler_after_a_stack_overflow)
{
    struct sigaction old;
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, SMALL_STACK * 3 / 4);
    handle(SIGSEGV, SA_ONSTACK, &old);
    assert_int_equal(pthread_create(&thread, &small, crash, NULL) || pthread_join(thread, NULL), 0);
    sigaction(SIGSEGV, &old, NULL);
    pthread_attr_destroy(&small);
    assert_whole_with(names_of_record(&taken), "overflow;overflow;crash;");
}

TEST(what_does_not_fit_is_a_gap)
{
    for (capacity = 4096; capacity < 64 << 10; capacity = capacity * 3 + 1) {
        memset((char *)taken.record + capacity, 0x5a, 64);
        deep(100);
        assert_in_range(taken.length, sizeof(struct sym_record), capacity);
        for (size_t i = 0; i < 64; i++)
            assert_int_equal(((char *)taken.record)[capacity + i], 0x5a);
        assert_whole_with(names_of_stack(), "deep;what_does_not_fit_is_a_gap;");
        assert_true(sym_ends_with(names_of_record(&taken), ";[stack-copy-exhausted];"));
    }
    capacity = sizeof taken.record;
    deep(100);
    assert_both_hold("deep;what_does_not_fit_is_a_gap;");
}

TEST(wild_registers_neither_fault_nor_change_errno)
{
    const uint64_t fenced = (uintptr_t)fenced_stack().ss_sp;
    const uint64_t wild[] = {0,          8,         4096,       fenced - 8, fenced + SMALL_STACK,
                             UINT64_MAX, INT64_MAX, 1ULL << 47, -4096ULL};
    for (size_t i = 0; i < SYM_COUNT(wild); i++) {
        static ucontext_t ucontext;
        for (size_t at = 0; at < (SYM_REGISTER_COUNT + 1) * sizeof *wild; at += sizeof *wild)
            memcpy((char *)&ucontext + offsetof(ucontext_t, uc_mcontext) + at, &wild[i],
                   sizeof *wild);
        errno = EDOM;
        assert_int_equal(sym_capture_signal(self, &ucontext, taken.record, capacity, &taken.length),
                         0);
        assert_int_equal(errno, EDOM);
        assert_true(sym_ends_with(names_of_record(&taken), "];"));
    }
}

TEST(bad_arguments)
{
    sym_process *other;
    struct sym_process_options options = {sizeof options, getpid()};
    char *bytes = (char *)taken.record;
    assert_int_equal(sym_process_create(context, &options, &other), 0);
    assert_int_equal(sym_unwind_here(other, stack), SYM_EINVAL);
    assert_int_equal(sym_capture_signal(other, NULL, bytes, 4096, &taken.length), SYM_EINVAL);
    assert_int_equal(sym_capture_signal(self, NULL, bytes + 4, 4096, &taken.length), SYM_EINVAL);
    assert_int_equal(sym_capture_signal(self, NULL, bytes, 4095, &taken.length), SYM_ELIMIT);
    assert_int_equal(taken.length, 0);
    sym_process_destroy(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_main_thread),
        cmocka_unit_test(the_callers_are_those_of_backtrace),
        cmocka_unit_test(another_thread),
        cmocka_unit_test(a_capture_with_no_signal),
        cmocka_unit_test(a_signal_stack_leads_back_to_the_threads),
        cmocka_unit_test(a_crash_handler_after_a_stack_overflow),
        cmocka_unit_test(what_does_not_fit_is_a_gap),
        cmocka_unit_test(wild_registers_neither_fault_nor_change_errno),
        cmocka_unit_test(bad_arguments),
    };
    return cmocka_run_group_tests(tests, open_self, close_self);
}
