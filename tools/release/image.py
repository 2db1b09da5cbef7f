"""`tools/dev image`: an OCI archive of the build and the libraries that it loads, with no shell."""
from __future__ import annotations

import os
import platform
import re
import shutil
import tempfile
from pathlib import Path

import debians
from harness import BUILD, ROOT, program, run

ARCHIVE = BUILD / "symtool.oci.tar"
TAG = "latest"
LOADED_LATE = ["libmicrohttpd.so.12", "libcurl.so.4", "libdebuginfod.so.1"]
# These hold the certificates, the terminals' descriptions and the locale for `top`, and the
# texts of licences.
DATA_PACKAGES = ["ca-certificates", "ncurses-base", "libc-bin", "base-files"]
DATA_FOLDERS = ["usr/share/ca-certificates", "lib/terminfo", "usr/share/terminfo", "usr/lib/locale",
                "usr/share/doc/ca-certificates", "usr/share/common-licenses"]
ENVIRONMENT = ["PATH=/usr/local/bin", "XDG_CACHE_HOME=/var/cache", "TMPDIR=/var/cache/symtool"]


def packages_of_libraries(prefix: Path) -> list[str]:
    dynamic = run("readelf", "-dW", prefix / "bin/symtool", *prefix.rglob("*.so")).stdout
    names = {*re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic), *LOADED_LATE}
    owners = run("dpkg", "-S", *(f"*/{platform.machine()}-linux-gnu/{name}" for name in names
                                 if not name.startswith("libsym"))).stdout
    return sorted(set(re.findall(r"(?m)^([^ :]+):", owners)))


def unpack_system(root: Path, *packages: str, dependencies: bool = True) -> None:
    """From this machine's suite, for which the build was made. No package's scripts are run."""
    architecture = run("dpkg", "--print-architecture").stdout.strip()
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    with debians.Archive(suite, architecture) as archive:
        archive.unpack(root, *packages, dependencies=dependencies)
    debians.link_into_usr(root)
    for folder in "proc", "sys", "dev", "tmp", "etc":
        (root / folder).mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)


def fill(root: Path, work: Path) -> None:
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--strip", "--destdir",
        work / "staged")
    prefix = next((work / "staged").glob("**/bin/symtool")).parents[1]
    unpack_system(root, *packages_of_libraries(prefix))
    unpack_system(work / "data", *DATA_PACKAGES, dependencies=False)
    for folder in DATA_FOLDERS:
        if (work / "data" / folder).exists():
            shutil.copytree(work / "data" / folder, root / folder, dirs_exist_ok=True)
    unused = shutil.ignore_patterns("*.a", "include", "share", "pkgconfig", "systemd")
    shutil.copytree(prefix, root / "usr/local", symlinks=True, dirs_exist_ok=True, ignore=unused)
    for folder in "usr/share/man", "usr/share/locale", "usr/share/lintian":
        shutil.rmtree(root / folder, ignore_errors=True)
    for file in list(root.glob("usr/share/doc/**/*.gz")):  # which leaves the licences
        file.unlink()
    for folder in "var/lib/symtool", "var/cache/symtool", "etc/ssl/certs", "usr/share/doc/libsym":
        (root / folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "LICENSE", root / "usr/share/doc/libsym/copyright")
    (root / "etc/ssl/certs/ca-certificates.crt").write_text("\n".join(
        file.read_text() for file in sorted(root.glob("usr/share/ca-certificates/*/*.crt"))))
    (root / "etc/passwd").write_text("root:x:0:0::/:\n")
    (root / "etc/group").write_text("root:x:0:\n")


def build() -> Path:
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="libsym-image-") as name:
        work, umoci = Path(name), program("umoci")
        fill(work / "root", work)
        run("tar", "-cf", work / "layer.tar", "--sort=name", "--owner=0", "--group=0",
            "--numeric-owner", "-C", work / "root", ".")
        image = ["--image", f"{work}/layout:{TAG}"]
        version = run(BUILD / "tools/symtool/symtool", "--version").stdout.split()[1]
        run(umoci, "init", "--layout", work / "layout")
        run(umoci, "new", *image)
        run(umoci, "raw", "add-layer", *image, work / "layer.tar")
        run(umoci, "config", *image, "--config.entrypoint=symtool", "--config.cmd=serve",
            "--config.cmd=-a", *(f"--config.env={setting}" for setting in ENVIRONMENT),
            "--config.label=org.opencontainers.image.title=symtool",
            f"--config.label=org.opencontainers.image.version={version}")
        run(umoci, "gc", "--layout", work / "layout")
        run("tar", "-cf", ARCHIVE, "--owner=0", "--group=0", "--mode=a+rX", "-C", work / "layout",
            "oci-layout", "index.json", "blobs")
    return ARCHIVE


if __name__ == "__main__":
    print(f"{build()} has {ARCHIVE.stat().st_size / 1e6:.0f} MB")
