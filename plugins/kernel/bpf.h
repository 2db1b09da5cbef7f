#ifndef KERNEL_BPF_H
#define KERNEL_BPF_H

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel refuses a request with a stray byte, and an initialiser clears only one member. */
static inline union bpf_attr *bpf_request(union bpf_attr *request)
{
    return memset(request, 0, sizeof *request);
}

static inline int call_bpf(int command, union bpf_attr *request)
{
    return (int)syscall(SYS_bpf, command, request, sizeof *request);
}

#endif
