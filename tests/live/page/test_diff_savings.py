"""symtool diff says what was saved: per second or in total, and only beyond sampling noise."""
import random
from xml.etree import ElementTree

import pytest

import harness
from harness import symtool
from page_support import MS, SECOND, downloaded_boxes, frame, write_stacks

GREY = "#e4e4e2"


def run(path, seconds, process="api", **milliseconds):
    """Samples of 1 ms, evenly over the run."""
    leaves = [leaf for leaf, count in milliseconds.items() for _ in range(count)]
    random.Random(1).shuffle(leaves)
    return write_stacks(path, [
        {"process": process, "time_ns": 1000 * SECOND + i * seconds * SECOND // len(leaves),
         "weight_ns": MS, "frames": [frame(leaf), frame("main")]} for i, leaf in enumerate(leaves)])


@pytest.fixture(scope="module")
def fix(tmp_path_factory):
    """`parse` falls from 70% of a CPU to 7%, while the share of `send` grows from 21% to 73%."""
    folder = tmp_path_factory.mktemp("fix")
    return run(folder / "old", 1, parse=700, send=186), run(folder / "new", 2, parse=136, send=380)


def table(*arguments):
    return [" ".join(line.split()) for line in symtool("diff", *arguments).stdout.splitlines()]


def changes(*arguments):
    return {row["function"]: row
            for row in harness.parse_stacks(symtool("diff", *arguments, "-f", "json").stdout)}


def fills(*arguments):
    picture = ElementTree.fromstring(symtool("diff", *arguments, "-f", "svg").stdout)
    return {group.findtext("{*}title").split("\n")[0]: group.find("{*}rect").get("fill")
            for group in picture.iterfind("{*}g")}


def is_blue(color):
    return int(color[5:], 16) > int(color[1:3], 16) + 30


def test_the_table_begins_with_the_whole_and_ends_with_noise(fix):
    assert table(*fix) == [
        "CPU: 88.6% → 25.8% of a CPU (-70.9%), recorded for 1.00 s and 2.00 s",
        "Figures are in % of a CPU. If each run is one whole job, give --compare total.",
        "TOTAL BEFORE AFTER OWN BEFORE AFTER LANGUAGE FUNCTION",
        "-63.2 70.0% 6.8% -63.2 70.0% 6.8% python parse",
        "-62.8 88.6% 25.8% +0.0 0.0% 0.0% python main",
        "Within sampling noise:",
        "+0.4 18.6% 19.0% +0.4 18.6% 19.0% python send"]
    total = table(*fix, "--compare", "total")
    assert total[0].startswith("CPU: 0.886 → 0.516 s (-41.8%)")
    assert total[3] == "-0.564 0.700 0.136 -0.564 0.700 0.136 python parse"
    assert "+52.7 21.0% 73.6% +52.7 21.0% 73.6% python send" in table(*fix, "--compare", "share")


def test_json_has_cores_beside_shares(fix):
    rows = changes(*fix)
    assert [rows["parse"][field] for field in (
        "cores_before", "cores_after", "seconds_before", "seconds_after", "total_before")
    ] == pytest.approx([0.7, 0.068, 0.7, 0.136, 700 / 886], rel=1e-3)
    assert rows["parse"]["significant"] and not rows["send"]["significant"]


def test_a_box_holds_its_name_and_its_change(fix):
    picture = ElementTree.fromstring(
        symtool("diff", *fix, "--compare", "total", "-f", "svg").stdout)
    assert [[text.text for text in group.iterfind("{*}text")] for group in picture.iterfind("{*}g")
            ][:3] == [["all"], ["-0.370", "api"], ["-0.370", "main"]]


def test_the_only_function_is_coloured_by_what_it_costs(fix, tmp_path):
    colors = fills(*fix)
    assert is_blue(colors["parse"]) and colors["send"] == GREY
    slow, fast = run(tmp_path / "slow", 1, hot=800), run(tmp_path / "fast", 1, hot=200)
    assert (fills(slow, fast)["hot"], fills(fast, slow)["hot"]) == ("#95bbe7", "#eb9e94")
    long, short = run(tmp_path / "long", 4, hot=4000), run(tmp_path / "short", 1, hot=1000)
    assert fills(long, short)["hot"] == GREY
    assert fills(long, short, "--compare", "total")["hot"] == "#95bbe7"


@pytest.mark.parametrize("basis", ["rate", "share"])
def test_two_draws_from_one_program_differ_in_almost_nothing(tmp_path, basis):
    chance = random.Random(2)
    names, weights = [f"f{i}" for i in range(200)], [1 / (i + 1) for i in range(200)]
    sides = []
    for seconds in 1, 10:
        draws = chance.choices(names, weights, k=600 * seconds)
        sides.append(run(tmp_path / str(seconds), seconds, **{n: draws.count(n) for n in names}))
    assert sum(row["significant"] for row in changes(*sides, "--compare", basis).values()) <= 3


def test_filters_shorten_the_time_only_by_from_and_to(tmp_path):
    busy = run(tmp_path / "busy", 4, spin=400).read_text()
    burst = run(tmp_path / "burst", 1, "cron", tidy=200).read_text()
    (tmp_path / "both").write_text(busy + burst)
    sides = [tmp_path / "both"] * 2
    assert changes(*sides, "--process", "cron")["tidy"]["cores_after"] == pytest.approx(0.05, 0.01)
    assert changes(*sides, "--to", 2)["tidy"]["cores_after"] == pytest.approx(0.1, 0.01)
    symtool("report", sides[0], "--process", "cron", "-o", tmp_path / "cron.symrec")
    symtool("report", tmp_path / "cron.symrec", "-o", tmp_path / "cron.pb.gz")
    for copy in tmp_path / "cron.symrec", tmp_path / "cron.pb.gz":
        assert changes(copy, copy)["tidy"]["cores_after"] == pytest.approx(0.05, 0.01)


def test_a_recording_knows_how_long_its_target_was_idle(tmp_path):
    harness.need_root()
    symtool("record", "-F", 999, "-o", tmp_path / "idle.symrec", "--", "sh", "-c",
            "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; sleep 1; kill -9 $$", check=False)
    found = harness.stacks("report", tmp_path / "idle.symrec")
    busy_ns = sorted(each["time_ns"] for each in found)[len(found) // 2] - found[0]["time_ns"]
    row = next(iter(changes(*[tmp_path / "idle.symrec"] * 2).values()))
    assert row["seconds_after"] / row["cores_after"] >= 1 + busy_ns / SECOND


def test_what_can_not_be_compared_is_refused(fix, tmp_path):
    (tmp_path / "a.folded").write_text("p;main 10\n")
    assert "cores_after" not in changes(fix[0], tmp_path / "a.folded")["main"]
    for first, basis, words in [(fix[0], "total", "no unit in common"),
                                (tmp_path / "a.folded", "rate", "--compare total")]:
        done = symtool("diff", first, tmp_path / "a.folded", "--compare", basis, check=False)
        assert done.returncode == 1 and words in done.stderr


def test_the_page_offers_all_three(browser, fix, tmp_path):
    symtool("diff", *fix, "-o", tmp_path / "diff.html")
    browser.open(tmp_path / "diff.html")
    assert browser.text("#change") == (
        "CPU: 88.6% → 25.8% of one CPU (−70.9%), recorded for 1.00 s and 2.00 s")
    assert browser.hover_box(0.9, 3).startswith(
        "send Total 18.6% → 19.0% +0.4 points of one CPU, within noise")
    boxes = downloaded_boxes(browser, tmp_path / "view.svg")
    assert {name: boxes[name].find("{*}rect").get("fill") for name in ("parse", "send")} == {
        name: fills(*fix)[name] for name in ("parse", "send")}
    browser.click("#tab-functions")
    assert browser.texts(".row")[0] == "−63.2 70.0% 6.8% −63.2 parse"
    assert browser.evaluate("[...document.querySelectorAll('.meter i')].map((i) => i.className)"
                            ) == ["shrank"] * 3 + ["noise"] * 3
    browser.choose("compare", "total")
    assert browser.text("#change").startswith("CPU: 886 ms → 516 ms (−41.8%)")
    assert browser.texts(".row")[0] == "−564 ms 700 ms 136 ms −564 ms parse"
    browser.choose("compare", "share")
    assert "+52.7 21.0% 73.6% +52.7 send" in browser.texts(".row")
