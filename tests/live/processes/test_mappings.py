"""Names stay right when files and mappings change under a running process."""
import itertools
import os
import shutil
from pathlib import Path

import pytest

from harness import (SYMTOOL, Target, functions, gaps, need_root, only_child, parse_stacks, record,
                     run, share, stacks, symtool, total, wait_until)
from situations import build_library


def spinning(found):
    return [stack for stack in found if "work" in functions(stack)]


def assert_runs(found, name):
    """Nearly all of the time is in `name`, under work() and use(), and the stacks are whole."""
    assert share(found, lambda s: functions(s, "c")[:3] == [name, "work", "use"]) > 0.8
    assert share(found, gaps) < 0.02


def record_command(sampler, *command):
    return stacks("record", "--sampler", sampler, "-F", 999, "--", *command)


@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_names_come_from_the_mapped_file(built, tmp_path, sampler, change):
    need_root()
    program = shutil.copy(built / "situations", tmp_path)
    library = shutil.copy(built / "alpha.so", tmp_path)
    with Target(program, "load", library) as target:
        for path in program, library:
            os.unlink(path)
            if change == "replaced":
                shutil.copy(built / "omega.so", path)
        assert_runs(record(target.pid, 100, sampler=sampler), "alpha")


def test_a_replaced_file_that_cannot_be_opened_gives_no_name(built, tmp_path):
    need_root()
    library = shutil.copy(built / "alpha.so", tmp_path)
    unprivileged = ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"]
    with Target(*unprivileged, built / "situations", "load", library) as target:
        os.unlink(library)
        shutil.copy(built / "omega.so", library)
        done = run(*unprivileged, SYMTOOL, "resolve", "-f", "json", "-p", target.pid,
                   input=target.ready.split()[1])
    frame, = parse_stacks(done.stdout)[0]["frames"]
    assert "function" not in frame
    assert frame["reason"] in ("no-file", "build-id-mismatch")


@pytest.mark.parametrize("flags", [["-fuse-ld=lld"], ["-fuse-ld=mold"],
                                   ["-Wl,-Ttext-segment=0x7000000"]], ids=str)
def test_any_linker_and_link_base(built, tmp_path, flags):
    library = build_library(tmp_path / "linked.so", "linked", *flags)
    with Target(built / "situations", "load", library) as target:
        assert_runs(record(target.pid, 100, sampler="ptrace"), "linked")


def test_another_library_at_the_same_address(built, sampler):
    done = symtool("record", "-f", "json", "--sampler", sampler, "-F", 999, "--",
                   built / "situations", "swap", built / "alpha.so", built / "omega.so")
    assert len({line for line in done.stderr.split("\n") if line.startswith("READY")}) == 1
    pairs = {(names[0], names[3]) for stack in spinning(parse_stacks(done.stdout))
             if (names := functions(stack, "c"))[0] in ("alpha", "omega")}
    assert pairs == {("alpha", "use_first"), ("omega", "use_second")}


def test_fork_and_exec(built, sampler):
    found = record_command(sampler, "setarch", "-R", built / "situations", "family",
                           built / "alpha.so", built / "omega.so")
    seen = {}
    for stack in spinning(found):
        names = functions(stack, "c")
        if names[0] in ("alpha", "omega"):
            seen.setdefault(stack["pid"], set()).add((names[0], names[3]))
    assert sorted(seen.values(), key=len) == [
        {("alpha", "use_first")}, {("alpha", "use_first"), ("omega", "use_second")}]


def test_a_reused_pid_has_its_own_names(built):
    """In a PID namespace of its own, every process of the loop gets the same number."""
    need_root()
    script = (f"for name in alpha omega alpha omega; do "
              f"setarch -R {built}/situations numbered {built}/$name.so 100; done")
    done = run("unshare", "-pfm", "--mount-proc", SYMTOOL, "record", "-f", "json", "-F", 999, "--",
               "sh", "-c", script)
    found = [s for s in parse_stacks(done.stdout) if functions(s)[0] in ("alpha", "omega")]
    assert {stack["pid"] for stack in found} == {100}
    names = [functions(stack)[0] for stack in sorted(found, key=lambda s: s["time_ns"])]
    assert [name for name, _ in itertools.groupby(names)] == ["alpha", "omega"] * 2


@pytest.mark.parametrize("kind", ["bpf", "perf"])
def test_processes_that_exit_before_their_samples_are_read(built, kind):
    """The command stops symtool, runs to its end, and only then lets symtool go on."""
    need_root()
    script = f"kill -STOP $PPID; {built}/situations once {built}/alpha.so 40; kill -CONT $PPID"
    found = spinning(record_command(kind, "sh", "-c", script))
    assert total(found) > 10
    assert_runs(found, "alpha")


def test_workers_outlive_the_main_thread(built, sampler):
    with Target(built / "situations", "orphans", built / "alpha.so") as target:
        wait_until(lambda: not Path(f"/proc/{target.pid}/maps").read_text(), "main to exit")
        assert_runs(record(target.pid, 100, sampler=sampler), "alpha")
        assert any("worker" in functions(stack) for stack in stacks("dump", "-p", target.pid))


def test_a_chroot(built, tmp_path, sampler):
    need_root()
    shutil.copy(built / "alpha.so", tmp_path / "inside.so")
    with Target(built / "situations", "jail", tmp_path, "/inside.so") as target:
        assert_runs(record(target.pid, 100, sampler=sampler), "alpha")


def test_mount_and_pid_namespaces(built, tmp_path, sampler):
    """The host has another file at the library's path, and only the container has its symbols."""
    need_root()
    app = tmp_path / "app"
    app.mkdir()
    shutil.copy(built / "omega.so", app / "lib.so")
    script = (f"mount -t tmpfs none {app} && cd {app} && "
              f"objcopy --only-keep-debug {built}/alpha.so lib.debug && "
              f"objcopy --strip-all --add-gnu-debuglink=lib.debug {built}/alpha.so lib.so && "
              f"exec {built}/situations load {app}/lib.so")
    with Target("unshare", "-pfm", "--mount-proc", "sh", "-c", script) as target:
        assert_runs(record(only_child(target.pid), 100, sampler=sampler), "alpha")
