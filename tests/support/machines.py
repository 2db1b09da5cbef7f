"""A cgroup and a PID namespace of one's own, so that a wide recording sees nobody else's work."""
from __future__ import annotations

import contextlib
import hashlib
import os
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Iterator, Optional, Sequence

import dotnets
import harness
import jvms
from harness import Argument, Stack, Target

SOURCES = harness.WORKLOADS / "machine"
NAMESPACES = ("unshare", "-pfm", "--mount-proc", "--kill-child")


def workload(name: str, *options: str, called: Optional[str] = None) -> Path:
    """The program of NAME.c."""
    source, program = SOURCES / f"{name}.c", called or name

    def build(folder: Path) -> None:
        folder.mkdir()
        harness.run(harness.program("gcc"), "-O2", "-g", "-D_GNU_SOURCE", "-pthread", *options,
                    source, "-o", folder / program)

    digest = hashlib.sha256(source.read_bytes() + repr(options).encode()).hexdigest()[:16]
    return harness.cached(f"machine-{program}-{digest}", build) / program


class Cgroup:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()

    def child(self, name: str) -> Cgroup:
        return Cgroup(self.folder / name)

    def add(self, pid: int) -> None:
        (self.folder / "cgroup.procs").write_text(str(pid))

    def command(self, *command: Argument) -> list[Argument]:
        return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.folder, *command]

    def pids(self) -> set[int]:
        return set(map(int, (self.folder / "cgroup.procs").read_text().split()))

    def cpu_seconds(self) -> float:
        """By the kernel's accounting, in version 2."""
        return int((self.folder / "cpu.stat").read_text().split()[1]) / 1e6

    def remove(self) -> None:
        def removed(folder: str) -> bool:
            with contextlib.suppress(OSError):  # busy until its processes have ended
                os.rmdir(folder)
            return not os.path.exists(folder)

        for folder, _, _ in os.walk(self.folder, topdown=False):
            harness.wait_until(lambda: removed(folder), f"{folder} to empty")


def hierarchy(version: int) -> Optional[Path]:
    """Our own cgroup's folder. In version 1 it is of a controller that limits nothing."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, kind, options = line.split()[:4]
        if version == 2 and kind == "cgroup2":
            return Path(folder + own[""])
        if version == 1 and kind == "cgroup" and "freezer" in options.split(","):
            return Path(folder + own["freezer"])
    return None


@contextlib.contextmanager
def cgroup(version: int = 2) -> Iterator[Cgroup]:
    harness.need_root()
    parent = hierarchy(version)
    harness.need(parent and os.access(parent, os.W_OK), f"needs to make a cgroup v{version}")
    made = Cgroup(Path(str(parent)) / f"libsym-test-{uuid.uuid4().hex[:12]}")
    try:
        yield made
    finally:
        made.remove()


class Namespace(Target):
    """A PID namespace, with its own /proc. All that is in it ends with the `with` block."""

    def __init__(self) -> None:
        harness.need_root()
        super().__init__(*NAMESPACES, "sh", "-c", "echo READY; read line")
        self.prefix: list[Argument] = [harness.program("nsenter"), "-p", "-m", "-t",
                                       harness.only_child(self.pid)]

    def start(self, *command: Argument, ready: Optional[str] = "READY") -> Target:
        return Target(*self.prefix, *command, ready=ready)


def inner_pid(pid: int) -> int:
    """A process's ID in its own namespace."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("\nNSpid:")[2].partition("\n")[0].split()[-1])


class Recording:
    """A `symtool record` in the background, which is sampling once it is entered. It writes JSON
    Lines unless it is given -o."""

    def __init__(self, *arguments: Argument, prefix: Sequence[Argument] = ()) -> None:
        harness.need_root()
        self._output = tempfile.NamedTemporaryFile("w+")
        self._messages = tempfile.TemporaryFile("w+")
        form = [] if "-o" in arguments else ["-f", "json"]
        command = [*prefix, harness.SYMTOOL, "record", *form, *arguments]
        self.process = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                                        stdout=self._output, stderr=self._messages,
                                        start_new_session=True)
        self.pid = self.process.pid
        self._nested = bool(prefix)

    @property
    def messages(self) -> str:
        return os.pread(self._messages.fileno(), 1 << 20, 0).decode()

    def _is_sampling(self) -> bool:
        assert self.process.poll() is None, self.messages
        if "sampling with" not in self.messages:
            return False
        self.pid = harness.only_child(self.process.pid) if self._nested else self.pid
        return "poll" in Path(f"/proc/{self.pid}/stack").read_text()

    def stacks(self) -> list[Stack]:
        """Those that it has written so far."""
        assert self.process.poll() in (None, 0), self.messages
        return harness.parse_stacks(Path(self._output.name).read_text().rpartition("\n")[0])

    def wait(self) -> list[Stack]:
        assert self.process.wait(harness.PATIENCE) == 0, self.messages
        return self.stacks()

    def stop(self) -> list[Stack]:
        os.kill(self.pid, signal.SIGTERM)
        return self.wait()

    def __enter__(self) -> Recording:
        try:
            harness.wait_until(self._is_sampling, "symtool to begin")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._output.close()
        self._messages.close()


@contextlib.contextmanager
def four_runtimes(top: Cgroup) -> Iterator[dict[str, Cgroup]]:
    """Busy Python, Scala, .NET and C, each in a cgroup below `top` that is named for its language.
    The JVM has its own namespaces and /tmp."""
    groups = {language: top.child(language) for language in ("python", "scala", "dotnet", "c")}
    scala = jvms.command(17, "demo.WordFilter", "slow", jvms.FOREVER,
                         class_path=jvms.scala_class_path("2.11"))
    contained = [*NAMESPACES, "-uin", *harness.with_own_tmp()]
    dotnet = [dotnets.root("runtime", "8") / "dotnet", dotnets.build("HotService")]
    with Target(*groups["scala"].command(*contained, *scala)), \
            dotnets.launch(*groups["dotnet"].command(*dotnet, "pinvoke", jvms.FOREVER)), \
            Target(*groups["python"].command(harness.DEBIAN_PYTHON, SOURCES / "service.py",
                                             "busy")), \
            Target(*groups["c"].command(workload("waits"), "spin")):
        yield groups


def await_stillness(pid: int) -> None:
    harness.wait_until(lambda: all(") S " in stat.read_text() for stat in
                                   Path(f"/proc/{pid}/task").glob("*/stat")), "threads to block")


def memory_mb(pid: int, label: str = "VmRSS") -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"\n{label}:")[2].split()[0]) / 1024


def seconds(found: list[Stack]) -> float:
    return float(sum(stack["weight_ns"] for stack in found)) / 1e9


def stolen() -> float:
    """Seconds for which a hypervisor has paused this machine's CPUs. No sample falls in them."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")
