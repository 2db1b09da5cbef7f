"""Crafted profiles, and what each view says of them."""
import json
import re
from collections import Counter
from xml.etree import ElementTree

import harness

VIEWS = ["folded", "table", "svg", "speedscope", "pprof"]
KINDS = {"python": "interpreted", "java": "jit", "scala": "jit", "dotnet": "jit",
         "javascript": "jit", "kernel": "kernel"}


def frame(function, language="c", **more):
    return {"function": function, "language": language, "kind": KINDS.get(language, "native"),
            **more}


def stack(count, *frames, **more):
    """`frames` are leaf first."""
    return {"process": "p", "pid": 1, "tid": 1, "count": count, "frames": frames, **more}


def write(path, stacks):
    path.write_text("".join(json.dumps(each) + "\n" for each in stacks))
    return path


def render(view, source, *arguments):
    """The view's text; for pprof, what `go tool pprof -top` makes of it."""
    if view != "pprof":
        return harness.symtool("report", source, "-f", view, *arguments).stdout
    path = source.with_suffix(".pb.gz")
    harness.symtool("report", source, "-o", path, *arguments)
    return harness.run(harness.program("go"), "tool", "pprof", "-top", "-nodefraction=0",
                       "-symbolize=none", path).stdout


def leaves(view, text):
    """Pairs of a label and a value, whose sums are each label's own total."""
    if view == "folded":
        return re.findall(r";([^;\n]*?)(?:_\[\w+\])? (\d+)$", text, re.MULTILINE)
    if view == "speedscope":
        document = json.loads(text)
        return [(document["shared"]["frames"][frames[-1]]["name"], weight)
                for profile in document["profiles"]
                for frames, weight in zip(profile["samples"], profile["weights"])]
    if view == "svg":
        titles = [title.text for title in ElementTree.fromstring(text).iterfind(".//{*}title")]
        return re.findall(r"^(.*)\n.*, ~?([\d.]+) \S+ own$", "\n".join(titles), re.MULTILINE)
    pattern = {"table": r"^ *\S+% +~?([\d.]+) +\S+% +\S+  \S+ +(.*?)(?:  \(.*\))?$",
               "pprof": r"^ *\S+ +([\d.]+)% +\S+% +\S+ +\S+%  (.*?)(?: \(\S*inline\))?$"}[view]
    return [(label, value) for value, label in re.findall(pattern, text, re.MULTILINE)]


def own_shares(view, source, *arguments):
    """Each label's own share, in whole percent."""
    sums = Counter()
    for label, value in leaves(view, render(view, source, *arguments)):
        sums[label] += float(value)
    return {label: round(100 * own / sum(sums.values())) for label, own in sums.items() if own}


def changes(folder, before, after):
    """Each label's own share in two profiles, in whole percent."""
    paths = write(folder / "before.jsonl", before), write(folder / "after.jsonl", after)
    rows = harness.parse_stacks(harness.symtool("diff", *paths, "-f", "json").stdout)
    assert len({(row["function"], row["language"]) for row in rows}) == len(rows)
    return {row["function"]: (round(100 * row["own_before"]), round(100 * row["own_after"]))
            for row in rows if row["own_before"] or row["own_after"]}
