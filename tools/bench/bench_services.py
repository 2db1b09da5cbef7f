"""What a recording costs real programs, and a JVM's sample beside JFR's."""
from __future__ import annotations

import re
import tempfile
import time
from pathlib import Path
from typing import Iterator

import cost
import harness
import jvms
import services
from measure import Ratio

LEAST_COMPLETE = 0.95
JFR_SECONDS = 10


def jfr_threads_cpu(pid: int) -> float:
    return sum(int((task / "schedstat").read_text().split()[0]) / 1e9
               for task in Path(f"/proc/{pid}/task").iterdir()
               if (task / "comm").read_text().startswith("JFR"))


def jfr_sample(pid: int) -> float:
    """CPU microseconds of JFR's own threads, which leaves out the time that it stops the others."""
    with tempfile.TemporaryDirectory() as folder:
        jcmd, output = jvms.tool(21, "jcmd"), Path(folder, "run.jfr")
        harness.run(jcmd, pid, "JFR.start", "name=run", "settings=none",
                    "+jdk.ExecutionSample#enabled=true", "+jdk.ExecutionSample#period=10ms")
        began, before = time.monotonic(), jfr_threads_cpu(pid)
        time.sleep(JFR_SECONDS)
        rate = (jfr_threads_cpu(pid) - before) / (time.monotonic() - began)
        harness.run(jcmd, pid, "JFR.stop", "name=run", f"filename={output}")
        summary = harness.run(jvms.tool(21, "jfr"), "summary", output).stdout
    counted = re.search(r"jdk\.ExecutionSample +(\d+)", summary)
    assert counted and int(counted[1]), summary
    return 1e6 * rate * (time.monotonic() - began) / int(counted[1])


def run() -> Iterator[Ratio]:
    harness.need_root()
    for name, start in (("Django", services.django), ("PostgreSQL", services.postgresql),
                        ("the TypeScript compiler", services.typescript),
                        ("Spark", services.spark)):
        with start() as pid:
            complete = harness.share(harness.record(pid, 2000),
                                     lambda stack: not harness.gaps(stack))
            assert complete >= LEAST_COMPLETE, f"only {complete:.1%} of {name}'s stacks are whole"
            whole, steady = cost.measure_steady(pid, 30)
            yield from cost.rows_of(name, 30, whole, steady)
            if name == "Spark":
                yield Ratio("A mixed sample of Spark at 99 Hz, once warm", "JFR's threads",
                            steady.microseconds_per_sample, jfr_sample(pid), "µs", 1, 2)
