"""The README's two commands, on a system that has nothing but Debian's essential packages."""
from __future__ import annotations

import os
import shutil
from pathlib import Path

from debian_root import CHECKOUT, DebianRoot
from harness import run

PYTHON = ["env", "PYTHONPATH=tests/support", "PYTHONDONTWRITEBYTECODE=1", "/usr/bin/python3"]
START_TOOLS = """
import browser, harness, node_tools
harness.run(*node_tools.eslint(*node_tools.WEB.glob("src/*.js")))
harness.run(*node_tools.tsc())
with browser.Browser() as tab:
    tab.open(harness.BUILD / "demo.html")
    assert "samples" in tab.text("#totals")
"""


def reuse() -> DebianRoot:
    root = DebianRoot("readme", fresh=False)
    root.check_out(keep_build=True)
    if shutil.which("npm"):  # for the same mirror, and for whoever signs its certificate
        registry = run("npm", "config", "get", "registry").stdout.strip()
        root.path("/root/.npmrc").write_text(
            f"registry={registry}\ncafile=/etc/ssl/certs/ca-certificates.crt\n")
    return root


def demo(_: Path) -> str:
    """`tools/dev demo` works on a minimal Debian 12"""
    root = DebianRoot("readme", fresh=True)
    root.check_out()
    root.show("tools/dev", "demo", cwd=CHECKOUT)
    picture = root.path(f"{CHECKOUT}/build/demo.svg").read_text()
    for function in "Archive.compress", "deflate", "vfs_readv":
        assert function in picture, f"the demo's flame graph lacks {function}"
    return f"the system stays in {root.folder}"


def test_tools(_: Path) -> str:
    """the tests' packages install there, and eslint, tsc and Playwright start"""
    root = reuse()
    if not root.path(f"{CHECKOUT}/build/demo.html").exists():
        root.show("tools/dev", "demo", cwd=CHECKOUT)
    root.show("tools/dev", "setup", "lint", "test", cwd=CHECKOUT)
    root.run(*PYTHON, "-c", START_TOOLS, cwd=CHECKOUT)
    return "node " + root.run("node", "--version").stdout.strip()


def test(_: Path) -> str:
    """`tools/dev test` passes there; what needs conda-forge is skipped"""
    root = reuse()
    variables = []
    if data := os.environ.get("SYM_TEST_DATA"):
        shutil.copytree(data, root.path("/root/data"), dirs_exist_ok=True)
        variables.append("SYM_TEST_DATA=/root/data")
    root.show("env", *variables, "tools/dev", "test", cwd=CHECKOUT)
    return ""
