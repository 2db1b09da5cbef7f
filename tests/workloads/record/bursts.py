"""A lightly loaded worker: three short jobs, then a sleep. Usage: bursts.py CPU_SECONDS.

At its end, it prints to standard error each function's share of its thread's CPU clock.
"""
import json
import os
import sys
import time
import zlib

DATA = os.urandom(60000)
ZEROS = os.open("/dev/zero", os.O_RDONLY)
BUFFER = bytearray(1 << 16)


def count():
    for _ in range(80000):
        pass
    return time.thread_time()


def compress():
    zlib.compress(DATA)
    return time.thread_time()


def fill():
    for _ in range(400):
        os.readv(ZEROS, [BUFFER])
    return time.thread_time()


def idle():
    time.sleep(0.004)
    return time.thread_time()


def main():
    spent = dict.fromkeys((count, compress, fill, idle), 0.0)
    print("READY", file=sys.stderr, flush=True)
    start = last = time.thread_time()
    while last - start < float(sys.argv[1]):
        for job in spent:
            now = job()
            spent[job] += now - last
            last = now
    shares = {job.__name__: used / (last - start) for job, used in spent.items()}
    print("TRUTH", json.dumps(shares), file=sys.stderr)


main()
