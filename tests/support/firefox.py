"""One tab of Debian's Firefox. Playwright drives only a Firefox of its own, so this speaks
Marionette: JSON arrays over TCP, each after its length and a colon."""
from __future__ import annotations

import json
import socket
import subprocess
from pathlib import Path
from typing import Any

import harness

ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # WebDriver's key for a reference to one

# Scripts of the test's own run beside the page's, out of reach of its Content-Security-Policy.
SANDBOX = "default"


class Firefox(harness.Target):
    """It resolves no names, so it reaches only what a test serves on loopback."""

    def __init__(self, folder: Path) -> None:
        profile, self.downloads = folder / "profile", folder / "downloads"
        profile.mkdir()
        self.downloads.mkdir()
        preferences = {
            "marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0,
            "network.trr.mode": 5, "network.captive-portal-service.enabled": False,
            "network.connectivity-service.enabled": False, "browser.download.folderList": 2,
            "browser.download.dir": str(self.downloads),
            "browser.download.alwaysOpenPanel": False,
        }
        (profile / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in preferences.items()))
        super().__init__(harness.program("firefox-esr"), "--headless", "--marionette",
                         "--no-remote", "--profile", profile, ready=None,
                         env={"HOME": str(folder)}, stderr=subprocess.DEVNULL)
        try:
            self._connect(profile / "MarionetteActivePort")
        except BaseException:
            self.stop()
            raise

    def _connect(self, port_file: Path) -> None:
        port = harness.wait_until(lambda: port_file.read_text() if port_file.exists() else "",
                                  "Firefox to listen")
        with socket.create_connection(("127.0.0.1", int(port)), harness.PATIENCE) as connection:
            self._stream = connection.makefile("rwb")
        self._receive()
        self.call("NewSession", timeouts={"implicit": int(500 * harness.PATIENCE)})
        self.call("SetWindowRect", width=1240, height=1000)

    def __exit__(self, *_: object) -> None:
        self._stream.close()
        self.stop()

    def _receive(self) -> Any:
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        assert length, "Firefox has gone"
        return json.loads(self._stream.read(int(length)))

    def call(self, command: str, **parameters: object) -> Any:
        text = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(text), text))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, f"{command}: {error['message']}"
        return result.get("value") if isinstance(result, dict) else result

    def evaluate(self, expression: str) -> Any:
        return self.call("ExecuteScript", script=f"return {expression}", args=[], sandbox=SANDBOX)

    def visit(self, url: str) -> None:
        """From then on, the page's errors are kept for check()."""
        self.call("Navigate", url="about:blank")
        self.call("Navigate", url=url)
        self.evaluate("""["error", "unhandledrejection", "securitypolicyviolation"].forEach(
            (type) => window.addEventListener(type, (event) => document.body.dataset.problem =
                `${type}: ${event.message ?? event.reason ?? event.violatedDirective}`))""")

    def check(self) -> None:
        problem = self.evaluate("document.body.dataset.problem")
        assert not problem, problem

    def texts(self, selector: str) -> list[str]:
        found = self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((one) => one.innerText)")
        return [" ".join(text.split()) for text in found]

    def shows(self, text: str, selector: str) -> None:
        def has_text() -> bool:
            self.check()
            return any(text in one for one in self.texts(selector))

        harness.wait_until(has_text, f"{selector} to show {text}")

    def _find(self, selector: str) -> Any:
        return self.call("FindElement", using="css selector", value=selector)

    def click(self, selector: str) -> None:
        self.call("ElementClick", id=self._find(selector)[ELEMENT])

    def type(self, selector: str, text: str) -> None:
        self.call("ElementSendKeys", id=self._find(selector)[ELEMENT], text=text)

    def drag(self, selector: str, start: float, end: float, y: float) -> None:
        """From one share of the element's width to another; a click if they are the same."""
        self._find(selector)
        box = self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        first, last = ({"type": "pointerMove", "x": round(box["x"] + share * box["width"]),
                        "y": round(box["y"] + y)} for share in (start, end))
        steps = [first, {"type": "pointerDown", "button": 0}, last,
                 {"type": "pointerUp", "button": 0}]
        self.call("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])
