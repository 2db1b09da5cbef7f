/* For tests/live/faults: fail-allocations MOST_REPEATS (file PATH | process PID)
 * Prints what the calls give without a failure, and last the sweep's counts. */
#include "sweep.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    static struct subject subject;
    static struct sweep sweep;
    if (argc != 4)
        return 2;
    sweep.most_repeats = strtoul(argv[1], NULL, 10);
    bool is_file = !strcmp(argv[2], "file");
    if (is_file) {
        subject_of_file(&subject, argv[3]);
    } else {
        /* The other scenarios cover these, which take most of the time. */
        subject.options.flags = SYM_CONTEXT_NO_DEBUG_INFO;
        subject.module_flags = SYM_LIST_MANAGED_ONLY;
        subject_of_process(&subject, (int32_t)strtol(argv[3], NULL, 10));
    }
    sweep_run(&sweep, is_file ? file_calls : live_calls, &subject);
    printf("%s%zu allocations, %zu failed: %zu errors, %zu marked, %zu problems\n",
           sweep.transcript, sweep.allocations, sweep.trials, sweep.errors, sweep.marked,
           sweep.problems);
    return sweep.problems != 0;
}
