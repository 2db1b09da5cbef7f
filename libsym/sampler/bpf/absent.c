/* The bpf sampler of a build without libbpf or clang. */
#include "sampler/sampler.h"

static bool refuse(struct sampler *sampler, struct sym_text *problem)
{
    (void)sampler;
    sym_text_add(problem,
                 "libsym-sampler was built without eBPF; install clang and libbpf-dev, and "
                 "build it with -Dbpf=enabled");
    return false;
}

const struct sampler_method bpf_method = {
    .number = SYM_SAMPLER_BPF,
    .size = sizeof(struct sampler),
    .open = refuse,
};
