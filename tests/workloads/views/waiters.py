"""One thread for each way of waiting. Those named "lock_..." want what the main thread holds."""
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

held = threading.Lock()
held.acquire()


def contend() -> None:
    with held:
        pass


def consume() -> None:
    jobs: "queue.Queue[int]" = queue.Queue()
    jobs.get()


idle = ThreadPoolExecutor(1, "idle_pool")
idle.submit(int).result()
blocked = ThreadPoolExecutor(1, "lock_pool")
blocked.submit(contend)
threading.Thread(target=contend, name="lock_plain").start()
threading.Thread(target=consume, name="idle_queue").start()
threading.Thread(target=threading.Event().wait, name="idle_event").start()
print("READY", flush=True)
sys.stdin.read()
