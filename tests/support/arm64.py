"""Cross-compiles the project for arm64, against Debian 12's libraries."""
from __future__ import annotations

import shutil
import zlib
from pathlib import Path
from typing import Sequence

import debians
from harness import ROOT, cached, program, run

TRIPLET = "aarch64-linux-gnu"
LIBRARIES = [word for name in ("library.txt", "build.txt")
             for word in (ROOT / "tools" / "packages" / name).read_text().split()
             if word.endswith("-dev")] + ["libcmocka-dev"]


def unpacked(suite: str, *packages: str) -> Path:
    """A root that holds these arm64 packages and all that they depend on."""
    def unpack(folder: Path) -> None:
        with debians.Archive(suite, "arm64") as archive:
            archive.unpack(folder, *packages)

    return cached(f"arm64-{suite}-{zlib.crc32(' '.join(packages).encode()):08x}", unpack)


def sysroot() -> Path:
    return unpacked("bookworm", *LIBRARIES)


def emulator() -> list[str]:
    """What runs an arm64 program on this machine's kernel."""
    return [program("qemu-aarch64"), "-L", str(sysroot())]


def compiler() -> list[str]:
    root = sysroot()
    folders = [f"{root}/usr/lib/{TRIPLET}", f"{root}/lib/{TRIPLET}"]
    return [program(f"{TRIPLET}-gcc"), f"--sysroot={root}", f"-L{folders[0]}",
            f"-Wl,-rpath-link={':'.join(folders)}", "-isystem", f"{root}/usr/include/{TRIPLET}",
            "-isystem", f"{root}/usr/include"]  # or half of libc's would be the compiler's own


def build(folder: Path, *options: str, targets: Sequence[str] = ()) -> None:
    """Builds in `folder` with these options of meson's. A second call rebuilds what has changed."""
    folder.mkdir(parents=True, exist_ok=True)
    cache = ["ccache"] if shutil.which("ccache") else []
    if not (folder / "build.ninja").exists():
        (folder / "cross.ini").write_text(f"""
[binaries]
c = {cache + compiler()}
ar = '{TRIPLET}-ar'
objcopy = '{TRIPLET}-objcopy'
pkgconfig = 'pkg-config'
exe_wrapper = {emulator()}
[properties]
sys_root = '{sysroot()}'
pkg_config_libdir = '{sysroot()}/usr/lib/{TRIPLET}/pkgconfig'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
""")
        run("meson", "setup", folder, ROOT, "--cross-file", folder / "cross.ini", "-Dwerror=true",
            "-Dbpf=enabled", "-Doptimization=1", "-Ddebug=false", *options)
    done = run("ninja", "-C", folder, *targets, check=False, timeout=3600)
    assert not done.returncode, done.stdout[-4000:]
