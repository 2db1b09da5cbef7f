"""The cache of indexes changes no answer, whatever is in its files."""
import os
import random
import shutil

import pytest

from harness import WORKLOADS, need_root, run, symtool, wait_until
from subjects import address_lines, subject


class Cache:
    def __init__(self, home):
        self.folder = home / "symtool"
        self.env = {"XDG_CACHE_HOME": str(home), "SYMTOOL_NO_CACHE": ""}

    def resolve(self, binary, addresses, *options, **env):
        return symtool("resolve", "-v", "-f", "json", "-e", binary, *options, input=addresses,
                       env={**self.env, **env})

    def files(self):
        return set(self.folder.glob("*.index"))

    def fill(self, binary, *options, **env):
        before = self.files()
        self.resolve(binary, "0x1000\n", *options, **env)
        file, = wait_until(lambda: self.files() - before, "the index to be written")
        return file

    def reads(self, file, binary, *options):
        """Whether a run uses the file, which it then touches."""
        os.utime(file, (0, 0))
        self.resolve(binary, "0x1000\n", *options)
        return file.stat().st_mtime > 0


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path)


@pytest.fixture(scope="module")
def libc():
    target = subject("libc")
    addresses = address_lines(target.addresses(5000) + [0, 0x10, 2 ** 63])
    return target.binary, addresses, symtool("resolve", "-f", "json", "-e", target.binary,
                                             input=addresses).stdout


@pytest.mark.parametrize("name", ["libc", "python3.11",
                                  pytest.param("libjvm", marks=pytest.mark.full)])
def test_a_cached_index_gives_the_same_frames(cache, name):
    target = subject(name)
    options = ["--debug-dir", target.debug_dir]
    addresses = address_lines(target.addresses(20000))
    expected = cache.resolve(target.binary, addresses, "--no-cache", *options).stdout
    assert not cache.folder.exists()
    file = cache.fill(target.binary, *options)
    assert file.stat().st_mode & 0o777 == 0o600
    assert cache.reads(file, target.binary, *options)
    done = cache.resolve(target.binary, addresses, *options)
    assert done.stdout == expected and "damaged" not in done.stderr
    assert not cache.reads(file, target.binary, "--no-cache", *options)


def test_the_first_few_addresses_are_found_without_the_tables(cache, libc):
    binary, addresses, expected = libc
    cache.fill(binary)
    pairs = list(zip(addresses.splitlines(True), expected.splitlines(True), strict=True))
    for address, frames in pairs[:40] + pairs[-3:]:
        done = cache.resolve(binary, address)
        assert done.stdout == frames and "damaged" not in done.stderr


def test_damage_is_noticed_and_repaired(cache, libc):
    binary, addresses, expected = libc
    file = cache.fill(binary)
    whole, chance = file.read_bytes(), random.Random(2)
    flipped = [bytearray(whole) for _ in range(4)]
    for copy, (low, high) in zip(flipped, [(0, .02), (.3, .6), (.7, .99), (.9999, 1)]):
        for _ in range(20):
            copy[chance.randrange(int(len(whole) * low), int(len(whole) * high))] ^= 0x10
    for damaged in [b"", whole[:-1], whole[:len(whole) // 2], *flipped]:
        file.unlink()
        file.write_bytes(damaged)
        assert cache.resolve(binary, addresses).stdout == expected
        wait_until(lambda: file.exists() and file.read_bytes() != damaged, "a new index")
    assert "damaged" not in cache.resolve(binary, addresses).stderr


def test_only_the_users_own_files_are_trusted(cache, libc):
    need_root()
    binary = libc[0]
    for spoil in (lambda file: os.chown(file, 65534, 0), lambda file: file.chmod(0o666)):
        file = cache.fill(binary)
        spoil(file)
        with open(file) as spoilt:
            os.utime(file, (0, 0))
            cache.resolve(binary, "0x1000\n")
            assert os.fstat(spoilt.fileno()).st_mtime == 0
            wait_until(lambda: not os.fstat(spoilt.fileno()).st_nlink, "a new index")
        file.unlink()
    file = cache.fill(binary)
    cache.folder.chmod(0o777)
    assert not cache.reads(file, binary)


def test_a_rebuilt_binary_is_indexed_again(cache, tmp_path):
    """Even if it claims the same build ID."""
    source = (WORKLOADS / "processes" / "library.c").read_text()
    padding = "".join(f"struct padding_{i}_{'x' * 200} {{ int a; }};\n" for i in range(6000))
    for name in "alpha", "omega":
        run("gcc", "-g", "-fno-eliminate-unused-debug-types", "-shared", "-fPIC", f"-DNAME={name}",
            "-Wl,--build-id=0x1234", "-o", tmp_path / "a.so", "-xc", "-", input=source + padding)
        address = [line.split()[0] for line in run("nm", tmp_path / "a.so").stdout.splitlines()
                   if line.endswith(name)]
        cache.fill(tmp_path / "a.so")
        assert f'"{name}"' in cache.resolve(tmp_path / "a.so", f"0x{address[0]}\n").stdout


def test_the_least_recently_used_go_first(cache, libc, tmp_path):
    copies = [shutil.copy(libc[0], tmp_path / f"{i}.so") for i in range(3)]
    first, second = (cache.fill(copy) for copy in copies[:2])
    os.utime(second, (0, 0))
    (cache.folder / "notes.txt").write_text("not the cache's")
    os.utime(cache.folder / "notes.txt", (0, 0))
    limit = round(first.stat().st_size * 2.5 / 2 ** 20)
    third = cache.fill(copies[2], SYMTOOL_CACHE_MB=str(limit))
    assert cache.files() == {first, third} and (cache.folder / "notes.txt").exists()
