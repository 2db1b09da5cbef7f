"""A `symtool serve` on a port that the kernel chose, and a client of it."""
from __future__ import annotations

import http.client
import json
import os
import re
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence
from urllib.parse import urlencode

import harness
from harness import Argument, Stack


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class Server:
    """It is serving once it is entered, and is killed at the end of the `with` block. `token` is
    what the client sends: by default, the one that the server made. `link` signs in with it."""

    def __init__(self, folder: Path, *arguments: Argument, prefix: Sequence[Argument] = (),
                 token: Optional[str] = None, env: Optional[Mapping[str, str]] = None) -> None:
        self.folder, self.token = folder, token
        self.url, self.link, self.port = "", "", 0
        self._messages = tempfile.TemporaryFile("a+")
        listen = [] if "--listen" in arguments else ["--listen", "127.0.0.1:0"]
        command = [*prefix, harness.SYMTOOL, "serve", "--dir", folder, *listen, *arguments]
        self.process = subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.DEVNULL, stdout=self._messages,
            stderr=self._messages, start_new_session=True,
            env={**os.environ, "no_proxy": "*", **(env or {})})
        self.pid = self.process.pid

    @property
    def messages(self) -> str:
        return os.pread(self._messages.fileno(), 1 << 20, 0).decode()

    def request(self, method: str, path: str, headers: Optional[Mapping[str, str]] = None,
                body: Optional[bytes] = None, **parameters: Any) -> Reply:
        """`path` is relative to the page. A parameter `from_` is sent as `from`."""
        query = urlencode({key.rstrip("_"): value for key, value in parameters.items()}, doseq=True)
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=harness.PATIENCE)
        try:
            connection.request(method, f"/{path}{'?' if query else ''}{query}", body,
                               {**bearer, **(headers or {})})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str, **parameters: Any) -> Reply:
        return self.request("GET", path, **parameters)

    def post(self, path: str, **parameters: Any) -> Reply:
        return self.request("POST", path, **parameters)

    def status(self) -> Any:
        return self.get("api/v1/status").json()

    def stacks(self, **parameters: Any) -> list[Stack]:
        """Of all that is stored, unless a range is given."""
        reply = self.get("api/v1/profile", **{"format": "json", "from_": 0, **parameters})
        assert reply.status in (200, 404), reply.body
        return harness.parse_stacks(reply.body.decode()) if reply.status == 200 else []

    def await_samples(self, count: int, **parameters: Any) -> list[Stack]:
        def enough() -> Optional[list[Stack]]:
            found = self.stacks(**parameters)
            return found if harness.total(found) >= count else None

        return harness.wait_until(enough, f"{count} samples")

    def stop(self) -> None:
        os.killpg(self.pid, signal.SIGTERM)
        assert self.process.wait(harness.PATIENCE) == 0, self.messages

    def kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()

    def _announcement(self) -> Optional[re.Match[str]]:
        assert self.process.poll() is None, self.messages
        return re.search(r"serving (http://\S+:(\d+)/)", self.messages)

    def __enter__(self) -> Server:
        try:
            found = harness.wait_until(self._announcement, "symtool to serve")
        except BaseException:
            self.__exit__()
            raise
        self.url, self.port = found[1], int(found[2])
        if made := re.search("with the token in (.*)", self.messages):
            self.token = self.token or Path(f"/proc/{self.pid}/root{made[1]}").read_text().strip()
        self.link = f"{self.url}#token={self.token}"
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._messages.close()
