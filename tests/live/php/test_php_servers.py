"""PHP under PHP-FPM and Apache, where each request frees its functions."""
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import phps
from harness import Target, functions, gaps, need, record, share
from held_samples import HeldSample, await_read

PAGES = ["/apple.php?token=secret", "/melon.php?token=secret"]
WIKI = Path("/usr/share/dokuwiki")


@pytest.fixture
def folder():
    """Has a path that is short enough for a socket, and a site that Apache's user can read."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        shutil.copytree(phps.SOURCES / "site", Path(name) / "site")
        yield Path(name)


def load(address, root, *pages):
    return Target(sys.executable, phps.SOURCES / "load.py", address, root, *pages)


def check_pages(found, label):
    """Each stack has the names, the file and the label of one page alone."""
    seen = set()
    for stack in found:
        frames = [frame for frame in stack["frames"] if frame.get("language") == "php"]
        assert "secret" not in str(stack)
        if not frames:
            continue
        page, = {Path(frame["file"]).stem for frame in frames}
        expected = [f"{page.title()}::{page}_inner", f"{page}_outer", "{main}"]
        assert functions(stack, "php") == expected[-len(frames):]
        assert stack["thread"] == f"{label}/{page}.php"
        seen.add(page)
    assert seen == {"apple", "melon"}
    assert not any(stack["thread"].endswith(".php") for stack in found
                   if {"fcgi_accept_request", "ap_read_request"} & set(functions(stack)))
    assert share(found, lambda stack: not gaps(stack)) >= 0.98


@pytest.mark.parametrize("tier, sampler", [("plain", "bpf"), ("plain", "ptrace"),
                                           ("tracing", "bpf")])
def test_a_request_never_has_the_names_of_the_last(tier, sampler, folder):
    with phps.fpm(folder, tier) as (worker, address), load(address, folder / "site", *PAGES):
        found = record(worker, 800 if sampler == "bpf" else 100, sampler=sampler,
                       hz=2999 if sampler == "bpf" else 499)
    check_pages(found, folder / "site")


def test_names_that_are_read_in_the_next_request_are_absent(folder):
    for page in (folder / "site").glob("*.php"):
        os.mkfifo(f"{page}.fifo")
        wait = "(int) fgets(fopen(__FILE__ . '.fifo', 'r'));"
        page.write_text(page.read_text().replace("$sum;", wait))
    with phps.fpm(folder, "plain") as (worker, address), Target(
            sys.executable, phps.SOURCES / "load.py", address, folder / "site", *PAGES, ready=None):
        for page in "apple", "melon":  # from here on they take turns in the same memory
            (folder / f"site/{page}.php.fifo").write_text("1\n")
        with open(folder / "site/apple.php.fifo", "w", buffering=1) as apple:
            await_read(worker)
            with HeldSample("php", worker) as sample:
                assert "php|Apple::apple_inner|6" in sample.truth
                assert sample.count_lost() == 0
                apple.write("1\n")
                with open(folder / "site/melon.php.fifo", "w"):
                    assert sample.count_lost() == 3


def test_the_path_is_the_label_on_request(folder):
    with phps.fpm(folder, "plain") as (worker, address), load(address, folder / "site", *PAGES):
        check_pages(record(worker, 200, "--set", "php.label=path"), "")


def test_apache(folder):
    with phps.apache(folder, folder / "site") as (pid, port), load(port, folder / "site", *PAGES):
        check_pages(record(pid, 200), folder / "site")
        check_pages(record(pid, 200, "--set", "php.label=path"), "")


@pytest.mark.full
@pytest.mark.parametrize("tier", ["plain", "opcache", "tracing"])
def test_dokuwiki(tier, folder):
    need(WIKI.exists(), "needs dokuwiki")
    root = folder / "wiki"
    shutil.copytree(WIKI, root, ignore_dangling_symlinks=True)
    shutil.copytree("/etc/dokuwiki", root / "conf", dirs_exist_ok=True)
    shutil.copytree("/var/lib/dokuwiki/data", root / "data", dirs_exist_ok=True)
    (root / "inc/preload.php").write_text(f"<?php define('DOKU_CONF', '{root}/conf/');")
    (root / "conf/local.php").write_text(f"<?php $conf['savedir'] = '{root}/data';")
    settings = [f"extension={phps.EXTENSIONS}/{name}.so" for name in ("ctype", "xml")]
    pages = ["/doku.php?id=wiki:syntax&purge=true", "/doku.php?id=wiki:welcome"]
    with phps.fpm(folder, tier, *settings) as (worker, address), load(address, root, *pages):
        found = record(worker, 3000)
    assert share(found, lambda stack: not gaps(stack) and all(functions(stack, "php"))) >= 0.98
    assert share(found, lambda stack: "dokuwiki\\ActionRouter::getAction" in functions(stack)
                 or "tpl_content" in functions(stack)) > 0.1
