"""One tab of a real Chromium, driven through playwright-core by browser.js."""
from __future__ import annotations

import contextlib
import json
import subprocess
from pathlib import Path
from typing import Any

import harness
import node_tools

ROW = 20  # the height of a flame graph's box


class Browser(harness.Target):
    """Any error in the page, breach of its policy, dialog or request fails the next call."""

    def __init__(self) -> None:
        super().__init__(*node_tools.node(Path(__file__).with_suffix(".js"),
                                          harness.program("chromium"), harness.PATIENCE / 2))

    def __enter__(self) -> Browser:
        return self

    def stop(self) -> None:
        """Chromium has a session of its own, so the driver is given time to close it."""
        with contextlib.suppress(BrokenPipeError, subprocess.TimeoutExpired):
            assert self.process.stdin
            self.process.stdin.close()
            self.process.wait(harness.PATIENCE)
        super().stop()

    def call(self, action: str, *values: object) -> Any:
        self.send(json.dumps([action, *values], default=str))
        answer = json.loads(self.expect("{"))
        assert not answer["problems"], "\n".join(answer["problems"])
        return answer.get("value")

    def visit(self, url: str, width: int = 1240, height: int = 900, **options: object) -> None:
        """A served page may make requests of its own server, and these may fail."""
        options["viewport"] = {"width": width, "height": height}
        self.call("open", url, options)

    def open(self, page: Path, fragment: str = "", width: int = 1240, height: int = 900,
             **options: object) -> None:
        self.visit(f"{page.as_uri()}#{fragment}", width, height, **options)
        self.call("locator", "#totals", "waitFor")

    def evaluate(self, expression: str) -> Any:
        return self.call("page", "evaluate", expression)

    def text(self, selector: str) -> str:
        return " ".join(self.call("locator", selector, "innerText").split())

    def texts(self, selector: str) -> list[str]:
        return [" ".join(text.split()) for text in self.call("locator", selector, "allInnerTexts")]

    def click(self, selector: str) -> None:
        self.call("locator", selector, "click")

    def fill(self, selector: str, text: str) -> None:
        self.call("locator", selector, "fill", text)

    def choose(self, name: str, value: str) -> None:
        self.call("locator", f"#filter-{name}", "selectOption", {"value": value})

    def press(self, *keys: str) -> None:
        for key in keys:
            self.call("keyboard", "press", key)

    def drag(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        self.call("mouse", "move", *start)
        self.call("mouse", "down")
        self.call("mouse", "move", *end, {"steps": 2})
        self.call("mouse", "up")

    def box_position(self, across: float, depth: int) -> dict[str, float]:
        """A point of the flame graph: `across` is from 0 to 1, and the root's `depth` is 0."""
        return {"x": across * self.call("locator", "#flame", "boundingBox")["width"],
                "y": (depth + 0.5) * ROW}

    def hover_box(self, across: float, depth: int) -> str:
        """Returns the tooltip, or nothing if there is no box."""
        self.call("locator", "#flame", "hover", {"position": self.box_position(across, depth)})
        return self.text("#tooltip") if self.call("locator", "#tooltip", "isVisible") else ""

    def click_box(self, across: float, depth: int) -> None:
        self.call("locator", "#flame", "click", {"position": self.box_position(across, depth)})

    def screenshot(self, path: Path) -> None:
        self.call("page", "screenshot", {"path": path})
