"""Debian's packages: built on one minimal system, and used on another."""
from __future__ import annotations

import functools
import re
import shutil
import subprocess
from pathlib import Path

from debian_root import CHECKOUT, DebianRoot
from harness import BUILD, DEBIAN_PYTHON, ROOT, WORKLOADS, Argument, functions, parse_stacks, share

DEBS = BUILD / "debs"
ZEROS = [DEBIAN_PYTHON, "/srv/zeros.py", "1"]


@functools.cache
def build_debs() -> None:
    shutil.rmtree(DEBS, ignore_errors=True)
    root = DebianRoot("builder", fresh=False)
    root.check_out()
    root.apt("build-dep", CHECKOUT)
    root.show("dpkg-buildpackage", "--no-sign", "-b", cwd=CHECKOUT)
    DEBS.mkdir(parents=True)
    for package in root.path(CHECKOUT).parent.glob("*.deb"):
        shutil.move(package, DEBS)


def install(root: DebianRoot, *names: str) -> None:
    root.apt("install", *(f"/srv/{next(DEBS.glob(name + '_*.deb')).name}" for name in names))


def system_with_symtool() -> DebianRoot:
    build_debs()
    root = DebianRoot("customer", fresh=True)
    for file in [*DEBS.glob("*.deb"), WORKLOADS / "record/zeros.py",
                 *(ROOT / "examples" / name for name in ("profiler.c", "print_stack.h"))]:
        shutil.copy(file, root.path("/srv"))
    install(root, "symtool", "libsym1", "libsym-sampler1", "libsym-plugins")
    doctor = root.run("symtool", "doctor")  # before anything else brings a library
    assert "plugin" not in doctor.stderr, doctor.stderr
    root.apt("install", "python3-minimal")
    return root


def debs(_: Path) -> str:
    """debian/ builds packages that install and run"""
    root = system_with_symtool()
    stacks = parse_stacks(root.run("symtool", "record", "--sampler", "bpf", "-f", "json", "--",
                                   *ZEROS).stdout)
    assert share(stacks, lambda stack: {"fill", "read_zero"} <= set(functions(stack))) > 0.5
    root.run("symtool", "serve", "--listen", "127.0.0.1:0", "--", *ZEROS)  # it loads a library late
    assert any(root.path("/var/lib/symtool").rglob("*.symrec"))
    assert root.path("/usr/share/man/man1/symtool-record.1.gz").exists()

    install(root, "libsym-dev")
    root.apt("install", "gcc", "pkg-config")
    root.run("sh", "-ec", """
        cc profiler.c -o shared $(pkg-config --cflags --libs libsym)
        cc profiler.c -o static $(pkg-config --static --cflags --libs libsym |
                                  sed 's/-lsym /-l:libsym.a /')""", cwd="/srv")
    for program in "/srv/shared", "/srv/static":
        output = root.run("sh", "-c", f"{DEBIAN_PYTHON} -c 'import os; print(os.getpid(), "
                          f"flush=True)\ndef spin():\n  while True: pass\nspin()' | "
                          f"{{ read pid; {program} $pid 20; kill $pid; }}").stdout
        assert "spin" in output, output
    root.run("sh", "-ec", """
        cc /usr/share/doc/libsym/examples/tree_profiler.c -o tree \\
            $(pkg-config --cflags --libs libsym-sampler)""", cwd="/srv")
    assert ";fill;" in root.run("/srv/tree", *ZEROS).stdout
    return f"in {DEBS}: " + ", ".join(sorted(file.name for file in DEBS.iterdir()))


def user(_: Path) -> str:
    """an ordinary user gets what is allowed, and hears what more privilege would give"""
    root = system_with_symtool()
    root.run("useradd", "--create-home", "user")

    def symtool(*arguments: Argument) -> subprocess.CompletedProcess[str]:
        return root.run("setpriv", "--reuid=user", "--regid=user", "--clear-groups", "--reset-env",
                        "symtool", *arguments, cwd="/home/user", check=False)

    # The perf sampler reads Python's frames late, so the program stays in one function.
    recorded = symtool("record", "--", DEBIAN_PYTHON, "-c", "import time\ndef spin():\n"
                       " while time.process_time() < 1: sum(range(9999))\nspin()")
    assert recorded.returncode == 0 and "CAP_BPF" in recorded.stderr, recorded.stderr
    stacks = parse_stacks(symtool("report", "profile.symrec", "-f", "json").stdout)
    assert share(stacks, lambda stack: "spin" in functions(stack)) > 0.5
    said = [recorded.stderr]
    for arguments in (["record", "-a", "-d", "1"], ["record", "--mode", "wall", "--", "true"],
                      ["dump", "-p", "1"]):
        refused = symtool(*arguments)
        assert refused.returncode == 1 and "sudo" in refused.stderr, (arguments, refused.stderr)
        said.append(refused.stderr)
    doctor = symtool("doctor")
    assert doctor.returncode == 0 and "CAP_BPF" in doctor.stdout, doctor

    # The manual's recipe for capabilities, on a process of root's.
    recipe, = re.findall(r"(?s)```sh\n(caps=.*?)\n```", (ROOT / "docs/permissions.md").read_text())
    recipe = recipe.replace("sudo ", "").replace("4242", "$! -d 3")
    shown = root.run("bash", "-ec", f"{DEBIAN_PYTHON} /srv/zeros.py &\n{recipe}\nkill $!")
    assert "fill" in shown.stdout and "read_zero" in shown.stdout, shown
    return "it was told:\n" + "".join(said) + doctor.stdout
