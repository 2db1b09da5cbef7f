"""More ways to print frames, each filled in with the C++ calls of calls.py.

The notation is that of shapes.py, where {s} is now mangled. These fields are added:

    {d} the demangled name     {q} that without its parameters     {z} the function's size
    {g} the source's own name  {l0} and {l2} the lines around {l}  {sp} a stack pointer
    {a1} and {o1} moved back into the call     {a1_0} and {q_0} those of the first frame
    {ka} and {ksp} an address and a stack pointer in the kernel's half
"""

OUTERMOST_FIRST = {"backward-cpp's sources", "backward-cpp's objects"}
ONE_FRAME = {"a trap on two lines", "a segfault with no mapping", "dmesg -H"}
# The first frame also stands above the backtrace.
WITH_HEADLINE = {"glog's whole report", "KCrash"}

HAS_SOURCE = {
    "gdb without its signs":
        " Thread 46 (Thread 0x407f8940 (LWP 1865)):\n§ {i}  {a:#018x} in {q} (tr=0x15fcdef0, "
        "obat=0x16093910, \n     fd=0x2aaaab1568b7 <dup>, mode=3) at {g}:{l}",
    "gdb under a logger":
        "2021-02-18 23:24:12 -  Thread 4 (Thread 0x7fffee710700 (LWP 21846)):\n§2021-02-18 "
        "23:24:12 -  #{i}  {a:#018x} in {q} (p=<optimized out>, w=0x555555a406ac <tasks+140>) at "
        "{f}:{l}\n2021-02-18 23:24:12 -          __ret = -512\n2021-02-18 23:24:12 -          "
        "err = <optimized out>",
    "Traffic Server": "[ {i}  ] {n}               {d:60} ( {g}:{l}   ) ",
    "backward-cpp's sources":
        'Stack trace (most recent call last):\n§#{i}    Source "{f}", line {l}, in {q}\n         '
        "{l0}: int main() {{\n      >  {l}:   test(golden);\n         {l2}: }}",
    "RethinkDB, with lines":
        "error: Error in thread 128 in ./src/list.hpp at line 175:\nerror: Guarantee failed: "
        "[before != nullptr] \nerror: Backtrace:\nerror: Tue Sep 29 08:15:31 2020\n       \n"
        "§       {j} [{a:#x}]: {d} at {g}:{l}",
    "AMReX":
        "    to convert `my_line_address` (e.g., 0x4a6b) into file name and line number.\n\n§ "
        "{i}: ./absent.gnu.MPI.ex() [{a:#x}]\n    {d}\n../../{g}:{l}:39\n",
    "UCX, with lines":
        "[r3720:41980:0:41980]   ib_mlx5.inl:341  Assertion `iov[iov_it].memh != ((void *)0)' "
        "failed\n\n/src/ib_mlx5.inl: [ uct_ib_set() ]\n      ...\n      340         "
        "ucs_assert(iov[iov_it].memh != UCT_MEM_HANDLE_NULL);\n==>   341 \n      343         "
        "dptr = uct_wrap_any(txwq, dptr);\n\n==== backtrace ====\n§ {i} {o:#018x} {q}()  {f}:{l}",
    "UCX under mpirun":
        "Tue Jul 25 14:01:57 2017[1,1259]<stderr>:[clx-068:32107:0]       mm_ep.c:231  Fatal: "
        "Failed to attach to remote mmid:241172587. Shared memory error \nTue Jul 25 14:01:57 "
        "2017[1,1611]<stderr>:==== backtrace ====\n§Tue Jul 25 14:01:57 2017[1,1611]<stderr>: "
        "{i} {o:#018x} {q}()  {f}:{l}",
    "eu-addr2line": "{q}+{so:#x} at {g}:{l}",
    "Rust, mangled": "  {i}:     {a:#x} - {s}\n                        at {f}:{l}",
    "old lldb":
        "    frame #{i}: {a:#018x} absent`{q}(cx=0x0000000114005c00, script=<unavailable>) + "
        "{so} at {g}:{l}",
    "Rust under a test runner":
        " 0:05.04 pid:55412   {i}: {q}\n 0:05.05 pid:55412              at {f}:{l}:11",
    "gdb, wrapped":
        "#{i:<2} {a:#018x} in {q} (cx=cx@entry=0x7fff4400a750, "
        "native=native@entry=0x555558da4710 <dom::getter<false>>, args=...)\n    at {f}:{l}",
    "Rust with addresses": "  {i}:     {a:#x} - {q}\n                        at {f}:{l}",
    "a numbered heading":
        "~~1~~ Error #1: UNADDRESSABLE ACCESS\n§~~1~~ # {i} {n}!{q}               [{f}:{l}]",
    "tabs between columns": "{i} \t{n} \t{d} \t{g}:{l} \tcfi",
    "a tag before the address":
        "Thread 0 crashed:\n\n§{i} [ra]         {a:#018x} {d} + {so} in absent at {f}:{l}:5",
}

NEEDS_FIXED = {
    "crashdetect":
        "[15:07:47] [debug] Native backtrace:\n§[15:07:47] [debug] #{i} {a:08x} in ?? () from "
        "./{n}",
    "systemd-coredump in rsyslog":
        "systemd-coredump: Process 21184 ({n}) of user 0 dumped core.#012#012Stack trace of "
        "thread 21188:#012§#{i}  {a:#018x} n/a ({n})§#012",
    "glibc's malloc":
        "*** glibc detected *** {n}: free(): invalid pointer: 0x00000000013c7b00 ***\n======= "
        "Backtrace: =========\n§{n}[{a:#x}]§\n§\n======= Memory map: ========\n00401000-00402000 "
        "r-xp 00001000 ca:01 3490     {p}",
    "backward-cpp's objects":
        'Stack trace (most recent call last) in thread 20350:\n§#{i}   Object "{p}", at {a1:#x}, '
        "in {d}",
    "OpenWrt":
        "<7>[79512.566261] Call trace:\n§<7>[79512.571817]  {a:#018x} "
        "[{n}@000000006b7888f1+0x12000]§\n§\n<0>[79512.646480] Code: b9402aa2 f9405ea3 8b0202c0 "
        "dac00c00 (f8626ac2)",
    "glog's whole report":
        '*** Aborted at 1651201942 (unix time) try "date -d @1651201942" if you are using GNU '
        "date ***\nPC: @ {a1_0:#18x} {q_0}()\n*** SIGSEGV (@0x0) received by PID 15670 (TID "
        "0x7fca98ad0700) from PID 0; stack trace: ***\n§    @ {a:#18x} {q}()§\n§\n    "
        "@                0x0 (unknown)",
    "a segfault with no mapping":
        "[Thu Apr 24 17:02:22 2025] pip_wg_executor[647411]: segfault at 70000003f ip "
        "{a1_0:016x} sp 00007fb4c4c0bcc0 error 4\n[Thu Apr 24 17:02:22 2025] Code: 80 4c 8b b8 "
        "00 01 00 00 <80> 78 38 00§§ ",
    "RethinkDB, escaped":
        "    2016-05-19T05:16:02.857965387 11974.961969s error: Thu May 19 05:16:02 "
        "2016\\n\\n§{j} [{a:#x}]: {p}() [{a:#x}] at {a:#x} ()§\\n",
    "Citra":
        "[  24.973505] Debug <Critical> core/memory.cpp:operator():146: Assertion Failed!\nOops. "
        "Now in CrashHandler::SignalHandler:\nCaught signal 5 (SIGTRAP)\nGit Commit: "
        "fa25484515e2318684bc6aceae896271d9f86fb4\nStack Trace:\n§{n}() [{a:#x}]",
    "KCrash":
        "[New Thread 0xb5c49700 (LWP 25013)]\n{a1_0:#010x} in {q_0} ()\n[Current thread is 0 "
        "(process 25013)]\n\nThread 1 (Thread 0xb5c49700 (LWP 25013)):\n§#{i}  {a1:#010x} in {q} "
        "()",
    "a dot before each name":
        "CPU 0000 Backtrace:\n§ S: 0000000031c03b30 R: {a:016x}   .{s}+{so:#x}",
    "arguments before the offset":
        "Thread 1 (process 12):\n§ {a:016x} {s} (1, 7fff5b6d, 0) + {so:x}",
    "short addresses": "Leak of 20 bytes in 1 objects allocated from:\n§\t@ {a:x} {q}",
    "a word before each address": "Backtrace:\n§  caller {a:#x}",
}

NEEDS_MOVED = {
    "a trap on two lines":
        "Oct 20 23:49:42 h kernel: [87852.127862] traps: {n}[12040] general protection "
        "ip:{a1_0:x} sp:7f7618748980 error:0\nOct 20 23:49:42 h kernel: [87852.127872]  in "
        "{n}[561a65461000+1000]§§ ",
    "dmesg -H":
        "[Jan19 02:33] {n}[15422]: segfault at 0 ip {a1_0:016x} sp 00007f52653bf518 error 4 in "
        "{n}[561a65461000+1000]§§ ",
}

HAS_SYMBOL = {
    "Aerospike":
        "Jan 16 2017 13:21:48 GMT: WARNING (as): (signal.c:185) stacktrace: found 4 frames\n§Jan "
        "16 2017 13:21:48 GMT: WARNING (as): (signal.c:185) stacktrace: frame {i}: "
        "{n}({s}+{so:#x}) [{a:#x}]",
    "lldb, with a signature":
        "* thread #1, name = 'x', stop reason = signal SIGSEGV\n§    frame #{i}: {a:#018x} "
        "{n}`{d} + {so}",
    "TiFlash":
        '[2023/01/16 22:13:09.443 +00:00] [ERROR] [BaseDaemon.cpp:569] ["§\\n       '
        '{o1:#x}\\t{d} [{n}+{o1}]\\n                \\t{f}:{l}§ §"] [source=BaseDaemon] '
        "[thread_id=1025]",
    "Electron":
        "Received signal 11 SEGV_MAPERR 000000000000\n§{i}   Electron Framework                  "
        "{a:#018x} {d} + {so}",
    "XNU": "Backtrace (CPU 0), Frame : Return Address\n§{ksp:#x} : {a:#x} {n} : {s} + {so:#x}",
    "ProxySQL": " ---- {n}({s}+{so:#x}) [{a:#x}] : {d}",
    "RethinkDB":
        "error: Backtrace:\naddr2line: '{n}': No such file\nerror: Fri Jan 22 03:57:29 2016\n\n"
        "§       {j} [{a:#x}]: {d} at {a:#x} ({n})",
    "RethinkDB, with no line":
        "2016-02-23T12:38:00.750521538 3470395.004656s error: Backtrace:\n"
        "2016-02-23T12:38:01.079540958 3470395.333680s error: Tue Feb 23 12:38:00 2016\n\n§{j} "
        "[{a:#x}]: {d} at ??:?",
    "old RethinkDB":
        "error: Backtrace:\naddr2line: '{n}': No such file\nerror: Sat Apr 26 22:13:41 2014\n\n"
        "§   {j}: {d} at {a:#x} ({n})",
    "Breakpad, with all registers":
        "Thread 0 (crashed)\n§ {i}  {n} + {m:#x}\n    eip = {a:#010x}   esp = 0x0026a2b0   ebp = "
        "0x0026a408   ebx = 0x0c38cd98\n    edx = 0x00000001   efl = 0x00010246\n    Found by: "
        "previous frame's frame pointer",
    "Unreal": "[Callstack]  {i:02}  {a:#018x}  {d}",
    "Unity": "Obtained 4 stack frames.\n§#{i}  {a:#016x} in {d}",
    "Apple": "{i}   {n}                       {a:#018x} {b:#x} + {m}",
    "Android 1.5":
        "I/DEBUG   (  730): pid: 876, tid: 876  >>> {p} <<<\nI/DEBUG   (  730): signal 11 "
        "(SIGSEGV), fault addr 00000010\nI/DEBUG   (  730):  r0 00000000  r1 00016618  r2 "
        "80248f78  r3 00000000\nI/DEBUG   (  730):  ip afd020c8  sp beaf98d8  lr 8021edcd  pc "
        "8021c630  cpsr a0000030\n§I/DEBUG   (  730):          #{i:02}  pc {o1:08x}  {p}",
    "Ganesha":
        "Jun 18 14:25:53 h. ganesha.nfsd[45206]: [svc_12] gsh_libunwind :NFS STARTUP :MAJ "
        ":BACKTRACE:\n§Jun 18 14:25:53 h. ganesha.nfsd[45206]: [svc_12] gsh_libunwind :NFS "
        "STARTUP :MAJ : #{i} {s} + {so:#x} [ip={a:#x}] [sp={sp:#x}]",
    "DuckDB":
        'Error: {{"exception_type":"Binder","exception_message":"Referenced column \\"x\\" not '
        'found!","name":"x","stack_trace":"\\n§{i}   {n}                              {a:#018x} '
        '{s} + {so}§\\n§"}}',
    "Servo's tests":
        "      │ stack backtrace:\n      │ ERROR:compositing::constellation: Backtrace:\n§      "
        "│ frame #{i}  - {a:#018x} - {q}",
    "Barrelfish":
        "FATAL: stack smashed.\n    call trace (rbp: fffffe0003a45c80, stack: "
        "fffffe0003a45dc0-fffffe0003a41dc0, text: fffffe00030c3000-fffffe00031f43da):\n§{a:16x} "
        "{s} + {so:#x}§\n§\nkernel 0 PANIC! finally reached __stack_chk_fail()",
    "SGX-LKL": "[[  SGX-LKL ]] Obtained 4 stack frames.\n§[[  SGX-LKL ]] #{i}  {a:x} in {q}(...)",
    "Obliteration":
        "PID 280231 stopped with signal 11\nThread 280231 registers:\nrax: 0x0      r8:  0x3e0\n"
        "rsp: 0x7c1eafdff9f0      r15: 0x0\n\n§{a:#x} : ({q}+{so:#x}) [{a:#x}] [,,,{p}+{m:#x}]",
    "a module, a colon and no 0x": "{sp:016x} {n}:{s}+{so:x} ()",
    "columns after a decimal offset":
        "----- Call Stack Trace -----\n§{q}()+{so}        call     skdstdst()           "
        "000000000 ? 7FFF5B6D7B18 ?",
    "the module on its own line":
        "<StackTrace>\n-----FUNC-ADDR---- ------FUNCTION + OFFSET------\n§0x{a:016X} {s} + "
        "{so:#06x}\n\t\t({p})",
    "an offset as wide as a pointer": "Stack:\n§{a:016X} Module({n}+{m:016X})",
    "the module in brackets, before the name":
        "Stack for thread: 55 sqlexec\n§{a:#018x} ({n}) {s}",
    "semicolons between": "Error: stacktrace:sig 11:§{s}+{so:#010x}§;",
    "arguments and then an offset": "Starting stack trace...\n§{s}(ffff8000,1,2) at {s}+{so:#x}",
}

HAS_NAMES = {
    "Bedrock":
        "2024-05-17T17:47:35.292141+00:00 dev bedrock: xxxxxx (SSignal.cpp:185) "
        "_SSignal_StackTrace [main] [warn] Signal Segmentation fault(11) caused crash, logging "
        "stack trace.\n§2024-05-17T17:47:35.409294+00:00 dev bedrock: xxxxxx (SSignal.cpp:229) "
        "_SSignal_StackTrace [main] [warn] Frame #{i}: {d}",
    "backward-cpp's names": "#{i} at {d}",
    "Servo's names": "assertion failed: !GetCurrentRealmOrNull(*cx).is_null()\n§{i}: {q}",
    "names under a heading": "*** Begin stack trace ***\n§\t{d}§\n§\n*** End stack trace ***",
}

HAS_MODULE = {
    "old TiFlash":
        '[2022/03/08 23:08:26.317 +08:00] [ERROR] [<unknown>] ["BaseDaemon:{i}. {p}({d}+{so:#x}) '
        '[{a:#x}]"] [thread_id=38910]',
    "UCX":
        "[borgd130:151176:0:151176] Caught signal 8 (Floating point exception: floating-point "
        "overflow)\n==== backtrace (tid: 151176) ====\n§ {i}  {p}({s}+{so:#x}) [{a:#x}]§\n§\n"
        "=================================",
    "Unreal, with no name": "[Callstack]  {i:02}  {a:#018x}  {p}(+{o:#x}) [{a:#x}]",
    "old Ganesha":
        "16/01/2025 18:05:20 : epoch 6788d968 : gfs17 : ganesha.nfsd-44237[svc_14] gsh_backtrace "
        ":NFS STARTUP :MAJ :stack backtrace follows:\n§{p}(+{o:#x})[{a:#x}]",
    "SpiderMonkey":
        "  │ [67095] Assertion failure: i < argc_, at /a/include/js/CallArgs.h:213\n§  │ "
        "#{j:02}: ???[{p} +{m:#x}]",
    "bars between fields": "2020-01-01T10:00:00.000Z|00012|backtrace|ERR|{p}(+{o:#x}) [{a:#x}]",
}

NEEDS_VMLINUX = {
    "netconsole":
        "Sep  8 15:03:37 servername [446360.946184] Call Trace:\nSep  8 15:03:37 servername "
        "[446360.946521]  <IRQ> \n§Sep  8 15:03:37 servername [446360.946933]  [<{ka:x}>] "
        "{s}+{so:#x}/{z:#x}",
    "a guest's console":
        "Mar 20 21:09:13.697194 VM Network (1): [   13.212584] CR2: 00007fc9f21c5340 CR3: "
        "0000000005530000 CR4: 0000000000042660\nMar 20 21:09:13.697200 VM Network (1): [   "
        "13.212602] Call Trace:\n§Mar 20 21:09:13.697859 VM Network (1): [   13.212608]  "
        "{s}+{so:#x}/{z:#x}§\n§\nMar 20 21:09:13.697859 VM Network (1): [   13.212608] Code: 00 "
        "4d 8b 45 00 4d <0f> 0b e9",
    "Amlogic":
        "[ 6020.037872@0] Call trace:\n[ 6020.040472@0] Exception stack(0xffffff80201c7610 to "
        "0xffffff80201c7740)\n[ 6020.047059@0] 7600:                                   "
        "ffffff800a16e12d 0000007fffffffff\n[ 6020.055033@0] 7620: ffffffc061b2a950 "
        "ffffff80091f0e2c 00000000804003c5 000000000000003d\n§[ 6020.126793@0] [{ksp:x}+  "
        "32][<{ka:x}>] {s}+{so:#x}/{z:#x}",
    "a padded console": "[  392.755190]  {s}+{so:#x}/{z:#x}                                    ",
    "a letter before the name": "(XEN) Xen call trace:\n§(XEN)    [<{ka:x}>] F {s}+{so:#x}/{z:#x}",
}
