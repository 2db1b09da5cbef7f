"""symtool diff: its table, its pictures, and which names it takes for the same."""
import json
from xml.etree import ElementTree

import pytest

import harness
import jvms
from harness import symtool
from page_support import frame, samples, write_stacks

SAME = [
    ("run::{lambda(int)#1}::operator()", "run::{lambda(int)#3}::operator()"),
    ("walk::$_0::operator()", "walk::$_12::operator()"),
    ("std::vector<int, std::allocator<int> >::push_back", "std::vector<long>::push_back"),
    ("app::run::{closure#0}", "app::run::{closure#2}"),
    ("<Vec<u8> as Drop>::drop", "<Vec<fn() -> u8> as Drop>::drop"),
    ("app::sort::<u8>", "app::sort::<u16>"),
    ("app::hash::h0123456789abcdef", "app::hash::hfedcba9876543210"),
    ("main.serve.func1", "main.serve.func2"),
    ("main.Map[go.shape.int]", "main.Map[go.shape.string]"),
    ("App$$Lambda$14/0x0000000800c01234.apply", "App$$Lambda$9/0x0000000800c0abcd.apply"),
    ("App.lambda$main$0", "App.lambda$main$4"),
    ("Cache<Int32>.Get", "Cache<__Canon>.Get"),
    ("App+<>c__DisplayClass3_0.<Run>b__0", "App+<>c__DisplayClass5_0.<Run>b__2_1"),
    ("inflate.isra.0", "inflate.constprop.1"),
]
DIFFERENT = [
    ("App.<init>", "App.<clinit>"), ("<module>", "<listcomp>"), ("sha1", "sha256"),
    ("Box::operator<", "Box::operator<<"), ("Key::operator<=>", "Key::operator<"),
    ("<A as Drop>::drop", "<B as Drop>::drop"), ("ptr::<impl A>::get", "ptr::<impl B>::get"),
    ("main.func1tion", "main.func2tion"),
]


@pytest.fixture
def runs(tmp_path):
    """The second is ten times as long, and its process has another name."""
    def run(name, **counts):
        return write_stacks(tmp_path / f"{name}.jsonl", [
            stack for leaf, count in counts.items()
            for stack in samples(count, 0, [frame("main"), *[frame(leaf)] * 2], process=name)])

    return run("old", parse=60, send=30, log=10), run("new", parse=200, send=300, zip=500)


def test_table_is_by_share(runs):
    table = symtool("diff", *runs, "--compare", "share").stdout
    assert [line.split() for line in table.splitlines()[3:]] == [
        "+50.0 0.0% 50.0% +50.0 0.0% 50.0% python zip".split(),
        "-40.0 60.0% 20.0% -40.0 60.0% 20.0% python parse".split(),
        "-10.0 10.0% 0.0% -10.0 10.0% 0.0% python log".split()]
    assert symtool("diff", runs[0], runs[0], "--compare", "share").stdout.splitlines()[2:] == [
        "No function's share changed."]


def test_svg(runs, tmp_path):
    assert "zip" in symtool("diff", *runs, "--compare", "share", "-o",
                            tmp_path / "diff.svg").stdout
    boxes = {group.findtext("{*}title"): group.find("{*}rect").attrib
             for group in ElementTree.parse(tmp_path / "diff.svg").iterfind("{*}g")}
    whole = float(boxes["old → new\n100.00% before, 100.00% after"]["width"])
    for title, width, color in [("zip\n0.00% before, 50.00% after", 0.25, "#f07060"),
                                ("send\n30.00% before, 30.00% after", 0.3, "#e4e4e2"),
                                ("log\n10.00% before, 0.00% after", 0.05, "#60a0eb")]:
        box = boxes[f"{title}\npython"]
        assert float(box["width"]) / whole == pytest.approx(width, abs=0.002)
        assert box["fill"] == color


def test_page(browser, runs, tmp_path):
    symtool("diff", *runs, "--compare", "share", "-o", tmp_path / "diff.html")
    browser.open(tmp_path / "diff.html")
    assert browser.text("#totals") == "CPU: 100 samples before, 1,000 samples after"
    assert browser.hover_box(0.02, 3).startswith("log Total 10.0% → 0.0% −10.0 points")
    assert browser.hover_box(0.77, 3).startswith("zip Total 0.0% → 50.0% +50.0 points")
    browser.click("#tab-functions")
    assert browser.texts(".row")[:2] == ["+50.0 0.0% 50.0% +50.0 zip",
                                         "−40.0 60.0% 20.0% −40.0 parse"]
    browser.fill("#search", "parse|log")
    assert browser.text("#matches") == "70.0% → 20.0% matched"


def test_lambdas_and_generics_match(tmp_path):
    sides = [write_stacks(tmp_path / f"{side}.jsonl",
                          [{"frames": [frame(pair[side], "c")]} for pair in SAME + DIFFERENT])
             for side in (0, 1)]
    rows = [json.loads(line) for line in symtool("diff", *sides, "-f", "json").stdout.splitlines()]
    assert {row["function"] for row in rows if not row["own_before"] or not row["own_after"]} == {
        name for pair in DIFFERENT for name in pair}
    assert sum(bool(row["own_before"] and row["own_after"]) for row in rows) == len(SAME)


def test_names_are_text_in_the_table(runs, tmp_path):
    odd = write_stacks(tmp_path / "odd.jsonl", samples(1, 0, [frame("a\nb\x1b[2J")]))
    assert " a\\x0ab\\x1b[2J\n" in symtool("diff", runs[0], odd).stdout


def test_refusals_keep_the_output(runs, tmp_path):
    kept = tmp_path / "kept.html"
    kept.write_text("kept")
    waiting = write_stacks(tmp_path / "wall.jsonl", samples(1, 0, [frame("main")], state="lock"))
    for arguments, status, words in [
            ([runs[0]], 2, "two recordings"), ([*runs, "-f", "pprof"], 2, "svg"),
            ([runs[0], kept], 2, "both an input and the output"),
            ([runs[0], tmp_path / "absent"], 1, "absent"), ([runs[0], waiting], 1, "--mode"),
            ([*runs, "--process", "old"], 1, "process")]:
        done = symtool("diff", *arguments, "-o", kept, check=False)
        assert (done.returncode, kept.read_text()) == (status, "kept") and words in done.stderr
    assert not list(tmp_path.glob("*.partial"))


@pytest.mark.full
def test_word_filter_slow_against_fast(tmp_path):
    def in_filter(stack):
        return any("WordFilter.filter" in (name or "") for name in harness.functions(stack))

    for variant in ("slow", "fast"):
        with jvms.Jvm(17, "demo.WordFilter", variant, jvms.FOREVER,
                      class_path=jvms.scala_class_path("2.11")) as target:
            write_stacks(tmp_path / variant, harness.record(target.pid, 1000, keep=in_filter))
    table = symtool("diff", tmp_path / "slow", tmp_path / "fast", "--compare", "share").stdout
    rows = [line.split() for line in table.splitlines()[3:]]
    change, = [float(row[0]) for row in rows[:10] if "Pattern.compile" in row]
    assert change < -25
