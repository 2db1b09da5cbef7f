"""Loading the libraries, and calling them."""
from __future__ import annotations

import contextlib
import ctypes
import functools
import logging
import os
import signal
from typing import Any, Callable, Iterator, Optional, Union

from . import _abi

Path = Union[str, "os.PathLike[str]"]
_LOG_LEVELS = {1: logging.WARNING, 2: logging.INFO}


class Error(Exception):
    """A call of the library failed. `code` is the negative number of its SYM_E constant."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message, code)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


@functools.cache
def _load(soname: str) -> ctypes.CDLL:
    return ctypes.CDLL(soname)


class _Functions:
    """Each library is loaded when the first of its functions is needed."""

    def __getattr__(self, name: str) -> Any:
        if name not in _abi.FUNCTIONS:
            raise AttributeError(name)
        soname = "libsym-sampler.so.1" if name.startswith("sym_sampler_") else "libsym.so.1"
        function = _load(soname)[name]
        function.restype, *function.argtypes = _abi.FUNCTIONS[name]
        setattr(self, name, function)
        return function


lib = _Functions()


def text(string: Optional[bytes]) -> Optional[str]:
    return None if string is None else string.decode(errors="replace")


def c_string(string: Optional[Path]) -> Optional[bytes]:
    encoded = None if string is None else os.fsencode(string)
    if encoded and b"\0" in encoded:
        raise ValueError(f"embedded null byte in {string!r}")
    return encoded


def in_range(number: int, bits: int, what: str) -> int:
    """ctypes would silently cut a number down to its C type."""
    if not 0 <= number < 1 << bits:
        raise ValueError(f"{what} is out of range: {number}")
    return number


def check(result: int, subject: object, problem: Optional[_abi.sym_problem] = None) -> None:
    if result:
        said = text(problem.text) if problem else None
        raise Error(said or f"{subject}: {text(lib.sym_strerror(result))}", result)


def _log(_: int, level: int, message: bytes) -> None:
    logging.getLogger("libsym").log(_LOG_LEVELS.get(level, logging.DEBUG), "%s", text(message))


log = _abi.Log(_log)


class Callbacks:
    """An exception can't pass through C. This keeps it, and raises it when the library returns."""

    def __init__(self) -> None:
        self._raised: Optional[BaseException] = None

    def wrap(self, function: Callable[..., None]) -> Callable[..., int]:
        def call(_user: int, *arguments: int) -> int:
            try:
                function(*arguments)
            except BaseException as raised:
                self._raised = self._raised or raised
                return _abi.SYM_EINVAL
            return 0
        return call

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Signals wait, since a handler that raised as a callback began would go unheard."""
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            yield
        finally:
            raised, self._raised = self._raised, None
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
            if raised:
                raise raised
