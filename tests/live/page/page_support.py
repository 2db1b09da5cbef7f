"""Profiles whose every number is known."""
import json

from harness import symtool

SECOND = 10 ** 9
COLORS = {"python": "#f2d24b", "kernel": "#f4a6c6", "c": "#8fb8ea", "java": "#7ccf7a",
          "native": "#b8c4d0"}


def frame(function, language="python", line=None, **more):
    kind = {"python": "interpreted", "java": "jit", "kernel": "kernel"}.get(language, "native")
    fields = {"function": function, "language": language, "color": COLORS[language], "kind": kind,
              "file": line and "/srv/app.py", "line": line, **more}
    return {name: value for name, value in fields.items() if value}


def samples(count, start, frames, **labels):
    """One every 10 ms from `start` seconds on. `frames` are root first."""
    return [{**labels, "time_ns": (1000 + start) * SECOND + i * SECOND // 100,
             "weight_ns": SECOND // 100, "frames": frames[::-1]} for i in range(count)]


def write_stacks(path, stacks):
    path.write_text("".join(json.dumps(stack) + "\n" for stack in stacks))
    return path


def make_page(path, stacks, *options):
    page = path.with_suffix(".html")
    symtool("report", write_stacks(path.with_suffix(".jsonl"), stacks), "-o", page, *options)
    return page


def shop():
    """1000 samples of 10 ms. From left to right, the flame graph is:

    api  main  parse  (100 own, at two lines)      0% to 30%
                      inflate (200)
               walk   walk  walk (200)            30% to 50%
               write  ksys_write (100)            50% to 60%
    db   Db.run       Db.scan (300)               60% to 90%
         [gap]        [libdb.so] (100)            90% to 100%
    """
    loop = frame("eval_loop", "c", flags=["internal"])
    main = [loop, frame("main", line=5), loop]
    api = {"host": "web-1", "service": "shop", "container": "ab" * 32, "pod": "pod-a",
           "process": "api", "pid": 10}
    db = {"host": "db-1", "service": "store", "container": "cd" * 32, "pod": "pod-b",
          "process": "db", "thread": "scanner"}
    first, second = {**api, "tid": 10, "thread": "main"}, {**api, "tid": 11, "thread": "worker"}
    unnamed = frame(None, "native", module="/lib/libdb.so", reason="no-symbol")
    return [
        *samples(70, 0, [*main, frame("parse", line=21)], **first),
        *samples(30, 1, [*main, frame("parse", line=22)], **first),
        *samples(200, 2, [*main, frame("parse", line=23), frame("inflate", "c")], **first),
        *samples(200, 6, [*main, *[frame("walk", line=31)] * 3], **second),
        *samples(100, 9, [*main, frame("write", line=41), frame("ksys_write", "kernel")], **second),
        *samples(300, 0, [frame("Db.run", "java"), frame("Db.scan", "java")], pid=20, tid=21, **db),
        *samples(100, 7, [{"kind": "gap", "reason": "stack-copy-exhausted"}, unnamed], pid=30,
                 tid=31, **db),
    ]
