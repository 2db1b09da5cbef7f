"""Parks a thread in each of several functions that share a name."""
import sys
import threading
from typing import Any, Callable

import blog.views
import shop.views

arrived = threading.Semaphore(0)


def park() -> None:
    arrived.release()
    threading.Event().wait()


def handlers() -> list[Callable[[Any], object]]:
    return [lambda _: shop.views.index(park),
            lambda _: blog.views.index(park),
            lambda first: (park() if first
                           else park())]


to_shop, to_blog, on_two_lines = handlers()
for target, argument in (to_shop, 0), (to_blog, 0), (on_two_lines, 0), (on_two_lines, 1):
    threading.Thread(target=target, args=(argument,), daemon=True).start()
    arrived.acquire()
print("READY", flush=True)
sys.stdin.read()
