import pytest

from cli_support import assert_fails
from harness import SYMTOOL, run, symtool


@pytest.mark.parametrize("arguments, words", [
    (["frobnicate"], "unknown command 'frobnicate'"),
    (["resolve", "--frobnicate"], "unknown option '--frobnicate'"),
    (["resolve", "--no-dem"], "did you mean --no-demangle"),
    (["resolve", "a.log", "--sys", "--sysroot"], "unknown option '--sys'"),
    (["resolve", "--sys=a-long-folder"], "did you mean --sysroot"),
    (["dump", "-p", "4194305", "--pid=4194306"], "only once"),
    (["resolve", "-Z"], "unknown option '-Z'"),
    (["resolve", "-e"], "--exe takes ELF"),
    (["resolve", "--no-demangle=1"], "takes no value"),
    (["resolve", "-p", "12x"], "not '12x'"),
    (["resolve", "-p", "4294967297"], "whole number"),
    (["resolve", "-f", "xml"], "json, folded"),
    (["resolve", "-o", "out.xml"], "give -f"),
    (["record", "-d", "nan", "--", "true"], "seconds"),
    (["record", "-d", "5min", "--", "true"], "such as 5m"),
    (["record", "--sampler", "bp", "--", "true"], "not 'bp'"),
])
def test_wrong_usage_has_status_two(arguments, words):
    assert_fails(symtool(*arguments, check=False), words, status=2)


@pytest.mark.parametrize("words", ["resolve", "resolve -e", "resolve --maps", "dump --core",
                                   "report", "report - --spans", "diff -"])
def test_an_input_is_never_the_output(tmp_path, words):
    given, link = tmp_path / "given", tmp_path / "link"
    given.write_text("0x1000\n")
    link.symlink_to(given)
    assert_fails(symtool(*words.split(), given, "-f", "json", "-o", link, check=False),
                 "both an input and the output", status=2)
    assert given.read_text() == "0x1000\n"


def test_a_duration_may_have_a_unit():
    """sleep outlasts the test's patience, unless -d ends it."""
    done = symtool("record", "--sampler", "ptrace", "-d", "0.002m", "-f", "json", "--", "sleep",
                   "1d", check=False)
    assert "no samples" in done.stderr or done.returncode == 0


def test_start_up_loads_no_network_library():
    loaded = run(SYMTOOL, "resolve", "-e", SYMTOOL, input="0", env={"LD_DEBUG": "files"}).stderr
    assert "libsym.so" in loaded and "libcurl" not in loaded
