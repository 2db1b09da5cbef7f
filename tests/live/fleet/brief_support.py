"""A stream of programs that each live for 3 ms and are then deleted."""
import harness

SOURCES = harness.WORKLOADS / "fleet"


def compiled(name, folder):
    harness.run(harness.program("gcc"), "-O2", "-pthread", SOURCES / f"{name}.c", "-o",
                folder / name)
    return folder / name


def jobs_command(folder, count, pause=0, *cgroup):
    """It begins when it is sent a line."""
    return [harness.DEBIAN_PYTHON, SOURCES / "jobs.py", compiled("job", folder), folder, count,
            pause, *cgroup]


def of_jobs(stacks):
    return [stack for stack in stacks if stack.get("process", "").startswith("job_")]


def own_frames(stack):
    """Those in the job's own file."""
    return [frame for frame in stack["frames"] if "/job_" in frame.get("module", "")]


def misnamed(stack):
    """Each job's function is called as its program is."""
    return [frame for frame in own_frames(stack) if "guessed" not in frame.get("flags", [])
            and frame.get("function", "").startswith("job_")
            and not frame["module"].endswith(frame["function"])]
