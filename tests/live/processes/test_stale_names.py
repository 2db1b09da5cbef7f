"""A file that may not be the one that ran gives no names, or names that are marked."""
import json
import os
import re
import time

import pytest

import harness
from harness import SYMTOOL, Target, functions, only_child, parse_stacks, run, stacks, symtool

CODE = 0x10000000
SOURCE = """#include <execinfo.h>
#include <stdio.h>
#include <time.h>
void NAME(int waits) {
    void *frames[8];
    backtrace_symbols_fd(frames, backtrace(frames, 8), 2);
    if (waits) { printf("READY %p\\n", NAME); fflush(stdout); getchar(); }
    while (clock() < CLOCKS_PER_SEC / 10) for (volatile int i = 0; i < 100000; i++);
}
int main(int count, char **arguments) { NAME(count > 1); return 0; }
"""
IDS = pytest.mark.parametrize("build_id", ["sha1", "none"])


def builds(folder, build_id, *flags):
    """Two programs of one size and layout, and a place to run them from."""
    for name in "first", "other":
        run("gcc", "-g", "-no-pie", f"-DNAME={name}", f"-Wl,--build-id={build_id}", *flags, "-xc",
            "-", "-o", folder / name, input=SOURCE)
    assert (folder / "first").stat().st_size == (folder / "other").stat().st_size
    run("touch", "-r", folder / "first", folder / "other")
    run("cp", "-p", folder / "first", folder / "app")
    return folder / "app"


def overwrite(app):
    before = app.stat()
    run("cp", "-p", app.with_name("other"), app)
    after = app.stat()
    assert (before.st_ino, before.st_mtime_ns) == (after.st_ino, after.st_mtime_ns)


def marks(found, name):
    """Whether each frame of this name is guessed."""
    return {"guessed" in frame.get("flags", ()) for stack in found for frame in stack["frames"]
            if frame.get("function") == name}


@IDS
def test_a_program_that_is_overwritten_while_it_is_recorded(tmp_path, build_id, sampler):
    app = builds(tmp_path, build_id)
    if sampler != "ptrace":
        harness.need_root()
    script = 'ln -s app one; ln -s app two; ./one; sleep 0.5; cp -p other app; ./two'
    found = stacks("record", "--sampler", sampler, "-F", 499, "--", "sh", "-c", script,
                   cwd=app.parent)
    later = [stack for stack in found if stack["process"] == "two"]
    assert marks(later, "other") == {False} and not marks(later, "first")
    assert False not in marks([stack for stack in found if stack["process"] == "one"], "other")


@IDS
def test_the_cache_on_disk_follows_an_overwritten_file(tmp_path, build_id):
    """Only a file with over a megabyte of DWARF is cached."""
    types = "".join(f"struct s{n} {{ int a, b, c, d, e, f, g, h; }};\n" for n in range(12000))
    (tmp_path / "types.h").write_text(types)
    app = builds(tmp_path, build_id, "-fno-eliminate-unused-debug-types", "-include",
                 tmp_path / "types.h")
    address = re.search(r"(\w+) T first", run("nm", app).stdout)[1]
    options = {"input": f"0x{address}\n",
               "env": {"XDG_CACHE_HOME": str(tmp_path), "SYMTOOL_NO_CACHE": ""}}
    assert functions(*stacks("resolve", "-e", app, **options)) == ["first"]
    harness.wait_until(lambda: list(tmp_path.glob("symtool/*.index")), "the index")
    overwrite(app)
    assert functions(*stacks("resolve", "-e", app, **options)) == ["other"]


@pytest.mark.parametrize("change", ["unlink", "chmod", "link"])
def test_a_file_without_a_build_id_outlives_changes_that_leave_its_bytes(tmp_path, change):
    app = builds(tmp_path, "none")
    address = re.search(r"(\w+) T first", run("nm", app).stdout)[1]
    with Target(SYMTOOL, "resolve", "-e", app, ready=None) as resolver:
        harness.wait_until(lambda: str(app) in run("ls", "-l", f"/proc/{resolver.pid}/fd",
                                                   check=False).stdout, "the file to be opened")
        resolver.send("a line that passes through")
        resolver.expect("a line")
        {"unlink": app.unlink, "chmod": lambda: app.chmod(0o700),
         "link": lambda: os.link(app, tmp_path / "link")}[change]()
        resolver.send(f"0x{address}")
        assert " first at " in resolver.expect("0x")


def perf_command(data, *options):
    harness.need_root()
    return [harness.program("perf"), "record", "-q", "--no-bpf-event", "-N", "-e", "cpu-clock",
            "-o", data, *options]


def test_a_perf_data_whose_program_was_overwritten(tmp_path):
    app = builds(tmp_path, "none")
    run(*perf_command(tmp_path / "data"), app)
    assert marks(stacks("report", tmp_path / "data"), "first") == {False}
    overwrite(app)
    assert not marks(stacks("report", tmp_path / "data"), "other")


@IDS
def test_a_program_that_is_overwritten_while_perf_records(tmp_path, build_id):
    app = builds(tmp_path, build_id)
    script = "ln -s app one; ln -s app two; ./one; sleep 0.3; cp -p other app; sleep 0.3; ./two"
    run(*perf_command("data", "-k", "mono"), "sh", "-c", script, cwd=app.parent)
    found = stacks("report", tmp_path / "data")
    assert [marks([stack for stack in found if stack["process"] == process], "other")
            for process in ("one", "two")] == [{True}, {False}]


def test_a_log_with_nothing_to_check_is_marked_once(tmp_path):
    app = builds(tmp_path, "sha1", "-pie")
    log = run(app).stderr * 2
    overwrite(app)
    done = symtool("resolve", input=log)
    assert re.findall(r"other at .* \[c, (\w+)]", done.stdout) == ["guessed"] * 2
    assert done.stderr.count("\n") == 1 and "guessed" in done.stderr
    assert marks(stacks("resolve", input=log), "other") == {True}
    for options in ["-e", app], ["--sysroot", "/"]:
        done = symtool("resolve", *options, input=log)
        assert "other at" in done.stdout and "guessed" not in done.stdout + done.stderr


def test_a_log_that_places_a_function_is_not_marked(tmp_path):
    done = symtool("resolve", input=run(builds(tmp_path, "sha1", "-rdynamic")).stderr)
    assert "first at" in done.stdout and "guessed" not in done.stdout + done.stderr


def test_saved_mappings_vouch_for_a_file_until_it_changes(tmp_path):
    app = builds(tmp_path, "sha1")
    with Target(app, "waits") as target:
        run("cp", f"/proc/{target.pid}/maps", tmp_path)
    arguments, address = ["resolve", "--maps", tmp_path / "maps"], target.ready.split()[1]
    assert marks(stacks(*arguments, input=address), "first") == {False}
    time.sleep(0.02)  # a file's times count in clock ticks
    overwrite(app)
    assert marks(stacks(*arguments, input=address), "other") == {True}
    assert symtool(*arguments, input=f"{address}\n" * 2).stderr.count("guessed") == 1


def test_a_raw_dump_without_build_ids_is_marked(tmp_path):
    app = builds(tmp_path, "sha1")
    address = int(re.search(r"(\w+) T first", run("nm", app).stdout)[1], 16)
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", app).stdout)[1]
    for more, options, guessed in (({}, [], True), ({"build_id": build_id}, [], False),
                                   ({}, ["--sysroot", "/"], False)):
        events = [{"format": "libsym-raw", "version": 1, "arch": "x86_64"},
                  {"type": "mapping", "pid": 7, "start": 0x401000, "end": 0x402000,
                   "offset": 0x1000, "path": str(app), **more},
                  {"type": "sample", "pid": 7, "chain": [address]}]
        done = symtool("resolve", "-f", "json", *options,
                       input="\n".join(map(json.dumps, events)) + "\n")
        assert marks(parse_stacks(done.stdout), "first") == {guessed}
        assert done.stderr.count("guessed") == guessed


@IDS
def test_a_core_is_marked_where_it_holds_no_build_id(tmp_path, build_id):
    app = builds(tmp_path, build_id)
    with Target(app, "waits") as target:
        run(harness.program("gcore"), "-o", tmp_path / "core", target.pid)
    dump = ["dump", "-f", "json", "--core", tmp_path / f"core.{target.pid}"]
    done = symtool(*dump)
    assert marks(parse_stacks(done.stdout), "first") == {build_id == "none"}
    assert done.stderr.count("marked as guessed") == (build_id == "none")
    for options in ["-e", app], ["--sysroot", "/"]:
        assert marks(parse_stacks(symtool(*dump, *options).stdout), "first") == {False}


# ---- Perf maps ----

@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    run("gcc", harness.WORKLOADS / "processes" / "generated.c", "-o", folder / "generated")
    return folder


def contained(script):
    harness.need_root()
    return ["unshare", "-pfm", "--mount-proc", *harness.with_own_tmp("sh", "-ec", script)]


def write_map(pid):
    return f"echo {CODE:x} 10 stale >/tmp/perf-{pid}.map"


@pytest.mark.parametrize("mode, name, guessed", [("a", "stale", True), ("w", "fresh", False)])
def test_a_live_process_that_reuses_an_earlier_map(generated, mode, name, guessed):
    script = (f"{write_map(100)}; sleep 0.1; echo 99 >/proc/sys/kernel/ns_last_pid; "
              f"./generated {mode} waits; true")
    with Target(*contained(script), cwd=generated) as target:
        found = stacks("resolve", "-p", only_child(only_child(target.pid)), input=hex(CODE))
    assert marks(found, name) == {guessed}


@pytest.mark.parametrize("options", [[], ["-k", "mono"]], ids=["perf's clock", "monotonic"])
def test_a_perf_data_and_the_maps_of_its_pid(generated, options):
    record = " ".join(perf_command("data", *options))
    report = f"{SYMTOOL} report -f json data"
    script = f"""{record} sh -c 'echo $$ >pid; exec ./generated w'
        {report} >own
        sleep 0.1; {write_map("$(cat pid)")}; {report} >later
        touch -d '1 minute ago' /tmp/perf-*.map; {report} >earlier"""
    warnings = run(*contained(script), cwd=generated).stderr
    own, later, earlier = (parse_stacks((generated / name).read_text())
                           for name in ("own", "later", "earlier"))
    assert (marks(own, "fresh"), marks(later, "stale"), marks(earlier, "stale")) == (
        {False}, {True}, set())
    assert warnings.count("another process") == warnings.count("earlier process") == 1


def test_saved_mappings_and_the_map_of_their_pid(generated):
    script = f"""{write_map(7)}
        echo {CODE:x}-{CODE + 4096:x} rwxp 0 00:00 0 >maps
        echo {CODE:#x} | {SYMTOOL} resolve -f json --maps maps -p 7
        echo {CODE:#x} | {SYMTOOL} resolve -f json --maps maps --perf-map /tmp/perf-7.map"""
    found, given = parse_stacks(run(*contained(script), cwd=generated).stdout)
    assert (marks([found], "stale"), marks([given], "stale")) == ({True}, {False})
