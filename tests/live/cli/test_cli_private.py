"""Files with samples in them are private to their owner, who under sudo is the caller."""
import os
import re
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, SYMTOOL, Background, Target, need_root, symtool, wait_until

CALLER, STRANGER = (1234, 5678), (4321, 8765)
SUDO = {"SUDO_UID": str(CALLER[0]), "SUDO_GID": str(CALLER[1])}


@pytest.fixture(autouse=True)
def without_sudo(monkeypatch):
    for name in SUDO:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def spinner():
    with Target("sh", "-c", "echo READY; while :; do :; done") as target:
        yield target


@pytest.fixture
def dump(spinner):
    return lambda path, **options: symtool("dump", "-p", spinner.pid, "-f", "json", "-o", path,
                                           **options)


def rights(path):
    status = path.stat()
    return stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid)


def existing(path, mode, owner):
    path.write_text("old")
    os.chown(path, *owner)
    path.chmod(mode)
    return path


@pytest.mark.parametrize("umask", [0, 0o022, 0o277])
def test_a_new_file_is_private_whatever_the_umask(dump, tmp_path, umask):
    dump(tmp_path / "a.jsonl", umask=umask)
    symtool("report", tmp_path / "a.jsonl", "-o", tmp_path / "b.html", umask=umask)
    symtool("diff", tmp_path / "a.jsonl", tmp_path / "a.jsonl", "-o", tmp_path / "c.svg",
            umask=umask)
    assert [rights(path)[0] for path in tmp_path.iterdir()] == [0o600] * 3


@pytest.mark.parametrize("environment, owner", [
    (SUDO, CALLER), ({"SUDO_UID": "1234"}, (1234, 0)), ({"SUDO_GID": "5678"}, (0, 0)),
    *(({**SUDO, "SUDO_UID": bad}, (0, 0)) for bad in ("", "-2", "12x", str(2**32 + 1234)))])
def test_under_sudo_the_caller_owns_it(dump, tmp_path, environment, owner):
    need_root()
    dump(tmp_path / "out", env=environment)
    assert rights(tmp_path / "out") == (0o600, owner)


@pytest.mark.parametrize("old, new", [
    ((0o644, (0, 0)), (0o600, CALLER)), ((0o664, CALLER), (0o600, CALLER)),
    ((0o660, STRANGER), (0o600, CALLER)), ((0o640, (1234, 99)), (0o640, (1234, 99))),
    ((0o640, (0, 99)), (0o640, (1234, 99)))])
def test_a_replacement_keeps_only_its_owners_choice_of_a_group(dump, tmp_path, old, new):
    need_root()
    os.link(existing(tmp_path / "file", *old), tmp_path / "other name")
    (tmp_path / "link").symlink_to("file")
    dump(tmp_path / "link", env=SUDO)
    assert rights(tmp_path / "file") == new and (tmp_path / "link").lstat().st_uid == 0
    assert rights(tmp_path / "other name") == old and (tmp_path / "other name").read_text() == "old"


def test_what_symtool_did_not_create_keeps_its_rights(dump, spinner, tmp_path):
    need_root()
    os.mkfifo(tmp_path / "fifo")
    os.mknod(tmp_path / "null", stat.S_IFCHR, os.makedev(1, 3))
    existing(tmp_path / "log", 0o644, STRANGER)
    before = {path: rights(path) for path in tmp_path.iterdir()}
    with Background(["cat", tmp_path / "fifo"], stdout=subprocess.DEVNULL):
        dump(tmp_path / "fifo", env=SUDO)
    dump(tmp_path / "null", env=SUDO, check=False)  # the folder may be mounted nodev
    with open(tmp_path / "log", "a") as log:
        subprocess.run([SYMTOOL, "dump", "-p", str(spinner.pid), "-o", "/dev/stdout"],
                       stdout=log, env=SUDO, check=True)
    assert {path: rights(path) for path in tmp_path.iterdir()} == before


def test_partial_and_rescued_files_are_private_too(spinner, tmp_path):
    need_root()
    output = existing(tmp_path / "out.jsonl", 0o644, (0, 0))
    with Target(SYMTOOL, "record", "-p", spinner.pid, "-o", output, ready=None, umask=0,
                stderr=subprocess.PIPE, env={**SUDO, "TMPDIR": str(tmp_path)}) as recorder:
        partial, = wait_until(
            lambda: [path for path in tmp_path.glob("*.partial") if path.stat().st_size], "samples")
        assert rights(partial) == (0o600, CALLER)
        partial.unlink()
        recorder.process.send_signal(signal.SIGTERM)
        assert recorder.process.wait(PATIENCE) == 1
        with recorder.process.stderr as stream:
            messages = stream.read()
    assert rights(Path(re.search(r"is kept in ([^,\n]+)", messages)[1])) == (0o600, CALLER)
