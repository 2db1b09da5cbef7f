/* The words for errors, reasons, kinds and languages. */
#include "base/languages.h"

#include <libsym/kit/vector.h>
#include <libsym/sym.h>

static const char *const errors[] = {
    [0] = "no error",
    [-SYM_ENOMEM] = "out of memory",
    [-SYM_EINVAL] = "invalid argument",
    [-SYM_ENOENT] = "not found",
    [-SYM_ESRCH] = "no such process",
    [-SYM_EPERM] = "permission denied",
    [-SYM_EIO] = "input or output failed",
    [-SYM_EFORMAT] = "not in the expected format",
    [-SYM_ETRUNCATED] = "truncated",
    [-SYM_EMISMATCH] = "not the file that was asked for",
    [-SYM_EFAULT] = "the target's memory can't be read",
    [-SYM_EAGAIN] = "not ready yet",
    [-SYM_EUNSUPPORTED] = "not supported by this version",
    [-SYM_ELIMIT] = "a limit was reached",
    [-SYM_EMFILE] = "too many open files",
    [-SYM_ESTALLED] = "a file system doesn't answer",
};

static const struct {
    const char *name, *remedy;
} reasons[] = {
    [SYM_REASON_NONE] = {"none", "Nothing is wrong."},
    [SYM_REASON_NO_SYMBOL] =
        {"no-symbol",
         "The binary is stripped: install its debug package, or point to its debug file."},
    [SYM_REASON_NO_MAPPING] =
        {"no-mapping",
         "No code is mapped at the address: check that the mappings are those of this run. "
         "A process that has just entered the recorded cgroup has none yet."},
    [SYM_REASON_NO_FILE] = {"no-file", "The binary was not found: give the root that holds it, or "
                                       "run as root if it was deleted."},
    [SYM_REASON_BAD_FILE] = {"bad-file",
                             "The binary is truncated or is not ELF: supply a whole copy of it."},
    [SYM_REASON_BUILD_ID_MISMATCH] =
        {"build-id-mismatch",
         "The file is not the one that ran: supply the binary or debug file of that build."},
    [SYM_REASON_DEBUG_FILE_MISMATCH] =
        {"debug-file-mismatch",
         "The debug file is from another build: install the one for this version of the binary."},
    [SYM_REASON_UNKNOWN_CODE] =
        {"unknown-code",
         "The code was generated at run time: have its runtime write a perf map or a jitdump."},
    [SYM_REASON_KALLSYMS_RESTRICTED] =
        {"kallsyms-restricted",
         "/proc/kallsyms hides its addresses: run as root or with CAP_SYSLOG, with "
         "kernel.kptr_restrict below 2."},
    [SYM_REASON_NO_KERNEL_SYMBOLS] =
        {"no-kernel-symbols",
         "Supply a copy of /proc/kallsyms from the same boot of that machine."},
    [SYM_REASON_EVICTED] =
        {"evicted",
         "The location outlived its object: resolve or export it before trimming the context."},
    [SYM_REASON_NO_UNWIND_INFO] =
        {"no-unwind-info",
         "The code has no unwinding rules: install its debug file, or build it with "
         "-fasynchronous-unwind-tables."},
    [SYM_REASON_BAD_FRAME] =
        {"bad-frame",
         "The caller's address is not plausible: the stack is a coroutine's whose entry function "
         "has no known name, or was being switched, or is corrupt."},
    [SYM_REASON_MISSING_REGISTER] =
        {"missing-register",
         "Unwinding needs a register that the sample lacks, or that code without unwinding rules "
         "hid: capture all general registers, and install that code's debug file."},
    [SYM_REASON_STACK_COPY_EXHAUSTED] =
        {"stack-copy-exhausted",
         "The stack is deeper than its copy: --sampler ptrace reads all of it. For a perf.data, "
         "record with --call-graph dwarf,32768."},
    [SYM_REASON_MEMORY_UNREADABLE] =
        {"memory-unreadable",
         "The process had exited, or its memory is not available: sample it while it runs, with "
         "permission to trace it."},
    [SYM_REASON_TOO_DEEP] =
        {"too-deep", "The stack has more frames than the limit: its outermost ones are left out."},
    [SYM_REASON_NOT_CAPTURED] = {"not-captured",
                                 "The frames were not copied with the sample: this is usual in an "
                                 "interpreter's first milliseconds, in a perf recording, and when "
                                 "waits come faster than they can be unwound."},
    [SYM_REASON_CAPTURE_TRUNCATED] = {"capture-truncated",
                                      "The interpreter's stack is deeper than the capture plan "
                                      "reaches: the ptrace sampler reads "
                                      "all of it."},
    [SYM_REASON_UNANCHORED] =
        {"unanchored",
         "These interpreted frames are right, but their place among the native ones is not known."},
    [SYM_REASON_UNSUPPORTED_RUNTIME] =
        {"unsupported-runtime",
         "This version of the runtime is not known: update libsym, or see what "
         "`symtool doctor -p PID` says to set."},
    [SYM_REASON_RUNTIME_NOT_READY] =
        {"runtime-not-ready",
         "The runtime was starting or shutting down: sample it while it runs."},
    [SYM_REASON_INCONSISTENT_RUNTIME] =
        {"inconsistent-runtime",
         "The runtime was in the middle of changing its frames: a small share of such samples is "
         "usual."},
    [SYM_REASON_BAD_METADATA] =
        {"bad-metadata",
         "The runtime's description of this code is corrupt or unreadable: check the file that it "
         "came from."},
    [SYM_REASON_CODE_UNLOADED] =
        {"code-unloaded", "The code was freed before the sample was read: unwind samples sooner."},
    [SYM_REASON_FROZEN_FRAMES] = {"frozen-frames", "A virtual thread's outer frames were parked on "
                                                   "the heap, where they can't be read safely."},
    [SYM_REASON_TOO_MANY_FILES] =
        {"too-many-files",
         "No descriptor was left to open the binary or its debug file: raise `ulimit -n`."},
    [SYM_REASON_NO_SPLIT_DWARF] = {"no-split-dwarf",
                                   "Inlined calls are left out, so the line may be in one of them: "
                                   "supply the .dwo or .dwp file of that build."},
    [SYM_REASON_INCOMPLETE_CHAIN] =
        {"incomplete-chain",
         "The recorded call chain does not reach a known root: use `symtool record`, or perf's "
         "--call-graph dwarf, and supply the binaries that ran."},
    [SYM_REASON_NO_FRAME_POINTER] =
        {"no-frame-pointer",
         "The function before the gap has no frame pointer there, so the chain lacks its caller: "
         "use `symtool record`, or perf's --call-graph dwarf."},
    [SYM_REASON_FOREIGN_AWAITABLE] =
        {"foreign-awaitable",
         "The task awaits a compiled coroutine or a proxy object, which does not show what it "
         "awaits in turn. The frames that are shown are right."},
    [SYM_REASON_NO_INTERPRETER_FRAMES] =
        {"no-interpreter-frames",
         "The recording lacks the interpreter's frames: use `symtool record`, or have the "
         "interpreter write a perf map."},
    [SYM_REASON_FILE_STALLED] =
        {"file-stalled", "The file system of the program or its debug file didn't answer in time: "
                         "check the mount's server."},
    [SYM_REASON_OTHER_STACK] =
        {"other-stack",
         "The thread had switched stacks, as for a signal handler or in Go's runtime, and the "
         "caller's stack was not copied: this is usual in a Go program's first milliseconds, and "
         "otherwise --sampler bpf or ptrace copies it."},
    [SYM_REASON_GENERATED_CODE] =
        {"generated-code",
         "The code was generated at run time and has no unwinding rules: have its compiler keep "
         "frame pointers, or register the code with GDB's JIT interface."},
    [SYM_REASON_UPROBE] =
        {"uprobe",
         "A uprobe or uretprobe was at work, and only the kernel knows the caller: use --sampler "
         "bpf, which sees past a uretprobe, or remove the probe."},
    [SYM_REASON_32_BIT_CODE] =
        {"32-bit-code",
         "32-bit code is named but not unwound: use a 64-bit build, or perf's --call-graph fp on a "
         "build with frame pointers."},
};

const char *sym_version(void)
{
    return SYM_VERSION;
}

const char *sym_strerror(int error)
{
    return error <= 0 && error > -(int)SYM_COUNT(errors) ? errors[-error] : "unknown error";
}

const char *sym_reason_name(uint32_t reason)
{
    return reason < SYM_COUNT(reasons) ? reasons[reason].name : "unknown";
}

const char *sym_reason_remedy(uint32_t reason)
{
    return reason < SYM_COUNT(reasons) ? reasons[reason].remedy
                                       : "A newer libsym gave this reason: update libsym.";
}

const char *sym_kind_name(uint32_t kind)
{
    static const char *const names[] = {"native", "kernel", "interpreted", "jit", "stub", "gap"};
    return kind < SYM_COUNT(names) ? names[kind] : "unknown";
}

uint32_t sym_language_color(const char *language)
{
    return language_color(language);
}
