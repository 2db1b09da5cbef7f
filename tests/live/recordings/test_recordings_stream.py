"""A stream from a perf that is still running is of live processes."""
import subprocess

import dotnets
import harness
import jvms
from harness import SYMTOOL, Background, functions, gaps, share


def streamed(pid, copy):
    """The stacks of half a second of the process's work. `copy` gets the stream."""
    harness.need_root()
    perf = [harness.program("perf"), "record", "-q", "-F", "499", "--call-graph", "dwarf,16384",
            "--no-bpf-event", "-p", str(pid), "-o", "-"]
    with Background(perf, stdout=subprocess.PIPE) as recording, \
            Background(["tee", copy], stdin=recording.stdout, stdout=subprocess.PIPE) as tee, \
            open(copy.with_suffix(".jsonl"), "w+") as output, \
            Background([SYMTOOL, "report", "-", "-f", "json"], stdin=tee.stdout,
                       stdout=output) as report:
        harness.wait_until(lambda: copy.exists() and copy.stat().st_size > 250 * 16384, "samples")
        recording.terminate()
        assert report.wait(harness.PATIENCE) == 0
        output.seek(0)
        return harness.parse_stacks(output.read())


def replayed(copy):
    return harness.parse_stacks(
        harness.run("sh", "-c", 'cat "$1" | "$0" report - -f json', SYMTOOL, copy).stdout)


def test_a_jvm_with_no_flags_has_names_but_only_while_perf_runs(tmp_path):
    with jvms.Jvm(17, "KnownStack", jvms.FOREVER) as target:
        live = streamed(target.pid, tmp_path / "stream")
        later = replayed(tmp_path / "stream")
    main = [stack for stack in live if jvms.on_main_thread(stack)]
    assert share(main, lambda stack: jvms.reaches(stack, "KnownStack.main")) > 0.9
    assert harness.total(later) > 200
    assert not any(map(jvms.names, later))


def test_dotnet_with_no_flags(tmp_path):
    with dotnets.hot_service("10", "spin") as target:
        live = streamed(target.pid, tmp_path / "stream")
    assert share(live, lambda stack: not gaps(stack) and any(
        "SpinForever" in (name or "") for name in functions(stack, "dotnet"))) > 0.9


def test_an_interpreters_frames_are_a_gap_and_never_a_later_moments(tmp_path):
    with harness.Target(harness.DEBIAN_PYTHON, harness.WORKLOADS / "python" / "torn.py") as target:
        live = streamed(target.pid, tmp_path / "stream")
    assert not any(functions(stack, "python") for stack in live)
    assert all(map(gaps, live))
    assert share(live, lambda stack: "_start" in functions(stack)) > 0.9
