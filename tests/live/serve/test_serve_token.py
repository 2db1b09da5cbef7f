"""The token that a server makes for itself."""
import os
import re
import stat

import pytest

from cli.cli_support import on_terminal
from serve_support import HOUR, idle_server, now_ms, steady, store

CHOSEN = "a-token-that-another-user-chose"


def test_nobody_reads_or_steers_without_the_token(tmp_path):
    store(tmp_path, now_ms() - HOUR, steady("private", 5))
    with idle_server(tmp_path) as server:
        token, server.token = server.token, None
        for route in "status", "overview", "profile", "diff":
            assert server.get(f"api/v1/{route}").status == 401
        for route in "start", "stop":
            assert server.post(f"api/v1/{route}").status == 401
        assert token.encode() not in server.get("").body
        server.token = token
        assert len(server.stacks()) == 5 and not server.status()["recording"]
        assert token not in server.messages and f"{tmp_path}/token" in server.messages
    assert stat.S_IMODE((tmp_path / "token").stat().st_mode) == 0o600


def test_the_token_outlives_a_restart_and_differs_between_directories(tmp_path):
    tokens = []
    for name in "one", "one", "other":
        with idle_server(tmp_path / name) as server:
            assert server.get("api/v1/status").status == 200
            tokens.append(server.token)
    assert tokens[0] == tokens[1] != tokens[2] and len(tokens[0]) >= 32


def test_a_terminal_is_shown_the_link_that_signs_in(tmp_path):
    shown = on_terminal("serve", "--dir", tmp_path, "--listen", "127.0.0.1:0", "--sampler",
                        "ptrace", "--", "true")
    token = re.search(r"http://127\.0\.0\.1:\d+/#token=(\S+)", shown)[1]
    assert token == (tmp_path / "token").read_text().strip()


@pytest.mark.parametrize("kind", ["readable", "empty", "symbolic link", "hard link", "pipe"])
def test_a_token_that_is_not_private_is_replaced(tmp_path, kind):
    path, elsewhere = tmp_path / "token", tmp_path / "elsewhere"
    elsewhere.touch(0o600)
    elsewhere.write_text(CHOSEN)
    if kind == "readable":
        path.write_text(CHOSEN)
        path.chmod(0o644)
    else:
        {"empty": lambda: path.touch(0o600), "symbolic link": lambda: path.symlink_to(elsewhere),
         "hard link": lambda: os.link(elsewhere, path), "pipe": lambda: os.mkfifo(path)}[kind]()
    with idle_server(tmp_path) as server:
        assert server.token != CHOSEN and server.get("api/v1/status").status == 200
        assert "is replaced by a new one" in server.messages
    assert path.lstat().st_mode == stat.S_IFREG | 0o600 and elsewhere.read_text() == CHOSEN
