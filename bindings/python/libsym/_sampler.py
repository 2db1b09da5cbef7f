"""Sampling."""
from __future__ import annotations

import os
import select
import time
import weakref
from collections import deque
from ctypes import byref, c_void_p
from dataclasses import dataclass
from typing import Iterable, Iterator, Literal, Optional

from . import _abi
from ._library import Callbacks, Path, c_string, check, in_range, lib, log
from ._stacks import Context, Stack, stack_at

_METHODS = {"auto": _abi.SYM_SAMPLER_AUTO, "bpf": _abi.SYM_SAMPLER_BPF,
            "perf": _abi.SYM_SAMPLER_PERF, "ptrace": _abi.SYM_SAMPLER_PTRACE}


@dataclass(frozen=True)
class Stats:
    method: str
    samples: int
    lost: int  # samples that were due, and did not come
    throttled: int  # those of `lost` that the kernel withheld


def _close(handle: c_void_p, owner: int, *_still_needed: object) -> None:
    if owner == os.getpid():  # a forked child shares the sampler's events, and lacks its threads
        lib.sym_sampler_close(handle)


class Sampler:
    """Samples from now until it is closed. Iterating gives the stacks as they come, and ends when
    `pid` has exited. A sampler belongs to one thread at a time, and its stacks to any.

    Give one target: `pid` with its descendants, `cgroup`, `pattern` or `everything`. The arguments
    are the fields and flags of struct sym_sampler_options, and those of Symbolizer."""

    def __init__(self, pid: int = 0, *, cgroup: Optional[Path] = None,
                 pattern: Optional[str] = None, everything: bool = False, frequency: int = 0,
                 method: Literal["auto", "bpf", "perf", "ptrace"] = "auto", wall: bool = False,
                 event: Optional[str] = None, every: int = 0, live: bool = False,
                 from_exec: bool = False, memory_budget: int = 256 << 20,
                 debug_dirs: Iterable[Path] = (), debug_info: bool = True) -> None:
        if method not in _METHODS:
            raise ValueError(f"the method is one of {', '.join(_METHODS)}, not {method!r}")
        context = Context(debug_dirs, debug_info)
        stacks: deque[Stack] = deque()
        self._stacks, self._callbacks = stacks, Callbacks()
        self._ended = False
        wrap = self._callbacks.wrap
        options = _abi.sym_sampler_options(
            pid=in_range(pid, 31, "the PID"), cgroup=c_string(cgroup), pattern=c_string(pattern),
            frequency=in_range(frequency, 32, "the frequency"), method=_METHODS[method],
            flags=(_abi.SYM_SAMPLER_ENDLESS | everything * _abi.SYM_SAMPLER_ALL
                   | wall * _abi.SYM_SAMPLER_WALL | from_exec * _abi.SYM_SAMPLER_FROM_EXEC
                   | live * _abi.SYM_SAMPLER_LIVE),
            event=c_string(event), every=in_range(every, 64, "`every`"),
            memory_budget=in_range(memory_budget, 64, "the budget"), log=log,
            on_stack=_abi.Visit(wrap(lambda trace: stacks.append(stack_at(trace, context)))),
            before_trim=_abi.BeforeTrim(wrap(context.before_trim)),
            after_trim=_abi.AfterTrim(wrap(context.after_trim)))
        self._handle, problem = c_void_p(), _abi.sym_problem()
        check(lib.sym_sampler_open(context.handle, options, byref(self._handle), problem),
              "sampling", problem)
        self._closer = weakref.finalize(self, _close, self._handle, os.getpid(), context, options)
        self._stats = self._read_stats()

    def fileno(self) -> int:
        """Readable when it is time to call poll(0), for an event loop."""
        return int(lib.sym_sampler_fd(self._open()))

    @property
    def ended(self) -> bool:
        """Whether `pid` has exited or the sampler is closed, so that no more is sampled."""
        return self._ended

    @property
    def stats(self) -> Stats:
        """As of the last poll or pause. They are complete once the sampler has ended."""
        return self._stats

    def poll(self, timeout: Optional[float] = None) -> list[Stack]:
        """The stacks so far. If there are none, it waits for one for up to so many seconds."""
        self._wait(timeout)
        return [self._stacks.popleft() for _ in range(len(self._stacks))]

    def __iter__(self) -> Iterator[Stack]:
        while self._wait(None):
            yield self._stacks.popleft()

    def pause(self) -> None:
        """Go on polling meanwhile, since processes are still followed."""
        self._call("sym_sampler_pause")

    def resume(self) -> None:
        self._call("sym_sampler_resume")

    def close(self) -> None:
        """Releases the target. The last stacks can still be had by polling or iterating."""
        try:
            if not self._ended:
                self.pause()
        finally:
            self._ended = True
            with self._callbacks.running():
                self._closer()

    def __enter__(self) -> Sampler:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> c_void_p:
        if not self._closer.alive:
            raise ValueError("the sampler is closed")
        return self._handle

    def _read_stats(self) -> Stats:
        stats = _abi.sym_sampler_stats()
        check(lib.sym_sampler_stats(self._handle, stats), "sampling")
        return Stats(lib.sym_sampler_method_name(stats.method).decode(), stats.samples, stats.lost,
                     stats.throttled)

    def _call(self, function: str, *arguments: int) -> None:
        with self._callbacks.running():
            result = getattr(lib, function)(self._open(), *arguments)
            self._stats = self._read_stats()
            if result == _abi.SYM_ESRCH:
                self._ended = True
            else:
                check(result, "sampling")

    def _wait(self, timeout: Optional[float]) -> bool:
        """Whether there is a stack. The waiting is Python's, so that its signal handlers run."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while not self._stacks and not self._ended:
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            waiter = select.poll()
            waiter.register(self, select.POLLIN)
            waiter.poll(left and left * 1000)
            self._call("sym_sampler_poll", 0)
            if left == 0:
                break
        return bool(self._stacks)
