"""Large real binaries with their debug files, and llvm-symbolizer as the truth about them."""
from __future__ import annotations

import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness import DEBIAN_PYTHON, Argument, cached, need, program, run

SYSTEM_DEBUG_DIR = Path("/usr/lib/debug")


class Function(NamedTuple):
    start: int
    size: int
    name: str


class Frame(NamedTuple):
    name: str  # the linker's; empty if unknown
    file: str  # its base name
    line: int


def build_id(binary: Argument) -> str:
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)
    assert found, f"{binary} has no build ID"
    return found[1]


def build_id_path(debug_dir: Path, binary: Argument) -> Path:
    digits = build_id(binary)
    return debug_dir / ".build-id" / digits[:2] / f"{digits[2:]}.debug"


def functions_of(file: Argument, *options: str) -> list[Function]:
    """The functions that have a size, by nm."""
    listing = run(program("llvm-nm-19"), "-S", "--defined-only", *options, file).stdout
    rows = (line.split(maxsplit=3) for line in listing.splitlines())
    return sorted(Function(int(row[0], 16), int(row[1], 16), row[3]) for row in rows
                  if len(row) == 4 and row[2] in "tTwWi" and int(row[1], 16))


@dataclass
class Subject:
    name: str
    binary: Path
    debug_dir: Path = SYSTEM_DEBUG_DIR

    @property
    def debug_file(self) -> Path:
        path = build_id_path(self.debug_dir, self.binary)
        need(path.exists(), f"needs the debug package of {self.binary}")
        return path

    def addresses(self, count: int) -> list[int]:
        """Seeded, and spread evenly over the bytes of all functions."""
        extents = sorted({(start, size) for start, size, _ in functions_of(self.debug_file)})
        chance = random.Random(1)
        chosen = chance.choices(extents, [size for _, size in extents], k=count)
        return [start + chance.randrange(size) for start, size in chosen]


def unpacked(name: str, *packages: str) -> Path:
    """Debian packages of one version, unpacked without installing them."""
    def unpack(folder: Path) -> None:
        folder.mkdir()
        done = run(program("apt-get"), "download", *packages, cwd=folder, check=False)
        need(not done.returncode, f"needs to download {' and '.join(packages)}")
        for archive in folder.glob("*.deb"):
            run("dpkg", "-x", archive, folder)
            archive.unlink()

    return cached(name, unpack)


def subject(name: str) -> Subject:
    if name == "libc":
        path = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
        return Subject(name, Path(path).resolve())
    if name == "python3.11":
        return Subject(name, Path(DEBIAN_PYTHON))
    assert name == "libjvm"
    root = unpacked("libjvm-17", "openjdk-17-jre-headless", "openjdk-17-dbg")
    return Subject(name, next(root.glob("usr/lib/jvm/java-17-*/lib/server/libjvm.so")),
                   root / "usr" / "lib" / "debug")


def address_lines(addresses: list[int]) -> str:
    return "".join(f"{address:#x}\n" for address in addresses)


def llvm_frames(file: Argument, addresses: list[int], *options: Argument) -> list[list[Frame]]:
    """Each address's frames, innermost first."""
    text = run(program("llvm-symbolizer-19"), "--no-demangle", "--no-debuginfod", "-e", file,
               *options, input=address_lines(addresses)).stdout
    answers = []
    for block in text.split("\n\n")[:-1]:
        lines = block.replace("??", "").split("\n")
        places = (place.rsplit(":", 2) for place in lines[1::2])
        answers.append([Frame(name, place[0].rsplit("/")[-1], int(place[1]))
                        for name, place in zip(lines[::2], places)])
    assert len(answers) == len(addresses)
    return answers
