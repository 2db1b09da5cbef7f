"""Parks in a known stack and prints it as replay.h would. Run as `python -S - < parked.py`, so
that no frame names a real path."""
import sys
import threading
import time


def show(frame):
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        print(f"frame {name}|{code.co_filename}|{frame.f_lineno}")
        frame = frame.f_back
    print("READY", flush=True)


def größe_函数():
    show(sys._getframe()) or time.sleep(600)


def items(park):
    yield park and größe_函数()


class Box:
    def __init__(self, park):
        sorted([park],
               key=lambda park: list(items(park)))


threading.current_thread().name = "parked ☃"
for i in range(100):  # from 3.13, a warm call of __init__ goes through a shim
    Box(i == 99)
