"""Spends its time in the kernel, reading /dev/zero. Usage: zeros.py [CPU_SECONDS]."""
import sys
import time


def fill(source, buffer):
    source.readinto(buffer)


def main():
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else float("inf")
    buffer = bytearray(1 << 22)
    with open("/dev/zero", "rb", buffering=0) as source:
        print("READY", flush=True)
        while time.process_time() < seconds:
            fill(source, buffer)


main()
