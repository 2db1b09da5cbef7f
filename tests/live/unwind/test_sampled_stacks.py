"""Sampled stacks of real programs reach their roots."""
import pytest

from harness import (DEBIAN_PYTHON, Target, functions, gaps, need_root, program, record, run,
                     share, stacks, total)
from stepping import build, build_go

PACKED = ["-O2", "-fomit-frame-pointer", "-falign-functions=1", "-fno-toplevel-reorder",
          "-fno-reorder-functions", "-pthread"]


def user(stack):
    return [frame for frame in stack["frames"] if frame["kind"] != "kernel"]


def complete(stack):
    return not gaps(stack)


def outer_names(stack):
    names = functions(stack)
    return names[names.index("works"):] if "works" in names else []


def sample(full, *command, sampler="bpf"):
    with Target(*command) as target:
        found = record(target.pid, 10000 if full else 1500, sampler=sampler)
    main = [stack for stack in found if stack["tid"] == target.pid]
    return main, [stack for stack in found if stack["tid"] != target.pid]


@pytest.mark.parametrize("sampler", ["bpf", "ptrace"])
def test_without_frame_pointers(tmp_path, full, sampler):
    binary = build(tmp_path, "gcc", *PACKED, source="spin.c")
    listing = run("nm", "-S", binary).stdout
    symbols = {line.split()[-1]: line.split() for line in listing.splitlines()}
    start, size = (int(word, 16) for word in symbols["ends_in_call"][:2])
    assert start + size == int(symbols["neighbour"][0], 16)

    main, thread = sample(full, binary, sampler=sampler)
    assert share(main, lambda s: complete(s) and functions(s)[-1] == "_start") >= 0.999
    assert share(main, lambda s: outer_names(s)[:3] == ["works", "ends_in_call", "main"]) > 0.99
    assert share(thread, lambda s: complete(s) and outer_names(s)[1:2] == ["in_thread"]) >= 0.999
    assert not any("neighbour" in functions(stack) for stack in main)
    in_vdso = [stack for stack in main + thread if user(stack)[0].get("module") == "[vdso]"]
    assert in_vdso and all("tells_time" in functions(stack) for stack in in_vdso)


def test_a_coroutine_has_a_root(tmp_path):
    main, _ = sample(False, build(tmp_path, "gcc", *PACKED, source="spin.c"), "coroutine")
    inside = [stack for stack in main if "works" in functions(stack)]
    assert share(inside, complete) >= 0.999
    assert {len(outer_names(stack)) for stack in inside if complete(stack)} == {3}


@pytest.mark.parametrize("flags", ["", "-static", "-static -s -fno-asynchronous-unwind-tables"])
def test_musl(tmp_path, full, flags):
    binary = build(tmp_path, "musl-gcc", *PACKED, *flags.split(), source="spin.c")
    main, thread = sample(full, binary)
    for found, caller in (main, "ends_in_call"), (thread, "in_thread"):
        assert share(found, complete) >= 0.99
        # One path leads to works(), so all stacks end in the same frames.
        ends = [[frame["address"] for frame in stack["frames"][-3:]]
                for stack in found if complete(stack) and len(user(stack)) > 3]
        assert len(set(map(tuple, ends))) == 1
        if "-s" not in flags.split():
            assert share(found, lambda s: outer_names(s)[1:2] == [caller]) >= 0.99
    assert any("guessed" in frame.get("flags", []) for frame in main[0]["frames"])


def follows_a_preemption(stack):
    """newstack() has given up its goroutine, so Go's own traceback ends in morestack too."""
    names = functions(stack)
    return (names[-2:] == ["runtime.newstack", "runtime.morestack"]
            and bool({"runtime.goschedImpl", "runtime.preemptPark"} & set(names)))


@pytest.mark.parametrize("flags", ["", "-s -w"], ids=["dwarf", "stripped"])
def test_go(tmp_path, full, flags):
    found = sum(sample(full, build_go(tmp_path, flags)), [])
    sorting = [stack for stack in found if "sort.Sort" in functions(stack)]
    assert total(sorting) > total(found) / 2
    assert share(sorting, lambda s: complete(s) and "main.works" in functions(s)
                 and functions(s)[-1] == "runtime.goexit") >= 0.999
    assert {functions(stack)[-1] for stack in found
            if complete(stack) and not follows_a_preemption(stack)} <= {
        "runtime.goexit", "runtime.mcall", "runtime.mstart", "runtime.rt0_go"}


def share_complete_by_perf(folder, *command):
    """perf marks no gaps, so its stacks are judged by their last frame."""
    data = folder / "perf.data"
    run(program("perf"), "record", "-q", "-N", "-e", "cpu-clock", "-F", 499,
        "--call-graph", "dwarf", "-o", data, *command)
    text = run("perf", "script", "--no-inline", "--max-stack", 1000, "-F", "ip,sym",
               "-i", data).stdout
    roots = [block.split()[-1] for block in text.split("\n\n") if block.strip()]
    return sum(root in ("_start", "_dl_start_user") for root in roots) / len(roots)


def compiler_command(folder):
    source = folder / "regex.cc"
    source.write_text('#include <regex>\nbool f(const char *s) { return std::regex_match(s, '
                      'std::regex("a")); }\n')
    run(program("g++"), "-E", source, "-o", folder / "regex.ii")
    cc1plus = run("g++", "-print-prog-name=cc1plus").stdout.strip()
    return [cc1plus, "-quiet", "-fpreprocessed", folder / "regex.ii", "-o", folder / "regex.s"]


def python_command(_):
    return [DEBIAN_PYTHON, "-c", "import ast, json, re, typing\n"
            "text = open(typing.__file__).read()\n"
            "for _ in range(15): json.dumps(re.findall(r'\\w+', ast.dump(ast.parse(text))))"]


@pytest.mark.full
@pytest.mark.parametrize("make_command", [compiler_command, python_command])
def test_no_fewer_complete_stacks_than_perf(tmp_path, make_command):
    need_root()
    command = make_command(tmp_path)
    # Python's own frames are missing while it starts, and perf has none at all.
    ours = share(stacks("record", "-F", 499, "--", *command),
                 lambda stack: set(gaps(stack)) <= {"not-captured"})
    theirs = share_complete_by_perf(tmp_path, *command)
    print(f"complete stacks: {ours:.2%}, and {theirs:.2%} by perf")
    assert theirs > 0.1
    # The two runs take different samples, so each may catch one in exec or exit.
    assert ours >= theirs - 0.004
