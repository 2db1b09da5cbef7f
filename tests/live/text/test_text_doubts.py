"""What is no frame, what can't be read, and what may mean two things."""
import re
from pathlib import Path

import pytest

from crashes import CALLERS, FAULT, LOAD_ADDRESS, THRICE, Program, Text, gdb, places
from harness import DEBIAN_PYTHON, SYMTOOL, functions, gaps, program, run, symtool
from logs import ordinary_log


def shown(stack):
    return [frame.get("function", frame["kind"]) for frame in stack["frames"]]


@pytest.mark.parametrize("megabytes", [1, pytest.param(10, marks=pytest.mark.full)])
def test_no_line_of_an_ordinary_log_is_changed(megabytes, moved_app):
    log = ordinary_log(megabytes << 20)
    for options in [], ["-e", moved_app.path], ["-e", SYMTOOL], ["-e", DEBIAN_PYTHON]:
        done = symtool("resolve", *options, input=log, check=False)
        assert done.stdout == log and "no address was recognised" in done.stderr


def test_a_number_that_is_no_code_passes_unchanged(fixed_app):
    code = fixed_app.returns[1]
    text = (f"0xdeadbeef\nfreed {code:#x} today\ncallback={code:#x}\n"
            f"0x7ffd58345770: 0x0000000000000001 {code:#018x}\n")
    assert symtool("resolve", "-e", fixed_app.path, input=text, check=False).stdout == text


def test_gdbs_range_of_a_line_passes_unchanged(moved_app, fixed_app):
    for subject in moved_app, fixed_app:
        text = gdb(subject.path, *(f"info line crash.c:{line}" for _, line in CALLERS))
        assert text.count("starts at address") >= 2
        for text in text, text.replace("crash.c", "v2/crash.c"):  # a digit, as in a logger's stamp
            assert symtool("resolve", "-e", subject.path, input=text, check=False).stdout == text


def test_a_number_without_quotes_in_json_is_decimal(fixed_app):
    text = "".join(f'{{"pc": {address}}}\n' for address in fixed_app.returns)
    assert places(*Text(f"Backtrace:\n{text}").stacks("-e", fixed_app.path)) == CALLERS


@pytest.mark.parametrize("shape", ["{p}(+{o:#x}) [{a:#x}]", "    @ {a:#18x} (unknown)",
                                   "#{i} {a:#x} ({p}+{o:#x})", "Backtrace:\n§{i}: {a:#x}"])
def test_a_line_that_cant_be_read_is_a_gap(shape, fixed_app):
    *heading, first, _, last = fixed_app.in_shape(shape).splitlines(True)
    for damage in "l\ufffdst bytes\n", "?? [0x40\n":
        [stack] = Text("".join([*heading, first, damage, last])).stacks("-e", fixed_app.path)
        assert shown(stack)[1:] == ["gap", "main"] and gaps(stack) == ["bad-frame"]


def test_a_damaged_last_frame_and_a_missing_number_are_gaps(fixed_app):
    text = fixed_app.in_shape("{p}(+{o:#x}) [{a:#x}]") + "/lib/libc.so.6(+0x\n"
    assert shown(*Text(text).stacks()) == ["caller", "main", "main", "gap"]
    assert shown(*Text("#0  f () at a.c:1\n#1  0x401000 in g\0 ()\n").stacks()) == ["f", "gap"]
    assert shown(*Text("#0  f () at a.c:1\n#2  0x401000 in g () at a.c:2\n").stacks()) == [
        "f", "gap", "g"]
    assert shown(*Text(" f+0x1/0x9\nusb 1-1: reset\n g+0x1/0x9\n").stacks()) == ["f", "gap", "g"]


def test_a_line_between_two_whole_backtraces_is_no_gap(fixed_app):
    addresses = re.findall(r"\[(0x\w+)]", fixed_app.glibc().text)
    first, second = ("".join(f"    @ {a} (unknown)\n" for a in addresses[n:]) for n in (0, 1))
    found = Text(f"{first}restarting\n{second}").stacks("-e", fixed_app.path)
    assert [(functions(stack)[0], gaps(stack)) for stack in found] == [("fail", []), ("caller", [])]


def test_a_printed_name_or_line_that_differs_stays(fixed_app):
    address = fixed_app.returns[0]
    text = f"#0 {address:#x} their_name\n#1 {fixed_app.returns[1]:#x} main at old.c:7\n"
    [stack] = Text(text).stacks("-e", fixed_app.path)
    assert [(f["function"], f.get("line")) for f in stack["frames"]] == [
        ("their_name", None), ("main", 7)]


def test_the_code_shows_whether_an_address_follows_a_call(fixed_app):
    for back in 0, 1:
        text = "".join(f"    @ {address:#x} (unknown)\n" for address in
                       (fixed_app.fault, *(address - back for address in fixed_app.returns)))
        assert places(*Text(text).stacks("-e", fixed_app.path)) == FAULT + CALLERS
    entry = f"[signal SIGSEGV: code=0x1 addr=0x8 pc={fixed_app.start('innocent'):#x}]\n"
    assert functions(*Text(entry).stacks("-e", fixed_app.path)) == ["innocent"]


def test_one_named_frame_places_the_others(moved_app):
    first, second = (LOAD_ADDRESS + address for address in moved_app.returns)
    text = Text(f"#0 {first:#x} <unknown>\n#1 {second:#x} main\n#2 0x7f0000001234 <unknown>\n")
    [stack] = text.stacks("-e", moved_app.path)
    assert places(stack) == CALLERS and functions(stack)[2] is None


def test_the_outermost_frame_may_come_first(fixed_app):
    lines = fixed_app.in_shape('#{i}    Object "{p}", at {a:#x}, in ').splitlines(True)
    text = Text("Stack trace (most recent call last):\n" + "".join(reversed(lines)))
    assert places(*text.stacks()) == THRICE


def test_demangled_names_are_found_in_the_file(tmp_path):
    (tmp_path / "a.cc").write_text("""#include <execinfo.h>
        namespace db { template <class T> struct Table { int operator<<(T) const; }; }
        template <class T> int db::Table<T>::operator<<(T) const {
            void *b[9]; backtrace_symbols_fd(b, backtrace(b, 9), 1); return 0; }
        int read(int k) { return db::Table<long>() << k; }
        int read(const char *) { return read(1); }
        int main() { return read(""); }""")
    run(program("g++"), "-g", "-rdynamic", tmp_path / "a.cc", "-o", tmp_path / "a")
    text = run("c++filt", input=run(tmp_path / "a").stdout).stdout
    [stack] = Text(text).stacks()
    assert [(f["line"], f.get("flags")) for f in stack["frames"][:4]] == [
        (line, None) for line in (4, 5, 6, 7)]


def test_an_old_tombstone_may_count_from_the_files_start(tmp_path):
    (tmp_path / "x.c").write_text("".join(
        f"int f{i}(int a) {{ volatile int b = a * {i}; return b + a; }}\n" for i in range(400)))
    library = tmp_path / "libx.so"
    run("gcc", "-g", "-shared", "-fPIC", "-fuse-ld=lld", tmp_path / "x.c", "-o", library)
    offset, address = (int(word, 16) for word in re.search(
        r"LOAD +(\w+) (\w+) .* R E", run("readelf", "-lW", library).stdout).groups())
    pc = int(re.search(r"(\w+) T f399", run("nm", library).stdout)[1], 16) + 8 - address + offset

    def frame(version, name=""):
        heading = f"Build fingerprint: 'a/b/c:{version}/AB/1:user/keys'\n" if version else ""
        [stack] = Text(f"{heading}#00 pc {pc:016x}  /data/libx.so{name}\n").stacks("-e", library)
        return stack["frames"][0]["function"] == "f399", stack["frames"][0].get("flags")

    assert [frame(9), frame(None), frame(13)] == [
        (True, ["guessed"]), (False, ["guessed"]), (False, None)]
    assert frame(None, " (f399+8)") == (True, None)


def test_valgrinds_own_report(tmp_path):
    subject = Program(tmp_path / "whole")
    run("strip", subject.path, "-o", tmp_path / "app")
    for path in subject.path, tmp_path / "app":
        text = run(program("valgrind"), "-q", path, "overflow").stderr
        fault, allocation = Text(text).stacks("-e", subject.path.rename(tmp_path / "app.debug")
                                              if path.name == "app" else path)
        assert places(fault) == FAULT + CALLERS and functions(allocation)[:2] == ["malloc", "main"]


def test_markup_finds_a_module_by_its_build_id(moved_app, tmp_path):
    debug = tmp_path / ".build-id" / moved_app.build_id[:2] / f"{moved_app.build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    debug.write_bytes(moved_app.path.read_bytes())
    fault, first, second = (LOAD_ADDRESS + a for a in (moved_app.fault, *moved_app.returns))
    frames = "".join("[1.5] klog: {{{bt:%d:%#x:%s}}}\n" % (i, *frame) for i, frame in
                     enumerate([(fault, "pc"), (first, "ra"), (second, "ra")]))
    context = ("{{{reset}}}{{{module:0x1:<VMO#7=x>:elf:%s}}}\n"
               "{{{mmap:%#x:0x1000:load:1:rx:0x1000}}}\n"
               % (moved_app.build_id, LOAD_ADDRESS + 0x1000))
    text = context + frames + "{{{reset}}}\n" + frames
    known, forgotten = Text(text).stacks("--debug-dir", tmp_path)
    assert places(known) == FAULT + CALLERS and functions(forgotten) == [None] * 3
    text = context + "in {{{symbol:_ZN2db4readEv}}} at {{{pc:%#x:ra}}}\n" % second
    annotated = symtool("resolve", "--debug-dir", tmp_path, input=text).stdout
    assert re.findall(r"(?m)^ +(\S+)", annotated) == ["db::read", "main"]


def test_each_command_sends_the_others_input_to_it(fixed_app, tmp_path):
    folded = "app;main;f 3\napp;main;g 1\n"
    (tmp_path / "folded").write_text(folded)
    (tmp_path / "script").write_text("app 7 1.5: 1 cpu-clock:\n\t 114f f+0x16 (/srv/app)\n\n")
    for kind in "json", "pprof", "symrec":
        symtool("report", "-", "-f", kind, "-o", tmp_path / kind, input=folded)
    for path in Path(tmp_path).iterdir():
        done = symtool("resolve", path, check=False)
        assert done.returncode == 1 and "give it to 'symtool report'" in done.stderr
    done = symtool("report", "-", input=fixed_app.glibc().text, check=False)
    assert done.returncode == 1 and "symtool resolve" in done.stderr
