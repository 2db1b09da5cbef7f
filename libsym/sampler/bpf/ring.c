/* The map begins with a page for the reader's position and one for the writers', and the data
 * follows. Each record has a header of 8 bytes, which begins with its length and two flags. */
#include "sampler/bpf/ring.h"

#include <libsym/kit/prefetch.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

bool sample_ring_open(struct sample_ring *ring, int map, size_t size)
{
    size_t page = (size_t)getpagesize();
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
    void *producer = mmap(NULL, page + size, PROT_READ, MAP_SHARED, map, (off_t)page);
    *ring = (struct sample_ring){consumer == MAP_FAILED ? NULL : consumer,
                                 producer == MAP_FAILED ? NULL : producer, size};
    return ring->consumer && ring->producer;
}

void sample_ring_close(struct sample_ring *ring)
{
    if (ring->consumer)
        munmap(ring->consumer, (size_t)getpagesize());
    if (ring->producer)
        munmap((void *)ring->producer, (size_t)getpagesize() + ring->size);
    sym_vector_free(&ring->joined);
}

static const char *bytes_at(const struct sample_ring *ring, uint64_t position)
{
    return (const char *)ring->producer + getpagesize() + (position & (ring->size - 1));
}

/* The first finished record from that position on, which may run past the end of the data. */
static bool find_record(const struct sample_ring *ring, uint64_t position,
                        struct ring_record *record)
{
    while (position < __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE)) {
        uint32_t header = __atomic_load_n((const uint32_t *)(const void *)bytes_at(ring, position),
                                          __ATOMIC_ACQUIRE);
        if (header & BPF_RINGBUF_BUSY_BIT)
            break;
        size_t length = header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;
        const char *bytes = bytes_at(ring, position + BPF_RINGBUF_HDR_SZ);
        position += BPF_RINGBUF_HDR_SZ + ((length + 7) & ~(size_t)7);
        if (!(header & BPF_RINGBUF_DISCARD_BIT)) {
            *record = (struct ring_record){bytes, length, position};
            return true;
        }
    }
    record->next = position;
    return false;
}

static size_t room_for(const struct sample_ring *ring, const struct ring_record *record)
{
    return ring->size - (size_t)((const char *)record->bytes - bytes_at(ring, 0));
}

bool sample_ring_first(struct sample_ring *ring, struct ring_record *record)
{
    if (!find_record(ring, *ring->consumer, record)) {
        sample_ring_release(ring, record);
        return false;
    }
    struct ring_record next = *record;
    if (sample_ring_peek(ring, &next)) {
        __builtin_prefetch(bytes_at(ring, next.next));
        sym_prefetch_record(next.bytes, next.length);
    }
    size_t room = room_for(ring, record);
    if (record->length <= room)
        return true;
    if (!sym_vector_reserve(&ring->joined, record->length / 8 + 1))
        return false;
    memcpy(mempcpy(ring->joined.items, record->bytes, room), bytes_at(ring, 0),
           record->length - room);
    record->bytes = ring->joined.items;
    return true;
}

void sample_ring_release(struct sample_ring *ring, const struct ring_record *record)
{
    __atomic_store_n(ring->consumer, record->next, __ATOMIC_RELEASE);
}

bool sample_ring_peek(const struct sample_ring *ring, struct ring_record *record)
{
    return find_record(ring, record->next, record) && record->length <= room_for(ring, record);
}
