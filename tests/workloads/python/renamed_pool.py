"""A pool's thread takes the name of each request, and is the busiest though no request is."""
import hashlib
import threading
import time

BLOCK = bytes(1 << 20)


def work(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        hashlib.sha256(BLOCK).digest()


def serve() -> None:
    print(threading.get_native_id(), flush=True)
    for request in range(4):
        threading.current_thread().name = f"request-{request}"
        work(0.25)


threads = [threading.Thread(target=work, args=(0.45,), name="hasher"),
           threading.Thread(target=serve, name="pool")]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
