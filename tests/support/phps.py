"""Builds of PHP, and its servers, each with a configuration of its own."""
from __future__ import annotations

import contextlib
import functools
import json
import os
import socket
from pathlib import Path
from typing import Any, Iterator, Optional

import debians
import harness
from harness import Argument, Target

SOURCES = harness.WORKLOADS / "php"
DEBIAN = "8.2"
VERSIONS = ["7.4", "8.0", "8.1", DEBIAN, "8.4", "8.5"]
EXTENSIONS = Path("/usr/lib/php/20220829")
MODULES = Path("/usr/lib/apache2/modules")


def _from_debian_13(folder: Path) -> None:
    """PHP 8.4 with its headers and every library that it needs, unpacked but not installed."""
    with debians.Archive("trixie") as archive:
        archive.unpack(folder / "root", "php8.4-cli")
        archive.unpack(folder / "root", "php8.4-dev", dependencies=False)
    loader = next(folder.glob("root/usr/lib/*-linux-gnu/ld-linux*"))
    harness.run(harness.program("patchelf"), "--set-interpreter", loader, "--force-rpath",
                "--set-rpath", loader.parent, folder / "root/usr/bin/php8.4")


def prefix(version: str) -> Path:
    if version == DEBIAN:
        harness.program(f"php{DEBIAN}")
        return Path("/usr")
    if version == "8.4":  # conda-forge has none
        return harness.cached("php-debian-13", _from_debian_13) / "root/usr"
    return harness.conda(f"php={version}")


def options(version: str, tier: str) -> list[Argument]:
    """The tier is "plain", "opcache", or a mode of the JIT: "tracing" or "function"."""
    settings = [f"opcache.enable{where}={int(tier != 'plain')}" for where in ("", "_cli")]
    if tier != "plain":
        settings += ["opcache.file_update_protection=0"]
        settings += [f"zend_extension={path}"  # it is built into 8.5
                     for path in prefix(version).glob("lib/php/**/opcache.so")]
    if tier in ("tracing", "function"):
        settings += [f"opcache.jit={tier}", "opcache.jit_buffer_size=16M"]
    return ["-n", *(f"-d{setting}" for setting in settings)]


def command(version: str, tier: str, script: str | Path, *arguments: Argument) -> list[Argument]:
    folder = prefix(version) / "bin"
    named = folder / f"php{version}"
    return [named if named.exists() else folder / "php", *options(version, tier), SOURCES / script,
            *arguments]


def park(version: str, tier: str, scene: str, sources: Path = SOURCES, **popen: Any) -> Target:
    """parked.php, once it waits for input."""
    target = Target(*command(version, tier, sources / "parked.php", scene), **popen)
    call = Path(f"/proc/{target.pid}/syscall")
    harness.wait_until(lambda: call.read_text().split()[:2] == ["0", "0x0"], "the target to read")
    return target


def backtrace(target: Target) -> list[tuple[str, Optional[str], Optional[int]]]:
    """The function, file and line of each frame that parked.php printed. An entry of
    debug_backtrace() has a function, and the place from which that was called."""
    file, line, entries = json.loads(target.ready.removeprefix("READY "))
    frames: list[tuple[str, Optional[str], Optional[int]]] = [("fgets", None, None)]
    for entry in entries:
        scope = entry["class"].split("\0")[0] + "::" if "class" in entry else ""
        frames.append((scope + entry["function"], file, line))
        file, line = entry.get("file"), entry.get("line")
    return [*frames, ("{main}", file, line)]


def _workers(server: Target) -> list[int]:
    children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
    return [int(pid) for pid in children.read_text().split()]


@contextlib.contextmanager
def fpm(folder: Path, tier: str, *settings: str) -> Iterator[tuple[int, Path]]:
    """Debian's PHP-FPM with one worker. Gives the worker's PID, and the socket."""
    address = folder / "fpm.sock"
    (folder / "fpm.conf").write_text(
        f"[global]\nerror_log = {folder}/fpm.log\n"
        f"[www]\nlisten = {address}\npm = static\npm.max_children = 1\n")
    with Target(harness.program(f"php-fpm{DEBIAN}"), "-FR", "-y", folder / "fpm.conf",
                *options(DEBIAN, tier), *(f"-d{setting}" for setting in settings),
                ready=None) as server:
        yield harness.wait_until(lambda: _workers(server), "a worker")[0], address


@contextlib.contextmanager
def apache(folder: Path, root: Path) -> Iterator[tuple[int, int]]:
    """Apache with PHP's module, as one process on loopback. Gives its PID and its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    modules = {"mpm_prefork": "mod_mpm_prefork", "authz_core": "mod_authz_core",
               "php": f"libphp{DEBIAN}"}
    (folder / "apache.conf").write_text("\n".join([
        *(f"LoadModule {name}_module {MODULES}/{file}.so" for name, file in modules.items()),
        "ServerName localhost", f"Listen 127.0.0.1:{port}", f"PidFile {folder}/pid",
        f"ErrorLog {folder}/log", f"DocumentRoot {root}", f"PHPIniDir {folder}",
        *(["User nobody", "Group nogroup"] if os.geteuid() == 0 else []),
        "SetHandler application/x-httpd-php", ""]))
    with Target(harness.program("apache2"), "-X", "-d", folder, "-f", folder / "apache.conf",
                ready=None, env={"PHP_INI_SCAN_DIR": ""}) as server:
        harness.wait_until((folder / "pid").exists, "Apache to listen")
        yield server.pid, port


def php_frames(stack: harness.Stack) -> list[dict[str, Any]]:
    return [frame for frame in stack["frames"] if frame.get("language") == "php"]


CALLBACKS = {"usort": ["compare"], "array_map": ["guarded", "Guard::__destruct", "leaf"],
             "Fiber::resume": ["task"]}


@functools.cache
def source_of(file: str) -> list[str]:
    return Path(file).read_text().split("\n")


def impossible_calls(stack: harness.Stack) -> list[object]:
    """The neighbouring frames that the program's comments do not allow."""
    frames = php_frames(stack)
    has_root = harness.gaps(stack) or frames[-1]["function"] == "{main}"
    wrong: list[object] = [] if has_root else ["no root"]
    for callee, caller in zip(frames, frames[1:]):
        if "file" in caller:
            allowed = source_of(caller["file"])[caller["line"] - 1].partition("// > ")[2].split()
        else:
            allowed = CALLBACKS.get(caller["function"], [])
        if callee["function"] not in allowed:
            wrong.append((caller["function"], caller.get("line"), callee["function"]))
    return wrong


def is_complete(stack: harness.Stack) -> bool:
    return not harness.gaps(stack) and all("function" in frame for frame in php_frames(stack))
