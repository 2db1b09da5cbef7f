/* Finds the thread that a writer of the control channel means by a number. A FIFO doesn't say who
 * wrote, and a target in a container numbers its threads otherwise than symtool does. */
#ifndef SYMTOOL_RECORD_THREAD_IDS_H
#define SYMTOOL_RECORD_THREAD_IDS_H

#include "process/procfs.h"

#include <libsym/kit/map.h>
#include <libsym/sampler.h>
#include <sys/stat.h>

/* In symtool's PID namespace. */
struct thread_id {
    int32_t pid, tid;
};

/* Set the first two, and zero the rest. */
struct thread_ids {
    const sym_sampler *sampler;
    struct stat channel;

    id_list targets;
    uint64_t listed_ns, found_since_ns;
    bool has_met_namespaces;
    int opens;            /* an inotify descriptor that reports new writers; or 0 */
    uint64_t spent_ns;    /* on searches, since `found_since_ns` */
    struct sym_map found; /* the writer's number -> PID and TID */
};

/* Has each new writer of the FIFO void the earlier answers, since it may be in another namespace.
 */
void thread_ids_watch(struct thread_ids *ids, const char *path);
/* Returns NULL, or why no one thread can be told. The PID stays 0 if the thread has gone. */
const char *thread_ids_find(struct thread_ids *ids, int32_t number, struct thread_id *thread);
void thread_ids_free(struct thread_ids *ids);

#endif
