"""An installed libsym, and the code that the manual shows."""
import re

import harness
from harness import run


class Installed:
    def __init__(self, folder):
        run("meson", "install", "-C", harness.BUILD, "--no-rebuild", "--quiet", "--destdir", folder)
        self.libdir = next(folder.glob("**/libsym.so")).parent
        self.include = next(folder.glob("**/libsym/sym.h")).parents[1]
        self.env = {"PKG_CONFIG_PATH": str(self.libdir / "pkgconfig"),
                    "LD_LIBRARY_PATH": str(self.libdir)}
        flags = run("pkg-config", "--cflags", "libsym", env=self.env).stdout
        assert str(folder) in flags, "libsym.pc does not follow a tree that was moved"

    def shell(self, commands, **options):
        return run("sh", "-ec", commands, env=self.env, **options)


def blocks_of(page, language):
    text = (harness.ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def commands_of(page, mark):
    """The page's one shell command that holds `mark`."""
    command, = [line for block in blocks_of(page, "sh")
                for line in block.replace("\\\n", " ").splitlines() if mark in line]
    return command
