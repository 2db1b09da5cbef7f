#include "sampler/bpf/support.h"

#include "sampler/bpf/kernel_types.h"

#include <errno.h>
#include <fcntl.h>
#include <libsym/kit/vector.h>
#include <linux/bpf.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define DESCRIPTORS_TO_LOAD 33 /* the maps, the programs, and libbpf's probes */
#define LOCKDOWN_PATH "/sys/kernel/security/lockdown"

#define SET(reg)                                                                                   \
    {                                                                                              \
        .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (reg)                                      \
    } /* to zero */
#define EXIT                                                                                       \
    {                                                                                              \
        .code = BPF_JMP | BPF_EXIT                                                                 \
    }

static bool kernel_is_before(unsigned long major, unsigned long minor)
{
    struct utsname system;
    if (uname(&system))
        return false;
    char *rest;
    unsigned long its_major = strtoul(system.release, &rest, 10);
    return its_major < major ||
           (its_major == major && *rest && strtoul(rest + 1, NULL, 10) < minor);
}

static bool has_capability(unsigned number)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return !syscall(SYS_capget, &header, sets) &&
           sets[CAP_TO_INDEX(number)].effective & CAP_TO_MASK(number);
}

static bool is_privileged(void)
{
    return has_capability(CAP_SYS_ADMIN) ||
           (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

/* ---- Probes ---------------------------------------------------------------------------------- */

/* Returns a descriptor, or -1 with errno set. */
static int load(const struct bpf_insn *code, size_t count)
{
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof attributes);
    attributes.prog_type = BPF_PROG_TYPE_PERF_EVENT;
    attributes.insn_cnt = (uint32_t)count;
    attributes.insns = (uintptr_t)code;
    attributes.license = (uintptr_t) "GPL";
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attributes, sizeof attributes);
}

static bool is_invalid(const struct bpf_insn *code, size_t count)
{
    int fd = load(code, count);
    if (fd >= 0)
        close(fd);
    return fd < 0 && errno == EINVAL;
}

/* Returns 0 or an errno. */
static int probe_permission_and_descriptors(void)
{
    const struct bpf_insn code[] = {SET(BPF_REG_0), EXIT};
    int fds[DESCRIPTORS_TO_LOAD], count = 0, fd = load(code, SYM_COUNT(code));
    while (fd >= 0 && (fds[count++] = fd, count < DESCRIPTORS_TO_LOAD))
        fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    int error = fd < 0 ? errno : 0;
    while (count)
        close(fds[--count]);
    return error;
}

/* Lockdown's confidentiality mode withholds bpf_probe_read_kernel(). Older kernels let each call
 * fail instead. Only the file tells of those, and a container seldom has the file. */
static bool probe_lockdown(void)
{
    const struct bpf_insn code[] = {
        SET(BPF_REG_2),
        SET(BPF_REG_3),
        {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
        {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
        {.code = BPF_ST | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_1},
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
        EXIT};
    char modes[64] = "";
    int fd = open(LOCKDOWN_PATH, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return !kernel_is_before(5, 10) && is_invalid(code, SYM_COUNT(code));
    bool is_told = read(fd, modes, sizeof modes - 1) > 0;
    close(fd);
    return is_told && strstr(modes, "[confidentiality]");
}

/* The version number would do, but for distributions that carry the change back. */
static bool probe_preallocation(void)
{
    if (!kernel_is_before(6, 1))
        return false;
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof attributes);
    attributes.map_type = BPF_MAP_TYPE_HASH;
    attributes.key_size = attributes.value_size = attributes.max_entries = 1;
    attributes.map_flags = BPF_F_NO_PREALLOC;
    int map = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &attributes, sizeof attributes);
    if (map < 0)
        return true;
    const struct bpf_insn code[] = {
        {.code = BPF_LD | BPF_DW, .src_reg = BPF_PSEUDO_MAP_FD, .imm = map},
        {0},
        SET(BPF_REG_0),
        EXIT};
    bool is_needed = is_invalid(code, SYM_COUNT(code));
    close(map);
    return is_needed;
}

/* ---- Locked memory --------------------------------------------------------------------------- */

/* libbpf would raise the limit too, but for good, and the caller's children would inherit that. */
static void raise_locked_memory(struct support *support)
{
    support->room = (struct rlimit){RLIM_INFINITY, RLIM_INFINITY};
    if (!setrlimit(RLIMIT_MEMLOCK, &support->room))
        return;
    support->room = (struct rlimit){support->original.rlim_max, support->original.rlim_max};
    setrlimit(RLIMIT_MEMLOCK, &support->room);
}

int support_begin(struct support *support)
{
    *support = (struct support){.room = {RLIM_INFINITY, RLIM_INFINITY}};
    support->counts_locked_memory =
        kernel_is_before(5, 11) && !getrlimit(RLIMIT_MEMLOCK, &support->original);
    if (support->counts_locked_memory)
        raise_locked_memory(support);
    int error = probe_permission_and_descriptors();
    if (error)
        return error;
    support->is_locked_down = probe_lockdown();
    if (support->is_locked_down)
        return EINVAL;
    support->needs_preallocation = probe_preallocation();
    return access(KERNEL_TYPES_PATH, R_OK) ? errno : 0;
}

void support_end(const struct support *support)
{
    if (support->counts_locked_memory)
        setrlimit(RLIMIT_MEMLOCK, &support->original);
}

bool support_has_room(struct support *support, uint64_t bytes)
{
    support->needed_bytes = bytes;
    return bytes <= support->room.rlim_cur;
}

/* ---- Messages -------------------------------------------------------------------------------- */

static void describe_need(const struct support *support, struct sym_text *problem)
{
    if (support->needed_bytes)
        sym_text_printf(problem, "eBPF needs about %llu MB, and ",
                        (unsigned long long)(support->needed_bytes >> 20) + 1);
}

void support_describe_error(const struct support *support, int error, struct sym_text *problem)
{
    if (error == EPERM && support->room.rlim_cur != RLIM_INFINITY && is_privileged()) {
        describe_need(support, problem);
        sym_text_printf(problem,
                        "the limit on locked memory is %llu KB for all of this user's eBPF; raise "
                        "`ulimit -Hl` (in Docker: --ulimit memlock=-1), or grant CAP_SYS_RESOURCE",
                        (unsigned long long)support->room.rlim_cur >> 10);
    } else if (error == EPERM) {
        sym_text_add(problem, "no permission to load eBPF; run with sudo, or grant CAP_BPF and "
                              "CAP_PERFMON");
    } else if (error == EMFILE || error == ENFILE) {
        sym_text_add(problem, "too many open files; raise `ulimit -Hn`");
    } else if (error == ENOMEM) {
        describe_need(support, problem);
        sym_text_add(problem, "the kernel has no memory for it; raise the memory limit of this "
                              "container or service");
    } else if (error == ENOSYS) {
        sym_text_add(problem, "there is no bpf() system call; allow it in the seccomp profile, or "
                              "boot a kernel with CONFIG_BPF_SYSCALL");
    } else if (support->is_locked_down) {
        sym_text_add(problem, "the kernel's lockdown is in confidentiality mode, in which eBPF "
                              "can't read tasks; boot with lockdown=integrity");
    } else if (kernel_is_before(5, 10)) {
        sym_text_add(problem,
                     "this kernel is too old for the eBPF program, which needs Linux 5.10");
    } else if (access("/sys/kernel", F_OK)) {
        sym_text_add(problem, KERNEL_TYPES_PATH " is missing; mount /sys");
    } else if (access(KERNEL_TYPES_PATH, R_OK)) {
        sym_text_add(problem, KERNEL_TYPES_PATH " is missing; boot a kernel with "
                                                "CONFIG_DEBUG_INFO_BTF");
    } else {
        sym_text_printf(problem, "the kernel refused the eBPF program: %s", strerror(error));
    }
}
