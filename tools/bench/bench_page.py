"""A million samples in 100,000 stacks: making the page, opening it, zooming, and its timeline.

These have no peer, so each is set against the time that it may take.
"""
from __future__ import annotations

import random
import tempfile
from pathlib import Path
from typing import Iterator

import harness
from browser import Browser
from measure import Ratio, Share, cost

SAMPLES, STACKS, FUNCTIONS = 1_000_000, 100_000, 5_000

# Each resolves once the frame that shows the change has been painted.
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
OPENED_MS = f"{PAINTED}.then(() => performance.now())"
ZOOM_MS = """(async () => {{
  const flame = document.querySelector("#flame");
  const {{ left, top }} = flame.getBoundingClientRect();
  const [before, start] = [location.hash, performance.now()];
  flame.dispatchEvent(new MouseEvent("click", {{ clientX: left + {x}, clientY: top + {y} }}));
  await {painted};
  return location.hash !== before && performance.now() - start;
}})()"""
PRESS_MS = """(async () => {{
  const [before, start] = [location.hash, performance.now()];
  document.querySelector("{button}").click();
  await {painted};
  return location.hash !== before && performance.now() - start;
}})()"""


def make_stacks(chance: random.Random) -> list[tuple[int, ...]]:
    """Root first, and 10 to 40 deep. Each branches off an earlier one, as a program's do."""
    stacks = [tuple(range(10))]
    known = set(stacks)
    while len(stacks) < STACKS:
        stack = chance.choice(stacks)
        stack = stack[:chance.randint(2, min(len(stack), 34))]
        stack += tuple(chance.choices(range(FUNCTIONS), k=max(10 - len(stack), 0) + 6))
        if stack not in known:
            known.add(stack)
            stacks.append(stack)
    return stacks


def write_recording(path: Path) -> None:
    """Goes through JSON Lines, which are piped, since they come to more than a gigabyte."""
    chance = random.Random(1)
    frames = [f'{{"function":"Service{i % 97}.handle{i}","line":{i % 300 + 1},"file":"s{i % 97}",'
              f'"language":"{("python", "scala", "java")[i % 3]}","kind":"interpreted"}}'
              for i in range(FUNCTIONS)]
    stacks = [",".join(frames[i] for i in reversed(stack)) for stack in make_stacks(chance)]
    with harness.Target(harness.SYMTOOL, "report", "-", "-o", path, ready=None) as writer:
        assert writer.process.stdin
        for i in range(SAMPLES):
            stack = i if i < STACKS else chance.randrange(STACKS)
            writer.process.stdin.write(
                f'{{"pid":1,"tid":{stack % 16 + 1},"process":"server","weight_ns":10101010,'
                f'"time_ns":{10 ** 12 + i * 631_313},"frames":[{stacks[stack]}]}}\n')
        writer.process.stdin.close()
        assert writer.process.wait() == 0, "the recording could not be written"


def run() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as folder, Browser() as browser:
        recording, page = Path(folder) / "large.symrec", Path(folder) / "large.html"
        write_recording(recording)
        making = cost(harness.SYMTOOL, "report", recording, "-o", page).wall
        yield Share("Making the page of a million samples", "the limit", making, 5, "s", must=1)

        browser.open(page)
        opening = browser.evaluate(OPENED_MS) / 1000
        assert f"{SAMPLES:,} samples" in browser.text("#totals")
        yield Share("Opening that page", "the limit", opening, 2, "s", must=1)

        zooms = [browser.evaluate(ZOOM_MS.format(**browser.box_position(0.5, depth),
                                                 painted=PAINTED)) for depth in (2, 4, 6, 1, 8, 0)]
        assert all(zooms), "a click did not zoom"
        yield Share("Its slowest zoom", "the limit", max(zooms), 100, "ms", must=1)

        showing, *zooms = [browser.evaluate(PRESS_MS.format(button=button, painted=PAINTED))
                           for button in ("#tab-timeline", "#zoom-in", "#zoom-in", "#zoom-all")]
        assert showing and all(zooms), "a button did nothing"
        yield Share("Showing its timeline", "the limit", showing / 1000, 2, "s", must=1)
        yield Share("The timeline's slowest zoom", "the limit", max(zooms), 500, "ms", must=1)
