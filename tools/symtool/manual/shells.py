"""Completion scripts."""
from __future__ import annotations

import re
from shlex import quote

from helps import Command, Option

BASH = """\
_symtool()
{
    local cur prev words cword split index
    _init_completion -s || return
    if ((cword == 1)) || [[ ${words[1]} == help ]]; then
        COMPREPLY=($(compgen -W '@COMMANDS@ --help --version' -- "$cur"))
        return
    fi
    local options runs_program=
    case ${words[1]} in
@OPTIONS@
    *) return ;;
    esac
    if [[ $runs_program ]]; then
        for ((index = 2; index < COMP_CWORD; index++)); do
            if [[ ${COMP_WORDS[index]} == -- ]]; then
                _command_offset $((index + 1))
                return
            fi
        done
    fi
    case ${words[1]}:$prev in
@VALUES@
    *) if [[ $cur == -* || $runs_program ]]; then
           COMPREPLY=($(compgen -W "$options" -- "$cur"))
       else
           _filedir
       fi ;;
    esac
}
complete -F _symtool symtool"""


def bash(commands: list[Command]) -> list[str]:
    def action(option: Option) -> str:
        if option.choices:
            return f"COMPREPLY=($(compgen -W {quote(' '.join(option.choices))} -- \"$cur\"))"
        return {"file": "_filedir", "directory": "_filedir -d", "pid": "_pids"}.get(
            option.kind, ":")

    options = [f"    {command.name}) options='"
               + " ".join(f"--{option.name}" for option in command.options)
               + ("' runs_program=1 ;;" if command.runs_program else "' ;;")
               for command in commands]
    values = ["    " + "|".join(f"{command.name}:{spelling}" for spelling in option.spellings)
              + f") {action(option)} ;;"
              for command in commands for option in command.options if option.argument]
    return [BASH.replace("@COMMANDS@", " ".join(command.name for command in commands))
            .replace("@OPTIONS@", "\n".join(options)).replace("@VALUES@", "\n".join(values))]


def zsh(commands: list[Command]) -> list[str]:
    def escape(text: str) -> str:
        return re.sub(r"([][:\\])", r"\\\1", text)

    def specs(option: Option) -> list[str]:
        action = f"({' '.join(option.choices)})" if option.choices else {
            "file": "_files", "directory": "_files -/", "pid": "_pids"}.get(option.kind, " ")
        value = f":{escape(option.argument)}:{action}" if option.argument else ""
        return [quote(f"*{spelling}{('=' if spelling[1] == '-' else '+') if value else ''}"
                      f"[{escape(option.help)}]{value}") for spelling in option.spellings]

    lines = ["#compdef symtool", "local -a commands=(",
             *(f"    {quote(f'{command.name}:{command.summary}')}" for command in commands), ")",
             "if ((CURRENT == 2)) || [[ $words[2] == help ]]; then",
             "    _describe command commands", "    return", "fi",
             "shift words", "((CURRENT--))", "case $words[1] in"]
    for command in commands:
        operands = "'*::command:_normal'" if command.runs_program else "'*:file:_files'"
        words = [spec for option in command.options for spec in specs(option)]
        lines.append(" \\\n    ".join([f"{command.name}) _arguments -s -S", *words, operands])
                     + " ;;")
    return [*lines, "esac"]


def fish(commands: list[Command]) -> list[str]:
    def value(option: Option) -> str:
        if option.choices:
            return f" -x -a {quote(' '.join(option.choices))}"
        return {"file": " -r -F", "directory": " -x -a '(__fish_complete_directories)'",
                "pid": " -x -a '(__fish_complete_pids)'"}.get(option.kind, " -x")

    lines = []
    for command in commands:
        lines.append(f"complete -c symtool -n __fish_use_subcommand -f -a {command.name} "
                     f"-d {quote(command.summary)}")
        lines += [f"complete -c symtool -n '__fish_seen_subcommand_from {command.name}'"
                  + (f" -s {option.letter}" if option.letter else "") + f" -l {option.name}"
                  + (value(option) if option.argument else "") + f" -d {quote(option.help)}"
                  for option in command.options]
    return lines
