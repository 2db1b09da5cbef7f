"""Does what upsets a profiler inside a process, and works for a while after each of those."""
import ctypes
import os
import sys
import threading
import time


def work():
    began = time.thread_time()
    while time.thread_time() - began < 0.15:
        pass


def in_thread(): work()
def in_child(): work()
def after_closing(): work()
def after_exec(): work()


if sys.argv[1:]:
    after_exec()
    sys.exit()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
os.chdir("/")
if not os.fork():
    in_child()
    sys.exit()
assert os.wait()[1] == 0
os.closerange(3, 1024)
own = [os.open(os.devnull, os.O_WRONLY) for _ in range(20)]
after_closing()
if not os.fork():
    os.execv(sys.executable, [sys.executable, __file__, "again"])
assert os.wait()[1] == 0
assert all(os.write(fd, b"x") for fd in own)
ctypes.CDLL(None).exit(7)
