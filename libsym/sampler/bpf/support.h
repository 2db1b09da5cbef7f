/* What this kernel allows the eBPF program, and why it refused the program.
 *
 * libbpf prints when it fails, by a logger that belongs to the host program. It also takes a probe
 * that found no descriptor for a feature that the kernel lacks. So the usual causes of failure are
 * ruled out here, without libbpf. */
#ifndef SAMPLER_BPF_SUPPORT_H
#define SAMPLER_BPF_SUPPORT_H

#include <libsym/kit/text.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

struct support {
    bool needs_preallocation; /* of hash maps, as before Linux 6.1 */
    bool is_locked_down;
    bool counts_locked_memory;    /* maps count against RLIMIT_MEMLOCK, as before Linux 5.11 */
    struct rlimit original, room; /* that limit: the caller's, and while the program is loaded */
    uint64_t needed_bytes;
};

/* Returns 0 or an errno. Where maps count as locked memory, it raises that limit as far as it may,
 * until support_end(), which must always follow. */
int support_begin(struct support *support);
void support_end(const struct support *support);

/* False if maps of this size exceed the limit on locked memory. */
bool support_has_room(struct support *support, uint64_t bytes);

/* The cause and the remedy, for an errno of support_begin() or of loading the program. */
void support_describe_error(const struct support *support, int error, struct sym_text *problem);

#endif
