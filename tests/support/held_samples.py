"""A sample that is unwound again and again while its process moves on. See replay/coverage.c."""
from __future__ import annotations

from pathlib import Path

import harness


def await_read(pid: int) -> None:
    """Until the main thread sleeps in read(), poll() or ppoll()."""
    call = Path(f"/proc/{pid}/syscall")
    harness.wait_until(lambda: call.read_text().split()[0] in ("0", "7", "271"),
                       "the target to read")


class HeldSample(harness.Target):
    """Of the main thread. It has digests in place of names, as if the first had been dropped."""

    def __init__(self, language: str, pid: int) -> None:
        super().__init__(harness.BUILD / "tests/unit/self/plan-coverage", "--hold",
                         harness.BUILD / f"plugins/{language}.so", pid, pid)
        self.language = language
        self.truth = self._frames("cold", 0)

    def _frames(self, name: str, start: int) -> list[str]:
        return [line.split(" ", 3)[3] for line in self.lines[start:]
                if f" {name} frame {self.language}|" in line]

    def unwind(self) -> list[str]:
        """By a walker that has seen nothing else. A frame is "LANGUAGE|NAME|LINE"."""
        start = len(self.lines)
        self.send()
        self.expect("READY")
        return self._frames("held", start)

    def count_lost(self) -> int:
        """Unwinds it, and asserts that each frame is right or has no name."""
        lost, found = f"{self.language}|code-unloaded|0", self.unwind()
        assert len(found) == len(self.truth), (found, self.truth)
        assert all(ours in (right, lost) for ours, right in zip(found, self.truth)), found
        return found.count(lost)
