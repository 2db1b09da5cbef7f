"""What the live tests and the benchmarks share: the build, runtimes, targets and symtool."""
from __future__ import annotations

import contextlib
import fcntl
import json
import os
import queue
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Optional, TypeVar, Union

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests" / "workloads"
BUILD = Path(os.environ.get("SYM_BUILD", ROOT / "build")).resolve()
SYMTOOL = Path(os.environ.get("SYM_SYMTOOL", BUILD / "tools" / "symtool" / "symtool"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "libsym-dev"
DEBIAN_PYTHON = "/usr/bin/python3.11"
PATIENCE = 180.0  # seconds; only a broken test waits this long

Argument = Union[str, int, float, Path]
Stack = dict[str, Any]
T = TypeVar("T")
AnyTarget = TypeVar("AnyTarget", bound="Target")


class Missing(Exception):
    """A privilege or a runtime that this machine lacks. A test skips; in CI, it fails."""


def need(condition: object, what: str) -> None:
    if not condition:
        raise Missing(what)


def need_root() -> None:
    need(os.geteuid() == 0, "needs root")


def program(name: str) -> str:
    found = shutil.which(name)
    need(found, f"needs {name}")
    return str(found)


def run(*command: Argument, check: bool = True, env: Optional[Mapping[str, str]] = None,
        **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end. `env` adds to the environment."""
    options.setdefault("timeout", PATIENCE * 3)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(word) for word in command], capture_output=True, encoding="utf-8",
                          env={**os.environ, **(env or {})}, **options)
    if check and done.returncode:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stderr[-4000:]}")
    return done


def symtool(*arguments: Argument, **options: Any) -> subprocess.CompletedProcess[str]:
    return run(SYMTOOL, *arguments, **options)


def parse_stacks(text: str) -> list[Stack]:
    return [json.loads(line) for line in text.split("\n") if line]


def stacks(command: str, *arguments: Argument, **options: Any) -> list[Stack]:
    """The stacks that a symtool command prints as JSON Lines."""
    return parse_stacks(symtool(command, "-f", "json", *arguments, **options).stdout)


def total(found: list[Stack]) -> int:
    return sum(stack.get("count", 1) for stack in found)


def share(found: list[Stack], test: Callable[[Stack], object]) -> float:
    return total([stack for stack in found if test(stack)]) / total(found)


def record(pid: int, samples: int, *arguments: Argument, sampler: str = "bpf", hz: int = 999,
           keep: Callable[[Stack], object] = lambda stack: True,
           env: Optional[Mapping[str, str]] = None) -> list[Stack]:
    """Records until `samples` samples pass `keep`, however busy the machine is."""
    if sampler != "ptrace":
        need_root()
    # One stop may count many times, and is still a single draw.
    drawn: Callable[[list[Stack]], int] = len if sampler == "ptrace" else total
    found: list[Stack] = []
    deadline = time.monotonic() + PATIENCE + 4 * samples / hz
    while drawn(found) < samples:
        assert time.monotonic() < deadline, f"only {drawn(found)} of {samples} samples"
        # A busy machine allows fewer stops. Many short recordings would each begin cold.
        stops_hz = hz * len(found) / total(found) if sampler == "ptrace" and found else hz
        seconds = max(0.5, 1.1 * (samples - drawn(found)) / max(stops_hz, hz / 8))
        done = symtool("record", "-f", "json", "-p", pid, "-d", f"{seconds:.2f}", "-F", hz,
                       "--sampler", sampler, *arguments, check=False, env=env)
        assert done.returncode == 0 or "no samples" in done.stderr, done.stderr
        found += filter(keep, parse_stacks(done.stdout))
    return found


def gaps(stack: Stack) -> list[str]:
    return [frame["reason"] for frame in stack["frames"] if frame["kind"] == "gap"]


def functions(stack: Stack, *languages: str) -> list[Optional[str]]:
    """Names, leaf first, of the frames in these languages, or of all that are not gaps."""
    return [frame.get("function") for frame in stack["frames"]
            if frame["kind"] != "gap" and (not languages or frame["language"] in languages)]


def holding(found: list[Stack], function: str) -> list[Stack]:
    return [stack for stack in found if function in functions(stack)]


def wait_until(condition: Callable[[], Optional[T]], what: str) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def only_child(pid: int) -> int:
    """Such as the first process of the namespaces that `unshare -pf` made."""
    child, = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(child)


def with_own_tmp(*command: Argument) -> list[Argument]:
    """The command with an empty /tmp, for a mount namespace of its own. The project's folders are
    mounted again where they were, in case they lie in /tmp."""
    script = """mount -t tmpfs none /tmp
        for fd in 3 4 5; do
            case $1 in /tmp/*) mkdir -p "$1"; mount -c --rbind /proc/self/fd/$fd "$1";; esac
            shift
        done
        exec "$@" 3<&- 4<&- 5<&-"""
    CACHE.mkdir(parents=True, exist_ok=True)
    return ["sh", "-ec", f'exec 3<"$1" 4<"$2" 5<"$3"; {script}', "sh", ROOT, BUILD, CACHE, *command]


def suspend(pid: int) -> None:
    """Returns once every thread has stopped."""
    def has_stopped() -> bool:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a thread has ended
            return all("State:\tT" in (task / "status").read_text(errors="replace")
                       for task in Path(f"/proc/{pid}/task").iterdir())
        return False

    os.kill(pid, signal.SIGSTOP)
    wait_until(has_stopped, f"process {pid} to stop")


class Background(subprocess.Popen[Any]):
    """Is killed if its `with` block fails, where a Popen would be waited for without end."""

    def __exit__(self, *failure: Any) -> None:
        if failure[0]:
            self.kill()
        super().__exit__(*failure)


class Target:
    """A process in a session of its own, which ends with the `with` block, children included."""

    def __init__(self, *command: Argument, ready: Optional[str] = "READY",
                 env: Optional[Mapping[str, str]] = None, **options: Any) -> None:
        self.process = subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            encoding="utf-8", errors="replace", env={**os.environ, **(env or {})},
            start_new_session=True, **options)
        self.pid = self.process.pid
        self.lines: list[str] = []  # all that expect() has read
        self._pending: queue.Queue[Optional[str]] = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()
        try:
            self.ready = self.expect(ready) if ready else ""
        except BaseException:
            self.stop()
            raise

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as output:
            for line in output:
                self._pending.put(line.rstrip("\n"))
        self._pending.put(None)

    def expect(self, prefix: str) -> str:
        """Waits for the next line of output that starts with `prefix`."""
        while (line := self._pending.get(timeout=PATIENCE)) is not None:
            self.lines.append(line)
            if line.startswith(prefix):
                return line
        raise AssertionError(f"the target ended before printing {prefix}: {self.lines[-20:]}")

    def send(self, line: str = "") -> None:
        assert self.process.stdin
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()
        with contextlib.suppress(BrokenPipeError):
            if self.process.stdin:
                self.process.stdin.close()

    def __enter__(self: AnyTarget) -> AnyTarget:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


@contextlib.contextmanager
def _locked(name: str) -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """A folder that `make` fills once, and that later runs find again."""
    folder, done = CACHE / name, CACHE / f"{name}.done"
    with _locked(name):
        if not done.exists() or not folder.exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            done.touch()
    return folder


def conda(*specs: str) -> Path:
    """An environment of conda-forge packages, as in conda("python=3.13", "numpy")."""
    def create(folder: Path) -> None:
        need(shutil.which("micromamba"),
             f"needs micromamba on PATH, to install {' '.join(specs)} from conda-forge")
        with _locked("conda"):
            run("micromamba", "create", "-qy", "-p", folder, "--override-channels",
                "-c", "conda-forge", *specs)

    name = "_".join(specs)
    return cached("conda-" + "".join(c if c.isalnum() or c == "." else "-" for c in name), create)
