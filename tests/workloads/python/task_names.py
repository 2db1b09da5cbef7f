"""A thread takes each task's name: taskA() runs only under PREFIX and "task-A", and taskB() under
"task-B". Another thread keeps one long name.

Arguments: PREFIX, and who does it: "self" or "other" for a pool's thread, "main" for the main
thread, or "brief" for a new thread for each short task. Output: "READY".
"""
import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor


def work(busy: float, idle: float) -> None:
    end = time.monotonic() + busy
    while time.monotonic() < end:
        pass
    time.sleep(idle)


def taskA(scale: float = 1) -> None:
    work(0.038 * scale, 0.012 * scale)


def taskB(scale: float = 1) -> None:
    work(0.038 * scale, 0.012 * scale)


def steady() -> None:
    while True:
        work(0.005, 0.02)


def rename(thread: threading.Thread, name: str, number: int) -> None:
    thread.name = name
    if number % 3 == 0:  # which in time moves the thread's attributes
        setattr(thread, f"request_{number}", number)


def main(prefix: str, who: str) -> None:
    threading.Thread(target=steady, name="a steady thread with a long name").start()
    pool = ThreadPoolExecutor(1)
    worker = pool.submit(threading.current_thread).result()
    for number in itertools.count():
        task = taskB if number % 2 else taskA
        name = f"{prefix}task-{task.__name__[-1]}"
        if who == "brief":
            thread = threading.Thread(target=task, args=(0.1,), name=name)
            thread.start()
            thread.join()
        elif who == "main":
            rename(threading.current_thread(), name, number)
            task()
        else:
            if who == "self":
                pool.submit(rename, worker, name, number)
            else:
                rename(worker, name, number)
            pool.submit(task).result()
        if number == 1:
            print("READY", flush=True)


main(*sys.argv[1:])
