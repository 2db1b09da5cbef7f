"""An event's weights and units, from its recording into each view."""
import re

import pytest

import events
import harness
from exports.views_support import render
from fleet import otlp_support
from harness import Target

BLOCK = 65536


def record(path, rounds):
    events.symtool("record", "--event", "alloc", "--every", "1K", "-o", path, "--",
                   events.memory_program(), "family", rounds)
    return path


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record(tmp_path_factory.mktemp("views") / "alloc.symrec", 16)


def test_text_views(recording):
    assert re.search(rf";by_malloc;malloc {16 * BLOCK}\n", render("folded", recording))
    assert "bytes" in render("table", recording).lower()
    assert re.search(rf"by_malloc\b[^<]*\b{16 * BLOCK} bytes", render("svg", recording))
    assert re.search(r" 1024kB .* by_malloc\n", render("pprof", recording))


def test_otlp(recording, tmp_path):
    harness.symtool("report", recording, "-f", "otlp", "-o", tmp_path / "request")
    samples = otlp_support.decode((tmp_path / "request").read_bytes())
    assert {sample[1][:2] for sample in samples} == {("alloc", "bytes")}
    callers = otlp_support.sums(samples, lambda sample: sample.frames[1].function)
    assert callers["by_malloc"] == 16 * BLOCK


def test_diff(recording, tmp_path):
    rows = harness.stacks("diff", recording, record(tmp_path / "after.symrec", 32))
    row, = [row for row in rows if row["function"] == "seed"]
    assert (row["total_before"], row["total_after"]) == pytest.approx((1 / 15, 1 / 15), rel=0.02)
    assert not row.get("cores_before")


def test_top():
    with Target(events.memory_program(), "faults", 10 ** 8) as target:
        target.send()
        for seconds in 0.3, 3, 30:  # a busy machine may give the target no time at first
            shown = events.symtool("top", "--event", "page-faults", "--every", 100, "-d", seconds,
                                   "-p", target.pid, check=False).stdout
            if "heavy" in shown:
                break
    assert re.search(r"^~\d+00 page-faults in the last", shown, re.MULTILINE)
    assert re.search(rf"^SHARE% .*\n *~100(\.0)? +{target.pid} ", shown, re.MULTILINE)
    assert "CPU" not in shown
