"""Where pasted backtraces begin, end and have gaps."""
import re

import pytest

from calls import LINES, NAMES
from crashes import Text

OPTIONS = {"module": "--sysroot", "fixed": "-e", "kernel": "--vmlinux"}

# The group as in test_text_reports.py, the right stacks, and the shape as in reports.py. In a
# stack, a digit is that call of calls.py with its line, and "?" is a frame with no name.
CASES = {
    "a wrapped list": (
        "fixed", "0 1 2 3",
        "sched_dumpstack: backtrace| 6: {a_0:#018x} {a_1:#018x}\nsched_dumpstack: backtrace| 6: "
        "{a_2:#018x} {a_3:#018x}§§ "),
    "a wrapped list, then another task's": (
        "fixed", "0 0 1 1 2 2 3 3 2|1 2",
        "sched_dumpstack: backtrace| 6: §{a:#010x} {a:#010x}§ §\nsched_dumpstack: backtrace| 6: "
        "{a_2:#010x}\nsched_dumpstack: backtrace| 7: {a_1:#010x} {a_2:#010x}"),
    "heaptrack": (
        "source", "0 1 2 3",
        "20000 calls with 40.96M peak consumption from:\n§    {d}\n      at {f}:{l}\n      in "
        "/root/server"),
    "heaptrack with no lines": (
        "names", "0 1 2 3",
        "66811 calls with 0B peak consumption from:\n§    {d}\n      in /root/libserver.so"),
    "heaptrack with no names": (
        "fixed", "0 1 2 3",
        "66811 calls with 0B peak consumption from:\n§    {a:#x}\n      in {p}"),
    "mongosymb": (
        "source", "0 1 2 3",
        "§ {f}:{l}:0: {d}"),
    "decimal addresses with names": (
        "fixed", "0 1 2 3",
        "{{\"frames\":[§{{\"address\":{a},\"name\":\"{q}\"}}§,§]}}"),
    "a lost first sign": (
        "source", "strlen 0 1 2 3",
        "0  0xf767d708 in strlen () from /system/lib/libc.so\n§#{j}  0xf259fe14 in {q} "
        "(this=0xe2a70048, aData=0x0)\n    at {f}:{l}"),
    "PowerPC, cut short": (
        "kernel", "0 1 2 3 gap",
        "Call Trace:\n§[{ksp:x}] [{ka:x}] .{s}+{so:#x}/{z:#x}§\n§\n... ..."),
    "lldb's inlined calls": (
        "source", "0 1 2 3",
        "§    frame #4{i}: {a:#018x} yb-tserver`outer::run(std::shared_ptr<yb::Call>&&) [inlined]"
        " {q}(__args=<unavailable>) at {g}:{l}:9"),
    "a list, then numbered frames": (
        "fixed", "0 1 2 3|0 1 2 3",
        "2020.11.17 17:34:55.681426 [ 52487 ] {{}} <Fatal> BaseDaemon: \n2020.11.17 "
        "17:34:55.683703 [ 52487 ] {{}} <Fatal> BaseDaemon: Stack trace: {a_0:#x} {a_1:#x} "
        "{a_2:#x} {a_3:#x}\n§2020.11.17 17:34:55.68794{i} [ 52487 ] {{}} <Fatal> BaseDaemon: "
        "1{i}. {d} @ {a:#x} in {p}"),
    "a remark for omitted frames": (
        "fixed", "0 1 2 3 gap",
        "g_blocking_disallowed 1 set by\n§#{i} {a:#x} <unknown>§\n§\n<snip - 20 levels of unknown"
        " symbols>\n\nTrace/breakpoint trap (core dumped)"),
    "two failed checks": (
        "module", "2 3|0 1",
        "{p}(+{o_2:#x}) [{a_2:#x}]\n{p}(+{o_3:#x}) [{a_3:#x}]\nVERIFICATION FAILED: !is_error() "
        "at /home/m/AK/Error.h:183\n{p}(+{o_0:#x}) [{a_0:#x}]\n{p}(+{o_1:#x}) [{a_1:#x}]§§ "),
    "a trap among the frames": (
        "module", "0 1 gap|?|2 3",
        "Sep 04 15:10:50 i5 Ladybird[177833]: {p}(+{o_0:#x}) [{a_0:#x}]\nSep 04 15:10:50 i5 "
        "Ladybird[177833]: {p}(+{o_1:#x}) [{a_1:#x}]\nSep 04 15:10:50 i5 kernel: traps: "
        "Ladybird[177833] trap invalid opcode ip:7abfd91d59b0 sp:7ffe7bd27980 error:0 in "
        "libabsent.so.0.0.0[379b0,7abfd91d5000+59000]\nSep 04 15:10:50 i5 Ladybird[177833]: "
        "{p}(+{o_2:#x}) [{a_2:#x}]\nSep 04 15:10:50 i5 Ladybird[177833]: {p}(+{o_3:#x}) "
        "[{a_3:#x}]§§ "),
    "a word after the time": (
        "fixed", "? 0 1 2 3",
        "July 30th 2020, 09:01:20.653000 scylla Backtrace:\nJuly 30th 2020, 08:58:45.325000 "
        "scylla /opt/scylladb/libabsent.so.6+0x00000000001016a2\n§July 30th 2020, 08:58:45.325000"
        " scylla {a1:#018x}"),
    "unknown frames first": (
        "source", "gap ~reader 0 1 ~vector 2",
        "[Backtrace #0]\n?? ??:0\n?? ??:0\n~reader at ./reader.cc:?\n{d_0} at {f}:{l_0}\n "
        "(inlined by) {d_1} at {f}:{l_1}\n (inlined by) ~vector at /usr/stl_vector.h:680\n{d_2} "
        "at {f}:{l_2}§§ "),
    "addr2line's command and output": (
        "source", "? ? ? ? ?|0 1 2 3",
        "admin@node-1:~$ addr2line -Cpife /usr/lib/debug/.build-id/95/9a31effd.debug 0x26b962f "
        "0x30389f2 0x30386a2 0x1ca8845 0x40d0f\n\n§{d} at {f}:{l}"),
    "a thread's title after frames": (
        "fixed", "0 1 2 3", "§{p}() [{a:#x}]§\n§\n22 bio_lazy_free"),
    "a key after frames": (
        "fixed", "0 1 2 3", "Backtrace:\n§  {a:#x}: {p}() [{a:#x}]§\n§\nthread = (cache-worker)"),
    "whole lists under one title": (
        "fixed", "0 1 3|0 2|1 2",
        "failed, backtrace: {a_0:#x} {a_1:#x} {a_3:#x}\nfailed, backtrace: {a_0:#x} "
        "{a_2:#x}\nfailed, backtrace: {a_1:#x} {a_2:#x}§§ "),
}


def shown(frame, has_lines):
    name = frame.get("function", "gap" if frame["kind"] == "gap" else "?")
    name = re.sub(r"^int |\(.*", "", name)
    if name not in NAMES:
        return name
    assert frame.get("line") == (LINES[NAMES.index(name)] if has_lines else None)
    return str(NAMES.index(name))


@pytest.mark.parametrize("name", CASES)
def test_each_stack_has_its_own_frames_and_gaps(name, programs):
    group, right, shape = CASES[name]
    subject = programs["fixed" if group in ("fixed", "kernel") else "moved"]
    option = OPTIONS.get(group)
    options = (option, "/" if option == "--sysroot" else subject.path) if option else ()
    assert "|".join(" ".join(shown(frame, group != "names") for frame in stack["frames"])
                    for stack in Text(subject.in_shape(shape), options).stacks()) == right
