"""Asks a server for pages in turn, without end. Prints READY once each has been served.

Usage: load.py PORT|SOCKET ROOT PAGE...

A port is an HTTP server's on loopback, and a socket is PHP-FPM's. A page may have a query.
"""
from __future__ import annotations

import http.client
import itertools
import socket
import struct
import sys

BEGIN, PARAMETERS, INPUT = 1, 4, 5


def by_http(port: str, root: str, page: str) -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", int(port))
    connection.request("GET", page)
    return connection.getresponse().read()


def by_fastcgi(address: str, root: str, page: str) -> bytes:
    path, _, query = page.partition("?")
    variables = {"REQUEST_METHOD": "GET", "SCRIPT_FILENAME": root + path, "SCRIPT_NAME": path,
                 "REQUEST_URI": page, "QUERY_STRING": query, "HTTP_HOST": "localhost",
                 "REMOTE_ADDR": "127.0.0.1", "SERVER_PORT": "80"}
    pairs = b"".join(struct.pack(">II", 1 << 31 | len(name), 1 << 31 | len(value))
                     + (name + value).encode() for name, value in variables.items())
    records = [(BEGIN, struct.pack(">H6x", 1)), (PARAMETERS, pairs), (PARAMETERS, b""),
               (INPUT, b"")]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.sendall(b"".join(struct.pack(">BBHH2x", 1, kind, 1, len(body)) + body
                                    for kind, body in records))
        return connection.makefile("rb").read()


def main(address: str, root: str, *pages: str) -> None:
    fetch = by_http if address.isdigit() else by_fastcgi
    for count, page in enumerate(itertools.cycle(pages), 1):
        answer = fetch(address, root, page)
        assert b"</html>" in answer, answer
        if count == len(pages):
            print("READY", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
