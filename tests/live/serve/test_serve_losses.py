"""What a server answers from damaged files, and how it records on a full disk."""
import contextlib
import gzip
import os
import socket
import stat
from pathlib import Path

import pytest

import harness
from harness import total, wait_until
from serve_support import (HOUR, MINUTE, finished_files, idle_server, leaves, now_ms, spinner,
                           steady, store)
from servers import Server

PROFILE = "api/v1/profile"
START = now_ms() - HOUR
NOBODY = 65534


def lost(server, path=PROFILE, **parameters):
    return int(server.get(path, **{"from_": 0, **parameters}).headers["Symtool-Lost"])


def chunk_offsets(content):
    return [at for at in range(len(content)) if content.startswith(b"\xf5SRC", at)]


@pytest.mark.parametrize("damage", [lambda content: content[:-9], lambda content: b"",
                                    lambda content: content[:-9] + bytes(9)],
                         ids=["cut short", "empty", "overwritten"])
def test_every_format_counts_the_samples_of_a_damaged_file(tmp_path, damage):
    folder = tmp_path / "store"
    store(folder, START, steady("kept", 60))
    damaged = store(folder, START + MINUTE, steady("gone", 40))
    damaged.write_bytes(damage(damaged.read_bytes()))
    with idle_server(folder) as server:
        quality = server.get(PROFILE, from_=0).json()["quality"][0]
        assert (quality["name"], quality["samples"]) == ("lost", 40)
        for name in "page", "json", "folded", "symrec", "pprof", "html", "svg", "speedscope":
            assert lost(server, format=name) == 40, name
        said = b"40 samples lost, 40 in damaged files"
        assert said in server.get(PROFILE, from_=0, format="svg").body
        assert said in gzip.decompress(server.get(PROFILE, from_=0, format="pprof").body)
        (tmp_path / "all.symrec").write_bytes(server.get(PROFILE, from_=0, format="symrec").body)
        assert "40 samples were lost" in harness.symtool("report", tmp_path / "all.symrec").stderr
        assert lost(server, "api/v1/diff", before_from=START, before_to=START + MINUTE) == 40
        assert lost(server, to=START + MINUTE) == 0
        half = server.get(PROFILE, from_=START + MINUTE, to=START + MINUTE + MINUTE // 2)
        assert half.status == 404 and "20 in damaged files" in half.json()["error"]


def test_damage_within_the_current_file_counts_before_and_after_a_crash(tmp_path):
    current = tmp_path / "current.symrec"
    with spinner() as target, Server(tmp_path, "-p", target.pid, "--interval", "1h") as server:
        wait_until(lambda: current.exists() and len(chunk_offsets(current.read_bytes())) > 3,
                   "four chunks")
        content = current.read_bytes()
        second = chunk_offsets(content)[1]
        held = int.from_bytes(content[second + 32:second + 40], "little")
        with open(current, "r+b") as file:
            file.seek(second + 80)
            file.write(b"damage")
        before = lost(server)
        assert before >= held > 0
    with idle_server(tmp_path) as server:
        assert lost(server) >= before


def small_disk(folder, source, options="size=256k"):
    """A prefix under which `folder` is a file system of its own, with a copy of `source`."""
    harness.need_root()
    folder.mkdir()
    return ["unshare", "-m", "sh", "-c", f'mount -t tmpfs -o {options},mode=700 none "$0" && '
            'cp -r "$1"/. "$0" && shift && exec "$@"', folder, source]


def history(folder, count):
    return [store(folder, START + i * MINUTE // 2, steady(f"f{i}", 5), MINUTE // 2).name
            for i in range(count)]


def fill(path):
    with open(path, "ab", buffering=0) as filler, contextlib.suppress(OSError):
        while True:
            filler.write(bytes(4096))


@pytest.mark.parametrize("options", ["size=160k", "size=1m,nr_inodes=42"])
def test_a_store_that_fills_its_disk_drops_the_oldest_and_records_on(tmp_path, options):
    old, folder = history(tmp_path / "old", 40), tmp_path / "store"
    prefix = small_disk(folder, tmp_path / "old", options)
    with spinner() as target, Server(folder, "-p", target.pid, "--interval", 1,
                                     prefix=prefix) as server:
        inside = Path(f"/proc/{server.pid}/root{folder}")
        wait_until(lambda: len([file for file in finished_files(inside) if file.name not in old])
                   >= 3, "three new files")
        server.post("api/v1/stop")
        kept = [(inside / name).exists() for name in old]
        assert kept == sorted(kept) and 28 <= sum(kept) < 40
        assert lost(server) == 0 and not server.status()["error"]
        assert server.messages.count("the oldest files go before --max-size") == 1


def test_another_program_that_fills_the_disk_does_not_empty_the_store(tmp_path):
    old, folder = history(tmp_path / "old", 40), tmp_path / "store"
    with spinner() as target, Server(folder, "-p", target.pid, "--interval", 1,
                                     prefix=small_disk(folder, tmp_path / "old")) as server:
        inside = Path(f"/proc/{server.pid}/root{folder}")
        fill(inside / "filler")
        server.await_samples(10, from_=now_ms() + 1000, to=now_ms() + HOUR)

        def is_starved():
            fill(inside / "filler")
            return "No space" in server.status()["error"] and server.status()["bytes"] <= 132 << 10

        wait_until(is_starved, "the store to give up no more")
        failed_ms = now_ms()
        wait_until(lambda: is_starved() and now_ms() > failed_ms + 2500, "another try")
        assert sum((inside / name).exists() for name in old) >= 20
        (inside / "filler").unlink()
        server.await_samples(10, from_=now_ms())


def test_under_sudo_the_store_is_the_callers(tmp_path):
    harness.need_root()
    folder, sudo = tmp_path / "store", {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    with spinner() as target, contextlib.closing(socket.socket()) as closed:
        closed.bind(("127.0.0.1", 0))
        push = ["--push", f"http://127.0.0.1:{closed.getsockname()[1]}"]
        with Server(folder, "-p", target.pid, *push, env=sudo) as server:
            count = total(server.await_samples(5))
            server.stop()
    made = [folder, *folder.rglob("*")]
    assert len(made) == 5  # the token, a recording and its mark, in two folders
    for path in made:
        assert (path.stat().st_uid, stat.S_IMODE(path.stat().st_mode)) == (
            NOBODY, 0o700 if path.is_dir() else 0o600)
    with idle_server(folder, env=sudo) as again:
        assert again.token == server.token and total(again.stacks()) >= count


def test_root_writes_through_no_link_that_the_caller_left(tmp_path):
    harness.need_root()
    folder = tmp_path / "store"
    store(folder, START, steady("kept", 5))
    victim = store(tmp_path / "other", START + MINUTE, steady("secret", 5))
    content = victim.read_bytes()
    os.chown(folder, NOBODY, NOBODY)
    for name in "current.symrec", "token":
        (folder / name).symlink_to(victim)
    with idle_server(folder, env={"SUDO_UID": str(NOBODY)}) as server:
        assert leaves(server.stacks()) == {"kept": 5}
    assert victim.read_bytes() == content and victim.stat().st_uid == 0


@pytest.mark.full
def test_a_thinned_answer_is_marked_as_an_estimate(tmp_path):
    store(tmp_path, START, steady("parse", 300_000))
    with idle_server(tmp_path) as server:
        assert b"[estimated]" in server.get(PROFILE, from_=0, format="speedscope").body
        assert b"[estimated]" not in server.get(PROFILE, from_=0, format="folded").body
