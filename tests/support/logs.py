"""Logs that hold no backtrace, though they are full of hashes, pointers and IDs."""
from __future__ import annotations

import random

LINES = [
    "{iso} INFO  [http-nio-8080-exec-{n}] c.e.OrderService - order {id} placed "
    "trace_id={h32} span_id={h16}",
    '10.0.{n}.{n} - - [05/Jan/2026:06:27:01 +0100] '
    '"GET /static/app.{h8}.js HTTP/1.1" 200 {id} "-" "curl/8.5"',
    '{{"ts":"{iso}","level":"info","caller":"store/cache.go:{n}","msg":"evicted",'
    '"key":"{h40}","ptr":"{ptr}"}}',
    'time="{iso}" level=debug msg="layer sha256:{h32}{h32} is present" id={uuid} took={n}ms',
    "Jan  5 06:27:01 web-{n} systemd[1]: Started session-{id}.scope - Session {id} of User deploy.",
    "I0105 06:27:01.{id} {id} tablet_service.cc:{n}] T {h32} P {h32}: flushed {n} rows from {ptr}",
    "[ {id}.{id}] usb 1-{n}: new device found, idVendor={h4}, idProduct={h4}, bcdDevice= 1.00",
    "[ {id}.{id}] pci 0000:00:1f.3: BAR 0: assigned [mem {w32}-{w32} 64bit]",
    "{iso} DEBUG pool: freed block {ptr} of {n} bytes, next={ptr} flags={small}",
    "{iso} WARNING asyncio: <Task pending coro=<serve() running> "
    "cb=<Handle object at {ptr}>> took 0.{n} seconds",
    "{iso} [Note] InnoDB: page cleaner flushed {n} pages up to LSN {id}{id}, checksum {w32}",
    "{iso} ERROR worker {n}: request {uuid} failed with status {w32}: connection reset by peer",
    "commit {h40} Merge pull request #{id} from dev/fix-{h8}",
    "{iso} INFO  raft: node {h16} became follower at term {n}, index {id}, lease {ptr}",
    "{iso} INFO  txn {small} holds lock {small} on table {id}; waiters: {n}",
    "{iso} DEBUG conn {n}: sent frame type={small} stream={n} length={id} crc={h8}",
]
# These come closest to frames, and are one line in fifty.
LOOKALIKES = [
    "[h264 @ {ptr}] error while decoding MB {n} {n}, bytestream -{n}",
    "QObject::connect: No such slot Window({ptr})::reload()",
    "{ptr}: {h8} {h8} {h8} {h8}",
    "{ptr}: {ptr} {ptr}",
    "Connection[{ptr}] closed after {n} ms",
    "thread [{ptr}] started",
    "{h40}", "{h16}", "{id}", "{ptr}", "{h8}",
    "#{n} DONE 0.{n}s",
    "#1 [internal] load build definition from Dockerfile",
    "1. see the runbook, then retry with offset {small}",
    "\tat com.example.Cart.add(Cart.java:{n})",
    '  File "/srv/shop/views.py", line {n}, in index',
    "registers: {w32} {w32} {w32} {w32}",
    "stack size is {small}, guard page at {ptr}",
    "received signal 15 from pid {id}, shutting down",
    "total = count+1",
    "loaded /usr/lib/libplugin.so at {ptr} (size {small})",
    "mapped {ptr} + {small} for queue {n}",
]


class Fields(dict[str, str]):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self.random = random.Random(seed)

    def __missing__(self, key: str) -> str:
        bits = self.random.getrandbits
        if key[0] == "h":
            return f"{bits(4 * int(key[1:])):0{key[1:]}x}"
        if key == "uuid":
            return "-".join(self[f"h{digits}"] for digits in (8, 4, 4, 4, 12))
        return {"iso": f"2026-01-05T06:{bits(5):02}:{bits(5):02}.{bits(9):03}Z",
                "n": str(bits(7)), "id": str(bits(17)), "small": hex(bits(13)),
                "w32": f"{bits(32):#010x}",
                "ptr": hex((0x7f << 36 | bits(36) if bits(1) else 0x55d0 << 28 | bits(28)) << 4),
                }[key]


def ordinary_log(size: int, seed: int = 1) -> str:
    """About `size` bytes."""
    fields = Fields(seed)
    lines: list[str] = []
    while size > 0:
        kinds = LOOKALIKES if fields.random.randrange(50) == 0 else LINES
        lines.append(fields.random.choice(kinds).format_map(fields) + "\n")
        size -= len(lines[-1])
    return "".join(lines)
