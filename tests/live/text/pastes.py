"""Shapes from mail, blogs and other logs, in the notation of reports.py.

{x} is a frame's number in hexadecimal, from 9.
"""

OUTERMOST_FIRST = {"TVM like Python", "backward-cpp's both", "pystack", "GlusterFS's callers"}
WITH_GAP = {"ESP32, corrupted", "Mojo or GoogleTest"}
WITH_HEADLINE = {"ESP32, run together"}
TWICE = {"MongoDB 3"}

HAS_MODULE = {
    "cpptrace's objects": "Stack trace (most recent call first):\n§#{i} {o1:#018x} at {p}",
    "CUDA sanitizer":
        "=========     Saved host backtrace up to driver entry point at error\n§=========     "
        "Host Frame:{d} [{m:#x}]\n=========                in {p}",
    "cuda-memcheck":
        "=========     Saved host backtrace up to driver entry point at error\n§=========     "
        "Host Frame:{p} ({s} + {so:#x}) [{m:#x}]",
    "Xorg with no line endings":
        "file /var/lib/xkb/server-0CF7.xkm [  6513.045]  Backtrace: §[  6513.045] {i}: {p} "
        "({b:#x}+{m:#x}) [{a:#x}]§ ",
    "a symbol's address":
        "§2018-08-31 20:21:43.398843 -0700 - Main thread - {i}: {a:#010x} - {p}@{b:#010x} - "
        "{s}[0x400c90]+{so:#x}",
    "FreeCAD":
        "Program received signal SIGSEGV, Segmentation fault.\n§#{i}  {a:#x} in {d} from "
        "{p}+{so:#x}",
    "old Open MPI": "§[{i}] func:{p}({s}+{so:#x}) [{a:#x}]",
    "Redis in a comment": "§    // {p} *:6370({s}+{so:#x})[{a:#x}]",
    "PyTorch on one line":
        "Exception raised from run at x.cpp:12 (most recent call first): §frame #{i}: {d} + "
        "{so:#x} ({a:#x} in {p})§ ",
    "GlusterFS's callers":
        "[2024-01-05 06:27:01.123456 +0000] W [glusterfsd.c:1429:cleanup_and_exit] "
        "(§-->{p}({s}+{so:#x}) [{a:#x}]§ § ) 0-: received signum (15), shutting down",
    "GlusterFS's other arrows":
        "[2024-01-05 06:27:01.123456] E [rpc-clnt.c:346:saved_frames_unwind] §(--> "
        "{p}({s}+{so:#x})[{a:#x}]§ § ))))) 0-vol-client-0: forced unwinding frame",
    "a module on each line":
        "\"frames\": [\n§  {{\n    \"frame\": {i},\n    \"module\": \"{p}\",\n    "
        "\"module_offset\": \"{m:#x}\",\n    \"offset\": \"{a:#x}\",\n    \"trust\": \"cfi\"\n  "
        "}}§,\n§\n]",
}

HAS_SYMBOL = {
    "pstack on Solaris":
        "-----------------  lwp# 1 / thread# 1  --------------------\n§ {a:016x} {d} () + {so:x}",
    "Monero":
        "2017-02-03 15:41:04.004\t[RPC0]\tINFO "
        "\tstacktrace\tsrc/common/stack_trace.cpp:120\tUnwound call stack:\n§2017-02-03 "
        "15:41:04.004\t[RPC0]\tINFO \tstacktrace\tsrc/common/stack_trace.cpp:138\t     "
        "{x}                  {a:#x} {d} + {so:#x}",
    "openGauss": "tid   | 139664851859200\nlwtid | 520\nstack | §{d} + {so:#x}§\n      | ",
    "systemd-coredump, wrapped by mail":
        "Stack trace of thread 12:\n§                #{i}  {a:#018x}\n{s} ({n} + {m:#x})",
    "IGT":
        "Received signal SIGSEGV.\nStack trace:\n§ #{i} [{s}+{so:#x}]§\n§\nSubtest mpo-scale: "
        "CRASH (0.009s)",
    "Wine":
        "Backtrace:\n=>0 {a_0:#010x} {s_0}+{so_0:#x}() in {n} (0x7ed5d908)\n  1 {a_1:#010x} in "
        "{n} (+{m_1:#x}) (0x7ed5d9d8)\n  2 {a_2:#010x} {s_2}+{so_2:#x}() in {n} (0x7ed5e498)\n  3 "
        "{a_3:#010x} {s_3}+{so_3:#x}() in {n} (0x00000000)§§ ",
    "FreeBSD's procstat":
        "  PID    TID COMM                TDNAME              KSTACK                       \n "
        "1234 100123 zpool               -                   §{s}+{so:#x}§ ",
    "Mojo or GoogleTest":
        "test.cc:12: Failure\nValue of: ok\nStack trace:\n§  {a:#x}: {q}()§\n§\n... Google Test "
        "internal frames ...",
    "V8 on Windows":
        "==== C stack trace ===============================\n\n§        {q} [0x{a:016X}+{so}]",
    "Ceph, wrapped before the address": "§>  {j}: ({d}+{so:#x})\n> [{a:#x}]",
    "Oracle's short stack": "§{d}+{so}§<-",
    "systemd-coredump in columns": "§#{i} {d:40} ({n} + {m:#x})",
    "Chromium of 2011": "Backtrace:\n§\t{q}() [{a:#x}]§\n§\nNote: Google Test filter = X.Y",
    "a sanitizer with an architecture": "§    #{i} {a1:#x} in {d} ({n}:x86_64+{o1:#x})",
    "DTrace": "§             {n}`{s}+{so:#x}   §\n§\n               1",
    "ESXi":
        "2024-01-05T06:27:01.123Z cpu12:2097234)@BlueScreen: #PF Exception 14 in world "
        "2097234:vmm0:vm1 IP 0x4200123 addr 0x18\n§2024-01-05T06:27:01.123Z "
        "cpu12:2097234){sp:#x}:[{a:#x}]{s}@vmkernel#nover+{so:#x} stack: 0x1",
    "MariaDB with no lines":
        "stack_bottom = 0x7f160a1eccd0 thread_stack 0x100000\n§   > ??:0({d})[{a:#x}]",
    "FreeBSD on arm64":
        "KDB: stack backtrace:\n§{s}() at {s}+{so:#x}\n\t pc = {a:#018x}  lr = "
        "0xffff000000123456\n\t sp = 0xffff000040123450  fp = 0xffff000040123470\n",
}

NEEDS_FIXED = {
    "MongoDB 3":
        "2014-11-05T17:57:01.739+0000 F -        [conn3] Got signal: 11 (Segmentation fault).\n "
        "{a_0:#x} {a_1:#x} {a_2:#x} {a_3:#x}\n----- BEGIN BACKTRACE -----\n"
        "{{\"backtrace\":[§{{\"b\":\"{b:X}\",\"o\":\"{m:X}\"}}§,§],\"processInfo\":{{ "
        "\"mongodbVersion\" : \"2.8.0\", \"somap\" : [ {{ \"elfType\" : 2, \"b\" : \"400000\" }}, "
        "{{ \"b\" : \"7FFF5B6D7000\", \"path\" : \"/lib64/libc.so.6\", \"elfType\" : 3 }} ] }}}}\n"
        "-----  END BACKTRACE  -----",
    "arrows between addresses":
        "FAULT: page fault\n  error:      write, non-present\n  cr2:        0x0000000000000000\n  "
        "backtrace:  §{a:#x}§ <- ",
    "ESP32, corrupted": "Backtrace: §{a:#010x}:0x3ffb6b10§ § |<-CORRUPTED",
    "ESP32, run together":
        "Core  0 register dump:\nPC      : {a1_0:#010x}  PS      : 0x00060233  A0      : "
        "0x800d6f88  A1      : 0x3ffcee70  \nA2      : 0x00000000  A3      : 0x00000000  A4      "
        ": 0x3ffb78c8  A5      : 0x0000040e  \n\n"
        "Backtrace:{a_0:#010x}:0x3ffcee70{a_1:#010x}:0x3ffceea0 {a_2:#010x}:0x3ffceed0 "
        "{a_3:#010x}:0x3ffceef0§§ ",
    "Seastar's tasks":
        "ERROR 2023-01-05 06:27:01,123 [shard 0:stmt] table - bad thing, at: §{a1:#x}§ §\n   "
        "--------\n   seastar::continuation<seastar::internal::promise_base_with_type<void>>",
    "BIND":
        "05-Jan-2023 06:27:01.123 general: critical: db.c:12: REQUIRE(x) failed, back trace\n"
        "§05-Jan-2023 06:27:01.123 general: critical: #{i} {a:#x} in {s}()+{so:#x}",
    "Rust's frames":
        "captured: Backtrace {{ inner: Captured(Mutex {{ data: Capture {{ actual_start: 2, "
        "resolved: false, frames: [§BacktraceFrame {{ frame: Frame {{ ip: {a:#x}, symbol_address: "
        "0x401106 }}, symbols: [] }}§, §] }} }}) }}",
    "Rust's frames on many lines":
        "Backtrace {{\n    frames: [\n§        Frame {{\n            ip: {a:#x},\n            "
        "symbol_address: 0x401106,\n            file: None,\n            line: None,\n        "
        "}},§\n§\n    ]\n}}",
    "old Crystal": "Division by zero\n§[{a}] {s} +{so}",
    "ksymoops": "§Trace; {a:08x} <{s}+{so:x}/{z:x}>",
}

NEEDS_VMLINUX = {
    "KFENCE in a patch":
        "+    Out-of-bounds read at 0xffff8c3f2e291fff (1B left of kfence-#72):\n§+     "
        "{s}+{so:#x}/{z:#x}",
}

HAS_SOURCE = {
    "minidump-stackwalk":
        "Thread 0 MainThread (crashed)\n§ {i}  libxul.so!{d} [{g}:4f8e1d2a9b7c : {l} + 0x5]\n     "
        "rax = 0x0000000000000000    rdx = 0x00007f1234567890\n     rip = {a:#018x}\n    Found "
        "by: call frame info",
    "Rust's Debug":
        "Error {{ msg: \"x\", backtrace: Backtrace [§{{ fn: \"{q}\", file: \"{f}\", line: {l} "
        "}}§, §] }}",
    "TVM like Python": "Traceback (most recent call last):\n§  File \"{f}\", line {l}, in {d}",
    "Sentry's text": "SIGSEGV: Segfault\n§  File \"{g}\", line {l}, in {q}",
    "CUDA, with lines":
        "=========     Saved host backtrace up to driver entry point at kernel launch time\n"
        "§=========         Host Frame: {q} in {g}:{l} [{o:#x}] in oob_demo§\n§\n=========",
    "Sun Studio": "      Access 1: Write\n§                {q} + {so:#010x}, line {l} in \"{g}\"",
    "Crystal's strings": "    [\n§      \"{a:#x}: {q} at {f} {l}:5\",§\n§\n    ]",
    "Intel Fortran, with lines":
        "forrtl: severe (174): SIGSEGV, segmentation fault occurred\nImage              "
        "PC                Routine            Line        Source\n§q_epsilon2.x       {a:016X}  "
        "{s:20}  {l}  {g}",
    "backward-cpp's both":
        "Stack trace (most recent call last):\n§#{i}    Object \"/usr/lib/libabsent.so.6\", at "
        "{a1:#x}, in {d}\n      Source \"{f}\", line {l}, in {q}",
    "pystack":
        "Traceback for thread 90266 [] (most recent call last):\n§        (C) File \"{f}\", line "
        "{l}, in {q} (libc.so.6)",
    "lldb's signature and line":
        "§        frame #{i}: {a:#018x} libOptiXRap.dylib`{q}(this=0x00000001190f0720, "
        "code=RT_ERROR_UNKNOWN) const + {so} at {g}:{l}",
    "SAP HANA":
        "[CRASH_STACK]  stacktrace of crash: (2024-01-05 06:27:01 123 Local)\n----> Symbolic "
        "stack backtrace <----\n§   {i}: {d} + {so:#x}\n         SFrame: IP: {a:#018x} "
        "({b:#018x}+{m:#x}) FP: {sp:#018x} SP: {sp:#018x} RP: 0x00007f1234567890\n         "
        "Params: 0x1, 0x2\n         Source: {g}:{l}\n         Module: /usr/sap/libabsent.so\n   "
        "-----------------------------------------",
    "a key on each line":
        "\"frames\": [\n§  {{\n    \"function\": \"{q}\",\n    \"filename\": \"{f}\",\n    "
        "\"lineno\": {l},\n    \"in_app\": true\n  }}§,\n§\n]",
}

HAS_NAMES = {
    "crash's exception":
        "PID: 4051   TASK: ffff8ca4366ab0c0  CPU: 0   COMMAND: \"insmod\"\n #0 [{ksp_0:x}] {s_0} "
        "at {ka_0:x}\n #1 [{ksp_1:x}] {s_1} at {ka_1:x}\n    [exception RIP: {s_2}+{so_2}]\n    "
        "RIP: {ka_2:x}  RSP: ffff8ca47a56fcd8  RFLAGS: 00010282\n    RAX: 00000000000001f8  RBX: "
        "ffff8ca47b8eb100  RCX: 0000000000000005\n    ORIG_RAX: ffffffffffffffff  CS: 0010  SS: "
        "0018\n #2 [{ksp_3:x}] {s_3} at {ka_3:x}§§ ",
    "ftrace": "          <idle>-0       [001] d..2  1234.567890: <stack trace>\n§ => {s}",
    "Julia, with no lines":
        "signal (6): Aborted\nin expression starting at none:0\n§{s} at /usr/lib/libabsent.so.6 "
        "(unknown line)§\n§\nAllocations: 1624652 (Pool: 1623704; Big: 948); GC: 2",
    "Linux 2.6 on x86-64":
        "Call Trace:<{ka_0:x}>{{{s_0}+{so_0}}} <{ka_1:x}>{{{s_1}+{so_1}}}\n       "
        "<{ka_2:x}>{{{s_2}+{so_2}}} <{ka_3:x}>{{{s_3}+{so_3}}}\n\nCode: 8b 53 08 48 8d 4b 0c§§ ",
    "GitHub's links for numbers": "§    boostorg/boost#3{i} {d} <null> (a.out:x86_64+{a:#x})  ",
}
