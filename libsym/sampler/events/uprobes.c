#include "sampler/events/uprobes.h"

#include "process/procfs.h"
#include "sampler/events/kernel_probes.h"
#include "sampler/perf/events.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/maps.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define AT_RETURN 1 /* a flag of a link, and a bit of a perf event's `config` */
#define KERNEL_ENOTSUPP 524
#define TIMED_ROUNDS 5
#define TIMED_CALLS 40

/* The part of union bpf_attr that Linux 6.6 added. */
struct multi_link {
    uint32_t program, target, attach_type, link_flags;
    uint64_t path, offsets, counters, cookies;
    uint32_t count, flags;
    int32_t pid;
    uint32_t padding;
};

static int create_multi_link(struct multi_link link)
{
    link.attach_type = UPROBES_MULTI_ATTACH_TYPE;
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link);
}

/* The first kernels with such links took `pid` for one thread. The change that mended that also
 * made a negative one EINVAL. */
static bool has_multi_links(void)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                    {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBES_MULTI_ATTACH_TYPE);
    int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", code, SYM_COUNT(code), &options);
    if (program < 0)
        return false;
    uint64_t offset = 0;
    struct multi_link link = {(uint32_t)program, .path = (uintptr_t) "/",
                              .offsets = (uintptr_t)&offset, .count = 1};
    bool knows_them = create_multi_link(link) < 0 && errno == EBADF; /* as "/" is no file */
    link.pid = -1;
    bool is_mended = knows_them && create_multi_link(link) < 0 && errno == EINVAL;
    close(program);
    return is_mended;
}

bool uprobes_init(struct uprobes *uprobes, struct sym_text *problem)
{
    if ((uprobes->event_type = probe_event_type("uprobe", problem)) < 0)
        return false;
    uprobes->has_multi = has_multi_links();
    uprobes->has_cookies =
        uprobes->has_multi ||
        libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_attach_cookie, NULL) != 0;
    return true;
}

static int set_one(const struct uprobes *uprobes, const struct uprobe_set *set, size_t index,
                   const char *path, int32_t pid)
{
    struct perf_event_attr attributes = {.type = (uint32_t)uprobes->event_type,
                                         .config = set->at_return ? AT_RETURN : 0,
                                         .uprobe_path = (uintptr_t)path,
                                         .probe_offset = set->offsets[index]};
    int event = probe_event_open(attributes, pid ?: -1, set->cookies ? -1 : set->program);
    if (event < 0 || !set->cookies)
        return event;
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = set->cookies[index]);
    int link = bpf_link_create(set->program, event, BPF_PERF_EVENT, &options), error = errno;
    close(event);
    errno = error;
    return link;
}

int uprobes_set(const struct uprobes *uprobes, const struct uprobe_set *set, int32_t pid,
                fd_list *fds)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", set->file);
    size_t count = uprobes->has_multi ? SYM_MIN(set->count, 1) : set->count;
    if (!sym_vector_reserve(fds, count))
        return ENOMEM;
    for (size_t i = 0; i < count; i++) {
        int fd = !uprobes->has_multi
                     ? set_one(uprobes, set, i, path, pid)
                     : create_multi_link((struct multi_link){
                           (uint32_t)set->program, .path = (uintptr_t)path,
                           .offsets = (uintptr_t)set->offsets, .cookies = (uintptr_t)set->cookies,
                           .count = (uint32_t)set->count, .flags = set->at_return ? AT_RETURN : 0,
                           .pid = pid});
        if (fd < 0)
            return errno;
        fds->items[fds->count++] = fd;
    }
    return 0;
}

/* On x86-64 from Linux 6.11, a return probe makes a system call. Until 6.12.14 and 6.13.3, that was
 * subject to seccomp. */
bool uprobes_may_kill_at_return(int32_t pid)
{
    struct utsname system;
    if (uname(&system) || strcmp(system.machine, "x86_64") != 0)
        return false;
    const char *release = system.release;
    bool is_affected = (strverscmp(release, "6.11") >= 0 && strverscmp(release, "6.12.14") < 0) ||
                       (strverscmp(release, "6.13") >= 0 && strverscmp(release, "6.13.3") < 0);
    return is_affected && procfs_status(pid, pid, "Seccomp") > 0;
}

void uprobes_describe_error(int error, struct sym_text *problem)
{
    if (error == EACCES || error == EPERM)
        sym_text_add(problem, "uprobes are forbidden; run with sudo, or grant CAP_SYS_ADMIN");
    else if (error == KERNEL_ENOTSUPP || error == EOPNOTSUPP || error == ENOEXEC)
        sym_text_add(problem, "this kernel can't set a probe on the function's first instruction");
    else if (error == EMFILE || error == ENFILE)
        sym_text_add(problem, "too many open files; raise `ulimit -Hn`");
    else if (error == ENOSYS)
        sym_text_add(problem, "on this kernel, a probe on a return can kill a process that has a "
                              "seccomp filter; upgrade to Linux 6.14");
    else if (error == ESRCH)
        perf_describe_error(error, problem);
    else
        sym_text_printf(problem, "the kernel refused the uprobe: %s", strerror(error));
}

/* ---- What a probe costs ---------------------------------------------------------------------- */

#if defined(__x86_64__)
/* Of the instructions with which functions begin, the kernel emulates pushes and jumps. */
static bool is_emulated(const uint8_t *code)
{
    return (code[code[0] == 0x41] & 0xf8) == 0x50 || code[0] == 0xe9 || code[0] == 0xeb ||
           (code[0] & 0xf0) == 0x70 || (code[0] == 0x0f && (code[1] & 0xf0) == 0x80);
}

/* The length of an endbr64, or of a test or comparison of a register; else 0. */
static size_t harmless_length(const uint8_t *code)
{
    if (!memcmp(code, "\xf3\x0f\x1e\xfa", 4) ||
        (code[0] == 0x48 && code[1] == 0x83 && code[2] >= 0xf8))
        return 4;
    return code[0] == 0x48 && code[1] == 0x85 && code[2] >= 0xc0 ? 3 : 0;
}

bool uprobes_must_step(int file, uint64_t *offset, bool may_move)
{
    uint8_t code[16];
    if (pread(file, code, sizeof code, (off_t)*offset) != sizeof code)
        return true;
    size_t at = 0;
    for (int i = 0; may_move && i < 2; i++)
        at += harmless_length(code + at);
    if (!is_emulated(code + at))
        return true;
    *offset += at;
    return false;
}

__asm__(".pushsection .text\n"
        "timed_emulated: push %rbp; pop %rbp; ret\n"
        "timed_stepped: mov %rdi, %rax; ret\n"
        ".popsection");
#else
/* NOLINTNEXTLINE(readability-non-const-parameter): x86-64 writes to it */
bool uprobes_must_step(int file, uint64_t *offset, bool may_move)
{
    (void)may_move;
    (void)file;
    (void)offset;
    return true;
}

__asm__(".pushsection .text\n"
        ".balign 4\n"
        "timed_emulated: timed_stepped: mov x0, x1; ret\n"
        ".popsection");
#endif
__attribute__((visibility("hidden"))) void timed_emulated(void), timed_stepped(void);

static int open_own_code(uint64_t address, uint64_t *offset)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[PATH_MAX + 128];
    int fd = -1;
    struct sym_mapping mapping;
    while (maps && fd < 0 && fgets(line, sizeof line, maps)) {
        line[strcspn(line, "\n")] = '\0';
        if (!sym_parse_mapping(line, &mapping) || address < mapping.start ||
            address >= mapping.end || !mapping.path)
            continue;
        *offset = address - mapping.start + mapping.offset;
        fd = open(mapping.path, O_RDONLY | O_CLOEXEC);
    }
    if (maps)
        fclose(maps);
    return fd;
}

uint64_t uprobes_measure(const struct uprobes *uprobes, int program, bool steps, fd_list *fds)
{
    void (*function)(void) = steps ? timed_stepped : timed_emulated;
    uint64_t offset, least_ns = UINT64_MAX;
    struct uprobe_set set = {open_own_code((uintptr_t)function, &offset), program,
                             .offsets = &offset, .count = 1};
    if (set.file < 0)
        return 0;
    int error = uprobes_set(uprobes, &set, getpid(), fds);
    close(set.file);
    for (int round = 0; !error && round < TIMED_ROUNDS; round++) {
        uint64_t began_ns = sym_now_ns();
        for (int i = 0; i < TIMED_CALLS; i++)
            function();
        uint64_t taken_ns = sym_now_ns() - began_ns;
        least_ns = SYM_MIN(least_ns, taken_ns);
    }
    return error ? 0 : least_ns / TIMED_CALLS;
}
