/* Compiled to an object file, as a kernel module is. Its code lies in three sections, each of which
 * begins at zero. */
void report(int number);

static inline __attribute__((always_inline)) void helper(int number)
{
    report(number + 1); /* line of helper */
}

int first(int number)
{
    report(number); /* line of first */
    return 1;
}

int second(int number)
{
    helper(number); /* line of second */
    return 2;
}

__attribute__((section(".init.text"))) int start(void)
{
    report(3); /* line of start */
    return 3;
}

__attribute__((section(".exit.text"))) int stop(void)
{
    report(4); /* line of stop */
    return 4;
}
