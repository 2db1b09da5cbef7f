"""What a recording at 99 Hz costs, sampler included, beside the CPU time of the JVM it records."""
from __future__ import annotations

from typing import Iterator

import cost
import harness
import jvms
from measure import Ratio


def compare(name: str, target: jvms.Jvm, root: str) -> Iterator[Ratio]:
    found = harness.record(target.pid, 3000, keep=jvms.on_main_thread)
    rooted = harness.share(found, lambda stack: jvms.reaches(stack, root))
    assert rooted >= 0.99, f"only {rooted:.1%} of {name}'s stacks reach {root}"
    yield from cost.recording_rows(name, target.pid)


def run() -> Iterator[Ratio]:
    with jvms.Jvm(25, "KnownStack", jvms.FOREVER) as target:
        yield from compare("KnownStack on JDK 25", target, "KnownStack.main")
    with jvms.Jvm(17, "demo.WordFilter", "slow", jvms.FOREVER,
                  class_path=jvms.scala_class_path("2.11")) as target:
        yield from compare("WordFilter on JDK 17", target, "WordFilter.main")
