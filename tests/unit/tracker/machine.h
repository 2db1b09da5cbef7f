/* The state of a few processes, and how an event changes it. One copy is the made-up machine
 * itself. Another is the model: what a tracker can know, from the events that reached it. */
#ifndef TESTS_TRACKER_MACHINE_H
#define TESTS_TRACKER_MACHINE_H

#include <libsym/tracker.h>
#include <stdbool.h>

#define PIDS 4
#define THREADS 3
#define SLOTS 3 /* where a file can be mapped */

/* Processes and threads are indexes. Names and files are numbers, of which 0 is none. */
struct happening {
    uint32_t type; /* enum sym_event_type */
    unsigned process, thread, parent, parent_thread, slot, number;
    uint64_t time_ns;
};

struct machine {
    struct machine_process {
        bool known;
        uint64_t born_ns;
        unsigned name, files[SLOTS];
        struct machine_thread {
            bool alive;
            unsigned name;
        } threads[THREADS];
    } processes[PIDS];
};

/* What a sample shows. */
struct sighting {
    bool lost;
    unsigned process_name, thread_name, file;
};

struct sighting machine_apply(struct machine *machine, const struct happening *happening);
bool machine_runs(const struct machine_process *process);

#endif
