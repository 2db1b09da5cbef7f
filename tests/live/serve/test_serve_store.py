"""Recording without an end: rotation, the limits, crashes and a full disk."""
import os
import re
import stat
import time
from pathlib import Path

import pytest

import harness
import machines
from harness import total, wait_until
from serve_support import (HOUR, MINUTE, finished_files, idle_server, leaves, now_ms, spinner,
                           steady, store)
from servers import Server

WORK = """import sys, time
while time.process_time() < 2 or time.monotonic() < float(sys.argv[1]): sum(range(10000))
print("used", time.process_time())"""


def test_rotation_loses_no_samples(tmp_path):
    harness.need_root()
    with Server(tmp_path, "--interval", 1, "-F", 499, "--no-debug-info", "--",
                harness.DEBIAN_PYTHON, "-c", WORK, time.monotonic() + 4) as server:
        assert server.process.wait(harness.PATIENCE) == 0, server.messages
        used = float(re.search(r"used (\S+)", server.messages)[1])
    files = finished_files(tmp_path)
    assert len(files) >= 2 and sorted(tmp_path.iterdir()) == [*files, tmp_path / "token"]
    done = harness.symtool("report", "-f", "json", *files)
    found = harness.parse_stacks(done.stdout)
    assert "warning" not in done.stderr
    # To lose one batch at each rotation would be to lose a quarter.
    assert machines.seconds(found) == pytest.approx(used, rel=0.08)
    assert len({stack["time_ns"] for stack in found}) == len(found)
    assert sum(int(re.search(r"(\d+)samples", file.name)[1]) for file in files) == len(found)


def test_its_files_are_private_and_its_directory_is_its_own(tmp_path):
    folder = tmp_path / "new" / "store"
    with spinner() as target, Server(folder, "-p", target.pid, "--interval", 1,
                                     prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"]) as server:
        wait_until(lambda: finished_files(folder), "a finished file")
        second = harness.symtool("serve", "-p", target.pid, "--dir", folder, "--listen",
                                 "127.0.0.1:0", check=False)
        assert second.returncode == 1 and "another symtool serve is using" in second.stderr
        server.stop()
        assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        folder.chmod(0o777)
        shared = harness.symtool("serve", "-p", target.pid, "--dir", folder, "--listen",
                                 "127.0.0.1:0", check=False)
        assert shared.returncode == 1 and "another user may write" in shared.stderr


def test_old_files_go_and_strangers_stay(tmp_path):
    old, young = (store(tmp_path, now_ms() - age, steady("f", 5)) for age in (3 * HOUR, HOUR))
    strangers = [tmp_path / "mine.symrec", tmp_path / f"{old.name}.copy"]
    for stranger in strangers:
        stranger.write_bytes(old.read_bytes())
    with idle_server(tmp_path, "--max-age", "2h") as server:
        assert set(tmp_path.iterdir()) == {young, *strangers, tmp_path / "token"}
        assert total(server.stacks()) == 5


def test_files_expire_while_it_runs(tmp_path):
    with spinner() as target, Server(tmp_path, "-p", target.pid, "--interval", 1,
                                     "--max-age", 2):
        first = wait_until(lambda: finished_files(tmp_path), "a finished file")[0]
        wait_until(lambda: not first.exists(), "it to expire")


def test_the_oldest_files_make_room(tmp_path):
    files = [store(tmp_path, now_ms() - HOUR + i * MINUTE, steady("f", 5)) for i in range(20)]
    with spinner() as target, Server(tmp_path, "-p", target.pid, "--interval", 1,
                                     "--max-size", "64K") as server:
        wait_until(lambda: not files[5].exists(), "new files to push out old ones")
        server.stop()
    kept = [file.exists() for file in files]
    assert kept == sorted(kept)
    assert 32 << 10 < sum(-(-path.stat().st_size // 4096) * 4096
                          for path in tmp_path.glob("*.symrec")) <= 64 << 10


def test_it_carries_on_after_a_crash(tmp_path):
    with spinner() as target:
        with Server(tmp_path, "-p", target.pid, "--interval", "1h") as server:
            before = server.await_samples(30)
            port = server.port
        with open(tmp_path / "current.symrec", "ab") as current:
            current.write(b"\xf5SRC\0\0")  # as if it died within a write
        restart_ms = now_ms()
        with Server(tmp_path, "-p", target.pid, "--listen", f"127.0.0.1:{port}") as server:
            assert "did not stop cleanly" in server.messages
            assert server.stacks(to=restart_ms)[:len(before)] == before
            server.await_samples(10, from_=restart_ms)
            assert "warning" not in server.messages


@pytest.mark.parametrize("remains", [b"", b"\x89SYMREC\n\1\0\0\0", bytes(5000)])
def test_a_crash_may_leave_nothing_of_use(tmp_path, remains):
    """As a power cut does, to the current file and to finished ones."""
    store(tmp_path, now_ms() - HOUR, steady("lost", 5)).write_bytes(remains)
    store(tmp_path, now_ms() - HOUR + MINUTE, steady("kept", 5))
    (tmp_path / "current.symrec").write_bytes(remains)
    with idle_server(tmp_path) as server:
        assert leaves(server.stacks()) == {"kept": 5}
        assert not (tmp_path / "current.symrec").exists()


def test_a_reboot_starts_the_clock_again(tmp_path):
    start = now_ms() - HOUR
    store(tmp_path, start, steady("before", 6), uptime_ms=5000)
    store(tmp_path, start + 5 * MINUTE, steady("after", 6), uptime_ms=5000)
    with idle_server(tmp_path) as server:
        assert leaves(server.stacks(from_=start, to=start + MINUTE)) == {"before": 6}
        assert leaves(server.stacks(from_=start + 2 * MINUTE)) == {"after": 6}
        times = [stack["time_ns"] for stack in server.stacks()]
        assert times == sorted(times) and times[6] - times[0] == 300 * 10**9


def test_it_outlasts_a_full_disk(tmp_path):
    harness.need_root()
    small = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=256k,mode=700 none "$0" && '
             'exec "$@"', tmp_path]
    with spinner() as target, Server(tmp_path, "-p", target.pid, "--interval", 1,
                                     prefix=small) as server:
        before = server.await_samples(10)
        filler = Path(f"/proc/{server.pid}/root{tmp_path}/filler")
        with pytest.raises(OSError):
            filler.write_bytes(bytes(1 << 20))
        assert "No space" in wait_until(lambda: server.status()["error"], "the disk to be full")
        assert server.stacks()[:len(before)] == before

        def ticks():
            return sum(map(int, Path(f"/proc/{target.pid}/stat").read_text().split()[13:15]))

        full_at = ticks()
        wait_until(lambda: ticks() > full_at + 100, "samples that have no room")
        filler.unlink()
        server.await_samples(10, from_=now_ms())
        wait_until(lambda: not server.status()["error"], "the error to go")
        server.post("api/v1/stop")
        lost = server.get("api/v1/profile", from_=0).json()["quality"][0]
        assert lost["name"] == "lost" and lost["samples"] > 0


@pytest.mark.parametrize("sampler", ["bpf", "perf", "ptrace"])
def test_start_and_stop(tmp_path, sampler):
    if sampler != "ptrace":
        harness.need_root()

    def let_it_run():
        schedstat = Path(f"/proc/{target.pid}/schedstat")
        until = int(schedstat.read_text().split()[0]) + 3 * 10**8
        wait_until(lambda: int(schedstat.read_text().split()[0]) > until, "the target to run")

    with spinner() as target, Server(tmp_path, "-p", target.pid, "--paused", "--sampler",
                                     sampler) as server:
        let_it_run()
        assert not server.status()["recording"] and os.listdir(tmp_path) == ["token"]
        started_ms = now_ms()
        assert server.post("api/v1/start").json()["recording"]
        server.await_samples(10)
        assert not server.post("api/v1/stop").json()["recording"]
        found = server.stacks()
        assert "current.symrec" not in os.listdir(tmp_path)
        let_it_run()
        assert not server.post("api/v1/stop").json()["recording"]
        assert server.stacks() == found and not server.stacks(to=started_ms)
        server.post("api/v1/start")
        server.await_samples(total(found) + 10)


def test_a_wait_does_not_count_during_a_stop(tmp_path):
    harness.need_root()
    with harness.Target("sh", "-c", "echo READY; read line") as target, \
            Server(tmp_path, "-p", target.pid, "--mode", "wall", "--interval", 1) as server:
        server.await_samples(1)
        stopped_ms = server.post("api/v1/stop").json()["now_ms"]
        time.sleep(1)
        resumed_ms = now_ms()
        server.post("api/v1/start")
        assert {wait["state"] for wait in server.await_samples(1, from_=resumed_ms)} == {"file"}
        assert not server.stacks(from_=stopped_ms, to=resumed_ms)


def test_a_span_may_outlast_a_file(tmp_path):
    folder, fifo = tmp_path / "store", tmp_path / "control"
    with spinner() as target, Server(folder, "-p", target.pid, "--interval", 1, "--control",
                                     fifo) as server:
        before = server.await_samples(5)
        fifo.write_text("begin request trace=ab12\n")
        files = len(finished_files(folder))
        wait_until(lambda: len(finished_files(folder)) > files + 1, "two more files")
        fifo.write_text("end request\n")
        inside = server.await_samples(5, trace="ab12")
        assert inside[0]["time_ns"] > before[-1]["time_ns"]


@pytest.mark.full
def test_memory_and_descriptors_level_off(tmp_path):
    """Over rotations, queries and processes that come and go."""
    brief = machines.workload("brief")

    def work(seconds):
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            harness.run(*group.command(brief, 100, brief))
            assert server.get("api/v1/profile").status in (200, 404)
        server.post("api/v1/stop")
        assert server.status()["bytes"] <= 256 << 10
        used = machines.memory_mb(server.pid, "RssAnon"), len(os.listdir(f"/proc/{server.pid}/fd"))
        server.post("api/v1/start")
        return used

    with machines.cgroup() as group, Server(tmp_path, "--cgroup", group.folder, "--interval", 1,
                                            "-F", 999, "--max-size", "256K") as server:
        (early_mb, early_descriptors), (late_mb, late_descriptors) = work(12), work(24)
        assert late_mb < early_mb + 3 and late_descriptors <= early_descriptors + 5


def test_stored_history_is_served_without_a_target_and_none_is_removed(tmp_path):
    old = store(tmp_path / "copy", now_ms() - 30 * 24 * HOUR, steady("ancient", 60))
    with Server(tmp_path / "copy") as server:
        status = server.status()
        assert (status["target_state"], status["recording"]) == ("none", False)
        assert leaves(server.stacks()) == {"ancient": 60}
        assert server.post("api/v1/start").status == 409
        assert server.post("api/v1/stop").status == 200
        server.stop()
    assert finished_files(tmp_path / "copy") == [old]
    for arguments in [[tmp_path / "typo"], [tmp_path / "copy", "--mode", "wall"]]:
        done = harness.symtool("serve", "--dir", *arguments, check=False)
        assert done.returncode == 2 and "give one of -p PID" in done.stderr
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize("options", [[], ["--paused"], ["--paused", "--sampler", "ptrace"]])
def test_the_server_outlives_its_target_only_for_an_open_page(tmp_path, options):
    with spinner() as target, Server(tmp_path / "a", "-p", target.pid, *options) as watched, \
            Server(tmp_path / "b", "-p", target.pid, "--paused") as unwatched:
        assert watched.get("api/v1/status", watching=1).json()["target_state"] == "alive"
        assert unwatched.status()["exited_ms"] == 0
        began = now_ms()
        target.stop()
        assert unwatched.process.wait(harness.PATIENCE) == 0
        wait_until(lambda: watched.status()["target_state"] == "exited", "the exit to show")
        assert began <= watched.status()["exited_ms"] <= now_ms()
        assert "has exited" in watched.post("api/v1/start").json()["error"]
        watched.stop()


def test_the_current_file_counts_as_recorded_while_the_target_is_idle(tmp_path):
    start = now_ms() - HOUR
    store(tmp_path, start, steady("busy", 600))
    with harness.Target("sleep", 1000, ready=None) as target, \
            Server(tmp_path, "-p", target.pid, "--interval", "1h") as server:
        began = wait_until(lambda: server.status()["files"] == 2 and now_ms(), "a current file")
        wait_until(lambda: server.status()["last_ms"] > began + 1000, "a second to be recorded")
        page = server.get("api/v1/diff", before_from=start, before_to=start + MINUTE,
                          from_=began + 500, to=began + 1000).json()
    assert page["recorded"] == {"before": 60 * 10**9, "after": 500 * 10**6}


def test_each_file_says_for_how_long_it_was_recorded(tmp_path):
    with spinner() as target, Server(tmp_path, "-p", target.pid, "--interval", 1) as server:
        wait_until(lambda: len(finished_files(tmp_path)) >= 3, "three files")
        server.await_samples(1, from_=now_ms())
        server.stop()
    for path in [path for path in finished_files(tmp_path) if "_0samples" not in path.name][-2:]:
        row = harness.parse_stacks(harness.symtool("diff", path, path, "-f", "json").stdout)[0]
        named_ms = int(re.search(r"_(\d+)ms", path.name)[1])
        assert 1000 * row["seconds_after"] / row["cores_after"] <= named_ms + 1
