import pytest

from harness import BUILD, run


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Builds one file against an installed tree alone, with pkg-config's flags."""
    folder = tmp_path_factory.mktemp("library")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", folder)
    libdir = next(folder.glob("**/libsym.so")).parent

    def build_one(source, package, *options, static=False):
        flags = run("pkg-config", "--cflags", "--libs", *(["--static"] if static else []), package,
                    env={"PKG_CONFIG_PATH": str(libdir / "pkgconfig")}).stdout.split()
        if static:
            flags = [f"-l:lib{flag[2:]}.a" if flag.startswith("-lsym") else flag for flag in flags]
        binary = folder / (source.stem + "-static" * static)
        run("cc", "-O2", "-Wall", "-Werror", *options, source, *flags, f"-Wl,-rpath,{libdir}", "-o",
            binary)
        return binary

    return build_one
