/* The bpf sampler of a build without libbpf or clang. */
#include "samplers/sampler.h"

static bool refuse(struct sampler *sampler, struct sym_text *problem)
{
    (void)sampler;
    sym_text_add(problem, "symtool was built without eBPF; install clang and libbpf-dev, and "
                          "build it with -Dbpf=enabled");
    return false;
}

const struct sampler_type bpf_sampler = {
    .name = "bpf",
    .size = sizeof(struct sampler),
    .open = refuse,
};
