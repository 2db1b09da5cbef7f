"""perf script's output, folded stacks and JSON Lines, and the filters."""
import gzip
import json
import re

import pytest

import harness
from recordings_support import refusal, report

SCRIPT = """\
dd 77 [000] 100.000001:   250000 cpu-clock:
\tffffffff81000010 read_zero+0x1f ([kernel.kallsyms])
\t             a52 inner+0x19 (inlined)
\t             a52 _ZN3app3runEv+0x19 (/srv/my app (v2)/[x])
\t            1abc operator()(int) const (/srv/app)
\t            2abc [unknown] (/usr/lib/libz.so.1)
\tfffffffffffffe00 [unknown] ([unknown])

pool-1 [a]: 12 78/79 [001] 100.500001:   250000 cpu-clock:
\t    7f00000000aa JS:*fib /srv/fib.js:3:9+0x20 (/tmp/perf-78.map)

            face    80 101.000001:   250000 cpu-clock:      4011d6 main+0x6 (/srv/app)
"""
FOLDED = """\
app;[gap: stack-copy-exhausted];[libz.so.1];inner_[i];read_zero_[k] 3
java;Main.run_[j];[unknown] 20
my app;<module>_[p];Pricing.Sum_[net] 100
node;render_[js];Cart#add_[rb];load_[php] 7
"""


def by_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines()).encode()


SAVED_FORMS = {
    "crlf": by_line(lambda line: line + "\r"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "upper-case hex": by_line(lambda line: re.sub(r"^\t *\w+|0x\w+", lambda m: m[0].upper(), line)),
    "indented": by_line(lambda line: "    " + line.expandtabs()),
    "not indented": by_line(str.strip),
    "double spaced": by_line(lambda line: line + "\n"),
    "no blank lines": lambda text: text.replace("\n\n", "\n").encode(),
    "title": lambda text: b"Slow run; second try of 2024\nProfile of node 7\n\n" + text.encode(),
    "colours": by_line(lambda line: f"\033[32m{line}\033[0m"),
    "journald": by_line(lambda line: "Mar 03 10:11:12 web1 profiler[812]: " + line),
    "docker": by_line(lambda line: "2025-03-03T10:11:12.123456789Z " + line),
    "compose": by_line(lambda line: "web-1  | " + line),
    "logcat": by_line(lambda line: "03-03 10:11:12.123  812  812 I perf    : " + line),
    "quoted": by_line(lambda line: "> " + line),
    "no final newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def folded(*arguments, **options):
    return harness.symtool("report", "-f", "folded", *arguments, **options).stdout


def test_perf_scripts_fields():
    first, second, flat = report("-", input=SCRIPT)
    assert harness.functions(first) == ["read_zero", "inner", "app::run", "operator()(int) const",
                                        None]
    assert [frame["kind"] for frame in first["frames"]] == ["kernel"] + ["native"] * 4 + ["gap"]
    assert first["frames"][1]["flags"] == ["inlined"]
    assert first["frames"][2]["module"] == "/srv/my app (v2)/[x]"
    assert (first["tid"], first["time_ns"], first["weight_ns"]) == (77, 100000001000, 250000)
    assert (second["thread"], second["pid"], second["tid"]) == ("pool-1 [a]: 12", 78, 79)
    assert harness.functions(second, "javascript") == ["fib"]
    assert (flat["thread"], harness.functions(flat)) == ("face", ["main"])


def test_a_stack_cut_in_a_name_ends_in_a_gap():
    stack, = report("-", input=SCRIPT[:SCRIPT.index("ator()")])
    assert harness.functions(stack)[-1] == "app::run" and harness.gaps(stack)


def test_folded_stacks_round_trip_with_their_languages():
    assert folded("-", input=FOLDED) == FOLDED
    first, second, third, fourth = report("-", input=FOLDED)
    assert [frame["language"] for frame in fourth["frames"]] == ["php", "ruby", "javascript"]
    assert [frame.get("language") for frame in first["frames"]] == \
        ["kernel", "native", "native", None]
    assert harness.functions(second, "java") == ["Main.run"]
    assert [frame["language"] for frame in third["frames"]] == ["dotnet", "python"]


def test_a_count_of_zero_is_no_sample():
    assert folded("-", input="a;b 0\na;c 2\n") == "a;c 2\n"


def test_json_lines_round_trip():
    stacks = report("-", input=SCRIPT)
    stacks[0].update(gil=True, state="lock", thread='"frames": [{\\', count=4)
    stacks[0]["frames"][0].update(function='}]"{\\', line=7, file="ü.c", flags=["late", "guessed"])
    stacks[1]["frames"].append({"kind": "gap", "reason": "too-deep"})
    for separators in (", ", ": "), (",", ":"):
        text = "".join(json.dumps(stack, sort_keys=True, separators=separators) + "\n"
                       for stack in stacks)
        assert report("-", input=text) == stacks
    done = harness.symtool("report", "-f", "json", "-", input=text[:-30])
    assert harness.parse_stacks(done.stdout) == stacks[:-1] and "skipped 1 line" in done.stderr


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_text_as_people_save_it(tmp_path, form):
    path = tmp_path / "saved"
    for clean in SCRIPT, FOLDED, harness.symtool("report", "-f", "json", "-", input=FOLDED).stdout:
        path.write_bytes(SAVED_FORMS[form](clean))
        assert report(path) == report("-", input=clean)


@pytest.mark.parametrize("text", ["Chapter 1\nIt was late; nearly 12\n", "{\"a\": 1}\n", "\n\n",
                                  "worker 12 failed:\n", "name,count\nmain,12\n", "\x01\x02\0\x03"])
def test_input_in_which_nothing_is_recognised(tmp_path, text):
    kept = tmp_path / "kept.folded"
    kept.write_text("earlier")
    assert "nothing in standard input was recognised" in refusal("-", "-o", kept, input=text)
    assert kept.read_text() == "earlier"


def test_wrong_files_and_usage(tmp_path):
    assert "is empty" in refusal("-", input="")
    assert "ELF file" in refusal("/bin/true")
    assert "cannot read" in refusal(tmp_path / "absent")
    assert "name a recording" in refusal(status=2)
    assert "--from takes" in refusal("-", "--from", "noon", status=2)
    assert "leaves no time" in refusal("-", "--from", "2", "--to", "1", status=2)
    (tmp_path / "a.folded").write_text(FOLDED)
    assert "both" in refusal(tmp_path / "a.folded", "-o", tmp_path / "a.folded", status=2)


@pytest.fixture
def servers(tmp_path):
    """Two inputs, whose clocks differ. Each sample's function tells which it is."""
    paths = []
    for host, start in ("web1", 10**9), ("web2", 500 * 10**9):
        rows = [{"host": host, "service": service, "container": f"{service}0123",
                 "process": process, "pid": pid, "tid": pid + 1, "thread": f"{process}-worker",
                 "time_ns": start + second * 10**9,
                 "frames": [{"function": f"{host}.{second}", "kind": "native"}]}
                for second, (service, process, pid) in enumerate(
                    [("shop", "java", 10), ("shop", "python3", 20), ("mail", "python3", 30)])]
        paths.append(tmp_path / host)
        paths[-1].write_text("".join(json.dumps(row) + "\n" for row in rows))
    return paths


@pytest.mark.parametrize("options, expected", [
    ("", "1.0 1.1 1.2 2.0 2.1 2.2"),
    ("--host web2", "2.0 2.1 2.2"),
    ("--process py* --host web1", "1.1 1.2"),
    ("--process 10 --process 30", "1.0 1.2 2.0 2.2"),
    ("--thread java-worker", "1.0 2.0"),
    ("--thread 21", "1.1 2.1"),
    ("--service mail", "1.2 2.2"),
    ("--container shop0", "1.0 1.1 2.0 2.1"),
    ("--from 1 --to 2000ms", "1.1 2.1"),
    ("--process python3 --to 1.5", "1.1 2.1"),
    ("--from @501", "2.1 2.2"),
])
@pytest.mark.parametrize("output", ["json", "folded", "text"])
def test_filters(servers, options, expected, output):
    text = harness.symtool("report", *servers, "-f", output, *options.split()).stdout
    assert sorted(re.findall(r"web(\d\.\d)", text)) == expected.split()


def test_a_filter_that_leaves_nothing_says_why(servers):
    assert "the input has: java, python3" in refusal(*servers, "--process", "ruby")
    assert "span 2.000 s" in refusal(*servers, "--from", "1m")
    assert "none passes them all" in refusal(*servers, "--process", "java", "--service", "mail")
    assert "does not name any thread" in refusal("-", "--thread", "main", input=FOLDED)
    assert "standard input holds no times" in refusal(servers[0], "-", "--to", "1", input=FOLDED)
