"""Makes known numbers of calls from two functions, as soon as it starts.

Usage: calls.py [wait] [threads]. With `wait`, it prints READY, and does so once for each line of
its input."""
import os
import sys

fd = os.open(os.devnull, os.O_RDONLY)


def sync():
    try:
        os.fsync(fd)
    except OSError:  # /dev/null can't be synced, but the call is made
        pass


def save():
    for _ in range(300):
        sync()


def ask():
    for _ in range(200):
        os.getppid()


def work():
    save()
    ask()


if "threads" in sys.argv:
    import threading
    threads = [threading.Thread(target=work) for _ in range(8)]
    for thread in threads:
        thread.start()
elif "wait" in sys.argv:
    print("READY", flush=True)
    for line in sys.stdin:
        work()
        print("DONE", flush=True)
else:
    work()
