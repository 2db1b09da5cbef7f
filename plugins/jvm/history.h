/* Whether what is in the VM's memory now was there when a sample was taken.
 *
 * Something that was read both before the sample and after it was there. For something first read
 * after the sample, the VM's counts of unloaded classes and of sweeps tell whether its memory could
 * have changed hands in between. */
#ifndef JVM_HISTORY_H
#define JVM_HISTORY_H

#include "target.h"

#include <libsym/kit/trust.h>

#define HISTORY_LENGTH 64

struct jvm;

struct observation {
    uint64_t time_ns;
    uint32_t unloads, sweeps;
    uint32_t newest_compile_id;
    uint32_t collections; /* 0 unless `counts_collections` */
};

struct history {
    /* The addresses of the VM's counts. In a stripped libjvm the last two can't be found, and the
     * blobs that were read stand in: how many have gone, and the highest ID. */
    uint64_t unloads_at, sweeps_at, compile_id_at;
    uint32_t vanished, newest_compile_id;
    bool counts_collections;
    bool offline; /* samples' times are not on this machine's clock */
    bool gone;    /* the process has, so only the caches can answer */

    /* A cached entry is checked once for each observation, which serves all earlier samples. */
    uint64_t count;
    struct observation observations[HISTORY_LENGTH];
    struct observation first; /* stands in for those that the ring has dropped */

    uint64_t sample_ns;        /* 0 if the sample is of the present */
    bool stopped;              /* its thread has not run since */
    struct observation before; /* the last from before the sample, or the VM's initial zeros */
};

void history_start(struct jvm *jvm);
/* Call before using the caches for a sample. */
void history_turn_to(struct jvm *jvm, const struct sym_sample *sample);
/* The state of the VM just after something was read. */
struct observation history_now(struct jvm *jvm);
uint32_t history_count_collections(const struct jvm *jvm);
uint32_t history_unloads(const struct history *history);
/* Whether no class has been unloaded since the sample. */
bool history_is_calm(const struct history *history);

enum sym_trust history_trust_method(const struct history *history, const struct observation *seen);
enum sym_trust history_trust_code(const struct history *history, const struct observation *seen,
                                  uint32_t compile_id);

#endif
