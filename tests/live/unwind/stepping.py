"""Traces a program with gdb, and unwinds each of its stops with libsym."""
import json
import shutil
import subprocess
from collections import namedtuple
from pathlib import Path

from harness import BUILD, CACHE, WORKLOADS, Target, need, program, run, wait_until

ARM64_ROOT = Path("/usr/aarch64-linux-gnu")
GUESSED = 8

Frame = namedtuple("Frame", "address guessed function")
Unwound = namedtuple("Unwound", "frames gap")


def build(folder, compiler, *flags, source="steps.c"):
    binary = folder / Path(source).stem
    run(program(compiler), *flags, "-o", binary, WORKLOADS / "unwind" / source)
    return binary


def build_go(folder, flags="", arch=""):
    run(program("go"), "build", "-ldflags", flags, "-o", folder / "spin",
        WORKLOADS / "unwind" / "spin.go",
        env={"GOCACHE": str(CACHE / "go"), "CGO_ENABLED": "0", "GOARCH": arch})
    return folder / "spin"


def debug(debugger, binary, *commands):
    saved = binary.with_suffix(".json")
    saved.unlink(missing_ok=True)
    words = [word for command in [*commands, f"python trace.save('{saved}')", "kill"]
             for word in ("-ex", command)]
    done = run(program(debugger), "-nx", "-batch", "-ix", Path(__file__).with_name("gdb_trace.py"),
               *words, binary, check=False)
    assert saved.exists() and "Traceback" not in done.stderr, done.stderr[-2000:]
    return json.loads(saved.read_text())


def step_through(resume, options=""):
    """A signal must stop gdb once stepping has begun, or it runs the handler unseen."""
    return ["handle SIGUSR1 SIGUSR2 nostop noprint pass", "break *main", resume,
            f"python trace = Trace({options})", "break *begin", "continue", "delete",
            "handle SIGUSR1 SIGUSR2 stop pass", "python trace.step('finish')"]


def trace_native(binary):
    need(run("uname", "-m").stdout.strip() == "x86_64", "needs an x86-64 machine")
    return {"arch": "x86-64", **debug("gdb", binary, *step_through("run"))}


def debug_arm64(binary, cpu, *commands):
    socket, maps = binary.with_suffix(".socket"), binary.with_suffix(".maps")
    socket.unlink(missing_ok=True)
    with Target(program("qemu-aarch64"), "-cpu", cpu, "-L", ARM64_ROOT, "-g", socket, binary, maps,
                ready=None, stderr=subprocess.DEVNULL, env={"GODEBUG": "asyncpreemptoff=1"}):
        wait_until(socket.exists, "qemu's socket")
        return {"arch": "arm64", **debug("gdb-multiarch", binary, f"set sysroot {ARM64_ROOT}",
                                         f"target remote {socket}", *commands)}


def trace_arm64(binary, cpu="cortex-a57"):
    """On a processor that signs return addresses, gdb can't follow them through qemu's stub."""
    options = f"'{binary.with_suffix('.maps')}', {cpu == 'cortex-a57'}"
    return debug_arm64(binary, cpu, *step_through("continue", options))


def without_cfi(trace, folder, name, *options):
    """The same trace, as if the module whose path holds `name` had been built without CFI."""
    path = next(line.split()[-1] for line in trace["maps"].splitlines() if name in line)
    copy = folder / f"bare-{Path(path).name}"
    shutil.copy(path, copy)
    objcopy = "aarch64-linux-gnu-objcopy" if trace["arch"] == "arm64" else "objcopy"
    run(objcopy, "-R", ".eh_frame", "-R", ".eh_frame_hdr", "-R", ".note.gnu.build-id",
        "-R", ".gnu_debuglink", *options, copy)
    lines = [" ".join([*line.split()[:3], "0:0 0", str(copy)]) if line.endswith(path) else line
             for line in trace["maps"].splitlines()]
    return {**trace, "maps": "\n".join(lines)}


def parse(line):
    words = line.split()
    gap = None if "," in words[-1] else words.pop()
    fields = [word.split(",") for word in words]
    return Unwound([Frame(int(address, 16), bool(int(flags, 16) & GUESSED), function)
                    for address, flags, function in fields], gap)


def replay(trace, pac_mask=0):
    lines = [f"memory {address:x} {data}" for address, data in trace["memory"]]
    for stop in trace["stops"]:
        lines += [f"window {address:x} {data}" for address, data in stop["windows"]]
        registers = " ".join(f"{int(n):x}={value:x}" for n, value in stop["registers"].items())
        lines.append(f"sample {pac_mask:x} {registers}")
    done = run(BUILD / "tests/unit/unwind/replay-samples", trace["arch"], trace["maps"],
               input="\n".join(lines) + "\n")
    unwound = [parse(line) for line in done.stdout.splitlines()]
    assert len(unwound) == len(trace["stops"]) > 0
    return unwound


def same_frames(trace, frames, pcs):
    """A frame's address counts from the start of its module, unless that has a fixed address."""
    if "bases" not in trace:
        fields = [line.split() for line in trace["maps"].splitlines()]
        trace["bases"] = {0} | {int(f[0].split("-")[0], 16) for f in fields if not int(f[2], 16)}
    return len(frames) == len(pcs) and all(
        pc - frame.address in trace["bases"] for frame, pc in zip(frames, pcs))


def describe(unwound, pcs):
    found = " ".join(f"{f.function}@{f.address:x}{'?' * f.guessed}" for f in unwound.frames)
    return f"{found} {unwound.gap or ''} / gdb: {' '.join(f'{pc:x}' for pc in pcs)}"


def compare(trace, unwound, truth=None):
    """Describes the stops whose stack is wrong, and those whose stack is right up to a gap."""
    wrong, broken, pcs = [], [], []
    for stop, stack in zip((truth or trace)["stops"], unwound):
        # gdb loses its way in the epilogue of a frame that gcc realigned, and takes the slot
        # number that lld's linkage table pushes for a caller. The callers are then as before.
        lost = pcs and (stop["pcs"][-1] != pcs[-1] or min(stop["pcs"]) < 256)
        pcs = stop["pcs"][:1] + pcs[1:] if lost else stop["pcs"]
        if not same_frames(trace, stack.frames, pcs[:len(stack.frames)] if stack.gap else pcs):
            wrong.append(describe(stack, pcs))
        elif stack.gap:
            broken.append(describe(stack, pcs))
    return wrong, broken
