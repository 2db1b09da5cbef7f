"""Profiles whose every number is known."""
import json
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from harness import symtool

SECOND, MS = 10 ** 9, 10 ** 6
STATES = {"running": "#3fb27f", "runqueue": "#f5d04c", "lock": "#ee7468", "network": "#539ff0",
          "poll": "#a5dbe6", "sleep": "#aab4c8"}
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


def wait(state, start_ns, length_ns, function, count=1, **labels):
    frames = [frame("futex_wait", "kernel"), frame(function, line=7), frame("main", line=5)]
    return {**labels, "state": state, "time_ns": 1000 * SECOND + start_ns, "count": count,
            "weight_ns": count * length_ns, "frames": frames}


def checkout():
    """Ten seconds of two threads, with the waits in the order in which they end.

    worker    running 0-1, lock 1-4, network 4-5.5, runqueue 5.5-6, sleep 6-10
    acceptor  poll 0-10
    """
    worker = {"process": "api", "pid": 10, "tid": 11, "thread": "worker"}
    waits = [("lock", 1000, 2000, "reserve"), ("lock", 3000, 1000, "reserve"),
             ("network", 4000, 1500, "charge"), ("runqueue", 5500, 500, "charge"),
             ("sleep", 6000, 4000, "idle")]
    return [
        *samples(100, 0, [frame("main", line=5), frame("price")], state="running", **worker),
        *(wait(state, start * MS, length * MS, function, **worker)
          for state, start, length, function in waits),
        wait("poll", 0, 10 * SECOND, "accept", process="api", pid=10, tid=12, thread="acceptor"),
    ]


class Lanes:
    """The timeline's canvas. A place is a row, and a share of the width of the marks."""

    def __init__(self, browser):
        self.browser = browser

    def measure(self):
        """Once it has been painted."""
        return self.browser.evaluate(
            """new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(() => {
                const canvas = document.querySelector("#lanes canvas");
                const { x, y, width } = canvas.getBoundingClientRect();
                const left = Number(canvas.dataset.left);
                return { x, y, left, width: width - left - 10 };
            })""")

    def point(self, row, share):
        box = self.measure()
        return box["x"] + box["left"] + share * box["width"], box["y"] + 26 + 22 * row + 11

    def column(self, row, share):
        box = self.measure()
        pixels = self.browser.evaluate(
            "[...document.querySelector('#lanes canvas').getContext('2d').getImageData("
            f"{box['left'] + share * box['width']}, {26 + 22 * row + 3}, 1, 16).data]")
        return ["#" + bytes(pixels[i:i + 3]).hex() for i in range(0, len(pixels), 4)]

    def color(self, row, share):
        return self.column(row, share)[-1]

    def click(self, row, share):
        self.browser.call("mouse", "click", *self.point(row, share))

    def drag(self, start, end):
        self.browser.drag(self.point(0, start), self.point(0, end))

    def range(self):
        start, end = (self.browser.call("locator", field, "inputValue")
                      for field in ("#from", "#to"))
        return float(start or 0), float(end or 10)


def downloaded_boxes(browser, path):
    """The groups of the page's SVG, by the first line of their titles."""
    browser.call("download", "#download", path)
    return {group.findtext("{*}title").split("\n")[0]: group
            for group in ElementTree.parse(path).iterfind(".//{*}g[@class='frame']")}


def hover_chart(browser, across):
    """Returns the tooltip."""
    width = browser.call("locator", "#chart svg", "boundingBox")["width"]
    browser.call("locator", "#chart svg", "hover",
                 {"position": {"x": 62 + across * (width - 68), "y": 30}})
    return browser.text("#tooltip")


def address(browser):
    return dict(parse_qsl(browser.evaluate("location.hash")[1:]))


def shows(browser, text, selector="#report"):
    """Waits for a served page."""
    quoted = json.dumps(text, ensure_ascii=False)
    browser.call("locator", f"{selector}:not([aria-busy=true]):has-text({quoted})", "waitFor")
