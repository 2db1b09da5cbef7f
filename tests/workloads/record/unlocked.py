"""One thread computes under the GIL, and another in C without it."""
import hashlib
import threading


def without_lock():
    data = bytes(1 << 24)
    while True:
        hashlib.sha512(data)


def with_lock():
    print("READY", flush=True)
    while True:
        pass


threading.Thread(target=without_lock, name="hasher with a long name", daemon=True).start()
with_lock()
