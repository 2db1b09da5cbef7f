"""symtool top, as text and in a real terminal emulator."""
import itertools
import re
import shlex
import subprocess

import pytest

import harness

RUDE = "\\x1b[2J\\x0a\ufffd;<b>%s"


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, folder):
        self.command = [harness.program("tmux"), "-S", folder / "socket", "-f", "/dev/null", "-u"]
        self.tmux("new-session", "-d", "-x", 110, "-y", 30, "env", "-u", "NO_COLOR", "sh")

    def tmux(self, *arguments):
        return harness.run(*self.command, *arguments).stdout

    def start(self, *arguments):
        """Runs symtool, then prints its status and whether the terminal's modes are as before."""
        command = shlex.join(str(word) for word in [harness.SYMTOOL, *arguments])
        script = (f'trap : INT; old=$(stty -g); {command}; code=$?; '
                  '[ "$old" = "$(stty -g)" ] && echo "sane, status $code"')
        self.press(f"sh -c {shlex.quote(script)}", "Enter")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def await_text(self, pattern, *options):
        return harness.wait_until(
            lambda: re.search(pattern, self.tmux("capture-pane", "-p", *options), re.MULTILINE),
            pattern)

    def await_exit(self, status):
        self.await_text(f"sane, status {status}$")
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.fixture
def terminal(tmp_path_factory):
    terminal = Terminal(tmp_path_factory.mktemp("tmux"))
    yield terminal
    terminal.tmux("kill-server")


def test_plain_snapshots_until_the_reader_has_had_enough(busy):
    command = [harness.SYMTOOL, "top", "-p", str(busy.pid), "-F", "499"]

    def showing_both():
        text = "".join(itertools.takewhile(str.strip, process.stdout))
        assert text
        return "spin_calmly" in text and "spin_rudely" in text and text

    with harness.Background(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        snapshot = harness.wait_until(showing_both, "both threads")
        process.stdout.close()
        assert process.wait(harness.PATIENCE) == 1
    assert RUDE in snapshot and "\x1b" not in snapshot
    threads = [float(cpu) for cpu in re.findall(rf"^ *(\S+) +{busy.pid} ", snapshot, re.MULTILINE)]
    assert threads == sorted(threads, reverse=True)
    assert sum(threads) == pytest.approx(float(snapshot.split("%")[0]), rel=0.1, abs=1)
    rows = {name: (float(own), float(total)) for own, total, name in
            re.findall(r"^ *([\d.]+) +([\d.]+)  c +(\w+)", snapshot, re.MULTILINE)}
    assert rows["spin_calmly"][0] > 0 and rows["calm_thread"] == (0, rows["spin_calmly"][1])


def test_an_idle_target_is_no_failure():
    with harness.Target("sh", "-c", "echo READY; read line") as target:
        assert "idle" in harness.symtool("top", "-p", target.pid, "-d", 0.3).stdout


def test_keys_colours_and_resizing(terminal, busy):
    terminal.start("top", "-p", busy.pid, "-F", 499)
    terminal.await_text(re.escape(RUDE))
    terminal.await_text(r"\x1b\[38;5;\d+mc +spin_calmly", "-e")
    terminal.press("Space", "s")
    terminal.await_text("paused")
    terminal.await_text(r"FUNCTION\n +0.0 +100.0 ")
    for key, row in ("Home", 0), ("Down", 1):
        name = terminal.await_text(r"NOW IN\n" + r".*\n" * row + r".{43}(\S+)")[1]
        terminal.press(key, "Enter")
        kind = "calm" if name == "calm" else "rude"
        terminal.await_text(rf"spin_{kind}ly at .*\n +{kind}_thread at .*named_threads.c:\d+")
        terminal.press("Enter")
        terminal.await_text("OWN%")
    for columns, rows in (2, 2), (40, 12), (150, 50):
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
        terminal.await_text(rf"\A(.*\n){{{rows - 1}}} q")
    terminal.press("q")
    terminal.await_exit(0)


def test_a_commands_output_waits_for_ctrl_c(terminal, named_threads):
    terminal.start("top", "--", named_threads)
    terminal.await_text("spin_calmly")
    assert "READY" not in terminal.tmux("capture-pane", "-p")
    terminal.press("C-c")
    terminal.await_exit(0)
    terminal.await_text("^READY$", "-S", "-")


def test_a_flood_of_output_is_bounded_and_the_status_is_the_commands(terminal):
    terminal.start("top", "--", "sh", "-c", "seq 1000000; exit 7")
    terminal.await_exit(7)
    terminal.await_text("^1000000$", "-S", "-")


def test_errors_reach_the_terminal(terminal):
    terminal.start("top", "--", "/no/such/program")
    terminal.await_exit(127)
    terminal.await_text("can't run /no/such/program")
    terminal.start("report", "-", "-f", "pprof")
    terminal.await_exit(2)
    terminal.await_text("pprof is not text")
