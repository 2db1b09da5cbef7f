// Works in a fiber of Boost.Context, or on a stack that is laid out as another library does it.
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <cstring>

static volatile bool running = true;

extern "C" __attribute__((noinline)) void works()
{
    puts("READY");
    fflush(stdout);
    while (running)
        continue;
}

#define ENTRY(name)                                                                                \
    extern "C" __attribute__((noinline)) void name()                                               \
    {                                                                                              \
        works();                                                                                   \
        puts(#name);                                                                               \
    }

ENTRY(fiber_entry)
ENTRY(_mco_main)
ENTRY(task)
ENTRY(aco_funcp_protector_asm)

static void enter(void (*function)(), unsigned long return_address)
{
    alignas(16) static unsigned long stack[8192];
    stack[8191] = return_address;
    __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(&stack[8191]), "r"(function) : "memory");
}

int main(int, char **argv)
{
    if (!strcmp(argv[1], "ruby"))
        enter(fiber_entry, 0);
    if (!strcmp(argv[1], "minicoro"))
        enter(_mco_main, 0xdeaddeaddeaddead);
    if (!strcmp(argv[1], "libaco"))
        enter(task, (unsigned long)aco_funcp_protector_asm);
    if (!strcmp(argv[1], "unknown"))
        enter(task, 0);
    boost::context::fiber{[](boost::context::fiber &&caller) {
        works();
        return std::move(caller);
    }}.resume();
}
