"""The linters. Each check returns what is wrong, or an empty string."""
from __future__ import annotations

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

import node_tools
from harness import BUILD, ROOT
from includes import violations

FOLDERS = [".ci", "bindings", "examples", "libsym", "plugins", "tests", "tools"]


def files(*suffixes: str) -> list[Path]:
    return sorted(path for folder in FOLDERS for path in (ROOT / folder).rglob("*")
                  if path.suffix in suffixes and path.is_file()
                  and "node_modules" not in path.parts)


def complaints(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], cwd=ROOT, text=True, errors="replace",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return (done.stdout or f"{command[0]} gave {done.returncode}") if done.returncode else ""


def clang_format() -> str:
    return complaints("clang-format", "--dry-run", "--Werror", *files(".c", ".h", ".cc"))


def clang_tidy() -> str:
    """What meson doesn't compile, such as eBPF programs and workloads, gets flags of its own."""
    # A file that several programs compile would be checked once for each. The first is kept.
    built = {(Path(entry["directory"]) / entry["file"]).resolve(): entry
             for entry in reversed(json.loads((BUILD / "compile_commands.json").read_text()))}
    database = BUILD / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(built.values())))
    machine = os.uname().machine
    jni = [f"-I{header.parent}" for header in Path("/usr/lib/jvm").glob("*/include/**/jni*.h")]
    ruby = [f"-isystem{folder}" for folder in Path("/usr/include").glob("**/ruby-[0-9]*")]

    def check(file: Path) -> str:
        if file in built:
            return complaints("clang-tidy", "--quiet", "-p", database, file)
        flags = ["-D_GNU_SOURCE=", "-Ilibsym/include", "-Ilibsym", "-Itools/symtool",
                 "-I/usr/include/python3.11", *jni, *ruby]
        if file.name.endswith(".bpf.c"):
            flags += ["-target", "bpf", "-g", f"-I/usr/include/{machine}-linux-gnu",
                      "-D__TARGET_ARCH_" + ("x86" if machine == "x86_64" else "arm64")]
        return complaints("clang-tidy", "--quiet", file, "--", *flags)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return "".join(pool.map(check, files(".c", ".cc")))


def flake8() -> str:
    return complaints(sys.executable, "-m", "flake8", *files(".py"))


def mypy() -> str:
    sources = [file for file in files(".py")
               if file.relative_to(ROOT).parts[0] != "tests" or file.parent.name == "support"]
    by_folder = {file.parent: [other for other in sources if other.parent == file.parent]
                 for file in sources}
    return "".join(complaints(sys.executable, "-m", "mypy", "--cache-dir", BUILD / "mypy", *group)
                   for group in by_folder.values())


def eslint() -> str:
    return complaints(*node_tools.eslint(*files(".js")))


def tsc() -> str:
    return complaints(*node_tools.tsc())


def shellcheck() -> str:
    return complaints("shellcheck", "tools/dev", ".ci/run", *files(".sh"))


def include_rule() -> str:
    return "\n".join(violations(ROOT, files(".c", ".h")))


CHECKS: list[Callable[[], str]] = [clang_format, include_rule, flake8, mypy, eslint, tsc,
                                   shellcheck, clang_tidy]
