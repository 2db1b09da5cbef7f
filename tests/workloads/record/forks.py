"""Works, then works in a forked child, then in a new interpreter."""
import os
import sys
import time


def work():
    start = time.process_time()
    while time.process_time() - start < 0.2:
        sum(i for i in range(5000))


def in_parent():
    work()


def in_child():
    work()


def after_exec():
    work()


if len(sys.argv) > 1:
    after_exec()
else:
    in_parent()
    if os.fork() == 0:
        in_child()
        os.execv(sys.executable, [sys.executable, __file__, "again"])
    os.wait()
