"""What the tests of faults share."""
import shutil

from harness import WORKLOADS, Target, functions, program, run

SOURCES = WORKLOADS / "faults"
LINKS = 8


def gcc(output, *arguments):
    run(program("gcc"), "-O2", "-g", "-Wl,--build-id", *arguments, "-o", output)
    return output


class Relay:
    """A program whose stack passes through stripped libraries, each with a debug file."""

    def __init__(self, folder):
        self.folder = folder
        gcc(folder / "relay", SOURCES / "relay.c")
        for number in range(LINKS):
            debug = gcc(folder / f"{number}.debug", "-shared", "-fPIC", f"-DLINK={number}",
                        SOURCES / "relay.c")
            run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", debug,
                folder / f"{number}.so")

    def start(self, copy=None):
        """With `copy`, from files in that new folder, which the test may spoil."""
        folder = shutil.copytree(self.folder, copy) if copy else self.folder
        target = Target(folder / "relay", *(folder / f"{number}.so" for number in range(LINKS)))
        target.expect("READY")
        return target


def is_right(stack):
    """Whether a stack of the relay has every link, by name and line."""
    links = [frame for frame in stack["frames"] if frame.get("function", "").startswith("relay_")]
    return ([(frame["function"], frame.get("line")) for frame in links]
            == [(f"relay_{number}", 15) for number in reversed(range(LINKS))]
            and not is_marked(stack))


def is_marked(stack):
    return any("reason" in frame and not frame.get("module", "").endswith("libc.so.6")
               and frame["kind"] != "kernel" for frame in stack["frames"])


def assert_right_or_marked(stacks):
    for stack in stacks:
        assert is_right(stack) or is_marked(stack), functions(stack)
        for frame in stack["frames"]:
            if frame.get("function", "").startswith("relay_"):
                assert frame["module"].endswith(f"/{frame['function'][6:]}.so")
                assert frame.get("line") == 15 or "reason" in frame
