"""The project cross-compiles for arm64, and the result runs under qemu-user."""
import pytest

import arm64
from harness import WORKLOADS, functions, parse_stacks, run, stacks


@pytest.mark.full
def test_the_arm64_build(tmp_path):
    build, qemu = tmp_path / "build", arm64.emulator()
    arm64.build(build, "-Dtests=true")
    for name in "kit", "mappings", "jit_names", "analysis":
        run(*qemu, build / "tests" / "unit" / f"test-{name}")

    # An arm64 symtool names an x86-64 binary's addresses as this machine's does.
    run("gcc", "-O2", "-g", "-o", tmp_path / "crash", WORKLOADS / "cores" / "crash.c")
    addresses = "".join(f"{address:#x}\n" for address in range(0x1000, 0x1400))
    theirs = parse_stacks(run(*qemu, build / "tools" / "symtool" / "symtool", "resolve", "-f",
                              "json", "-e", tmp_path / "crash", input=addresses).stdout)
    assert theirs == stacks("resolve", "-e", tmp_path / "crash", input=addresses)
    assert any("inner" in functions(stack) for stack in theirs)
