/* The kernel's tasks, as an eBPF program reads them on any kernel from Linux 5.10 on. Include
 * capture.bpf.h rather than this. */
#ifndef LIBSYM_TASK_BPF_H
#define LIBSYM_TASK_BPF_H

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

#define SYM_PID_LEVELS 33
#define SYM_FIRST_PID_NAMESPACE 0xeffffffcULL /* its inode number is fixed */
#define SYM_PF_KTHREAD 0x00200000
#define SYM_KERNEL_STACK (16U << 10) /* on x86-64 and arm64; KASAN doubles it */

/* The kernel's types, as far as they are read. libbpf finds the real offsets when it loads. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common___sym {
    unsigned int inum;
};
struct pid_namespace___sym {
    struct ns_common___sym ns;
};
struct upid___sym {
    int nr;
    struct pid_namespace___sym *ns;
};
struct pid___sym {
    unsigned int level;
    struct upid___sym numbers[1];
};
struct xol_area___sym {
    unsigned long vaddr;
};
struct uprobes_state___sym {
    struct xol_area___sym *xol_area;
};
struct mm_struct___sym {
    unsigned long start_code, start_stack;
    struct uprobes_state___sym uprobes_state;
};
struct thread_struct___sym {
    unsigned long fsbase;
    struct {
        unsigned long tp_value;
    } uw;
};
struct return_instance___sym {
    unsigned long stack, orig_ret_vaddr;
    struct return_instance___sym *next;
};
struct uprobe_task___sym {
    struct return_instance___sym *return_instances;
};
struct vm_struct___sym {
    unsigned long size;
    unsigned int nr_pages;
};
struct pt_regs___sym {
    unsigned long sp;
};
struct task_struct___sym {
    unsigned int flags;
    int pid, tgid;
    __u64 start_time, self_exec_id;
    struct mm_struct___sym *mm;
    struct task_struct___sym *group_leader, *real_parent;
    struct pid___sym *thread_pid;
    struct thread_struct___sym thread;
    struct uprobe_task___sym *utask;
    void *stack;
    struct vm_struct___sym *stack_vm_area;
    unsigned int kasan_depth;
};
#pragma clang attribute pop

enum bpf_func_id___sym { BPF_FUNC_task_pt_regs___sym };

/* From Linux 5.15, a program gets typed pointers to the current task and its registers, and follows
 * them with plain loads. This is a constant to the verifier, which skips the other branch. */
#define SYM_HAS_TYPED_TASKS                                                                        \
    bpf_core_enum_value_exists(enum bpf_func_id___sym, BPF_FUNC_task_pt_regs___sym)

/* A field of a task, or of what a task points to. */
#define SYM_READ(pointer, field)                                                                   \
    (SYM_HAS_TYPED_TASKS ? (pointer)->field : BPF_CORE_READ(pointer, field))

static __always_inline struct task_struct___sym *sym_current_task(void)
{
    if (SYM_HAS_TYPED_TASKS)
        return (struct task_struct___sym *)bpf_get_current_task_btf();
    return (struct task_struct___sym *)bpf_get_current_task();
}

/* The registers with which the task last entered the kernel, at the top of its kernel stack. */
static __always_inline void *sym_user_registers(struct task_struct___sym *task)
{
    if (SYM_HAS_TYPED_TASKS)
        return (void *)bpf_task_pt_regs((void *)task);
    __u64 size = SYM_KERNEL_STACK << bpf_core_field_exists(task->kasan_depth);
    if (bpf_core_field_exists(task->stack_vm_area)) {
        /* The area is whole pages, which may be larger than that, and one guard page. */
        struct vm_struct___sym *area = BPF_CORE_READ(task, stack_vm_area);
        __u64 pages = BPF_CORE_READ(area, nr_pages);
        size = BPF_CORE_READ(area, size) / (pages + 1) * pages;
    }
    return (char *)BPF_CORE_READ(task, stack) + size - bpf_core_type_size(struct pt_regs___sym);
}

static __always_inline struct upid___sym *sym_pid_at(struct pid___sym *pid, __u64 level)
{
    /* Read through helpers only: the verifier refuses a variable offset in a kernel object. */
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &pid);
    return (struct upid___sym *)(address + __builtin_preserve_field_info(pid->numbers, 0) +
                                 level * bpf_core_type_size(struct upid___sym));
}

/* A task has an ID in its own PID namespace and in each one above it. */
static __always_inline __u32 sym_task_id(struct task_struct___sym *task, __u64 level)
{
    if (!level)
        return SYM_READ(task, pid);
    struct pid___sym *pid = SYM_READ(task, thread_pid);
    struct upid___sym *id = sym_pid_at(pid, level);
    return level <= SYM_READ(pid, level) ? BPF_CORE_READ(id, nr) : 0;
}

/* How deep the namespace with this inode lies, or -1 if the current task is outside it. */
__noinline int sym_namespace_level(__u64 inode)
{
    if (!inode || inode == SYM_FIRST_PID_NAMESPACE)
        return 0;
    struct task_struct___sym *task = sym_current_task();
    struct pid___sym *pid = SYM_READ(task, thread_pid);
    __u64 deepest = SYM_READ(pid, level);
    for (__u64 level = 0; level < SYM_PID_LEVELS && level <= deepest; level++) {
        struct upid___sym *id = sym_pid_at(pid, level);
        if (BPF_CORE_READ(id, ns, ns.inum) == inode)
            return level;
    }
    return -1;
}

#endif
