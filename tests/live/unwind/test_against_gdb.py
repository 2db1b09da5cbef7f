"""At every instruction of a program, libsym finds the callers that gdb finds."""
import pytest

from stepping import (build, build_go, compare, debug, debug_arm64, replay, trace_arm64,
                      trace_native, without_cfi)

ARM64_GCC = "aarch64-linux-gnu-gcc"
# glibc 2.36's lazy binder for arm64 has wrong rules, which mislead gdb too.
BIND_NOW = "-Wl,-z,now"
BUILDS = ["gcc -O0", "gcc -O2", "clang -O0", "clang -O2", "gcc -O2 -static",
          "gcc -O2 -fuse-ld=lld", "gcc -O2 -fuse-ld=mold -fcf-protection",
          "gcc -O2 -g -fno-asynchronous-unwind-tables",
          f"{ARM64_GCC} -O0 -static", f"{ARM64_GCC} -O2 {BIND_NOW}",
          f"{ARM64_GCC} -O2 -fomit-frame-pointer {BIND_NOW}",
          f"{ARM64_GCC} -O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables {BIND_NOW}"]
USUAL_BUILDS = ["gcc -O2", "clang -O0", "gcc -O2 -fuse-ld=lld", f"{ARM64_GCC} -O2 {BIND_NOW}"]


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    traces = {}

    def trace(command):
        if command not in traces:
            binary = build(tmp_path_factory.mktemp("steps"), *command.split())
            traces[command] = (trace_arm64 if ARM64_GCC in command else trace_native)(binary)
        return traces[command]
    return trace


def names(stack):
    return [frame.function for frame in stack.frames]


@pytest.mark.parametrize("command", [
    pytest.param(command, marks=() if command in USUAL_BUILDS else pytest.mark.full)
    for command in BUILDS])
def test_the_same_callers_at_every_instruction(traced, command):
    trace = traced(command)
    unwound = replay(trace)
    assert compare(trace, unwound) == ([], [])
    leaves = {names(stack)[0] for stack in unwound}
    assert leaves >= {"handler", "compare", "realigned", "switches", "finish"}
    assert any(len(stop["windows"]) == 2 for stop in trace["stops"]), "an alternate signal stack"
    assert names(unwound[-1])[:3] == ["finish", "ends_in_call", "main"]


def test_described_code_needs_no_guess(traced):
    unwound = replay(traced("gcc -O2"))
    assert not any(frame.guessed for stack in unwound for frame in stack.frames)
    leaves = {names(stack)[0] for stack in unwound}
    assert "getppid@plt" in leaves
    for part in ["vfork", "_dl_runtime_resolve", "__vdso_clock_getres|clock_getres"]:
        assert any(word in leaf for leaf in leaves for word in part.split("|")), part


def test_debug_frame_needs_no_guess(traced):
    for command in [command for command in BUILDS if " -g " in command]:
        inner = [stack for stack in replay(traced(command)) if names(stack)[0] == "leaf"]
        assert inner and not any(stack.frames[1].guessed for stack in inner)


@pytest.mark.parametrize("options", [[], ["--strip-all"]], ids=["symbols", "stripped"])
@pytest.mark.parametrize("command", ["gcc -O2", "clang -O0", "clang -O2", "gcc -O2 -fuse-ld=lld",
                                     f"{ARM64_GCC} -O0 -static", f"{ARM64_GCC} -O2 {BIND_NOW}"])
def test_without_cfi_a_stack_is_right_up_to_any_gap(traced, tmp_path, command, options):
    trace = without_cfi(traced(command), tmp_path, "/steps", *options)
    unwound = replay(trace)
    wrong, broken = compare(trace, unwound)
    assert not wrong
    # All but a few are inside the frame that gcc realigns through a scratch register.
    assert len(broken) < 0.07 * len(unwound)
    assert unwound[0].frames[1].guessed and not unwound[0].frames[0].guessed


def test_a_library_without_cfi(traced, tmp_path):
    trace = without_cfi(traced("gcc -O2"), tmp_path, "/libc.so")
    wrong, broken = compare(trace, replay(trace))
    assert not wrong
    assert len(broken) <= 3  # vfork keeps its return address in a register


@pytest.mark.full
def test_signed_return_addresses(tmp_path):
    """The signing instructions do nothing on an older processor, whose trace is the truth."""
    binary = build(tmp_path, ARM64_GCC, "-O2", "-static", "-mbranch-protection=standard")
    truth, signed = trace_arm64(binary), trace_arm64(binary, cpu="max,sve=off,sme=off")
    assert len(truth["stops"]) == len(signed["stops"])
    assert any(stop["registers"]["30"] >> 48 for stop in signed["stops"])
    for mask in 0, 0x7f << 48:
        assert compare(signed, replay(signed, mask), truth) == ([], [])
    bare = without_cfi(signed, tmp_path, "/steps")
    assert compare(bare, replay(bare), truth) == ([], [])


def test_the_dynamic_linker_has_a_root(tmp_path):
    binary = build(tmp_path, "gcc", "-O2")
    trace = {"arch": "x86-64", **debug(
        "gdb", binary, "starti", "python trace = Trace(with_backtraces=False)",
        "python trace.step(limit=40)", "break *early", "continue", "python trace.note()")}
    unwound = replay(trace)
    assert not any(stack.gap for stack in unwound)
    assert [len(stack.frames) for stack in unwound[:4]] == [1, 1, 2, 2]
    assert names(unwound[-1])[0] == "early" and len(unwound[-1].frames) >= 3


@pytest.mark.full
def test_go_on_arm64(tmp_path):
    """gdb can't tell a goroutine's root, so the program's own text is the truth."""
    binary = build_go(tmp_path, arch="arm64")
    maps = binary.with_suffix(".maps")
    maps.write_text(f"10000-{0x10000 + binary.stat().st_size & ~0xfff:x} r-xp 0 0:0 0 {binary}\n")
    # Breakpoints through two prologues, since the scheduler would lead single steps astray.
    places = [f"*'{name}' + {4 * i}" for name in ("main.sorts", "sort.Sort") for i in range(7)]
    visits = [command for place in places
              for command in (f"tbreak {place}", "continue", "python trace.note()")]
    trace = debug_arm64(binary, "cortex-a57", "set language c",
                        f"python trace = Trace('{maps}', False, copy=1024)", *visits)
    unwound = replay(trace)
    assert [names(stack)[0] for stack in unwound] == ["main.sorts"] * 7 + ["sort.Sort"] * 7
    for stack in unwound:
        outer = names(stack)[names(stack).index("main.sorts"):]
        assert not stack.gap and outer[1] == "main.works" and outer[-1] == "runtime.goexit"


def test_a_call_through_a_null_pointer(traced):
    whole = traced("gcc -O2")
    entered = whole["stops"][0]
    trace = {**whole, "stops": [{**entered, "registers": {**entered["registers"], "32": 0}}]}
    [stack] = replay(trace)
    assert not stack.gap and names(stack)[1] == "main" and stack.frames[1].guessed


def test_a_short_copy_ends_in_a_gap(traced):
    whole = traced("gcc -O2")
    stops = [{**stop, "windows": [[address, data[:64]] for address, data in stop["windows"][:1]]}
             for stop in whole["stops"]]
    trace = {**whole, "stops": stops}
    unwound = replay(trace)
    assert {stack.gap for stack in unwound} == {"stack-copy-exhausted"}
    assert not compare(trace, unwound)[0]


@pytest.mark.parametrize("filler", ["00", "41", "ff"])
def test_a_smashed_stack_has_no_root(traced, filler):
    whole = traced("gcc -O2")
    stops = [{**stop, "windows": [[at, filler * (len(data) // 2)] for at, data in stop["windows"]]}
             for stop in whole["stops"]]
    assert all(stack.gap for stack in replay({**whole, "stops": stops}))
