"""Usage: bundle.py OUTPUT.c PAGE.html FILE...

Puts the style sheets and scripts into the page, and writes C that defines the text around its two
holes: what it may connect to, and the profile. The scripts are joined in the order given, without
their imports, into one module: so no two may define the same name, and imports may not be renamed.
"""
from __future__ import annotations

import base64
import hashlib
import re
import sys
from pathlib import Path

NOT_NEEDED = re.compile(r"^import [^;]*;\n|^export |^/\*\* @import .*\n", re.MULTILINE)


def joined(paths: list[Path], suffix: str) -> str:
    return "".join(path.read_text("utf-8") for path in paths if path.suffix == suffix)


def policy_hash(text: str) -> str:
    """How a Content-Security-Policy names the one script or style that it allows."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def c_string(name: str, text: str) -> str:
    return f"const unsigned char {name}[] = {{{','.join(map(str, text.encode()))},0}};\n"


def main(output: Path, page: Path, *sources: Path) -> None:
    style, script = joined([*sources], ".css"), NOT_NEEDED.sub("", joined([*sources], ".js"))
    values = {"STYLE": style, "STYLE_HASH": policy_hash(style),
              "SCRIPT": script, "SCRIPT_HASH": policy_hash(script)}
    start, head, tail = re.split("@CONNECT@|@PROFILE@", page.read_text("utf-8"))
    head = re.sub(r"@([A-Z_]+)@", lambda match: values[match[1]], head)
    output.write_text(c_string("page_start", start) + c_string("page_head", head) +
                      c_string("page_tail", tail))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
