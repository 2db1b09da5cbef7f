/* A process's memory: a sample's windows, over /proc/<pid>/mem or the caller's reader. */
#ifndef PROCESS_MEMORY_H
#define PROCESS_MEMORY_H

#include "base/guard.h"

#include <libsym/kit/arena.h>
#include <libsym/kit/map.h>
#include <libsym/kit/vector.h>
#include <libsym/plugin.h>

#define MEMORY_PAGE 4096U
#define CACHED_PAGES 32U

/* The pages that one unwinding read, to be the windows of a sample. */
typedef SYM_VECTOR(struct sym_window) window_vector;

struct recording {
    window_vector windows;
    struct sym_map pages; /* address to bytes */
    struct sym_arena bytes;
    uint64_t epoch; /* moves on with memory_forget(), after which a page is fetched again */
    bool on, starved;
};

/* Addresses of a remote file, where a read may have to wait for its server. */
struct remote_range {
    uint64_t start, end, device;
};

struct memory {
    int fd;      /* or -1 */
    bool is_own; /* the calling process's, which is read with no descriptor */
    size_t (*read)(void *user, uint64_t address, void *buffer, size_t length);
    void *user;
    struct guard *guard;
    SYM_VECTOR(struct remote_range) remote;

    const struct sym_sample *sample; /* NULL outside an unwinding */
    size_t window_hint;              /* plugins read windows in about the order of their plan */
    bool read_late;                  /* a volatile read went past the windows */

    uint64_t page_tags[CACHED_PAGES]; /* a page's address plus one */
    /* Pages are cached for one call of the library, so processes pass one buffer around. */
    uint8_t *pages;
    _Atomic(uint8_t *) *spare_pages; /* or NULL */
    struct recording recording;
};

/* Every call of the library that reads memory stands between these. `sample` may be NULL. */
void memory_begin(struct memory *memory, const struct sym_sample *sample);
void memory_end(struct memory *memory);
void memory_forget(struct memory *memory);
void memory_release_pages(struct memory *memory);
void memory_deinit(struct memory *memory);

/* False when memory ran out. */
bool memory_add_remote(struct memory *memory, struct remote_range range);

/* Memory as it is now, past windows and caches. Returns how many of the first bytes it read. */
size_t memory_read_now(const struct memory *memory, uint64_t address, void *buffer, size_t length);
/* The same of any thread's memory, by process_vm_readv(). It is async-signal-safe, but sets errno.
 */
size_t memory_read_thread(int32_t tid, uint64_t address, void *buffer, size_t length);

/* Whether there is a way to read the memory at all. */
static inline bool memory_is_open(const struct memory *memory)
{
    return memory->fd >= 0 || memory->read || memory->is_own;
}

/* Whether there is memory to read: false once the process has exited or called exec. */
bool memory_is_there(const struct memory *memory);

/* As the host's `read` in plugin.h. */
int memory_read(struct memory *memory, uint64_t address, void *buffer, size_t length, int mode);

/* From here until the next call, or until `recording.on` is cleared, every page read is kept. */
void memory_start_recording(struct memory *memory);
/* Sorts and joins the recorded pages, with the window that holds `sp` first. */
int memory_finish_recording(struct memory *memory, uint64_t sp);

#endif
