"""Writes the manual pages and the completion scripts. Usage: generate.py SYMTOOL CLI.MD FOLDER"""
from __future__ import annotations

import sys
from pathlib import Path

import helps
import pages
import shells


def main(symtool: str, cli_markdown: str, folder: str) -> None:
    commands, version = helps.read_commands(symtool), helps.read_version(symtool)
    files = {f"symtool-{command.name}.1": pages.command_page(command, version)
             for command in commands}
    files["symtool.1"] = pages.main_page(commands, version, Path(cli_markdown).read_text("utf-8"))
    files["symtool"] = shells.bash(commands)
    files["_symtool"] = shells.zsh(commands)
    files["symtool.fish"] = shells.fish(commands)
    for name, lines in files.items():
        Path(folder, name).write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
