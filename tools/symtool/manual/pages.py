"""Manual pages, in roff."""
from __future__ import annotations

import itertools
import re

from helps import Command


def _escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)
    text = re.sub(r"[^\0-\x7f]", lambda found: f"\\[u{ord(found[0]):04X}]", text)
    return r"\&" + text if text.startswith(".") else text


def _head(name: str, version: str, summary: str, usage: str) -> list[str]:
    return [f'.TH {name.upper()} 1 "" "libsym {version}"', ".nh", ".ad l", ".SH NAME",
            _escape(f"{name} - {summary[0].lower()}{summary[1:]}"), ".SH SYNOPSIS", _escape(usage)]


def _prose(text: str) -> list[str]:
    """Indented lines are examples, and keep their shape."""
    lines: list[str] = []
    for paragraph in text.split("\n\n"):
        for indented, run in itertools.groupby(paragraph.split("\n"), lambda line: line[:1] == " "):
            escaped = [_escape(line) for line in run]
            lines += [".PP", ".EX", *escaped, ".EE"] if indented else [".PP", *escaped]
    return lines[1:]


def _table(markdown: str, heading: str) -> list[str]:
    """The rows of the table whose first column has this heading."""
    table = re.findall(rf"(?m)^\| {heading} \|.*\n\|-.*\n((?:\|.*\n)+)", markdown)[0]
    rows = re.findall(r"\| (.*?) \| (.*) \|", re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", table))
    return [line for term, meaning in rows for line in (".TP", _escape(term), _escape(meaning))]


def command_page(command: Command, version: str) -> list[str]:
    lines = _head(f"symtool-{command.name}", version, command.summary,
                  f"`symtool {command.name}` {command.usage}")
    if command.details:
        lines += [".SH DESCRIPTION", *_prose(command.details)]
    lines.append(".SH OPTIONS")
    for option in command.options:
        term = _escape(", ".join(f"`{spelling}`" for spelling in option.spellings))
        lines += [".TP", term + (rf" \fI{_escape(option.argument)}\fR" if option.argument else ""),
                  _escape(option.help)]
    return [*lines, ".SH SEE ALSO", ".BR symtool (1)"]


def main_page(commands: list[Command], version: str, cli_markdown: str) -> list[str]:
    lines = _head("symtool", version, "Profile and name kernel, native, Python, JVM and .NET code",
                  "`symtool` COMMAND [OPTION...]")
    lines += [".SH DESCRIPTION", *_prose(
        "symtool turns samples, cores and crash logs into stacks of named frames.\n"
        "It only reads its target, which needs no flag, agent or restart.\n"
        "Results go to standard output or a file, and messages to standard error.\n\n"
        "`symtool --version` prints the version, and `symtool COMMAND --help` a command's options."
    ), ".SH COMMANDS"]
    for command in commands:
        lines += [".TP", rf".BR symtool\-{command.name} (1)", _escape(command.summary)]
    return [*lines, ".SH EXIT STATUS", *_table(cli_markdown, "Exit status"),
            ".SH ENVIRONMENT", *_table(cli_markdown, "Variable"),
            ".SH SEE ALSO", ".BR libsym (3)", ".PP",
            "The whole manual is in", ".I share/doc/libsym", "under the prefix."]
