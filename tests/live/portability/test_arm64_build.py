"""The project cross-compiles for arm64, and the result runs under qemu-user."""
import os

import pytest

from harness import ROOT, WORKLOADS, cached, functions, need, parse_stacks, program, run, stacks

TRIPLET = "aarch64-linux-gnu"
LIBRARIES = [word for name in ("library.txt", "build.txt")
             for word in (ROOT / "tools" / "packages" / name).read_text().split()
             if word.endswith("-dev")] + ["libcmocka-dev"]


def unpack_sysroot(folder):
    """Debian's arm64 packages, fetched by an apt with a state of its own."""
    for part in "lists/partial", "archives/partial", "root":
        (folder / part).mkdir(parents=True)
    (folder / "status").touch()
    apt = [program("apt-get"), "-qq", "-oAPT::Architecture=arm64", "-oAPT::Architectures=arm64",
           f"-oDir::State::Lists={folder}/lists", f"-oDir::State::status={folder}/status",
           f"-oDir::Cache={folder}", "-oAPT::Sandbox::User=root", "-oDebug::NoLocking=1"]
    run(*apt, "update", check=False)
    done = run(*apt, "install", "-dy", "--no-install-recommends", *LIBRARIES, check=False)
    need(not done.returncode, f"needs Debian's arm64 packages: {done.stderr[-300:]}")
    root = folder / "root"
    for archive in (folder / "archives").glob("*.deb"):
        run("dpkg", "-x", archive, root)
        archive.unlink()
    for link in root.rglob("*"):
        if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
            link.unlink()
            link.symlink_to(f"{root}{target}")


@pytest.mark.full
def test_the_arm64_build(tmp_path):
    root = cached(f"arm64-sysroot-{len(LIBRARIES)}", unpack_sysroot) / "root"
    folders = [f"{root}/usr/lib/{TRIPLET}", f"{root}/lib/{TRIPLET}"]
    qemu = [program("qemu-aarch64"), "-L", str(root)]
    compiler = [program(f"{TRIPLET}-gcc"), f"--sysroot={root}", f"-L{folders[0]}",
                f"-Wl,-rpath-link={':'.join(folders)}", "-isystem", f"{root}/usr/include/{TRIPLET}",
                "-isystem", f"{root}/usr/include"]  # or half of libc's would be the compiler's own
    (tmp_path / "cross.ini").write_text(f"""
[binaries]
c = {compiler}
ar = '{TRIPLET}-ar'
objcopy = '{TRIPLET}-objcopy'
pkgconfig = 'pkg-config'
exe_wrapper = {qemu}
[properties]
sys_root = '{root}'
pkg_config_libdir = '{folders[0]}/pkgconfig'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
""")
    build = tmp_path / "build"
    run("meson", "setup", build, ROOT, "--cross-file", tmp_path / "cross.ini", "-Dwerror=true",
        "-Dtests=true", "-Dbpf=enabled", "-Doptimization=1", "-Ddebug=false")
    done = run("ninja", "-C", build, check=False)
    assert not done.returncode, done.stdout[-4000:]
    for name in "kit", "mappings", "jit_names", "analysis":
        run(*qemu, build / "tests" / "unit" / f"test-{name}")

    # An arm64 symtool names an x86-64 binary's addresses as this machine's does.
    run("gcc", "-O2", "-g", "-o", tmp_path / "crash", WORKLOADS / "cores" / "crash.c")
    addresses = "".join(f"{address:#x}\n" for address in range(0x1000, 0x1400))
    theirs = parse_stacks(run(*qemu, build / "tools" / "symtool" / "symtool", "resolve", "-f",
                              "json", "-e", tmp_path / "crash", input=addresses).stdout)
    assert theirs == stacks("resolve", "-e", tmp_path / "crash", input=addresses)
    assert any("inner" in functions(stack) for stack in theirs)
