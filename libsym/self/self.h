/* The state of sym_process_self()'s handle.
 *
 * Signal handlers on any thread capture, while one thread at a time does all else. That thread
 * publishes what a capture needs as a *survey*, which never changes. A capture holds one of a fixed
 * number of runners, and says there which survey it reads, so that this one isn't freed. */
#ifndef SELF_SELF_H
#define SELF_SELF_H

#include "capture/runner.h"
#include "host/context.h"

#define SELF_RUNNERS 64U
#define SURVEY_GRANULE_SHIFT 16
#define SURVEY_GRANULES 32768U
#define KNOWN_STACKS 64U

/* The code of a module that dlclose() may take away, and the bytes that tell it from another. */
struct library {
    uint64_t start, end; /* of its executable mapping */
    uint64_t probe_address, probe_digest;
    uint32_t probe_length;
    uint32_t object;
    uint64_t bias, base; /* the second is the address of its first byte */
    bool is_ambiguous;   /* the object is mapped more than once */
};

struct survey {
    struct survey *older; /* which a capture may still be reading */
    struct sym_plan plan; /* with no operation if there is none */
    /* A bit for each granule of addresses that holds a library's code, modulo their number. */
    uint64_t granules[SURVEY_GRANULES / 64];
    size_t library_count;
    struct library libraries[]; /* by address */
};

/* The child of a fork finds all of this zeroed: no capture is under way, and no name was sent. */
struct self_shared {
    bool is_unforked;
    struct {
        _Alignas(64) _Atomic(const struct survey *) survey; /* NULL while the runner is free */
    } claims[SELF_RUNNERS];
    struct plan_memory memory;
    struct runner runners[SELF_RUNNERS];
};

struct self {
    /* Captures read these. */
    struct self_shared *shared;
    _Atomic(struct survey *) survey;
    uint64_t main_top;  /* just above the main thread's frames */
    uint64_t code_mask; /* strips a return address of its signature */

    uint64_t generation, modules_added; /* of the mappings, at the survey */
    uint64_t due_ns;                    /* of the next, as while a runtime is starting; or 0 */
    struct sym_map by_object;           /* to the survey's struct library */
    bool has_unloaded;                  /* some library has been seen to go */
    struct sym_map unmapped;            /* return addresses that a refresh did not explain */
    struct known_stack {
        uint64_t low, top; /* all of which can be read */
    } stacks[KNOWN_STACKS];
};

/* ---- self.c ---- */

int self_create(sym_process *process);
void self_destroy(struct self *self);
/* As sym_unwind(), for a sample with a WINDOW_OF_MODULES. */
int self_unwind(sym_process *process, const struct sym_sample *sample, sym_stack *stack);
/* Whether the stack met an address that nothing was known to map, and that a refresh may explain.
 * With `give_up`, it has not, and the next stack that meets this address gives false. */
bool self_met_new_code(struct self *self, const sym_stack *stack, bool give_up);

/* ---- survey.c ---- */

/* Publishes a new survey if the mappings have changed, or one is due. */
int survey_update(sym_process *process);
void survey_free_all(struct survey *survey);

/* ---- witness.c ---- */

uint64_t library_digest(const void *probe, size_t length);
/* Adds the WINDOW_OF_MODULES: the libraries that the stack points into, and that are the same as at
 * the survey. The windows so far must be the stack's, up to `stack_length` bytes of the record. */
void witness_add(const struct self *self, const struct survey *survey, struct fetcher *fetcher,
                 struct draft *draft, uint32_t stack_length);
/* The index of the first location from `first` on whose library the sample doesn't vouch for, or
 * the count of the stack's locations. */
size_t witness_find_doubt(const struct self *self, const struct sym_sample *sample,
                          const sym_stack *stack, size_t first);

/* The library of a location, or NULL if its code is not one that can be unloaded. */
static inline const struct library *self_library_of(const struct self *self,
                                                    const struct sym_location *location)
{
    return location->object ? sym_map_get_pointer(&self->by_object, location->object) : NULL;
}

/* ---- capture.c and here.c ---- */

/* `thread` has its registers. */
int self_capture(const struct self *self, struct sym_sample *thread, void *record, size_t capacity,
                 size_t *length);
/* `thread` has the registers of a frame that is still on the stack, and that is left out. */
int self_unwind_here(sym_process *process, struct sym_sample *thread, sym_stack *stack);

#endif
