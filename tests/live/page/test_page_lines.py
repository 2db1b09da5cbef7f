"""From the picture to the line: languages, groupings, source code and the search."""
import json
import os
import random

import pytest

import harness
import node_tools
from harness import symtool
from page_support import frame, make_page, samples, wait, write_stacks

CODE = ["def parse(text):", "\theader = text[:4] < '</script>'", "\treturn inflate(text)  # é",
        *[f"filler_{i} = {i}" for i in range(4, 40)], "far_away = 'never sampled'"]
LONG_NAME = "org.apache.spark.sql.execution.WholeStageCodegenExec.doExecute.anonfun.apply!"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """100 samples, and the source file of its Python frames."""
    source = tmp_path_factory.mktemp("job") / "app.py"
    source.write_text("\r\n".join(CODE), "utf-8-sig", newline="")
    second, third = (frame("parse", line=line, file=str(source)) for line in (2, 3))
    unnamed = [frame(None, "native", module="/lib/libz.so.1.2.13", function_address=hex(at))
               for at in (0x4970, 0x5000)]
    task = frame("Task.run", "java", 9, raw="org.apache.spark.Task.run", file="Task.java")
    api, java = {"process": "api", "pid": 1, "tid": 1}, {"process": "java", "pid": 2, "tid": 2}
    return source, write_stacks(source.with_name("job.jsonl"), [
        *samples(14, 0, [second], **api), *samples(25, 1, [third, unnamed[0]], **api),
        *samples(15, 2, [third, unnamed[1]], **api),
        *samples(40, 3, [task, frame(LONG_NAME, "java")], service="etl", **java),
        *samples(6, 4, [task, frame("Box::draw(int)", "c")], service="web",
                 **{**java, "pid": 3, "tid": 3})])


def report(job, name, *options):
    symtool("report", job[1], "-o", job[1].with_name(name), *options)
    return job[1].with_name(name)


def test_languages_and_groupings(browser, job):
    browser.open(report(job, "plain.html"))
    assert [browser.hover_box(at, 1).split(" Total")[0] for at in (0.1, 0.7, 0.99)] == [
        "api", "java (etl)", "java (web)"]
    browser.choose("languages", "python")
    assert "Total 54.0% 540 ms 54 samples Own 54.0%" in browser.hover_box(0.1, 2)
    browser.click("#tab-functions")
    browser.choose("by", "line")
    lines = [f"400 ms 40.0% 400 ms 40.0% {job[0]}:3 parse",
             f"140 ms 14.0% 140 ms 14.0% {job[0]}:2 parse"]
    assert browser.texts(".row") == lines
    browser.choose("languages", "managed")
    browser.choose("by", "file")
    assert "60.0 ms 6.0% 460 ms 46.0% org/apache/spark/Task.java Task.run" in browser.texts(".row")
    browser.choose("languages", "all")
    browser.choose("by", "module")
    assert "400 ms 40.0% 400 ms 40.0% /lib/libz.so.1.2.13 2 functions" in browser.texts(".row")
    browser.open(report(job, "lines.html", "--language", "python", "--by", "line"),
                 "view=functions")
    assert browser.texts(".row") == lines


def test_source_is_embedded_only_when_asked_for_and_may_be_opened(browser, job):
    listing = ["1 def parse(text):", "140 ms 14.0% 140 ms 14.0% 2 header = text[:4] < '</script>'",
               "400 ms 40.0% 3 return inflate(text) # é", "4 filler_4 = 4"]
    plain, embedded = report(job, "plain.html"), report(job, "source.html", "--source")
    assert "filler_4" not in plain.read_text() and "far_away" not in embedded.read_text()
    for page in embedded, plain:
        browser.open(page, "view=functions")
        browser.click(".opener:has-text('parse')")
        if page == plain:
            browser.call("locator", ".source input", "setInputFiles", job[0])
            browser.call("locator", ".source table", "waitFor")
        assert browser.texts(".source tr")[1:5] == listing and not browser.texts(".source p")


def embedded_sources(folder, stacks, *options):
    page = make_page(folder / "page", stacks, *options).read_text()
    document = json.loads(page.split('id="profile">')[1].split("</script>")[0])
    return {source["file"]: source for source in document["sources"]}


def test_which_files_are_embedded_and_which_are_doubted(tmp_path):
    (tmp_path / "src" / "shop").mkdir(parents=True)
    for name in "src/shop/Cart.java", "src/shop/views.py", "short.py", "notes.txt":
        (tmp_path / name).write_text("one\ntwo\n")
    (tmp_path / "tool").write_text("#!/usr/bin/python3\ntwo\n")
    (tmp_path / "link.py").symlink_to("notes.txt")
    os.mkfifo(tmp_path / "pipe.py")
    frames = [frame("Cart.add", "java", 2, raw="shop.Cart.add", file="Cart.java"),
              frame("index", line=2, file="/app/shop/views.py"),
              frame("f", line=9, file=f"{tmp_path}/short.py"),
              *(frame("f", line=2, file=f"{tmp_path}/{name}")
                for name in ("tool", "notes.txt", "link.py", "pipe.py", "absent.py"))]
    found = embedded_sources(tmp_path, samples(1, 0, frames, container="ab" * 32),
                             "--source-dir", tmp_path / "src")
    assert all(source["lines"]["2"] == "two" for source in found.values())
    assert {file: source["doubt"][:22] for file, source in found.items()} == {
        "shop/Cart.java": "", "/app/shop/views.py": "",
        f"{tmp_path}/short.py": "This file lacks some s",
        f"{tmp_path}/tool": "The code ran in a cont"}


def test_a_real_run_puts_its_hot_line_on_top_until_the_file_is_edited(tmp_path):
    harness.need_root()
    script = tmp_path / "hot.py"
    script.write_text("import zlib\ndata = open('/bin/sh', 'rb').read()\n"
                      "for _ in range(60):\n    size = len(data)\n    zlib.compress(data, 9)\n")
    recording = tmp_path / "hot.symrec"
    symtool("record", "-o", recording, "--", harness.DEBIAN_PYTHON, script)
    table = symtool("report", recording, "--language", "python", "--by", "line").stdout
    assert table.splitlines()[1].split()[5:] == [f"{script}:5", "(<module>)"]
    for doubted in False, True:
        page = symtool("report", recording, "-f", "html", "--source").stdout
        assert "zlib.compress(data, 9)" in page
        assert ('"doubt":"This file was written after' in page) == doubted
        script.write_text("# new\n" + script.read_text())


def test_search(browser, job):
    browser.open(report(job, "plain.html"))
    for search, expected in [
            ("org.apache.spark", "46.0% matched"), ("app\\.py$", "54.0% matched"),
            ("Task.java", "46.0% matched"), ("[libz.so.1.2.13]", "40.0% matched as text"),
            ("[libz.so.1.2.13+0x4970]", "25.0% matched as text"),
            ("draw(int)", "6.0% matched as text"), (r"(\w+\.?)+sort", "0.0% matched"),
            (r"(\w+\.?)+apply", "40.0% matched"), (r"^(.*)*\1$", "0.0% matched as text")]:
        browser.fill("#search", search)
        assert browser.text("#matches") == expected, search
    browser.fill("#search", "")
    browser.click("#tab-tree")
    assert "Box::draw(int)" not in browser.texts(".row .name")
    browser.fill("#search", "Task.run")
    assert browser.texts(".row.matched .name") == ["Task.run"]
    assert browser.texts(".row.leads .name") == ["java (web)"]
    browser.fill("#search", "0x5000")
    browser.click("#tab-threads")
    assert browser.texts(".row.matched .found") == ["27.8% matched"]


def test_the_timeline_counts_waits_and_tells_idle_threads_from_blocked_ones(browser, tmp_path):
    idle = wait("lock", 0, 10 ** 9, "take", pid=1, tid=2)
    idle["frames"].insert(1, frame("pthread_cond_wait", "c"))
    idle["frames"][2:] = [frame("take", "c")]
    browser.open(make_page(tmp_path / "waits", [
        *samples(100, 0, [frame("price")], state="running", pid=1, tid=1), idle,
        wait("lock", 0, 2 * 10 ** 9, "reserve", pid=1, tid=3)]), "search=reserve")
    assert browser.text("#matches") == "0.0% matched"
    browser.click("#tab-timeline")
    assert browser.text("#matches") == "50.0% matched"
    assert browser.texts("#states button") == ["running 1.00 s", "lock 2.00 s", "condition 1.00 s"]


def test_patterns_match_as_the_browsers_own_do(tmp_path):
    chance = random.Random(1)
    pieces = ["a", "b", "B", ".", "\\.", "\\w", "[^a]", "[a-c]", "^", "$", "\\b", "|", "(", ")",
              "(?:", ")", "*", "+", "?", "+?", "{2}", "{1,2}", "{2,}", "(?!a)", "(?<=b)", "{", "/"]
    patterns = ["".join(chance.choices(pieces, k=chance.randint(1, 7))) for _ in range(6000)]
    texts = ["".join(chance.choices("abB. {/", k=chance.randint(0, 7))) for _ in range(40)]
    code = (harness.ROOT / "tools/symtool/web/src/model/pattern.js").read_text()
    (tmp_path / "check.mjs").write_text(code + f"""
        const results = {{ tried: 0, wrong: [] }};
        for (const source of {json.dumps(patterns)}) {{
          let own;
          try {{ own = new RegExp(source, "i"); }} catch {{ continue; }}
          const ours = compilePattern(source, "i");
          results.tried++;
          const differ = (text) => ours.test(text) !== own.test(text);
          if ({json.dumps(texts)}.some(differ)) results.wrong.push(source);
        }}
        console.log(JSON.stringify(results));""")
    results = json.loads(harness.run(*node_tools.node(tmp_path / "check.mjs")).stdout)
    assert results["tried"] > 1500 and results["wrong"] == []
