"""What the manual names exists, and what exists is in the manual."""
import re

import pytest

import manual
from harness import ROOT, run

OPTION = re.compile(r"(?<![^\s`(\[])(--[a-z][\w-]*|-[a-zA-Z](?![\w-]))")
OTHER_PROGRAMS_OPTIONS = {
    "--full", "--version", "--perf-basic-prof", "--perf-prof", "--interpreted-frames-native-stack",
    "--with-pydebug", "--call-graph", "--coverage", "--buildid-mmap", "--cpu-prof",
}
every_page = pytest.mark.parametrize("page", manual.PAGES, ids=manual.name)


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", manual.prose(page))}


@every_page
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", manual.prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if "://" not in link and (not target.exists() or anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached, pending = set(), [ROOT / "README.md"]
    while pending:
        page = pending.pop()
        if page.exists() and page not in reached:
            reached.add(page)
            pending += [(page.parent / link).resolve()
                        for link in re.findall(r"\]\(([^):#]+\.md)", manual.prose(page))]
    assert sorted(set(ROOT.glob("docs/*.md")) - reached) == []


def test_every_option_is_documented_with_its_command():
    """In the command's own section, in that of a command which it names, or in a shared one."""
    sections = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)",
                               (ROOT / "docs/cli.md").read_text()))
    missing = []
    for command, options in manual.options().items():
        own = sections[f"symtool {command}"]
        text = own + sections["Output options"] + sections["Symbol options"] + "".join(
            sections[f"symtool {other}"] for other in manual.options() if f"`{other}`" in own)
        missing += [f"{command} {option}"
                    for option in sorted(options - {"-h", "--help"} - set(OPTION.findall(text)))]
    assert missing == []


@every_page
def test_every_documented_option_exists(page):
    commands = manual.options()
    known = set().union(*commands.values(), OTHER_PROGRAMS_OPTIONS)
    unknown = []
    for text in manual.code_spans(page) + manual.command_lines(page, ("sh", "console", "", "ini")):
        for command, rest in re.findall(r"\bsymtool ([a-z][\w-]*)([^|;&>]*)", text):
            ours = OPTION.findall(rest.partition(" -- ")[0])
            if command in commands or ours:
                unknown += [f"{command} {option}" for option in ours
                            if option not in commands.get(command, ())]
    if page.name != "performance.md":  # which is about other tools as much
        unknown += [span for span in manual.code_spans(page)
                    if span.startswith("--") and set(OPTION.findall(span)[:1]) - known]
    assert unknown == [], "if these are another program's, add them to OTHER_PROGRAMS_OPTIONS"


def test_the_build_options_are_documented():
    declared = re.findall(r"option\('([\w-]+)'", (ROOT / "meson_options.txt").read_text())
    assert sorted(declared) == sorted(
        re.findall(r"(?m)^\| `-D([\w-]+)", (ROOT / "docs/install.md").read_text()))


def test_the_commands_of_tools_dev_exist():
    commands = set(re.findall(r"(?m)^  ([a-z-]+)", run(ROOT / "tools/dev", "--help").stdout))
    named = {command for page in manual.PAGES
             for command in re.findall(r"tools/dev ([a-z][a-z-]*)", page.read_text())}
    assert {"demo", "test"} <= named <= commands
