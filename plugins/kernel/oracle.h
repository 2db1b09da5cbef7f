/* Asking the running kernel for the name of one address, through an eBPF program that prints it
 * with "%pS". That takes microseconds where reading kallsyms takes tens of milliseconds, knows
 * where each function ends, and is never out of date. It needs Linux 5.13, CAP_BPF and CAP_PERFMON.
 */
#ifndef KERNEL_ORACLE_H
#define KERNEL_ORACLE_H

#include <stdbool.h>
#include <stdint.h>

#define ORACLE_TEXT_SIZE 640 /* a name of up to 511 characters, its offset and its module */

struct oracle {
    int program, answer;
};

struct oracle_answer {
    const char *name;
    const char *module; /* "[ext4]", or NULL */
    char text[ORACLE_TEXT_SIZE];
};

/* False also where kallsyms hides its addresses from this user, which is not ours to overrule. */
bool oracle_open(struct oracle *oracle);
void oracle_close(const struct oracle *oracle);

/* False if the address is in no function. */
bool oracle_ask(const struct oracle *oracle, uint64_t address, struct oracle_answer *answer);

#endif
