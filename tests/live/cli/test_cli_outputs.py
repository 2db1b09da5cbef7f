"""Hostile names in every format, and what becomes of output files when things go wrong."""
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cli_support import address_of, assert_fails, build
from harness import (DEBIAN_PYTHON, PATIENCE, SYMTOOL, Target, functions, parse_stacks, record, run,
                     stacks, symtool, total, wait_until)

FUNCTION = b"</script><img onerror=x>; \"a\" 'b' &\n\x1b[2J\xff\xc2\x9b 1"
THREAD = "a;</script>\n\033日".encode()  # the kernel keeps 15 bytes, which cuts the last character
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    path = build(tmp_path_factory.mktemp("outputs") / "app")
    run("objcopy", "--redefine-sym", "innocent=" + os.fsdecode(FUNCTION), path)
    return path


@pytest.fixture
def spinner(app):
    with Target(app, os.fsdecode(THREAD)) as target:
        yield target


def recording(target, *arguments):
    return ["record", "-p", target.pid, "--sampler", "ptrace", "-F", 200, *arguments]


def test_hostile_names_are_text_with_as_many_frames_in_every_format(spinner):
    def dump(output):
        """Decoding is strict, so this also checks for valid UTF-8."""
        text = symtool("dump", "-p", spinner.pid, "-f", output).stdout
        assert not re.search("[\0-\t\x0b-\x1f\x7f-\x9f]", text)
        return text

    # The spinner is in its loop from the first time that it is seen there.
    name = FUNCTION.decode(errors="replace")
    wait_until(lambda: functions(*parse_stacks(dump("json")))[0] == name, "the loop")
    [stack] = parse_stacks(dump("json"))
    assert stack["thread"] == stack["process"] == THREAD[:15].decode(errors="replace")
    depth = len(stack["frames"])
    shown = "</script><img onerror=x>; \"a\" 'b' &\\x0a\\x1b[2J\ufffd\\x9b 1"

    [line] = dump("folded").splitlines()
    path, count = line.rsplit(" ", 1)
    assert (len(path.split(";")), count) == (depth + 1, "1")
    assert path.endswith(";" + shown.replace(";", ":"))

    frames = [line for line in dump("text").splitlines() if line.startswith("    ")]
    assert len(frames) == depth and frames[0].startswith("    " + shown)

    picture = ElementTree.fromstring(dump("svg"))
    assert {node.tag.removeprefix(SVG) for node in picture.iter()} == {
        "svg", "style", "defs", "pattern", "rect", "text", "g", "title"}
    titles = [title.text.split("\n")[0] for title in picture.iter(SVG + "title")]
    assert len(titles) == depth + 2 and titles[-1] == shown


def test_a_recording_ends_with_a_summary_that_matches_it(spinner):
    done = symtool(*recording(spinner, "-d", 1, "-f", "json"))
    found = parse_stacks(done.stdout)
    shares = ".*% lost, .*% incomplete, .*% unnamed"
    assert re.search(rf"{total(found)} samples?: {shares}", done.stderr)
    times = [stack["time_ns"] for stack in found]
    assert times == sorted(set(times))


def test_a_thread_has_its_runtimes_name():
    name = "a worker whose name is too long for the kernel"
    script = f"""if True:
        import threading
        def spin():
            print("READY", flush=True)
            while True: pass
        threading.Thread(target=spin, name="{name}").start()"""
    with Target(DEBIAN_PYTHON, "-c", script) as target:
        found = record(target.pid, 20, sampler="ptrace", hz=100,
                       keep=lambda stack: stack["tid"] != target.pid)
    assert {stack["thread"] for stack in found} == {name}


def test_an_unwritable_output_is_refused_before_the_command_starts(tmp_path):
    done = symtool("record", "-o", tmp_path / "none" / "out.svg", "--", "touch", tmp_path / "ran",
                   check=False)
    assert_fails(done, "cannot write", "out.svg", "No such file", "give -o")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["out.jsonl", "out.svg", "out.txt"])
def test_a_file_is_replaced_only_by_a_run_that_succeeds(app, tmp_path, name):
    kept = tmp_path / "kept"
    kept.write_text("precious")
    kept.chmod(0o640)
    (tmp_path / name).symlink_to(kept)
    for path in name, "new" + name:
        done = symtool("resolve", "-e", app, "-o", tmp_path / path, input="nothing\n", check=False)
        assert done.returncode == 1
    assert kept.read_text() == "precious" and sorted(os.listdir(tmp_path)) == ["kept", name]

    symtool("resolve", "-e", app, "-o", tmp_path / name, input=address_of(app, "main"))
    assert "main" in kept.read_text() and kept.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(tmp_path)) == ["kept", name]


def test_a_recording_with_no_samples_fails_and_keeps_the_old_file(app, tmp_path):
    (tmp_path / "out.folded").write_text("precious")
    with Target(app) as idle:
        wait_until(lambda: ") S " in Path(f"/proc/{idle.pid}/stat").read_text(), "it to sleep")
        done = symtool(*recording(idle, "-d", 0.2, "-o", tmp_path / "out.folded"), check=False)
    assert done.returncode == 1 and "no samples" in done.stderr
    assert (tmp_path / "out.folded").read_text() == "precious"


def test_dev_stdout_appends_to_what_standard_output_is(app, tmp_path):
    (tmp_path / "log").write_text("before\n")
    with open(tmp_path / "log", "a") as log:
        subprocess.run([SYMTOOL, "resolve", "-e", app, "-o", "/dev/stdout"], stdout=log, text=True,
                       input=address_of(app, "main"), check=True)
    assert re.match("before\n0x.* main", (tmp_path / "log").read_text())


def kept_in(message):
    return Path(re.search(r"the profile is kept in ([^,\n]+)", message)[1])


def test_a_full_disk_at_the_end_loses_nothing(spinner, tmp_path):
    done = symtool(*recording(spinner, "-d", 1, "-f", "folded", "-o", "/dev/full"), check=False,
                   env={"TMPDIR": str(tmp_path)})
    assert done.returncode == 1 and "No space left" in done.stderr
    assert kept_in(done.stderr).parent == tmp_path and ";main;" in kept_in(done.stderr).read_text()


def test_a_file_that_fills_up_ends_the_recording_at_a_whole_line(spinner, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150000, 150000))

    done = symtool(*recording(spinner, "-o", tmp_path / "out.jsonl"), check=False, preexec_fn=limit,
                   env={"TMPDIR": str(tmp_path)})
    assert done.returncode == 1 and "File too large" in done.stderr
    first = parse_stacks((tmp_path / "out.jsonl").read_text())
    assert total(parse_stacks(kept_in(done.stderr).read_text())) > len(first) > 0


def test_samples_reach_the_file_while_recording_and_survive_its_removal(spinner, tmp_path):
    output = tmp_path / "folder" / "out.jsonl"
    output.parent.mkdir()
    with Target(SYMTOOL, *recording(spinner, "-o", output), ready=None, stderr=subprocess.PIPE,
                env={"TMPDIR": str(tmp_path)}) as recorder:
        seen = wait_until(lambda: output.exists() and output.read_bytes().count(b"\n"), "a sample")
        shutil.rmtree(output.parent)
        recorder.process.send_signal(signal.SIGINT)
        assert recorder.process.wait(PATIENCE) == 1
        with recorder.process.stderr as messages:
            assert total(parse_stacks(kept_in(messages.read()).read_text())) >= seen


def test_a_missing_name_stays_a_frame(app, tmp_path):
    run("strip", app, "-o", tmp_path / "bare")
    options = ["resolve", "-e", tmp_path / "bare"]
    address = address_of(app, "main")
    assert stacks(*options, input=address)[0]["frames"][0]["address"] == address
    assert symtool(*options, "-f", "folded", input=address).stdout == (
        f"[unknown];[bare+{address}] 1\n")
