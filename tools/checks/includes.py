"""The include rule: dependencies point one way."""
from __future__ import annotations

import re
from pathlib import Path, PurePosixPath
from typing import Iterable, Iterator, Optional

# Each from the bottom. A folder may include those before it.
CORE = ["base", "arch", "module", "process", "capture", "host", "unwind", "self", "tracker",
        "api"]
SYMTOOL = ["cli", "profile", "formats/text", "formats/pprof", "formats/write", "formats/read",
           "formats/perf", "formats/symrec", "spans", "formats/otlp", "resolve", "standins",
           "cores", "record", "top", "store", "push", "serve", "commands"]
# What the sampler and symtool link a copy of, besides using the public headers.
LENT = {"libsym/sampler": {"base/sized.h", "process/procfs.h"},
        "tools/symtool": {"process/procfs.h"}}

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
SAMPLING = re.compile(r"\b(?:ptrace\(|(?:SYS|__NR)_(?:ptrace|perf_event_open|bpf)\b)")


def layer_of(path: str, layers: list[str]) -> Optional[int]:
    return next((index for index, layer in enumerate(layers) if path.startswith(layer + "/")), None)


def upward(inner: str, header: str, layers: list[str]) -> Optional[str]:
    """`inner` is the including file's path below the layers' own folder."""
    ours, theirs = layer_of(inner, layers), layer_of(header, layers)
    if ours is None and "/" in inner:
        return "its folder has no place among the layers"
    if ours is not None and theirs is not None and theirs > ours:
        return f"{layers[ours]}/ comes before {layers[theirs]}/"
    return None


def objection(file: PurePosixPath, header: str) -> Optional[str]:
    """Why a file, by its path in the project, may not include a header; or None."""
    part = "/".join(file.parts[:2])
    if file.parts[0] == "tests" or part == "tools/bench":
        return None
    if ".." in header.split("/"):
        return "an include never climbs out of its folder"
    if header.startswith("sampler/") and part != "libsym/sampler":
        return "only sampler.h is for use outside the sampler"
    if file.parts[0] == "libsym" and file.parts[1] in CORE:
        return upward("/".join(file.parts[1:]), header, CORE)
    if layer_of(header, CORE) is not None and header not in LENT.get(part, ()):
        return "only the public headers are for use outside the core"
    if part != "tools/symtool":
        return None
    if header == "libsym/plugin.h":
        return "symtool is a profiler, not a plugin"
    if header.startswith("bpf/") or header in ("linux/bpf.h", "sys/ptrace.h"):
        return "symtool samples through sampler.h"
    return upward("/".join(file.parts[2:]), header, SYMTOOL)


def violations(root: Path, files: Iterable[Path]) -> Iterator[str]:
    for file in files:
        relative, text = PurePosixPath(file.relative_to(root)), file.read_text()
        for header in INCLUDE.findall(text):
            if why := objection(relative, header):
                yield f"{relative}: includes {header}, but {why}"
        if relative.parts[:2] == ("tools", "symtool") and (call := SAMPLING.search(text)):
            yield f"{relative}: uses {call[0].rstrip('(')}, but symtool samples through sampler.h"
