import re

import pytest

from cli_support import assert_fails
from harness import ROOT, SYMTOOL, run, symtool


@pytest.mark.parametrize("arguments, words", [
    (["frobnicate"], "unknown command 'frobnicate'"),
    (["resolve", "--frobnicate"], "unknown option '--frobnicate'"),
    (["resolve", "-Z"], "unknown option '-Z'"),
    (["resolve", "-e"], "--exe takes ELF"),
    (["resolve", "--no-demangle=1"], "takes no value"),
    (["resolve", "-p", "12x"], "not '12x'"),
    (["resolve", "-p", "4294967297"], "whole number"),
    (["resolve", "-f", "xml"], "json, folded"),
    (["resolve", "-o", "out.xml"], "give -f"),
    (["record", "-d", "nan", "--", "true"], "seconds"),
    (["record", "--sampler", "bp", "--", "true"], "not 'bp'"),
])
def test_wrong_usage_has_status_two(arguments, words):
    assert_fails(symtool(*arguments, check=False), words, status=2)


def test_the_manual_has_every_option_of_every_command():
    manual = (ROOT / "docs" / "cli.md").read_text()
    commands = re.findall(r"(?m)^  (\w+)  ", symtool("--help").stdout)
    assert {"resolve", "record", "dump"} <= set(commands)
    for command in commands:
        assert f"symtool {command}" in manual
        options = re.findall(r"(?m)^  (?:-\w,|   ) (--[\w-]+)", symtool(command, "--help").stdout)
        assert "--help" in options
        assert [option for option in options if not re.search(option + r"[ `]", manual)] == []


def test_start_up_loads_no_network_library():
    loaded = run(SYMTOOL, "resolve", "-e", SYMTOOL, input="0", env={"LD_DEBUG": "files"}).stderr
    assert "libsym.so" in loaded and "libcurl" not in loaded
