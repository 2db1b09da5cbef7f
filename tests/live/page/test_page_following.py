"""The served page as time passes: new samples, a server that hangs and a target that exits."""
import os
import re
import signal

import pytest

import harness
from harness import Target, wait_until
from page_support import address, shows
from serve.serve_support import HOUR, now_ms, steady, store
from servers import Server

WORKER = """
import threading, time
threading.Thread(target=time.sleep, args=[1000]).start()
print("READY", flush=True)
while True:
    sum(range(200_000))
    time.sleep(0.02)
"""


def sample_count(browser):
    return int(re.search(r"([\d,]+) samples?", browser.text("#totals"))[1].replace(",", ""))


def grows(browser, times=1):
    for _ in range(times):
        count = sample_count(browser)
        wait_until(lambda count=count: sample_count(browser) > count, "more samples")


def test_a_live_server_from_start_to_the_targets_exit(browser, tmp_path):
    def check_download():
        """The page holds still while its menu is open, and the server does not."""
        browser.click("#download")
        count, stored = sample_count(browser), harness.total(server.stacks())
        server.await_samples(stored + 20)
        browser.call("download", "#download-json", tmp_path / "shown.jsonl")
        assert harness.total(harness.parse_stacks((tmp_path / "shown.jsonl").read_text())) == count

    with Target(harness.DEBIAN_PYTHON, "-c", WORKER) as target, Server(
            tmp_path / "store", "-p", target.pid, "--paused", "--mode", "wall", "--interval", 2,
            "--no-debug-info") as server:
        browser.visit(server.link, permissions=["clipboard-read", "clipboard-write"])
        browser.click("#power")
        shows(browser, "CPU: ")
        grows(browser, 2)
        assert address(browser) == {"since": "now-15m", "until": "now"}
        browser.click(".quick button:text-is('1 min')")
        for measure in "CPU", "Waiting", "CPU and waiting":
            browser.choose("measure", measure)
            check_download()
        browser.click("#copy-link")
        shows(browser, "Copied", "#copy-link")
        link = browser.evaluate("navigator.clipboard.readText()")
        assert re.search(r"#since=\d+&until=\d+&", link)

        browser.click("#compare")
        shows(browser, "before")
        browser.click("#compare")
        shows(browser, "CPU and waiting: ")
        assert address(browser)["since"] == "now-1m"
        grows(browser)

        # A range counts from the start of the period, which therefore stops.
        browser.fill("#to", "1")
        browser.press("Enter")
        shows(browser, "over 1.00 s")
        assert int(address(browser)["until"]) <= now_ms()
        assert not browser.call("locator", "#live", "isVisible")
        browser.click(".quick button:text-is('All')")

        target.stop()
        shows(browser, f"The target, process {target.pid}, exited at", "#problems")
        assert not browser.call("locator", "#power", "isVisible")
        stored = harness.total(server.stacks())
        wait_until(lambda: sample_count(browser) == stored, "the last samples")


@pytest.mark.full
def test_starting_again_follows_and_a_hung_server_is_reported(browser, tmp_path):
    store(tmp_path, now_ms() - HOUR, steady("yesterday", 60))
    with Target(harness.DEBIAN_PYTHON, "-c", WORKER) as target, Server(
            tmp_path, "-p", target.pid, "--paused", "--no-debug-info") as server:
        browser.visit(f"{server.link}&view=functions")
        shows(browser, "yesterday")
        browser.click("#power")
        shows(browser, "<module>")
        assert "yesterday" not in browser.text("main")

        harness.suspend(server.pid)
        shows(browser, "The server does not answer.", "#problems")
        os.kill(server.pid, signal.SIGCONT)
        wait_until(lambda: not browser.text("#problems"), "the message to go")
        grows(browser)
