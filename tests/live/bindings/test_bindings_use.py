"""The Python package as pip installs it, beside symtool."""
import json
import re
import shutil
import signal
import textwrap
import zipfile

import pytest

import harness
from abi.abi_support import Installed, blocks_of, commands_of
from harness import DEBIAN_PYTHON, ROOT, WORKLOADS, Target, run
from python import pythons

EXAMPLE = ROOT / "examples" / "tree_profiler.py"
TORN = [DEBIAN_PYTHON, WORKLOADS / "python" / "torn.py"]


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bindings")
    shutil.copytree(ROOT / "bindings", folder / "bindings")
    command = commands_of("python-package.md", "pip wheel")
    run("sh", "-ec", command.replace("python3", DEBIAN_PYTHON, 1), cwd=folder)
    wheel, = folder.glob("libsym-*-py3-none-any.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    assert (folder / "site" / "libsym" / "py.typed").exists()
    return {**Installed(folder / "tree").env, "PYTHONPATH": str(folder / "site")}


@pytest.fixture
def python(env, tmp_path):
    """Runs a script, and gives the value that it passes to show()."""
    prelude = ("import json, sys, libsym\ndef show(value): print(json.dumps(value))\n"
               "def brief(frames): return [[f.function, f.line, f.kind, f.language, f.reason, "
               "sorted(f.flags)] for f in frames]\n")

    def evaluate(script, *arguments):
        done = run(DEBIAN_PYTHON, "-Werror", "-c", prelude + textwrap.dedent(script), *arguments,
                   env=env, cwd=tmp_path)
        assert "Traceback" not in done.stderr
        return json.loads(done.stdout)
    return evaluate


def brief(stack):
    return [[*map(frame.get, ["function", "line", "kind", "language", "reason"]),
             sorted(frame.get("flags", []))] for frame in stack["frames"]]


def test_a_files_addresses_are_named_as_by_symtool(python, tmp_path):
    run("gcc", "-O2", "-g", "-o", tmp_path / "crash", WORKLOADS / "cores" / "crash.c")
    ours = python("show([brief(frames) for frames in "
                  "libsym.Symbolizer().resolve_file('crash', range(0x1000, 0x1400))])")
    theirs = harness.stacks("resolve", "-e", tmp_path / "crash",
                            input="".join(f"{address:#x}\n" for address in range(0x1000, 0x1400)))
    assert sum(ours, []) == sum(map(brief, theirs), [])
    assert any("inlined" in frames[0][-1] for frames in ours)


def test_a_processs_addresses(python):
    assert python("""
        import ctypes, os
        address = ctypes.cast(ctypes.pythonapi.Py_Initialize, ctypes.c_void_p).value
        found = libsym.Symbolizer(debug_info=False).resolve_process(os.getpid(), [address, 16])
        show([frames[-1].function or frames[-1].reason for frames in found])
    """) == ["Py_Initialize", "no-mapping"]


def test_a_dump_is_symtools(python):
    with pythons.start(DEBIAN_PYTHON, ROOT / "tests/replay/python/parked.py") as target:
        pythons.wait_until_parked(target)
        ours = python("""
            stack, = libsym.Symbolizer(debug_info=False).dump(int(sys.argv[1]))
            show([stack.tid, stack.thread, brief(f for f in stack.frames if f.kind != "kernel")])
        """, target.pid)
        theirs, = harness.stacks("dump", "-p", target.pid, "--no-debug-info")
    assert ours == [target.pid, "parked ☃",
                    [frame for frame in brief(theirs) if frame[2] != "kernel"]]
    assert "größe_函数" in [frame[0] for frame in ours[2]]


def test_errors_name_their_cause(python):
    assert [re.sub(r"\d{7,}", "N", said).split(";")[0] for said in python("""
        def failure(call):
            try:
                call()
            except (libsym.Error, ValueError) as error:
                return f"{getattr(error, 'code', '')} {error}"
        names = libsym.Symbolizer()
        show([failure(call) for call in (
            lambda: names.resolve_file("absent", [0]), lambda: names.dump(2**31 - 1),
            lambda: names.dump(2**32 + 1), lambda: names.resolve_file(sys.executable, [-1]),
            lambda: libsym.Sampler(2**31 - 1), lambda: libsym.Sampler(2**31 - 1, method="best"))])
    """)] == ["-3 absent: not found", "-4 no such process: N", " the PID is out of range: N",
              " an address is out of range: -1", "-4 no such process: N",
              " the method is one of auto, bpf, perf, ptrace, not 'best'"]


def test_stacks_outlive_trims_and_their_sampler(python, sampler):
    with Target(*TORN) as target:
        stats, counted, names = python("""
            import gc, itertools
            with libsym.Sampler(int(sys.argv[1]), method=sys.argv[2], frequency=499,
                                memory_budget=1, debug_info=False) as sampler:
                stacks = list(itertools.islice(sampler, 100))
            stacks += sampler
            stats = sampler.stats
            del sampler
            gc.collect()
            show([[stats.method, stats.samples], sum(stack.count for stack in stacks),
                  [[f.function or f.reason for f in stack.frames] for stack in stacks]])
        """, target.pid, sampler)
    assert stats == [sampler, counted]
    assert not any("evicted" in stack for stack in names)
    assert sum("main" in stack and "<module>" in stack for stack in names) >= 50


def test_an_event_has_its_weight(python):
    harness.need_root()
    assert python("""
        import subprocess
        script = "import os\\ndef ask(): os.getppid()\\nprint(flush=True); input()\\n"
        script += "ask()\\n" * 7
        child = subprocess.Popen([sys.executable, "-c", script + "input()"], stdin=-1, stdout=-1)
        child.stdout.readline()
        with libsym.Sampler(child.pid, event="syscall:getppid", debug_info=False) as sampler:
            child.stdin.write(b"\\n")
            child.stdin.flush()
            stacks = []
            while len(stacks) < 7:
                stacks += sampler.poll()
        child.communicate(b"\\n")
        show([[stack.weight, "ask" in [frame.function for frame in stack.frames]]
              for stack in stacks + list(sampler)])
    """) == [[1, True]] * 7


def test_an_interrupt_reaches_the_loop(env, tmp_path):
    script = """if 1:
        import sys, libsym
        with libsym.Sampler(int(sys.argv[1]), frequency=2000) as sampler:
            try:
                for number, stack in enumerate(sampler):
                    number or print("READY", flush=True)
            except KeyboardInterrupt:
                print("INTERRUPTED", flush=True)"""
    with Target(*TORN) as target, \
            Target(DEBIAN_PYTHON, "-c", script, target.pid, env=env, cwd=tmp_path) as agent:
        agent.process.send_signal(signal.SIGINT)
        agent.expect("INTERRUPTED")
        assert agent.process.wait(harness.PATIENCE) == 0


def test_the_example(env):
    script = "import time\ndef busy():\n  while time.process_time() < 0.4: pass\nbusy()"
    done = run(DEBIAN_PYTHON, EXAMPLE, "sh", "-c", '"$@"; exit 3', "sh", DEBIAN_PYTHON, "-c",
               script, env=env, check=False)
    assert done.returncode == 3, done.stderr
    assert 15 <= sum(int(line.split()[-1]) for line in done.stdout.splitlines()
                     if re.search(";<module>;busy[; ]", line)) <= 70  # of 40
    missing = run(DEBIAN_PYTHON, EXAMPLE, "/no/such/program", env=env, check=False)
    assert missing.returncode == 127 and "can't run /no/such/program" in missing.stderr


def test_the_manuals_program(env, tmp_path):
    with Target(*TORN) as target:
        output = run(DEBIAN_PYTHON, "-c", *blocks_of("python-package.md", "python"), target.pid,
                     env=env, cwd=tmp_path).stdout
    assert re.search(r"^ +main .*torn.py:\d+$", output, re.MULTILINE)
    assert re.search(r"^\d+ [ab]8$", output, re.MULTILINE)
