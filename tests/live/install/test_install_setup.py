"""`tools/dev setup` on other distributions, which an os-release and stand-ins for their package
managers make up. The stand-ins say that nothing is installed but gcc."""
import os

import pytest

from harness import ROOT, need_root, run

STAND_INS = {
    "dpkg-query": 'case $* in *" gcc") printf installed;; esac',
    "apt-cache": 'case $* in *python3.11*) exit 100;; esac; echo "Package: $2"',
    "apt-get": 'echo "apt-get $*" >&2',
    "rpm": 'case $* in *" gcc") ;; *) exit 1;; esac',
}


@pytest.fixture
def setup(tmp_path):
    need_root()
    for name, script in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def on(release, *lists):
        (tmp_path / "os-release").write_text(release.replace(" ", "\n") + "\n")
        return run("unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /etc/os-release; "$@"',
                   tmp_path / "os-release", ROOT / "tools/dev", "setup", *lists, check=False,
                   env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    return on


def words_after(command, done):
    line, = [line for line in done.stderr.splitlines() if command in line]
    return line.partition(command)[2].split()


@pytest.mark.parametrize("release", ["ID=fedora VERSION_ID=42", "ID=rocky ID_LIKE=fedora"])
def test_fedora_is_told_its_own_names(setup, release):
    done = setup(release, "demo")
    names = words_after("sudo dnf install", done)
    assert {"elfutils-devel", "binutils-devel", "libbpf-devel", "clang", "python3"} <= set(names)
    assert not [name for name in names if name == "gcc" or name.endswith(("-dev", "-dbg"))]
    assert done.returncode == 1 and "apt-get" not in done.stderr


def test_ubuntu_gets_what_it_has_and_hears_of_the_rest(setup):
    done = setup("ID=ubuntu ID_LIKE=debian VERSION_ID=24.04", "test")
    names = words_after("apt-get install", done)
    assert {"libdw-dev", "libbpf-dev", "gdb"} <= set(names)
    assert not {"gcc", "python3.11-dbg"} & set(names)
    assert "python3.11-dbg" in words_after("has no", done) and done.returncode == 0


def test_an_ubuntu_that_is_too_old_is_told_so(setup):
    done = setup("ID=ubuntu ID_LIKE=debian VERSION_ID=22.04")
    assert "meson 0.63" in done.stderr and "24.04" in done.stderr


def test_any_other_is_pointed_to_the_lists(setup):
    done = setup("ID=arch")
    assert "tools/packages" in done.stderr and "apt-get" not in done.stderr
