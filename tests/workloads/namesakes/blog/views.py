from typing import Callable


def index(work: Callable[[], None]) -> None:
    work()
