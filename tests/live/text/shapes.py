"""The ways in which programs print a frame. Each is filled in with the crash of crashes.Program.

A shape is a heading, if any, and then after a `§` the text of each frame. After a second `§` comes
what stands between frames, which is otherwise a line ending, and after a third what ends the text.

    {a} the address in the process     {o} in the ELF file     {m} from the module's start, {b}
    {s}+{so} the symbol and offset     {f}:{l} the source      {p} and {n} the file's path and name
    {i} the frame's number, from 0     {j} the same from 1     {k} the same, counting down to 0
"""

# These say where each frame is in its file, so they need no option.
WITH_MODULE = {
    "a logger's brackets": "web[633].ERR [Backtrace {i}: {p}(+{o:#x})[{a:#x}]]",
    "a logger's source": "E0105 06:27:01.123456  4242 crash_handler.cc:55] {p}(+{o:#x}) [{a:#x}]",
    "a logger's source after": "{p}({s}+{so:#x}) [{a:#x}] (in log_stack() at logging.c:55)",
    "a thread's number": "[12] [error] {p}(+{o:#x}) [{a:#x}]",
    "logfmt": 'ts=2026-01-05T06:27:01Z caller=log.go:12 msg="{p}(+{o:#x}) [{a:#x}]" id=0x1f',
    "a message in JSON": '{{"file":"log.cc","line":9,"s":"E","msg":"{p}(+{o:#x}) [{a:#x}]"}}',
    "strings in JSON": '"backtrace": [\n§    "{p}(+{o:#x}) [{a:#x}]",',
    "an array on one line": '{{"level":"fatal","frames":[§"{p}(+{o:#x}) [{a:#x}]"§,§]}}',
    "escaped lines": '{{"msg":"crashed:\\n§\\t{p}(+{o:#x}) [{a:#x}]§\\n§"}}',
    "rsyslog": "Jan  5 06:27:01 db app[7]: Backtrace:#012§{p}(+{o:#x}) [{a:#x}]§#012",
    "a title": "{p} 127.0.0.1:6379 [cluster](+{o:#x})[{a:#x}]",
    "arrows": "imap(bob): Error: Raw backtrace: §{p}(+{o:#x}) [{a:#x}]§ -> ",
    "Xorg": "[  42.1] (EE) Backtrace:\n§[  42.1] (EE) {i}: {p} ({s}+{so:#x}) [{a:#x}]",
    "old Xorg": "{i}: {p} ({b:#x}+{m:#x}) [{a:#x}]",
    "Open MPI": "[node7:04242] [ {i}] {p}(+{o:#x})[{a:#x}]",
    "MXNet": "  [bt] ({i}) {p}({s}+{so:#x}) [{a:#x}]",
    "DPDK": "EAL: {k}: [{p}(+{o:#x}) [{a:#x}]]",
    "PyTorch": "frame #{i}: <unknown function> + {m:#x} ({a:#x} in {p})",
    "PyTorch, named": "frame #{i}: {s} + {so:#x} ({a:#x} in {p})",
    "Firefox": "#{j:02}: ???[{p} +{m:#x}]",
    "LLVM": "Stack dump:\n§ #{i} {a:#018x} ({p}+{o:#x})",
    "LLVM, in columns": "{i}  {p} {a:#018x} {s} + {so}",
    "Seastar": "Backtrace:\n§  {p}+{o:#x}",
    "Seastar, on one line": "Reactor stalled for 66 ms on shard 1. Backtrace: §{p}+{o:#x}§ ",
    "Varnish": "Backtrace:\n§  {a:#x}: {p}(+{o:#x}) [{a:#x}]",
    "strace": "write(1, \"x\", 1) = 1\n§ > {p}({s}+{so:#x}) [{o:#x}]",
    "MATLAB": "[{i:3}] {a:#018x}      {p}+{m:08} {s}+{so:08}",
    "Godot": "[{j}] {p}(+{o:#x}) [{a:#x}] (??:0)",
    "WebKit": "{j}   {a:#x} {p}(+{o:#x}) [{a:#x}]",
    "cut short": "vt: [0] -- Stack Backtrace --\nvt: [0] ----\n"
                 "§vt: [0] {i}   18  {a:#x} {p}(+{o:#x} + 0",
    "old text after": "{p}({s}+{so:#x}) [{a:#x}]run+0xd8) [0x7fee62dd3c88]476]]e62dd5a60]",
    "FRR": "{s}+{so:#x}     {a:x}     7ffe50e570d0 {p} (mapped at {b:#x})",
    "Ladybird": "VERIFICATION FAILED: !is_error() at /src/Error.h:183\n§{p} {s} {so:#x}) [{a:#x}]",
    "Crystal": "Invalid memory access (signal 11) at address 0x20\n§[{a:#x}] {s} +{so} in {p}",
    "Hyprland": "Backtrace:\n§\t#{i} | {p}({s}+{so:#x}) [{a:#x}]\n\t\t{s}()\n\t\t??:?",
    "blanks between": "Backtrace: §{p}(+{o:#x}) [{a:#x}]§ ",
    "strongSwan": "11[LIB] 3 stack frames:\n§11[LIB]   {p} @ {b:#x} [{a:#x}]\n11[LIB]     -> ??:?",
    "like a sanitizer": "#{i} {a:#014x} ({p}+{o:#x})",
    "markup": "{{{{{{reset}}}}}}\n{{{{{{module:0:{p}:elf:{id}}}}}}}\n"
              "{{{{{{mmap:{b:#x}:0x9000:load:0:rx:{base:#x}}}}}}}\n§  {{{{{{bt:{i}:{a:#x}:ra}}}}}}",
}

# These need -e, and a function's name and offset show where it was loaded.
WITH_SYMBOL = {
    "Ceph": " {j}: ({s}()+{so:#x}) [{a:#x}]",
    "PostgreSQL": "BACKTRACE:\n§\t{n}: bob shop [local] SELECT({s}+{so:#x}) [{a:#x}]",
    "HAProxy": "  call trace(3):\n§   | {a:#14x} [48 83 c4 10 5b 5d 41 5c]: {s}+{so:#x}/0x2f6",
    "Tarantool": "#{i}  {a:#x} in {s}+{so}",
    "Samba": " #{i} {s} + {so:#x} [ip={a:#x}] [sp=0x7ffd58345770]",
    "libunwind": "ip={a:#x} sp=0x7ffd58345770 <{s}+{so:#x}>",
    "Breakpad": " {i}  {n} + {m:#x}\n    rsp = 0x00007ffd58345770   rip = {a:#018x}\n"
                "    Found by: call frame info",
    "MongoDB": '{{"t":"x","s":"I","msg":"Frame","attr":{{"frame":'
               '{{"a":"{a:X}","b":"{b:X}","o":"{m:X}","s":"{s}","s+":"{so:X}"}}}}}}',
    "lldb": "    frame #{i}: {a:#018x} {n}`{s} + {so}",
    "ArangoDB": "INFO [308c3] {{crash}} frame  {j} [+{m:#018x}] {s} (+{so:#x})",
    "FreeBSD": "KDB: stack backtrace:\n§{s}() at {s}+{so:#x}/frame 0xfffffe034def4720",
    "VPP": "/usr/bin/vpp[10]: #{i}  {a:#018x} {s} + {so:#x}",
    "a name alone": "Stack trace:\n§    @ {a:#18x} {s}",
}

# These need -e and a program that is not relocated.
WITH_ADDRESS = {
    "glog": "    @ {a:#18x} (unknown)",
    "Abseil": "    @ {a:#18x}         64  (unknown)",
    "folly": "    @ {a:016x} (unknown)",
    "Rust": "stack backtrace:\n§   {i}: {a:#18x} - <unknown>",
    "Envoy": "[2026-01-05 06:27:01.123][17][critical][backtrace] [./server/backtrace.h:96] "
             "#{i}: [{a:#x}]",
    "Chromium": "#{i} {a:#014x} <unknown>",
    "Node": " {j}: {a:#x}  [{n}]",
    "Boost": " {i}# 0x{a:016X} in {p}",
    "gfortran": "Backtrace for this error:\n§#{i}  {a:#x} in ???",
    "Intel Fortran": "{n}              {a:016X}  Unknown               Unknown  Unknown",
    "ClickHouse": "2026.01.05 06:27:01.1 [ 77 ] {{}} <Fatal> BaseDaemon: {j}. ? @ {a:#x} in {p}",
    "a list": "<Fatal> BaseDaemon: Stack trace: §{a:#x}§ ",
    "a list with commas": "backtrace=[§{a:#x}§, §]",
    "tcmalloc": "tcmalloc: large alloc 1073741824 bytes == 0x7f2a00000000 @  §{a:#x}§ ",
    "with stack pointers": "Backtrace: §{a:#010x}:0x3ffb1f30§ ",
    "a column": "Segmentation fault on shard 0.\nBacktrace:\n§  {a:#018x}",
    "objects in JSON": '{{"backtrace":[§{{"b":"{b:X}","o":"{m:X}"}}§,§]}}',
    "Julia": "unknown function (ip: {a:#x})",
    "Zig": "???:?:?: {a:#x} in ??? ({n})",
    "D": "??:? [{a:#x}]",
    "Mono": "\t{a:#x} - {p} : (null)",
    "Ruby": "{p}({a:#x}) [{a:#x}]",
    "FoundationDB": '<Event Type="Crash" ID="0000000000000000" Backtrace="addr2line -e a -i '
                    '§{a:#x}§ §" Machine="10.0.0.8:4500" />',
    "Dart": "  pc {a:#018x} fp 0x00007f460d87e018 Unknown symbol",
    "SQL Server": "Stack:\n  IP               Function\n  ------- -------\n§  {a:016x} <unknown>",
    "under a signal": "Jul 05 19:14:43|00199|fault|EMER|Caught signal 6.\n§  {a:#010x}",
    "Pascal": "An unhandled exception occurred:\nEAccessViolation\n§  ${a:016X}",
    "JSON on many lines": '"frames": [\n§{{\n "instruction_addr": "{a:#x}",\n "line": 0\n}}§,\n',
    "cgo": "non-Go function\n\tpc={a:#x}",
    "Fluent Bit": "#{i}  {a:#x}      in  ???() at ???:0",
}

# These give the name, file and line, and need no file.
WITH_SOURCE = {
    "MariaDB": "{f}:{l}({s})[{a:#x}]",
    "Valgrind": "==42==    by 0x{a:X}: {s} ({f}:{l})",
    "Boost": " {i}# {s} at {f}:{l}",
    "Rust": "stack backtrace:\n§   {i}: {s}\n             at {f}:{l}:5",
    "Breakpad": " {i}  {n}!{s} [{f} : {l} + 0x5]",
    "Go": "goroutine 1 [running]:\n§{s}(0xc000012345, 0x1)\n\t{f}:{l} +0x1d",
    "ClickHouse": "{i}. {f}:{l}: {s} @ {a:#x} in /usr/bin/absent",
    "lldb": "    frame #{i}: {a:#018x} absent`{s}(k=1, p=0x00007ffd58345770) at {f}:{l}:3",
    "C3": "  in {s} ({f}:{l}) [/usr/bin/absent]",
    "Zig": "{f}:{l}:5: {a:#x} in {s} (absent)",
    "gfortran": "#{i}  {a:#x} in {s}\n\tat {f}:{l}",
}
