"""--span, --trace, --from and --to on recordings whose every time is known."""
import pytest

import harness
from exports.symrec_files import numbers, record
from harness import stacks
from spans_support import EPOCH, MS, Crafted, failure, names_in, stored_spans

ONE, TWO = {"pid": 10, "tid": 11, "thread": "one"}, {"pid": 10, "tid": 12, "thread": "two"}


@pytest.fixture
def recording(tmp_path):
    return (Crafted()
            .sample("first", 1000, state="running", **TWO)
            .sample("wait", 1000, 1000, state="lock", **ONE)
            .sample("storm", 1090, 20, count=8, state="poll", **TWO)
            .sample("at_begin", 1100, 10, state="running", **TWO)
            .sample("at_end", 1200, 10, state="running", **TWO)
            .span("a", 1100, 1200, "t1").span("a", 1150, 1300, "t2", pid=10, tid=11)
            .span("a", 1900, 2500, "t3", pid=10, tid=11).span("part", 1110, 1120, "t1")
            .span("idle", 1500, 1600, pid=10, tid=12)
            .write(tmp_path / "crafted.symrec"))


def pieces(*arguments, **options):
    return sorted((stack["frames"][0]["function"], stack["time_ns"] // MS, stack["weight_ns"] // MS)
                  for stack in stacks("report", *arguments, **options))


DURING_A = [("at_begin", 1100, 10), ("storm", 1100, 80), ("wait", 1100, 200), ("wait", 1900, 100)]


def test_waits_are_clipped_to_spans_and_overlaps_count_once(recording):
    assert pieces(recording, "--span", "a") == DURING_A
    assert pieces(recording, "--trace", "t2") == [("wait", 1150, 150)]
    assert pieces(recording, "--trace", "t1", "--span", "part") == [("wait", 1110, 10)]
    with open(recording, "rb") as file:
        assert pieces("-", "--span", "a", stdin=file) == DURING_A


def test_waits_are_clipped_to_a_range(recording):
    assert pieces(recording, "--from", "100ms", "--to", "150ms") == [
        ("at_begin", 1100, 10), ("storm", 1100, 80), ("wait", 1100, 50)]
    assert pieces(recording, "--from", "@1.95") == [("wait", 1950, 50)]
    assert pieces(recording, "--span", "a", "--from", "250ms", "--to", "920ms") == [
        ("wait", 1250, 50), ("wait", 1900, 20)]


def test_spans_survive_a_copy_as_far_as_its_filters_allow(recording, tmp_path):
    def copied(*filters):
        harness.symtool("report", recording, "-o", tmp_path / "copy.symrec", *filters)
        return [(span.name, span.trace) for span in stored_spans(tmp_path / "copy.symrec")]

    assert len(copied()) == 5 and stored_spans(tmp_path / "copy.symrec") == stored_spans(recording)
    assert pieces(tmp_path / "copy.symrec", "--span", "a") == DURING_A
    assert copied("--from", "550ms") == [("idle", ""), ("a", "t3")]
    assert copied("--thread", "two") == [("a", "t1"), ("part", "t1"), ("idle", "")]
    assert copied("--span", "a", "--trace", "t1") == [("a", "t1"), ("part", "t1")]


def test_a_span_reaches_samples_in_other_files_on_other_clocks_but_not_other_hosts(tmp_path):
    early = (Crafted().sample("before", 4000, host="x").sample("inside", 5000, host="x")
             .sample("elsewhere", 5000, host="y").write(tmp_path / "early.symrec"))
    late = (Crafted().sample("after", 3000, host="x").span("a", 1500, 2500, host="x")
            .write(tmp_path / "late.symrec", EPOCH + 3000 * MS))
    for files in ((early, late), (late, early)):
        assert names_in(stacks("report", *files, "--span", "a")) == {"inside"}


def test_diff_compares_within_spans(tmp_path):
    before, after = (Crafted().sample("setup", 1000, count=50).sample(name, 2000, count=50)
                     .span("run", 1500, 2500).write(tmp_path / name) for name in ("old", "new"))
    table = harness.symtool("diff", before, after, "--span", "run").stdout
    assert "old" in table and "new" in table and "setup" not in table


def test_records_and_fields_of_a_later_version_are_passed_over(tmp_path):
    crafted = Crafted().sample("work", 1000, region="north", **ONE).sample("rest", 3000, **ONE)
    crafted.content += record(200, numbers(1, 2, 3))
    path = crafted.span("a", 500, 1500, "t", tail=numbers(7, 8)).write(tmp_path / "later.symrec")
    done = harness.symtool("report", path, "--trace", "t", "-f", "json")
    assert names_in(harness.parse_stacks(done.stdout)) == {"work"} and "warning" not in done.stderr


def test_a_choice_that_leaves_nothing_says_why(recording, tmp_path):
    assert "the input has: a, part, idle" in failure("report", recording, "--span", "b")
    assert "the input has: t1, t2, t3" in failure("report", recording, "--trace", "t4")
    assert "the trace has: a" in failure("report", recording, "--trace", "t2", "--span", "part")
    assert "no sample lies within" in failure("report", recording, "--span", "idle")
    (tmp_path / "plain.folded").write_text("app;main 1\n")
    assert "have no spans" in failure("report", tmp_path / "plain.folded", "--span", "a")
