"""`meson install` gives a whole tree, which works wherever it is moved."""
import re
from pathlib import Path

import pytest

import harness
from harness import (BUILD, DEBIAN_PYTHON, ROOT, WORKLOADS, Target, functions, parse_stacks,
                     program, run)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", folder / "staged")
    return next(folder.glob("staged/**/bin/symtool")).parents[1].rename(folder / "moved")


def commands():
    return re.findall(r"(?m)^  ([\w-]+)  ", harness.symtool("--help").stdout)


def long_options(command):
    return set(re.findall(r"(?m)^  (?:-\w,|   ) (--[\w-]+)",
                          harness.symtool(command, "--help").stdout))


def pkg_config(prefix, *arguments):
    return run("pkg-config", *arguments, "libsym",
               env={"PKG_CONFIG_PATH": str(next(prefix.glob("**/pkgconfig")))}).stdout.split()


def test_symtool_needs_neither_the_checkout_nor_an_environment(prefix):
    harness.need_root()
    hide = 'for folder in "$1" "$2"; do mount -t tmpfs none "$folder"; done; shift 2; exec "$@"'
    with Target(DEBIAN_PYTHON, WORKLOADS / "machine/service.py", "busy") as target:
        done = run("unshare", "--mount", "sh", "-ec", hide, "sh", BUILD, ROOT, "env", "-i",
                   prefix / "bin/symtool", "dump", "-f", "json", "-p", target.pid, cwd="/")
    assert "busy" in functions(parse_stacks(done.stdout)[0], "python")


def test_the_stand_ins_have_a_folder_of_their_own(prefix):
    assert [path.name for path in (prefix / "bin").iterdir()] == ["symtool"]
    for name in "addr2line", "llvm-addr2line", "llvm-symbolizer":
        link = prefix / "libexec/symtool" / name
        assert run(link, "-e", harness.SYMTOOL, "-fs", "main").stdout.startswith("main\nmain.c:")


def test_pkg_config_follows_the_tree(prefix, tmp_path):
    libdir, plugindir = (pkg_config(prefix, f"--variable={name}")[0]
                         for name in ("libdir", "plugindir"))
    assert sorted(run("ls", plugindir).stdout.split()) == sorted(
        f"{folder.name}.so" for folder in (ROOT / "plugins").iterdir() if folder.is_dir())
    source = tmp_path / "version.c"
    source.write_text("#include <libsym/sym.h>\n#include <stdio.h>\n"
                      "int main(void) { return puts(sym_version()) < 0; }\n")
    run("cc", source, *pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{libdir}", "-o",
        tmp_path / "version")
    assert run(tmp_path / "version").stdout.split() == pkg_config(prefix, "--modversion")
    assert f"libsym.so.1 => {prefix}/" in run("ldd", tmp_path / "version").stdout


def test_the_archive_holds_every_plugin(prefix, tmp_path):
    """The plugins' inner names, some of which are the same, must not clash."""
    names = sorted(file.stem for file in prefix.glob("**/plugins/*.so"))
    source = tmp_path / "linked.c"
    source.write_text("#include <libsym/plugin.h>\n#include <stdio.h>\n" + "".join(
        f"const struct sym_plugin *sym_plugin_{name}(void);\n" for name in names
    ) + "int main(void) {" + "".join(f"puts(sym_plugin_{name}()->name);" for name in names)
        + "return !sym_version(); }")
    flags = ["-l:libsym.a" if flag == "-lsym" else flag
             for flag in pkg_config(prefix, "--static", "--cflags", "--libs")]
    run("cc", source, *flags, "-o", tmp_path / "linked")
    assert run(tmp_path / "linked").stdout.split() == names != []


def test_pkg_config_names_all_that_a_static_program_needs(prefix, tmp_path):
    flags = pkg_config(prefix, "--static", "--cflags", "--libs", "libsym-sampler")
    run("cc", "-static", "-s", ROOT / "examples/tree_profiler.c", *flags, "-o", tmp_path / "tree")
    assert "NEEDED" not in run("readelf", "-d", tmp_path / "tree").stdout
    assert "usage" in run(tmp_path / "tree", check=False).stderr.lower()


def test_the_headers_and_the_manual_are_installed(prefix):
    run("diff", "-r", ROOT / "libsym/include", prefix / "include")
    run("diff", "-r", "--exclude=man", "--exclude=examples", ROOT / "docs",
        prefix / "share/doc/libsym")
    run("diff", "-r", "--exclude=meson.build", "--exclude=__pycache__", ROOT / "examples",
        prefix / "share/doc/libsym/examples")


def test_the_manual_pages_are_sound_and_whole(prefix):
    pages = sorted(prefix.glob("share/man/man?/*"))
    assert {page.stem for page in pages} == {"libsym", "symtool",
                                             *(f"symtool-{name}" for name in commands())}
    lint = run(program("mandoc"), "-Tlint", "-Wwarning", *pages, check=False)
    assert [line for line in lint.stdout.splitlines() if "missing date" not in line] == []
    shown = {page.stem: re.sub(".\b", "", run("mandoc", "-Tascii", page).stdout) for page in pages}
    for command in commands():
        assert long_options(command) <= set(re.findall(r"--[\w-]+", shown[f"symtool-{command}"]))
    assert "DEBUGINFOD_URLS" in shown["symtool"] and "Wrong usage" in shown["symtool"]
    header = "".join((prefix / "include/libsym" / name).read_text()
                     for name in ("sym.h", "self.h", "tracker.h", "sampler.h"))
    assert all(name in header for name in re.findall(r"sym_\w+\(", shown["libsym"]))


def complete_in_bash(prefix, line, folder):
    harness.need(Path("/usr/share/bash-completion").exists(), "needs bash-completion")
    script = """
        source /usr/share/bash-completion/bash_completion; source "$0"
        COMP_LINE=$1 COMP_POINT=${#1}; read -ra COMP_WORDS <<<"$1"
        [[ $1 != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _symtool; printf '%s\\n' "${COMPREPLY[@]}" """
    return run("bash", "-c", script, prefix / "share/bash-completion/completions/symtool", line,
               cwd=folder).stdout.split()


def complete_in_fish(prefix, line, folder):
    output = run(program("fish"), "--no-config", "-c", "source $argv[1]; complete -C $argv[2]",
                 prefix / "share/fish/vendor_completions.d/symtool.fish", line, cwd=folder,
                 env={"HOME": str(folder.parent)}).stdout
    return [row.partition("\t")[0] for row in output.splitlines()]


def complete_in_zsh(prefix, line, folder):
    """zsh completes only on a terminal. Tab is bound to insert every match and print the line."""
    script = r"""
        zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -uD
            zstyle ':completion:*' completer _all_matches _complete
            zstyle ':completion:*' insert true
            show() { zle complete-word; print -r -- \$'\\n'\"<\"\"<\$BUFFER>>\" }
            zle -N show; bindkey '^I' show"
        zpty -wn shell "$2"$'\t'; zpty -r shell shown '*<<*>>*'; print -r -- $shown"""
    shown = run(program("zsh"), "-fc", script, "zsh", prefix / "share/zsh/site-functions", line,
                cwd=folder, env={"TERM": "xterm"}, timeout=harness.PATIENCE).stdout
    return re.findall(r"(?s)<<(.*?)>>", shown)[-1].split()[line.count(" "):]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
def test_completion(complete, prefix, tmp_path):
    folder = tmp_path / "work"
    (folder / "symbols").mkdir(parents=True)
    (folder / "sample.symrec").touch()

    def offered(line):
        return {word.rstrip("/=") for word in complete(prefix, f"symtool {line}", folder)}

    assert offered("re") == {"record", "report", "resolve"}
    assert offered("record --") == long_options("record")
    assert offered("record --sampler p") == {"perf", "ptrace"}
    assert offered("report -f s") == {"svg", "speedscope", "symrec"}
    assert offered("report --debug-dir s") == {"symbols"}
    assert offered("diff sa") == {"sample.symrec"}


def test_debian_asks_for_what_the_build_needs():
    def words(path):
        return set(re.findall(r"[\w.+-]+", re.sub("#.*", "", (ROOT / path).read_text())))

    essential = {"gcc", "libc6-dev", "binutils", "ninja-build"}  # or brought by meson
    needed = words("tools/packages/library.txt") | words("tools/packages/build.txt")
    depends = (ROOT / "debian/control").read_text().partition("\n\n")[0]
    assert needed - essential - set(re.findall(r"[\w.+-]+", depends)) == set()
    version = harness.symtool("--version").stdout.split()[1]
    assert (ROOT / "debian/changelog").read_text().startswith(f"libsym ({version})")
