"""Code that was freed, moved and replaced before its samples were read."""
import itertools
import re
import signal

import harness
import rubies
from held_samples import HeldSample, await_read
from record.record_support import Recorder
from rubies import launch
from ruby_support import builds

ROUNDS = 40


def places_of(number):
    """The frames of a round of reuse.rb that may be outside `burn`, by their files."""
    file, first = f"file{number}.rb", 1 + number % 7
    return {file: {(f"Class{number}.method{number}", first + 1),
                   (f"Class{number}#method{number}", first + 3),
                   (f"block in Class{number}#method{number}", first + 3)},
            "lined.rb": {(f"block in Class{number}#method{number}", 2 + number % 5)}}


@builds("debian")
def test_a_reader_that_was_held_back_names_each_round_rightly(build, tmp_path):
    harness.need_root()
    with launch(f"{build} --disable-gems", "reuse.rb") as target, \
            Recorder(tmp_path, "bpf", "-p", target.pid, hz=499) as recorder:
        recorder.suspend()
        target.send(str(ROUNDS))
        target.expect("PLAYED")
        recorder.process.send_signal(signal.SIGCONT)
        assert recorder.finish(signal.SIGINT) == 0
    seen = set()
    for stack in recorder.stacks():
        names = harness.functions(stack, "ruby")
        if harness.gaps(stack) or not {"Object#burn", "Object#play"} <= set(names):
            continue
        frames = rubies.ruby_frames(stack)[names.index("Object#burn"):]
        numbers = set(map(int, re.findall(r"(?:Class|Copy|method|file)(\d+)", str(
            [(frame.get("function"), frame.get("file")) for frame in frames]))))
        assert len(numbers) <= 1, frames
        for number, frame in itertools.product(numbers, frames):
            if allowed := places_of(number).get(frame.get("file")):
                assert (frame["function"], frame["line"]) in allowed
                seen.add((frame["file"] == "lined.rb", number))
            elif frame.get("function", "").endswith("lent"):
                assert frame["function"] == f"Copy{number}#lent"
                seen.add(("copy", number))
    # Each of the three ways burns for two samples' time in each round.
    for way in True, False, "copy":
        assert sum(key[0] == way for key in seen) > ROUNDS / 2


@builds("debian")
def test_names_that_are_read_later_are_right_or_absent(build):
    with launch(f"{build} --disable-gems", "rounds.rb") as target:
        for _ in range(4):  # until the rounds take turns in the same memory
            target.send()
            target.expect("READY")
        await_read(target.pid)
        with HeldSample("ruby", target.pid) as sample:
            assert "ruby|block in Class104#method104|5" in sample.truth
            assert (lost := sample.count_lost()) == 0
            for _ in range(12):
                target.send()
                target.expect("READY")
                lost += sample.count_lost()
    assert lost
