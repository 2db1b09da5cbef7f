// Pairs of functions with the same code, and functions that have two names.
volatile long sink;

#define SPINS(count)                                                                               \
    {                                                                                              \
        for (long i = 0; i < (count); i++)                                                         \
            sink = i;                                                                              \
    }
#define KEPT __attribute__((noinline, used))

extern "C" {
KEPT void never_runs() SPINS(11)
KEPT void really_runs() SPINS(11)
KEPT void alone() SPINS(222)
KEPT void __library_open() SPINS(3333)
void library_open() __attribute__((alias("__library_open")));
void open_weakly() __attribute__((weak, alias("__library_open")));
}

KEPT void overloaded(int) SPINS(44444)
KEPT void overloaded(long) SPINS(44444)

struct Box {
    Box();
};

KEPT Box::Box() SPINS(555555)

int main()
{
    never_runs();
    really_runs();
    alone();
    library_open();
    overloaded(1);
    overloaded(1L);
    Box();
}
