"""The page of real recordings, of bare stacks, and of names that try to be more than text."""
import collections
import re
from xml.etree import ElementTree

import harness
from harness import symtool
from page_support import frame, make_page, samples, write_stacks

HOSTILE = {
    "</script><script>alert(1)</script>": None,
    "<img src=x onerror=alert(2)>": None,
    "<!--<script>": None,
    "\"'`${alert(3)}\\;&amp;]]>": None,
    "__proto__": None,
    "line\nbreak\x1b[31m\u202e": "line\\x0abreak\\x1b[31m\\u202e",
}


def test_totals_agree_with_folded_stacks(browser, tmp_path):
    recording, page = tmp_path / "demo.jsonl", tmp_path / "demo.html"
    with harness.Target(harness.DEBIAN_PYTHON, "-c", "import runpy, sys, time; print('READY', "
                        "flush=True); time.process_time = int; runpy.run_path(sys.argv[1])",
                        harness.WORKLOADS / "demo.py") as target:
        write_stacks(recording, harness.record(target.pid, 600))
    symtool("report", recording, "-o", page)
    own, total = collections.Counter(), collections.Counter()
    for line in symtool("report", recording, "-f", "folded").stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        names = [re.sub(r"_\[\w+]$", "", name) for name in stack.split(";")[1:]]
        own[names[-1]] += int(count)
        total.update(dict.fromkeys(names, int(count)))

    browser.open(page, "view=functions&sort=total")
    assert browser.text("#totals").startswith(f"CPU: {own.total():,} samples")
    rows = browser.evaluate("""[...document.querySelectorAll(".row")].map((row) =>
        [...row.querySelectorAll(".amount, .name")].map((cell) => cell.title))""")
    # Folded stacks don't tell the C library's function from the kernel's of the same name.
    namesakes = {name for name, count in collections.Counter(row[2] for row in rows).items()
                 if count > 1}
    checked = [row for row in rows[:40] if row[2] not in namesakes]
    assert "Archive.compress" in [row[2] for row in rows]
    assert checked == [[f"{own[name]:,} samples", f"{total[name]:,} samples", name]
                       for _, _, name in checked]


def test_record_writes_a_page_with_cpu_and_memory(browser, tmp_path):
    script = ("import time; held = b'x' * (200 << 20)\n"
              "end = time.monotonic() + 3.5\n"
              "while time.monotonic() < end: pass")
    symtool("record", "--service", "shop", "-o", tmp_path / "live.html", "--",
            harness.DEBIAN_PYTHON, "-c", script)
    browser.open(tmp_path / "live.html")
    assert browser.texts("#filter-service option") == ["shop"]
    labels = browser.call("locator", "#chart text", "allTextContents")
    peak, = [float(label.split()[0]) for label in labels if label.endswith("MiB")]
    assert 200 <= peak < 230
    assert "Measured CPU" in browser.text("#chart .key")


def test_stacks_without_time(browser, tmp_path):
    (tmp_path / "bare.folded").write_text("app;main;work 5000000000\napp;main 1\n")
    symtool("report", tmp_path / "bare.folded", "-o", tmp_path / "bare.html")
    browser.open(tmp_path / "bare.html", "view=functions")
    assert browser.text("#totals") == "CPU: 5,000,000,001 samples"
    assert browser.texts(".row")[0] == "5,000,000,000 100.0% 5,000,000,000 100.0% work"
    assert not browser.call("locator", "#chart", "isVisible")


def test_names_are_text(browser, tmp_path):
    stacks = [stack for name in HOSTILE for stack in samples(
        10, 0, [{**frame(name, line=1), "file": name, "module": name}], pid=1, tid=2,
        **dict.fromkeys(("host", "service", "container", "pod", "process", "thread"), name))]
    page = make_page(tmp_path / "<img src=x onerror=alert(4)>", stacks)
    shown = sorted(escaped or name for name, escaped in HOSTILE.items())
    browser.open(page)
    assert browser.text("h1") == "<img src=x onerror=alert(4)>.jsonl"
    for place, name in enumerate(shown):
        assert browser.hover_box((place + 0.5) / len(shown), 2).startswith(f"{name} Total 16.7%")
    browser.call("download", "#download", tmp_path / "names.svg")
    picture = ElementTree.parse(tmp_path / "names.svg")
    assert {node.tag.split("}")[1] for node in picture.iter()} == {"svg", "g", "rect", "text",
                                                                   "title"}
    assert {node.text.split("\n")[0] for node in picture.iterfind(".//{*}title")} == {"all", *shown}
    for key in "342":
        browser.press(key)
        browser.click(".opener >> nth=1")
    assert browser.texts(".row .name") == shown
    for name in shown:
        browser.choose("thread", name)
        assert browser.texts(".row .name") == [name]
    assert browser.evaluate("[document.scripts.length, document.images.length]") == [2, 0]


def test_broken_utf8(browser, tmp_path):
    (tmp_path / "bytes.folded").write_bytes(b"app;main;caf\xe9\xff\xc3 3\n")
    symtool("report", tmp_path / "bytes.folded", "-o", tmp_path / "bytes.html")
    assert (tmp_path / "bytes.html").read_bytes().decode()
    browser.open(tmp_path / "bytes.html", "view=functions")
    assert browser.texts(".row .name")[0] == "caf\ufffd\ufffd\ufffd"
