"""Spins in outer > leaf for half a second of CPU time."""
import time


def leaf() -> int:
    total = 0
    for number in range(10000):
        total += number * number
    return total


def outer() -> None:
    while time.process_time() < 0.5:
        leaf()


outer()
