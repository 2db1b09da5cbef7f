import re

from harness import DEBIAN_PYTHON, SYMTOOL, WORKLOADS, Target, need_root, run, symtool
from situations import build_library


def finding(report, subject):
    """The line about a subject, with its fixes."""
    return re.search(rf"^  \w+ +{re.escape(str(subject))}.*\n( +Fix: .*\n)*", report, re.M).group()


def test_root_may_use_every_sampler():
    need_root()
    report = symtool("doctor").stdout
    for subject in ("bpf", "perf", "ptrace", "names"):
        assert not finding(report, subject).startswith("  no")


def test_each_missing_privilege_has_its_fix():
    need_root()
    report = run("setpriv", "--bounding-set=-all", SYMTOOL, "doctor").stdout
    assert finding(report, "bpf").startswith("  no") and "CAP_BPF" in finding(report, "bpf")
    assert "CAP_SYSLOG" in finding(report, "names")


def test_a_runtime_is_listed():
    with Target(DEBIAN_PYTHON, WORKLOADS / "python" / "edges.py", "unicode") as target:
        report = symtool("doctor", "-p", target.pid).stdout
    assert finding(report, "python 3.11").startswith("  ok")


def test_a_module_without_symbols_or_unwind_data(built, tmp_path):
    library = build_library(tmp_path / "bare\x1b[31m.so", "bare", "-g0", "-s", "-nostartfiles",
                            "-Wl,--build-id=0xabcdef", "-fno-asynchronous-unwind-tables",
                            "-Wl,--no-ld-generated-unwind-info")
    with Target(built / "situations", "load", library) as target:
        report = symtool("doctor", "-p", target.pid).stdout
    assert "\x1b" not in report
    bare = finding(report, tmp_path / "bare")
    assert "exported symbols only, no lines, no unwind data" in bare
    assert "/usr/lib/debug/.build-id/ab/cdef.debug" in bare
    assert "-fasynchronous-unwind-tables" in bare
    assert finding(report, built / "situations").startswith("  ok")


def test_a_missing_process():
    done = symtool("doctor", "-p", 2 ** 22 + 1, check=False)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "4194305" in done.stderr


def test_advice_that_many_modules_need_is_given_once(built, tmp_path):
    libraries = [build_library(tmp_path / f"bare{i}.so", f"bare{i}", "-g0", "-Wl,--build-id")
                 for i in range(5)]
    with Target(built / "situations", "load", libraries[0],
                env={"LD_PRELOAD": " ".join(map(str, libraries))}) as target:
        report = symtool("doctor", "-p", target.pid).stdout
    modules = report.split("\nModules\n")[1]
    assert all(finding(report, path).endswith("no lines, unwind data\n") for path in libraries)
    lacking = len(re.findall(r"^  partly .*no lines", modules, re.M))
    assert modules.count("DEBUGINFOD_URLS") == 1
    assert f"Fix for the {lacking} modules with no lines: Install their debug packages" in modules
