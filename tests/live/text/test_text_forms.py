import re
import secrets
import shutil
import zipfile
from pathlib import Path

import pytest

from crashes import CALLERS, FAULT, Program, Text, build, crash_jvm, gdb, line_of, places
from harness import (SYMTOOL, Target, functions, gaps, need_root, parse_stacks, program, run,
                     stacks, symtool, wait_until)
from subjects import llvm_frames

BACKTRACE = [("fail", line_of("fail")), *CALLERS]


def resolve(text, *options):
    done = symtool("resolve", "-f", "json", *options, input=text)
    return parse_stacks(done.stdout), done.stderr


def test_glibc_names_the_call_and_not_the_next_function(app, fixed_app, tmp_path):
    text = app.glibc().text
    assert "(innocent+0x0)" in text
    for form in text, text.replace(")[", ") ["), fixed_app.glibc().text:
        assert [places(stack) for stack in Text(form * 2).stacks()] == [BACKTRACE] * 2
    static = build(tmp_path / "static", "-static")
    assert places(*Text(run(static, "backtrace").stdout).stacks("-e", static)) == BACKTRACE


def test_the_frame_under_a_signal_handler_is_exact(app):
    [stack] = Text(run(app.path, "handler").stdout).stacks()
    assert places(stack)[2] == ("store", line_of("store"))
    [stack] = Text(run(app.path, "handler").stdout).stacks("--no-debug-info")
    assert functions(stack)[3] == "store"


def test_a_relative_path_is_found_beside_the_log_or_where_options_say(fixed_app, tmp_path):
    folder = fixed_app.path.parent
    text = run("./fixed", "backtrace", cwd=folder).stdout
    (folder / "log").write_text(text)
    assert places(*stacks("resolve", folder / "log")) == BACKTRACE
    for options in ("-e", fixed_app.path), ("--sysroot", folder), ("--debug-dir", folder):
        assert places(*Text(text).stacks(*options)) == BACKTRACE
    [stack], messages = resolve(text)
    assert stack["frames"][0]["reason"] == "no-file" and "./fixed was not found" in messages


def test_without_the_file_a_printed_name_stays_unless_it_may_be_wrong(app, tmp_path):
    [stack] = app.glibc().stacks("--sysroot", tmp_path)
    assert functions(stack)[:2] == ["fail", None]


def test_another_build_shows_in_where_its_functions_are(app, tmp_path):
    build(tmp_path / app.path.relative_to("/"), "-rdynamic", "-O0")
    [stack], messages = resolve(app.glibc().text, "--sysroot", tmp_path)
    assert not places(stack) and "another build" in messages
    assert {frame["reason"] for frame in stack["frames"][:3]} == {"build-id-mismatch"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_sanitizer_reports(compiler, tmp_path):
    binary = build(tmp_path / "a (b)" / "asan", "-fsanitize=address", compiler=compiler)
    for symbolize in 0, 1:
        report = run(binary, "overflow", env={"ASAN_OPTIONS": f"symbolize={symbolize}"},
                     check=False)
        fault, allocation = Text(report.stderr).stacks()
        assert places(fault) == FAULT + CALLERS
        assert [frame.get("flags") for frame in fault["frames"][:2]] == (
            [["inlined"], None] if symbolize or compiler == "clang" else
            [["inlined", "guessed"], ["guessed"]])
        assert places(allocation) == [("main", line_of("the allocation"))]


def test_a_file_with_another_build_id_gives_no_names(app, tmp_path):
    [stack], messages = resolve(app.tombstone(identity="ab" * 20).text)
    assert [(f.get("function"), f["reason"]) for f in stack["frames"]] == [
        (None, "build-id-mismatch")] * 3
    assert messages.count("\n") == 1 and "ab" * 20 in messages


def test_gdb_with_its_mappings_before_after_or_apart(gdb_session, tmp_path):
    frames, listing = gdb_session.text.split("Mapped address spaces:")
    (tmp_path / "maps").write_text(listing)
    for text in (gdb_session, Text(listing + frames), Text(frames, ("--maps", tmp_path / "maps")),
                 Text(re.sub(r" [r-][w-][x-]p ", "", gdb_session.text))):
        [stack] = text.stacks()
        assert places(stack) == FAULT + CALLERS
    cut = Text(listing + frames + "(More stack frames follow...)\n")
    assert gaps(*cut.stacks()) == ["too-deep"]
    done = symtool("resolve", input=frames, check=False)
    assert done.returncode == 1 and "info proc mappings" in done.stderr


def test_each_gdb_session_has_its_own_mappings(gdb_session, fixed_app):
    other = gdb_session.text.replace("the app", "another app")
    found, _ = resolve(gdb_session.text + other + gdb_session.text)
    assert [len(places(stack)) for stack in found] == [4, 0, 4]


def test_what_gdb_named_itself_is_neither_lost_nor_doubled(app):
    for more in [], ["info proc mappings"]:
        [stack] = Text(gdb(app.path, "run", "frame", "bt full", *more)).stacks()
        assert places(stack) == FAULT + CALLERS
        assert stack["frames"][0]["flags"] == ["inlined"]


@pytest.mark.parametrize("options", ["-q", "-q -a", "-q -b", "-b -m", "-i -s"])
def test_eu_stack(app, fixed_app, tmp_path, options):
    for subject in app, fixed_app:
        text, maps = subject.eu_stack(*options.split())
        (tmp_path / "maps").write_text(maps)
        given = [] if "-m" in options else ["--maps", tmp_path / "maps"]
        [stack] = Text(text).stacks(*given)
        assert places(stack)[1:] == CALLERS and f"TID {stack['tid']}:" in text


def test_hs_err_finds_its_libraries_in_the_mappings_that_follow(hs_err):
    stack, java = hs_err.stacks()
    printed = re.findall(r"(?m)^V  \[libjvm.so\+(\w+)]", hs_err.text)
    library = re.search(r"/\S+/libjvm.so", hs_err.text)[0]
    truth = llvm_frames(library, [int(word, 16) - bool(i) for i, word in enumerate(printed)])
    ours = [frame for frame in stack["frames"] if frame.get("module") == library]
    assert [frame.get("raw", frame["function"]) for frame in ours] == [t[-1].name for t in truth]
    assert not any("guessed" in frame.get("flags", []) for frame in stack["frames"])
    assert "Crash.main" in functions(stack, "java")
    assert {frame["kind"] for frame in java["frames"]} == {"interpreted", "stub"}


@pytest.mark.full
@pytest.mark.parametrize("version", [8, 11, 21, 25])
@pytest.mark.parametrize("mode", ["-Xint", "-Xcomp"])
def test_hs_err_of_each_version(version, mode, tmp_path):
    text = crash_jvm(version, tmp_path, mode, "-XX:TieredStopAtLevel=1").text
    # JDK 8 names none of libjvm's frames, so its file holds nothing to check that library against.
    found, messages = resolve(text, *(["--sysroot", "/"] if version == 8 else []))
    assert len(found) == len(re.findall(r"(?m)^(Native|Java) frames:", text)) and not messages
    assert sum(len(s["frames"]) for s in found) == len(re.findall(r"(?m)^[VCjJv] ", text))
    assert all("Crash.main" in functions(stack) and all(functions(stack)) for stack in found)


def test_hs_err_is_not_named_from_another_jvm(hs_err, app, tmp_path):
    library = Path(re.search(r"/\S+/libjvm.so", hs_err.text)[0])
    (tmp_path / library.relative_to("/")).parent.mkdir(parents=True)
    other = next(Path(program("java")).resolve().parents[1].glob("lib/server/libjvm.so"))
    shutil.copy(other, tmp_path / library.relative_to("/"))
    [stack, _], messages = resolve(hs_err.text, "--sysroot", tmp_path)
    assert stack["frames"][0]["function"] == "Unsafe_PutLong" and "another build" in messages


def test_pythons_c_stack(python_crash):
    [stack] = python_crash.stacks()
    assert places(stack) == FAULT + CALLERS[:1]
    assert "Py_BytesMain" in functions(stack)


def test_the_kernels_segfault_line(app, fixed_app, tmp_path):
    for subject in app, fixed_app, Program(tmp_path / "lld" / "app", "-fuse-ld=lld"):
        for with_offset in True, False:
            [stack] = subject.segfault(with_offset).stacks()
            assert places(stack) == FAULT and (stack["pid"], stack["process"]) == (4242, "app")
            assert "flags" not in stack["frames"][1]


def test_an_oops_is_one_stack_with_lines_from_vmlinux(app):
    [stack] = app.oops().stacks()
    assert places(stack) == FAULT + CALLERS
    assert {frame["language"] for frame in stack["frames"]} == {"kernel"}
    assert [(f["function"], f["module"]) for f in stack["frames"]
            if "guessed" in f.get("flags", [])] == [("ext4_sync_file", "[ext4]")]
    assert functions(*Text(app.oops().text).stacks()) == [
        "fail", "ext4_sync_file", "caller", "main", "entry_SYSCALL_64_after_hwframe"]


def test_a_kernel_function_of_another_size_gets_no_line(app):
    text = f"[<0>] caller+0x4/0x999\n[<0>] {app.kernel(app.returns[1])}\n"
    [stack], messages = resolve(text, "--vmlinux", app.path)
    assert functions(stack) == ["caller", "main"] and places(stack) == CALLERS[1:]
    assert stack["frames"][1]["flags"] == ["guessed"] and "another size" in messages


def test_arm64_prints_the_function_after_a_last_call(app, tmp_path):
    pc, lr, outer = (app.kernel(address, 0) for address in (app.fault, *app.returns))
    text = Text(f"pc : {pc}\nlr : {lr}\nsp : ffff8000\nCall trace:\n {pc}\n {lr}\n {outer}\n")
    assert places(*text.stacks("--vmlinux", app.path)) == FAULT + CALLERS
    assert functions(*text.stacks()) == ["fail", None, "main"]
    (tmp_path / "kallsyms").write_text("".join(
        f"{0xffffffff81000000 + start:x} T {name}\n" for start, _, name in app.functions))
    [stack] = text.stacks("--kallsyms", tmp_path / "kallsyms")
    assert functions(stack) == ["fail", "caller", "main"]


def test_proc_pid_stack(app):
    need_root()
    with Target(app.path, "wait") as target:
        path = Path(f"/proc/{target.pid}/stack")
        text = wait_until(lambda: "read" in (now := path.read_text()) and now, "the read")
    names = re.findall(r"] (\w+)", text)
    assert [functions(stack, "kernel") for stack in Text(text * 2).stacks()] == [names] * 2


def test_bpftrace(tmp_path):
    need_root()
    # bpftrace's `pid` is the host's, which a container doesn't know; a unique name selects instead.
    path = tmp_path / f"app{secrets.token_hex(6)}"
    whole = build(tmp_path / "whole", "-fno-omit-frame-pointer")
    run("strip", whole, "-o", path)
    with Target(path, "wait") as target:
        script = (f'profile:hz:999 /comm == "{path.name}"/ {{ @[ustack, kstack] = count(); '
                  "@perf[ustack(perf)] = count(); if (++@seen > 200) { clear(@seen); exit(); } }")
        # It spins for as long as there is input to read.
        with Target("sh", "-c", f"exec cat /dev/zero > /proc/{target.pid}/fd/0", ready=None), \
                Target("sh", "-c", f"exec cat /proc/{target.pid}/fd/1 > /dev/null", ready=None):
            text = run(program("bpftrace"), "-e", script).stdout
        shutil.copy(f"/proc/{target.pid}/maps", tmp_path / "maps")
    whole.replace(path)
    found = Text(text).stacks("--maps", tmp_path / "maps")
    # A stack that collided with another in the kernel's table is printed without frames.
    printed = [(int(count), frames) for key, count in re.findall(r"(?s)\n@\w*\[(.*?)]: (\d+)", text)
               if (frames := len(re.findall(r"\n[ \t]", key)))]
    assert [(stack["count"], sum("inlined" not in frame.get("flags", ()) and frame["kind"] != "gap"
                                 for frame in stack["frames"])) for stack in found] == printed, text
    assert any(places(stack)[-2:] == CALLERS for stack in found)
    for stack in found:
        kinds = [frame["kind"] for frame in stack["frames"] if "function" in frame]
        assert kinds == sorted(kinds) and "innocent" not in functions(stack)
    assert any(functions(stack, "kernel") for stack in found)


def test_bpftraces_own_names_get_lines(app):
    names = ["%s+%d" % app.position(address)[:2] for address in (app.fault, *app.returns)]
    text = Text("@[\n" + "".join(f"    {name}\n" for name in names) + "]: 3\n")
    assert places(*text.stacks("-e", app.path)) == FAULT + CALLERS
    with Target(app.path, "wait") as target:
        assert places(*text.stacks("-p", target.pid)) == FAULT + CALLERS
    assert functions(*text.stacks()) == ["fail", None, "main"]


def test_any_name_in_a_map_of_bpftraces_is_a_frame():
    names = {"_IO_do_write@@GLIBC_2.2.5": "_IO_do_write", "puts@plt": "puts@plt",
             "main.(*T).run": "main.(*T).run", "int max<int>(int) const": "int max<int>(int) const",
             "JS:*f /node_modules/@a/b.js:1:2": "f", "größe": "größe"}
    for line in "    {}+35\n", "\t7f058de12155 {}+35 (/lib/x.so)\n":
        [stack] = Text("@[\n" + "".join(map(line.format, names)) + "]: 3\n").stacks()
        assert functions(stack) == list(names.values()) and stack["count"] == 3


def test_a_line_that_is_no_frame_leaves_a_gap_in_bpftraces_stack():
    [stack] = Text("@[\n    f+1\nLost 3 events\n    main+2\n]: 3\n").stacks()
    shown = [frame.get("function", frame["kind"]) for frame in stack["frames"]]
    assert shown == ["f", "gap", "main"] and stack["count"] == 3
    cut, whole = Text("@[\n    f+1\nand so on.\nThen:\nx = y+1\n@[\n    g+1\n]: 2\n").stacks()
    assert len(cut["frames"]) == 2 and gaps(cut) == ["bad-frame"] and functions(whole) == ["g"]


def test_bpftraces_inlined_frames_and_lines_give_way_to_the_files(app):
    text = Text("@[\n" + "".join(
        "    [inlined] inner@/src/a.h:9\n    %s+%d@/src/a.c:14\n" % app.position(address)[:2]
        for address in (app.fault, *app.returns)) + "]: 3\n")
    assert places(*text.stacks("-e", app.path)) == FAULT + CALLERS
    [stack] = text.stacks()
    assert [(frame.get("function"), frame.get("line"), "inlined" in frame.get("flags", ()))
            for frame in stack["frames"]] == [
        ("inner", 9, True), ("fail", 14, False), (None, None, False),
        ("inner", 9, True), ("main", 14, False)]


def test_a_tombstone_with_a_library_inside_an_apk(app, tmp_path):
    [stack] = app.tombstone().stacks()
    assert places(stack) == FAULT + CALLERS and (stack["pid"], stack["tid"]) == (17, 19)
    apk = tmp_path / "data" / "app" / "base.apk"
    apk.parent.mkdir(parents=True)
    with zipfile.ZipFile(apk, "w") as archive:
        archive.writestr("classes.dex", "x" * 5000)
        archive.write(app.path, "lib/x86_64/libapp.so")
    offset = apk.read_bytes().index(b"\x7fELF")
    for member in "", "!libapp.so", "!/lib/x86_64/libapp.so":
        module = f"/data/app/base.apk{member}"
        [stack] = app.tombstone(f"{module} (offset {offset:#x})").stacks("--sysroot", tmp_path)
        assert places(stack) == FAULT + CALLERS and stack["frames"][0]["module"] == module


def test_text_keeps_every_line_and_puts_names_beneath(app, hs_err, asan_report, gdb_session):
    for text, options in hs_err, asan_report, gdb_session, app.oops(), app.glibc():
        shown = symtool("resolve", *options, input=text).stdout
        kept = re.sub(r"(?m)^ {4,}\S.* \[(c|cpp|native|kernel)(, [a-z-]+)*]\n", "", shown)
        assert kept == text != shown
    assert re.search(rf"innocent\+0x0.*\n    caller at .*:{line_of('caller')} \[c]\n", shown)


@pytest.mark.parametrize("output", ["text", "json"])
def test_a_backtrace_is_answered_before_the_input_ends(app, output):
    with Target(SYMTOOL, "resolve", "-f", output, ready=None) as resolver:
        for _ in range(2):
            resolver.send(app.tombstone().text.rstrip("\n"))
            while "caller" not in resolver.expect(""):
                pass


def test_a_busy_log_is_not_held_for_mappings_that_never_come():
    with Target(SYMTOOL, "resolve", ready=None) as resolver:
        resolver.send("#0  0x0000555555555246 in ?? ()")
        chatter = f"while echo request; do sleep 0.05; done > /proc/{resolver.pid}/fd/0"
        with Target("sh", "-c", chatter, ready=None):
            resolver.expect("request")
        assert resolver.lines[0].startswith("#0")


def test_prose_is_not_taken_for_frames():
    prose = ("# Notes\n#1 priority (urgent)\n  count+1\nC++11\nsee buffer [0x10]\n2024\nface\n"
             "#2 0x10 apples\nv ~ 3\nJ Smith (author)\nBacktrace stopped: none\n")
    done = symtool("resolve", input=prose, check=False)
    assert (done.returncode, done.stdout) == (1, prose)
    assert "no address was recognised" in done.stderr
