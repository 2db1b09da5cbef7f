"""Long waits among many short ones. Each thread prints when its long waits began and ended."""
import ctypes
import os
import sys
import threading
import time

# time.sleep() fixes its deadline before it lets go of the GIL, so a busy machine shortens its wait.
usleep = ctypes.CDLL(None).usleep
truths: list[tuple[int, int, int]] = []


def long_sleep(seconds: float) -> None:
    began = time.monotonic_ns()
    usleep(round(seconds * 1e6))
    truths.append((threading.get_native_id(), began, time.monotonic_ns()))


def short_sleep() -> None:
    usleep(1000)


def fight_for_the_gil() -> None:
    for _ in range(12):
        sum(i * i for i in range(100_000))
        long_sleep(0.04)


def serve(channel: int) -> None:
    def mark(verb: str, name: str) -> None:
        os.write(channel, f"{verb} {name} tid={threading.get_native_id()} "
                          f"time_ns={time.monotonic_ns()}\n".encode())

    for request in range(48):
        name = f"slow{request // 12}" if request % 12 == 11 else "fast"
        mark("begin", name)
        for _ in range(20):
            short_sleep()
        if name != "fast":
            long_sleep(0.06)
        mark("end", name)


def main() -> None:
    print("READY", flush=True)
    sys.stdin.readline()
    if sys.argv[1] == "gil":
        sys.setswitchinterval(0.001)
        threads = [threading.Thread(target=fight_for_the_gil) for _ in range(8)]
    else:
        threads = [threading.Thread(target=serve, args=(os.open(sys.argv[2], os.O_WRONLY),))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print("WAITED", *(",".join(map(str, truth)) for truth in truths), flush=True)


main()
