"""Runs serve with the systemd unit's capabilities on Debian's own kernel, whose
kernel.perf_event_paranoid of 3 asks for more than Linux does."""
from __future__ import annotations

import re
from pathlib import Path

import guest
from harness import BUILD, program, run

UNIT = BUILD / "tools/symtool/serve/symtool.service"


def unit(work: Path) -> str:
    """the systemd unit's capabilities are enough on Debian's kernel, under qemu"""
    setpriv = program("setpriv")
    http = re.findall(r"=> (\S+/libmicrohttpd\.so\.12)", run("/sbin/ldconfig", "-p").stdout)[0]
    libraries = set(re.findall(r"=> (/\S+)", run("ldd", setpriv, http).stdout))
    answers = guest.boot(work, Path(__file__).with_name("unit_guest.py"),
                         [UNIT, *map(Path, [setpriv, http, *libraries])], guest.COUNTED_TIME)
    assert answers["paranoid"] == 3, answers
    whole, less = answers["whole"], answers["without sys_admin"]
    assert whole["status"] == 0 and whole["samples"], whole
    assert less["status"] == 1 and "forbidden" in less["stderr"], less
    return f"{whole['samples']} samples"
