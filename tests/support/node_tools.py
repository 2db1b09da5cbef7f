"""The npm packages that check and test the page, at the versions of its lock file."""
from __future__ import annotations

import hashlib
import shutil
from pathlib import Path

import harness

WEB = harness.ROOT / "tools" / "symtool" / "web"


def modules(package: Path = WEB) -> Path:
    """Its node_modules. The page's has eslint, playwright-core, speedscope and typescript."""
    manifests = [package / "package.json", package / "package-lock.json"]

    def install(folder: Path) -> None:
        folder.mkdir()
        for manifest in manifests:
            shutil.copy(manifest, folder)
        harness.run(harness.program("npm"), "ci", "--include=dev", "--ignore-scripts", "--no-audit",
                    "--no-fund", cwd=folder)

    digest = hashlib.sha256(b"".join(path.read_bytes() for path in manifests)).hexdigest()
    return harness.cached(f"node-{digest[:16]}", install) / "node_modules"


def node(*arguments: harness.Argument) -> list[harness.Argument]:
    """A command that runs a script whose require() finds those packages."""
    return ["env", f"NODE_PATH={modules()}", harness.program("node"), *arguments]


def eslint(*files: Path) -> list[harness.Argument]:
    """A command to run in the project's root."""
    return node(modules() / ".bin" / "eslint", "--max-warnings", 0, "--config",
                WEB / "eslint.config.js", *files)


def tsc() -> list[harness.Argument]:
    """A command that checks the types of the page's sources."""
    return node(modules() / ".bin" / "tsc", "--project", WEB)
