/* The reader of the eBPF program's ring buffer. libbpf's own maps every page twice, and can't show
 * the records that follow the one in hand. */
#ifndef SAMPLER_BPF_RING_H
#define SAMPLER_BPF_RING_H

#include <libsym/kit/vector.h>

/* All zeros is a closed one. */
struct sample_ring {
    unsigned long *consumer;
    const unsigned long *producer;
    size_t size;
    SYM_VECTOR(uint64_t) joined; /* for a record that wraps */
};

struct ring_record {
    const void *bytes; /* aligned to 8 bytes */
    size_t length;
    uint64_t next; /* the position after it */
};

/* False, with errno set, if it can't be mapped. */
bool sample_ring_open(struct sample_ring *ring, int map, size_t size);
void sample_ring_close(struct sample_ring *ring);

/* Gives the oldest record, which is valid until it is released. False if there is none, or no
 * memory to join it in. */
bool sample_ring_first(struct sample_ring *ring, struct ring_record *record);
void sample_ring_release(struct sample_ring *ring, const struct ring_record *record);
/* Replaces a record with the next. False if there is none, or if that one wraps. */
bool sample_ring_peek(const struct sample_ring *ring, struct ring_record *record);

#endif
