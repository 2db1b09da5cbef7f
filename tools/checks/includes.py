"""The include rule: dependencies point one way."""
from __future__ import annotations

import re
from pathlib import Path, PurePosixPath
from typing import Iterable, Iterator, Optional

LAYERS = ["base", "arch", "module", "process", "host", "unwind", "api"]
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


def objection(file: PurePosixPath, header: str) -> Optional[str]:
    """Why a file, by its path in the project, may not include a header; or None."""
    top, first = file.parts[0], header.split("/")[0]
    if top == "tests" or file.parts[:2] == ("tools", "bench"):
        return None
    if ".." in header.split("/"):
        return "an include never climbs out of its folder"
    if first not in LAYERS or "/" not in header:
        if header == "libsym/plugin.h" and file.parts[:2] == ("tools", "symtool"):
            return "symtool is a profiler, not a plugin"
        return None
    if top != "libsym" or file.parts[1] not in LAYERS:
        return "only the public headers are for use outside the core"
    if LAYERS.index(first) > LAYERS.index(file.parts[1]):
        return f"{file.parts[1]}/ comes before {first}/"
    return None


def violations(root: Path, files: Iterable[Path]) -> Iterator[str]:
    for file in files:
        relative = PurePosixPath(file.relative_to(root))
        for header in INCLUDE.findall(file.read_text()):
            if why := objection(relative, header):
                yield f"{relative}: includes {header}, but {why}"
