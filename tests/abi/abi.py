#!/usr/bin/python3
"""Compares the interface with a release's, by abidiff.

Usage: abi.py check                  against every release that has a folder here
       abi.py describe               writes the description of the version in sym.h

A description has two parts. exports.abi is the shared library's soname and versioned symbols.
types.abi is every function type, struct, enum and constant of the headers, the plugins' too.
"""
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
INCLUDE = ROOT / "libsym" / "include"
LIBRARY = Path(os.environ.get("SYM_BUILD", ROOT / "build")).resolve() / "libsym" / "libsym.so"
HEADERS = ["sym.h", "self.h", "tracker.h", "sampler.h", "plugin.h", "plan.h", "record.h"]
PARTS = ["exports.abi", "types.abi"]


def witness_source(include):
    """C that exports a variable for each declaration, since abidw sees only what is reachable."""
    text = "".join((include / "libsym" / header).read_text() for header in HEADERS)
    lines = [f"#include <libsym/{header}>" for header in HEADERS]
    for kind, name in re.findall(r"^(struct|enum) (sym_\w+) \{", text, re.MULTILINE):
        lines.append(f"{kind} {name} *{kind}_{name};")
    for name in re.findall(r"^SYM_API [^(]*\b(sym_\w+)\(", text, re.MULTILINE):
        lines.append(f"__typeof__({name}) *function_{name};")
    for name in re.findall(r"^#define (SYM_\w+) \(?\d", text, re.MULTILINE):
        if name != "SYM_VERSION_MINOR":
            lines.append(f"enum constant_{name} {{ value_of_{name} = {name} }} *macro_{name};")
    lines += ["static const struct sym_plugin table;", "SYM_PLUGIN_ENTRY(witness, table)"]
    return "\n".join(lines) + "\n"


def describe(folder, include=INCLUDE, library=LIBRARY):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "witness.c").write_text(witness_source(include))
        subprocess.run(["gcc", "-shared", "-fPIC", "-g", f"-I{include}", "witness.c",
                        "-o", "types"], cwd=scratch, check=True)
        subprocess.run(["strip", "-o", "exports", library], cwd=scratch, check=True)
        for part in PARTS:
            subprocess.run(["abidw", "--no-corpus-path", "--no-comp-dir-path", "--no-show-locs",
                            "--no-architecture", "--no-elf-needed", "--no-parameter-names",
                            "--type-id-style", "hash", "--out-file", folder / part,
                            Path(part).stem], cwd=scratch, check=True)


def drop_growth(old, new):
    """Takes out of `new` its added enumerators, and the fields past a sized struct's old end.

    abidiff's own suppression of such fields would hide any other change to their struct."""
    def named(tree, tag):
        return {element.get("name"): element for element in tree.iter(tag)}

    old_structs, old_enums = named(old, "class-decl"), named(old, "enum-decl")
    for struct in new.iter("class-decl"):
        before = old_structs.get(struct.get("name"))
        if before is None or before.find("data-member[1]/var-decl[@name='size']") is None:
            continue
        end = int(before.get("size-in-bits"))
        for member in struct.findall("data-member"):
            if int(member.get("layout-offset-in-bits")) >= end:
                struct.remove(member)
                struct.set("size-in-bits", str(end))
    for enum in new.iter("enum-decl"):
        known = named(old_enums.get(enum.get("name"), enum), "enumerator")
        for enumerator in enum.findall("enumerator"):
            if enumerator.get("name") not in known:
                enum.remove(enumerator)


def late_arrivals(old, new):
    """New symbols in a released version, with which an older library would pass for a newer."""
    def symbols(tree):
        return {(symbol.get("name"), symbol.get("version")) for symbol in tree.iter("elf-symbol")}

    released = {version for _, version in symbols(old) if version}
    return "".join(f"{name} was added to the released version {version}\n"
                   for name, version in sorted(symbols(new) - symbols(old)) if version in released)


def breaks(include=INCLUDE, library=LIBRARY):
    """What would break a program or a plugin that was built for a release. Empty if nothing."""
    releases = sorted(path.parent for path in HERE.glob("*/types.abi"))
    assert releases, "no release is described"
    report = ""
    with tempfile.TemporaryDirectory() as scratch:
        describe(Path(scratch), include, library)
        for described in (release / part for release in releases for part in PARTS):
            old, new = map(ElementTree.parse, [described, Path(scratch, described.name)])
            drop_growth(old, new)
            new.write(Path(scratch, "trimmed.abi"))
            done = subprocess.run(["abidiff", "--no-default-suppression", "--harmless",
                                   "--no-added-syms", described, Path(scratch, "trimmed.abi")],
                                  capture_output=True, text=True)
            if done.returncode:
                report += f"abidiff gave {done.returncode}:\n{done.stdout}{done.stderr}"
            report += late_arrivals(old, new)
    return report


def version():
    text = (INCLUDE / "libsym" / "sym.h").read_text()
    return ".".join(re.findall(r"^#define SYM_VERSION_M\w+ (\d+)", text, re.MULTILINE))


if __name__ == "__main__":
    if sys.argv[1:] == ["describe"]:
        (HERE / version()).mkdir(exist_ok=True)
        describe(HERE / version())
    else:
        sys.exit((breaks() or None) if sys.argv[1:] == ["check"] else __doc__)
