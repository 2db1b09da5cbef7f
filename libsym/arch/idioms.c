#include "arch/idioms.h"

#include <libsym/kit/vector.h>
#include <string.h>

/* A '?' matches any byte. The pc is from `first` to `last` bytes into the pattern. */
struct pattern {
    uint8_t arch, idiom, first, last, length;
    char bytes[IDIOM_REACH];
};

#define PATTERN(arch, idiom, first, last, bytes)                                                   \
    {                                                                                              \
        SYM_ARCH_##arch, IDIOM_##idiom, first, last, sizeof(bytes) - 1, bytes                      \
    }

static const struct pattern patterns[] = {
    /* mov $15, %rax (or %eax); syscall. Inside the call, the pc is at the padding after it. */
    PATTERN(X86_64, SIGNAL_RETURN, 0, 7, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"),
    PATTERN(X86_64, SIGNAL_RETURN, 9, 9, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05\x0f\x1f"),
    PATTERN(X86_64, SIGNAL_RETURN, 9, 9, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05\xcd\x03"), /* Go */
    PATTERN(X86_64, SIGNAL_RETURN, 0, 5, "\xb8\x0f\0\0\0\x0f\x05"),
    /* glibc: (endbr64;) mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
    PATTERN(X86_64, CONTEXT_START, 0, 0, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"),
    PATTERN(X86_64, CONTEXT_START, 0, 0, "\xf3\x0f\x1e\xfa\x48\x89\xdc\x48\x8b\x3c\x24"),
    /* Boost.Context: (endbr64;) xor %rdi, %rdi; call _exit; hlt */
    PATTERN(X86_64, CONTEXT_START, 0, 0, "\x48\x31\xff\xe8\?\?\?\?\xf4"),
    PATTERN(X86_64, CONTEXT_START, 0, 0, "\xf3\x0f\x1e\xfa\x48\x31\xff\xe8\?\?\?\?\xf4"),
    /* musl: syscall; test %eax, %eax; jnz; xor %ebp, %ebp; pop %rdi; call *%r9; then exit */
    PATTERN(X86_64, CLONE_RETURN, 2, 4, "\x0f\x05\x85\xc0\x75?\x31\xed\x5f"),
    PATTERN(X86_64, THREAD_START, 6, 20, "\x0f\x05\x85\xc0\x75?\x31\xed\x5f"),
    /* glibc: syscall; test %rax, %rax; jl; jz; ret */
    PATTERN(X86_64, CLONE_RETURN, 2, 7, "\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3"),
    /* mov x8, #139; svc #0 */
    PATTERN(ARM64, SIGNAL_RETURN, 0, 4, "\x68\x11\x80\xd2\x01\0\0\xd4"),
    /* glibc: nop or bti c; stp x8, x9, [sp, #-208]! */
    PATTERN(ARM64, BINDER_ENTRY, 0, 0, "?\?\x03\xd5\xe8\x27\xb3\xa9"),
    /* musl: ldp x1, x0, [sp], #16; blr x1; mov x8, #93; svc #0 */
    PATTERN(ARM64, THREAD_START, 0, 12,
            "\xe1\x03\xc1\xa8\x20\0\x3f\xd6\xa8\x0b\x80\xd2\x01\0\0\xd4"),
};

static bool matches(const struct pattern *pattern, const struct sym_code *code, uint64_t offset)
{
    if (offset > code->length || pattern->length > code->length - offset)
        return false;
    const char *bytes = (const char *)code->bytes + offset;
    for (size_t i = 0; i < pattern->length; i++)
        if (bytes[i] != pattern->bytes[i] && pattern->bytes[i] != '?')
            return false;
    return true;
}

enum idiom idiom_at(const struct sym_code *code, uint64_t pc)
{
    for (const struct pattern *p = patterns; p < patterns + SYM_COUNT(patterns); p++)
        for (unsigned back = p->first; p->arch == code->arch && back <= p->last; back++)
            if (matches(p, code, pc - code->address - back))
                return p->idiom;
    return IDIOM_NONE;
}

bool has_thread_exit(const struct sym_code *code)
{
    /* The call's number is loaded a little before: mov $60, REGISTER, or mov x8, #93. */
    static const struct {
        struct pattern number, loop;
    } exits[] = {
        {PATTERN(X86_64, NONE, 0, 0, "\x3c\0\0\0"), PATTERN(X86_64, NONE, 0, 0, "\x0f\x05\xeb")},
        {PATTERN(ARM64, NONE, 0, 0, "\xa8\x0b\x80\xd2"),
         PATTERN(ARM64, NONE, 0, 0, "\x01\0\0\xd4?\xff\xff\x17")},
    };
    for (size_t i = 0; i < SYM_COUNT(exits); i++)
        for (uint64_t at = 0; exits[i].loop.arch == code->arch && at < code->length; at++)
            for (uint64_t back = 1; back <= IDIOM_REACH && matches(&exits[i].loop, code, at);
                 back++)
                if (matches(&exits[i].number, code, at - back))
                    return true;
    return false;
}
