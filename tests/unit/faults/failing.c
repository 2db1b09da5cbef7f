#include "failing.h"

#include <libsym/sym.h>

#include <errno.h>
#include <execinfo.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_CALLERS 12
#define SITE_CALLERS 6
#define MAX_ALLOCATIONS (1 << 16)

static struct {
    size_t number, count;
    bool lasting, counting, failed;
    void *callers[MAX_CALLERS];
    int caller_count;
    uint64_t sites[MAX_ALLOCATIONS]; /* a digest of each allocation's callers */
} plan;

void failing_plan(size_t number, bool lasting)
{
    plan.number = number;
    plan.lasting = lasting;
    plan.count = 0;
}

void failing_enter(void)
{
    plan.counting = true;
    plan.failed = false;
}

bool failing_leave(void)
{
    plan.counting = false;
    return plan.failed;
}

size_t failing_count(void)
{
    return plan.count;
}

size_t failing_repeats(size_t number)
{
    size_t repeats = 0;
    for (size_t i = 1; number < MAX_ALLOCATIONS && i < number; i++)
        repeats += plan.sites[i] == plan.sites[number];
    return repeats;
}

static void note_site(void)
{
    void *callers[SITE_CALLERS];
    uint64_t digest = 0;
    for (int i = backtrace(callers, SITE_CALLERS); i-- > 0;)
        digest = digest * 0x100000001b3U + (uintptr_t)callers[i];
    plan.sites[plan.count] = digest;
}

static bool may_allocate(void)
{
    if (!plan.counting)
        return true;
    if (++plan.count == plan.number)
        plan.caller_count = backtrace(plan.callers, MAX_CALLERS);
    else if (!plan.number && plan.count < MAX_ALLOCATIONS)
        note_site();
    if (plan.count != plan.number && !(plan.lasting && plan.failed))
        return true;
    plan.failed = true;
    errno = ENOMEM;
    return false;
}

#define WRAP(type, name, failure, parameters, arguments)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return may_allocate() ? __real_##name arguments : (failure);                               \
    }

// clang-format off
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *block, size_t size), (block, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(int, posix_memalign, ENOMEM, (void **block, size_t alignment, size_t size),
     (block, alignment, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t length), (text, length))
WRAP(void *, mmap64, MAP_FAILED, (void *at, size_t size, int access, int flags, int fd, off_t offset),
     (at, size, access, flags, fd, offset))
WRAP(int, mprotect, -1, (void *at, size_t size, int access), (at, size, access))
// clang-format on

void failing_print_callers(void)
{
    uint64_t chain[MAX_CALLERS];
    for (int i = 0; i < plan.caller_count; i++)
        chain[i] = (uintptr_t)plan.callers[i];
    struct sym_context_options bare = {.size = sizeof bare, .flags = SYM_CONTEXT_NO_PLUGINS};
    struct sym_process_options self = {.size = sizeof self, .pid = getpid()};
    struct sym_sample sample = {
        .size = sizeof sample, .user_chain = chain, .user_count = (size_t)plan.caller_count};
    sym_context *context = NULL;
    sym_process *process = NULL;
    sym_stack *stack = NULL;
    if (!sym_context_create(&bare, &context) && !sym_process_create(context, &self, &process) &&
        !sym_stack_create(&stack) && !sym_unwind(process, &sample, stack)) {
        size_t count;
        const struct sym_location *locations = sym_stack_locations(stack, &count);
        sym_resolve(context, locations, count, stack);
        for (size_t i = 0; i < sym_stack_frame_count(stack); i++) {
            const struct sym_frame *frame = sym_stack_frame(stack, i);
            fprintf(stderr, " < %s:%u", frame->function ? frame->function : "?", frame->line);
        }
        fputc('\n', stderr);
    }
    sym_stack_destroy(stack);
    sym_process_destroy(process);
    sym_context_destroy(context);
}
