"""The examples build against an installed libsym alone, and get exact mixed stacks."""
import platform
import re

import pytest

import harness
from harness import Target, run
from record_support import PYTHON, WORKLOADS

EXAMPLES = harness.ROOT / "examples"
STRICT = ["-O2", "-Wall", "-Wextra", "-Werror"]


@pytest.fixture(scope="module")
def libdir(installed):
    return next(installed.glob("**/libsym.so")).parent


@pytest.fixture(scope="module")
def flags(installed, libdir):
    def ask(*arguments):
        return run("pkg-config", f"--define-variable=prefix={installed}", *arguments,
                   env={"PKG_CONFIG_PATH": str(libdir / "pkgconfig")}).stdout.split()
    return ask


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_the_ptrace_profiler(linking, flags, libdir, tmp_path):
    if linking == "shared":
        libraries = [*flags("--libs", "libsym"), f"-Wl,-rpath,{libdir}"]
        plugins = []
    else:
        plugins = [flags("--variable=plugindir", "libsym")[0] + "/python.so"]
        libraries = ["-l:libsym.a" if flag == "-lsym" else flag
                     for flag in flags("--static", "--libs", "libsym")]
    binary = tmp_path / "profiler"
    run("cc", *STRICT, EXAMPLES / "profiler.c", *flags("--cflags", "libsym"), *libraries,
        "-o", binary)
    assert ("libsym.so" in run("readelf", "-d", binary).stdout) == (linking == "shared")

    with Target(PYTHON, harness.WORKLOADS / "python" / "torn.py") as target:
        harness.wait_until(lambda: "8 [python]" in run(binary, target.pid, 1, *plugins).stdout,
                           "the loop")
        lines = run(binary, target.pid, 40, *plugins).stdout.splitlines()
    assert len(lines) == 40
    whole = [line for line in lines if "[gap]" not in line]
    assert len(whole) >= 35
    for line in whole:
        names = re.findall(r"([^;]+) \[python\]", line)
        assert line.startswith("_start ")
        assert names in [["<module>", "main", *(f"{chain}{i + 1}" for i in range(len(names) - 2))]
                         for chain in "ab"]


def compile_program(flags, architecture, output, *options):
    multiarch = run("cc", "-print-multiarch").stdout.strip()
    run(harness.program("clang"), "-target", "bpf", "-g", "-O2", "-Wall", "-Werror",
        f"-D__TARGET_ARCH_{architecture}", "-idirafter", f"/usr/include/{multiarch}", *options,
        *flags("--cflags", "libsym"), "-c", EXAMPLES / "bpf_profiler.bpf.c", "-o", output)


def test_the_ebpf_profiler(flags, libdir, tmp_path):
    harness.need_root()
    compile_program(flags, {"x86_64": "x86", "aarch64": "arm64"}[platform.machine()],
                    tmp_path / "program.o")
    run("cc", *STRICT, EXAMPLES / "bpf_profiler.c", f"-Wl,-rpath,{libdir}",
        *flags("--cflags", "--libs", "libsym", "libbpf"), "-o", tmp_path / "profiler")
    with Target(PYTHON, WORKLOADS / "zeros.py") as target:
        lines = run(tmp_path / "profiler", tmp_path / "program.o", target.pid, 30).stdout
    assert len(re.findall(r"^_start .*;main \[python\];fill \[python\];.*;vfs_read \[kernel\]",
                          lines, re.MULTILINE)) > 15


@pytest.mark.parametrize("architecture", ["x86", "arm64"])
def test_the_ebpf_header_compiles_for_each_machine(architecture, flags, tmp_path):
    compile_program(flags, architecture, tmp_path / "program.o")
    assert "sym_append_stack" in run("readelf", "-sW", tmp_path / "program.o").stdout
