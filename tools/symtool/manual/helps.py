"""symtool's commands and options, read back from its --help, which its option tables print."""
from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass

OPTION = re.compile(r"  (?:-(\w),|   ) --([\w-]+)(?: (\S+))?\s+(.*)\n")


@dataclass
class Option:
    letter: str  # or empty
    name: str
    argument: str  # empty for a flag
    help: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def choices(self) -> list[str]:
        if self.argument == "FORMAT":
            return re.split(r", | or ", self.help)
        return self.argument.split("|") if "|" in self.argument else []

    @property
    def kind(self) -> str:
        """What a shell can offer for the argument: file, directory, pid, or nothing."""
        return {"FILE": "file", "ELF": "file", "DIR": "directory", "PID": "pid"}.get(
            self.argument, "")


@dataclass
class Command:
    name: str
    usage: str
    summary: str
    options: list[Option]
    details: str

    @property
    def runs_program(self) -> bool:
        return "COMMAND" in self.usage


def _ask(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def read_version(symtool: str) -> str:
    return _ask(symtool, "--version").split()[-1]


def read_commands(symtool: str) -> list[Command]:
    commands = []
    for name in re.findall(r"(?m)^  ([\w-]+)  ", _ask(symtool, "--help")):
        usage, summary, table, *details = (_ask(symtool, name, "--help") + "\n").split("\n\n")
        rows = table.removeprefix("Options:\n") + "\n"
        if rest := OPTION.sub("", rows):
            raise ValueError(f"the help of {name} has a line that is no option: {rest}")
        commands.append(Command(name, usage.removeprefix(f"Usage: symtool {name} "), summary,
                                [Option(*row) for row in OPTION.findall(rows)],
                                "\n\n".join(details).strip("\n")))
    return commands
