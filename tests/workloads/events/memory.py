"""Usage: memory.py faults|large|small|leak ROUNDS. Does three times as much in heavy() as in
light(). With `leak`, those two keep what they allocate, and churn() frees far more.
It prints READY, and begins after a line of input or its end."""
import mmap
import os
import sys

kept = []


def faults(units):
    with mmap.mmap(-1, units * 100 * mmap.PAGESIZE) as pages:
        pages.madvise(mmap.MADV_NOHUGEPAGE)
        for offset in range(0, len(pages), mmap.PAGESIZE):
            pages[offset] = 1


def large(units):
    for _ in range(units * 10):
        bytearray(10_000)


def small(units):
    """Fills the interpreter's own arenas."""
    chain = None
    for _ in range(units * 60_000):
        chain = (chain, bytes(400))
    kept.append(chain)


def leak(units):
    kept.extend(bytearray(10_000) for _ in range(units * 10))
    churn()


def churn():
    large(10)


def heavy(act):
    act(3)


def light(act):
    act(1)


print("READY", flush=True)
sys.stdin.readline()
for _ in range(int(sys.argv[2])):
    heavy(globals()[sys.argv[1]])
    light(globals()[sys.argv[1]])
os._exit(0)  # before the interpreter frees what was kept
