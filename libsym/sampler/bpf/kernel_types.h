/* The few of the kernel's types that an eBPF program reads, as a small BTF file.
 *
 * To find the offsets of their fields, libbpf would copy all of the kernel's BTF twice and search
 * it once for each type, which takes longer than verifying the program. */
#ifndef SAMPLER_BPF_KERNEL_TYPES_H
#define SAMPLER_BPF_KERNEL_TYPES_H

#include <stdbool.h>

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

struct btf;

/* Writes to `fd` each struct and enum of the BTF file at `path` that `program` has as
 * NAME___FLAVOUR, with the fields whose names `program` knows. False on any surprise: libbpf can
 * still do it all. */
bool kernel_types_extract(const char *path, struct btf *program, int fd);

#endif
