"""Other tools' profiles: perf script with any fields, folded stacks' variants, bcc, speedscope, V8,
jemalloc and gperftools."""
import itertools
import json
import os
import re
import shutil

import pytest

import harness
from harness import WORKLOADS, functions, gaps, program, run, symtool
from recordings_support import perf_record, perf_script, refusal, report
from test_recordings_text import SAVED_FORMS


def folded(text, *arguments):
    done = symtool("report", "-f", "folded", "-", *arguments, input=text)
    assert "skipped" not in done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    binary = tmp_path_factory.mktemp("store") / "store"
    run(program("g++"), "-g", "-O1", "-fno-omit-frame-pointer", WORKLOADS / "standins/store.cpp",
        "-o", binary)
    return binary


# ---- perf script ----

@pytest.fixture(scope="module", params=["-g", "--no-call-graph"])
def recording(request, store, tmp_path_factory):
    home = tmp_path_factory.mktemp("perf")
    program_ = shutil.copy(store, home / "add 2 U")
    chains = ["-g"] if request.param == "-g" else []
    data = perf_record(home, "-N", "-e", "cpu-clock:u", "-d", "--phys-data", "-Iax", "--sample-cpu",
                       "-k", "mono", *chains, program_)
    return data, report("-", input=perf_script(data, "-F", "+pid"))


def check_fields(recording, fields):
    data, truth = recording
    done = symtool("report", "-f", "json", "-", input=perf_script(data, "-F", fields))
    found = harness.parse_stacks(done.stdout)

    def has(field):
        given = fields.split(",")
        return f"-{field}" not in given if fields[0] in "+-" else field in given

    def addresses(stack):
        return [frame["address"] for frame in stack["frames"] if frame["kind"] != "gap"]

    assert "skipped" not in done.stderr and len(found) == len(truth) > 20, fields
    for ours, whole in zip(found, truth):
        assert addresses(ours) == addresses(whole), fields
        assert not has("sym") or functions(ours) == functions(whole), fields
        for field, key in ("comm", "thread"), ("time", "time_ns"), ("event", "event"):
            assert ours.get(key) == (whole[key] if has(field) else None), fields
        assert not has("tid") or ours["tid"] == whole["tid"], fields
        assert ours.get("weight_ns", ours.get("weight")) == \
            (whole["weight_ns"] if has("period") else None), fields


@pytest.mark.parametrize("fields", [
    "+misc", "+misc,+tod", "-comm", "-tid", "-time", "+addr", "+flags", "+srccode",
    "+iregs,+insn,+insnlen,+phys_addr", "+data_src", "comm,tid,ip,sym", "comm,ip,sym,dso", "ip,sym",
    "ip,srccode", "tid,cpu,ip,sym",
    "ip", "time,ip,sym", "event,ip,sym", "period,ip,sym", "comm,pid,tid,misc,period,ip,sym,symoff"])
def test_perf_script_with_other_fields(recording, fields):
    check_fields(recording, fields)


@pytest.mark.full
def test_perf_script_with_every_choice_of_heading(recording):
    choices = "comm", "tid", "cpu", "misc", "time", "period", "event"
    for chosen in itertools.product(*([field, None] for field in choices)):
        check_fields(recording, ",".join(filter(None, [*chosen, "ip,sym"])))


def test_source_lines_mark_inlined_frames():
    stack, = report("-", input="w 15480  1017.605917:    5000000 cpu-clock:u: \n"
                    "\t            114f hot+0x16 (/srv/w)\n  w.c:6\n"
                    "\t            1187 helper+0x8\n  w.c:7 (inlined)\n"
                    "\t            1187 main+0x8 (/srv/w)\n  w.c:8\n\n")
    assert functions(stack) == ["hot", "helper", "main"] and not gaps(stack)
    assert [frame.get("flags") for frame in stack["frames"]] == [None, ["inlined"], None]


def test_a_faults_address_is_no_frame():
    stack, = report("-", input="w 7 1.000000: 1 page-faults:     7f0000001000 table+0x0 (/srv/w)\n"
                    "\t            1187 main+0x8 (/srv/w)\n\n")
    assert functions(stack) == ["main"]


# ---- Folded stacks ----

@pytest.mark.parametrize("text", [
    "#1 worker;main 5\napp;main;ok 70\napp;main;run<Read | Write>;leaf 30\n",
    "a | b;main 3\n", "# 2;main 3\n", "my app 5\nmy app;main 3\n", "app 5\n", "main;work 4\n",
    "app;main;step 1 30\napp;main;work 4\n", "app;main 3\nclone;main 2\nzed;main 1\n",
    "java;Main.run_[j];stub;copy_[i] 2\n", "kworker/u8:2-ev;worker_thread_[k] 9\n"])
def test_folded_stacks_read_back_the_same(text):
    assert folded(text) == text


def test_fractions_keep_their_shares():
    done = symtool("report", "-f", "folded", "-", input="a;x 2\na;y .25\na;z 1.5e0\na;y 0.25\n")
    assert done.stdout == "a;x 200\na;y 50\na;z 150\n" and "multiplied by 100" in done.stderr
    assert folded("a;x 3.0\n") == "a;x 3\n"


def test_two_counts_are_before_and_after():
    text = "app;gone 50 0\napp;hot 10 30\napp;new 0 1\n"
    assert folded(text) == "app;hot 30\napp;new 1\n"
    assert folded(text, "--event", "before") == "app;gone 50\napp;hot 10\n"


@pytest.mark.parametrize("text, roots", [
    ("<module> (a.py:7) 40\n<module> (a.py:5);hot (a.py:4) 60\n",
     ["<module> (a.py:7)", "<module> (a.py:5)"]),
    ("java/lang/Thread.run;com/ex/A.work 70\n[no_Java_frame] 1\n", ["java/lang/Thread.run", None]),
    ("start_thread;work 7\n_start;main 1\nidle;poll 1\n", ["start_thread", "_start", "idle"]),
])
def test_stacks_without_a_process_keep_their_roots(text, roots):
    found = report("-", input=text)
    assert [functions(stack)[-1] for stack in found] == roots
    assert not any("process" in stack for stack in found)


def test_what_is_inlined_into_java_is_java():
    stack, = report("-", input="[main tid=42];Thread.run_[j];A.hash_[i];A.mix_[i];memcpy;f_[i] 7\n")
    assert functions(stack, "java") == ["A.mix", "A.hash", "Thread.run"]
    assert stack["process"] == "[main tid=42]"


# ---- bcc ----

BCC = """\
Sampling at 49 Hertz of all threads by user + kernel stack... Hit Ctrl-C to end.
^C
    read_zero.isra.0
    entry_SYSCALL_64_after_hwframe
    read
    main
    -                my app (588)
        30

    b'finish_task_switch'
    --
    b'[unknown]'
    -                b'db' (7)
        2

    [Missed User Stack]
    -                db (7)
        1
"""


def test_bccs_stacks():
    assert folded(BCC) == (
        "db;[gap: incomplete-chain] 1\n"
        "db;[gap: incomplete-chain];[unknown];finish_task_switch_[k] 2\n"
        "my app;main;read;entry_SYSCALL_64_after_hwframe_[k];read_zero_[k] 30\n")
    first = report("-", input=BCC)[0]
    assert (first["pid"], first["weight_ns"]) == (588, 30 * (10 ** 9 // 49))


def test_offcputime_counts_microseconds_and_stackcount_calls():
    stack, = report("-", input="Tracing off-CPU time (us) of all threads.\n\n"
                    "    poll\n    main\n    -                app (9)\n        1500\n")
    assert (stack["event"], stack["tid"], stack["weight_ns"]) == ("off-cpu", 9, 1500000)
    assert folded('Tracing 1 functions for "c:malloc"... Hit Ctrl-C to end.\n\n  malloc+0x0\n'
                  "  main+0x1b\n    app [9]\n    12\n\nDetaching...\n") == "app;main;malloc 12\n"


# ---- speedscope and V8 ----

def speedscope(**profile):
    return json.dumps({"shared": {"frames": [{"name": "main", "file": "a.py", "line": 3},
                                             {"name": "hot"}, {"name": "cold"}]},
                       "profiles": [{"name": "worker", **profile}]}, indent=1)


EVENTED = speedscope(type="evented", unit="milliseconds", endValue=10, events=[
    {"type": kind, "frame": frame, "at": at} for kind, frame, at in
    [("O", 0, 1), ("O", 1, 2), ("C", 1, 4.5), ("O", 2, 4.5), ("C", 2, 5), ("O", 1, 9)]])


def test_speedscopes_events_and_samples():
    assert folded(EVENTED) == ("[unknown];main_[p] 5000\n[unknown];main_[p];cold 500\n"
                               "[unknown];main_[p];hot 3500\n")
    first, second = report("-", input=speedscope(type="sampled", unit="none",
                                                 samples=[[0, 1], [0]], weights=[3, 4]))
    assert (first["count"], second["count"], first["thread"]) == (3, 4, "worker")
    assert first["frames"][1]["file"] == "a.py" and first["frames"][1]["line"] == 3


def test_symtools_speedscope_reads_back():
    stacks = [{"process": "nginx: worker", "pid": 7, "thread": thread, "tid": 8 + number,
               "host": "web-1", "event": "cpu-clock:u", "weight_ns": 1000 + number,
               "frames": [{"function": "hot", "kind": "native", "flags": ["late"]},
                          {"kind": "gap", "reason": "too-deep"}]}
              for number, thread in enumerate(["pool 1", "a, b"])]
    lines = "".join(json.dumps(stack) + "\n" for stack in stacks)
    written = symtool("report", "-f", "speedscope", "-", input=lines).stdout
    assert sorted(report("-", input=written), key=lambda stack: stack["tid"]) == \
        report("-", input=lines)


def test_a_document_on_one_very_long_line():
    text = json.dumps(json.loads(EVENTED) | {"name": "x" * (17 << 20)})
    assert folded(text) == folded(EVENTED)


def test_nodes_cpuprofile(tmp_path):
    (tmp_path / "a.js").write_text(
        "\nfunction hot() {\n  const end = process.cpuUsage().user + 1e5;"
        "\n  while (process.cpuUsage().user < end);\n}\nhot();\n")
    run(program("node"), "--cpu-prof", "--cpu-prof-name=a.cpuprofile", "a.js", cwd=tmp_path)
    truth = json.loads((tmp_path / "a.cpuprofile").read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in truth["nodes"]}
    found = report(tmp_path / "a.cpuprofile")
    leaves = [re.sub(r"^\(anonymous.*", "", functions(stack)[0]) for stack in found]
    assert sorted(leaves) == sorted(names[node] for node in truth["samples"])
    assert sum(stack["weight_ns"] for stack in found[:-1]) == pytest.approx(
        1000 * sum(truth["timeDeltas"][1:]), rel=0.05)
    stack = harness.holding(found, "hot")[0]
    hot, caller = stack["frames"][functions(stack).index("hot"):][:2]
    assert (hot["file"], hot["line"], hot["language"]) == (str(tmp_path / "a.js"), 2, "javascript")
    assert caller["function"] == "(anonymous):1"


def node(number, **more):
    return {"id": number, "callFrame": {"functionName": f"f{number}"}, **more}


@pytest.mark.parametrize("text, words", [
    (EVENTED[:-20], "cut short"),
    (speedscope(type="sampled", samples=[[3]], weights=[1]), "damaged"),
    (speedscope(type="sampled", samples=[[0], [1]], weights=[1]), "damaged"),
    (json.dumps({"nodes": [node(1, parent=2), node(2, parent=1)], "samples": [1]}), "damaged"),
    (json.dumps({"nodes": [node(1)], "samples": [2]}), "damaged"),
    (json.dumps({"head": node(1)}), "heap profile of V8")])
def test_bad_documents(text, words):
    assert words in refusal("-", "-f", "folded", input=text)


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_as_people_save_them(tmp_path, form):
    for clean in BCC, EVENTED, "app;hot 10 30\napp;new 0 1\n":
        (tmp_path / "saved").write_bytes(SAVED_FORMS[form](clean))
        assert report(tmp_path / "saved") == report("-", input=clean)


# ---- jemalloc and gperftools ----

def profile_with(library, binary, folder, **environment):
    path = run("gcc", f"-print-file-name={library}").stdout.strip()
    run(binary, cwd=folder, env={"LD_PRELOAD": path, **environment})
    return next(folder.glob("prof*"))


@pytest.mark.parametrize("library, environment", [
    ("libjemalloc.so.2", {"MALLOC_CONF": "prof:true,prof_final:true,prof_prefix:prof,"
                                         "lg_prof_sample:18"}),
    ("libtcmalloc.so.4", {"HEAPPROFILE": "prof"})])
def test_a_heap_profile_equals_jeprofs(store, tmp_path, library, environment):
    profile = profile_with(library, store, tmp_path, **environment)
    table = run(program("jeprof"), "--text", "--show_bytes", store, profile).stdout
    truth = int(re.search(r"(\d+) +\S+ +shop::Till::stock", table)[1])
    done = symtool("report", "-f", "folded", profile)
    found = re.search(r"(?m)^store;.*;main;shop::Till::stock (\d+)$", done.stdout)
    assert abs(int(found[1]) - truth) <= 1 and truth >= 8 << 20
    assert "inuse_space" in done.stderr
    # A perf of another test may link to a system's library meanwhile, which puts that in doubt.
    for warning in re.findall(r"warning: .*", done.stderr):
        doubted = re.search(r"to check (/usr/lib/\S+) against", warning)
        assert doubted and os.stat(doubted[1]).st_ctime_ns > profile.stat().st_mtime_ns, warning


def test_a_sampled_heap_is_scaled_and_marked():
    found = report("-", input="heap_v2/524288\n  t*: 3: 300 [0: 0]\n@ 0x1000\n"
                   "  t*: 2: 2048 [0: 0]\n  t0: 2: 2048 [0: 0]\n")
    assert {stack["event"]: stack["weight"] for stack in found} == \
        {"inuse_space": 1049600, "inuse_objects": 1025}
    assert all(stack["estimated"] for stack in found)


def own_frames(found):
    """A system's library is in doubt once a perf of another test has linked to it."""
    return [[frame for frame in stack["frames"] if not frame.get("module", "").startswith("/usr/")]
            for stack in found]


def test_gperftools_cpu_profile(store, tmp_path):
    binary = shutil.copy(store, tmp_path)
    profile = profile_with("libprofiler.so.0", binary, tmp_path, CPUPROFILE="prof",
                           CPUPROFILE_FREQUENCY="250")
    samples = int(re.search(r"Total: (\d+)", run("jeprof", "--text", binary, profile).stdout)[1])
    found = report(profile)
    hot = harness.holding(found, "shop::Till::add")
    assert harness.total(found) == samples and hot
    assert all(functions(stack)[:3] == ["shop::Till::add", "shop::Till::run", "main"] and
               stack["weight_ns"] == 4_000_000 * stack.get("count", 1) for stack in hot)
    assert "guessed" not in json.dumps(own_frames(found))

    shutil.copy(store, binary)  # which might as well be another build
    done = symtool("report", "-f", "folded", profile)
    assert "shop::Till::run [guessed]" in done.stdout and "no build ID" in done.stderr
    assert own_frames(report(profile, "--sysroot", "/")) == own_frames(found)
    (tmp_path / "cut").write_bytes(profile.read_bytes().partition(b" r--p")[0][:-30])
    assert "without its list" in symtool("report", "-f", "json", tmp_path / "cut").stderr
