"""Frames and stacks, and the context that names them."""
from __future__ import annotations

import contextlib
import threading
import weakref
from ctypes import byref, c_char_p, c_void_p, sizeof, string_at
from dataclasses import dataclass, field
from typing import Iterable, Iterator, Optional

from . import _abi
from ._library import Path, c_string, check, lib, log, text

_LOCATION_SIZE = sizeof(_abi.sym_location)
_FLAGS = {name.removeprefix("SYM_FRAME_").lower(): bit for name, bit in vars(_abi).items()
          if name.startswith("SYM_FRAME_")}
_LABELS = ("process thread state container pod pod_name pod_namespace container_name systemd_unit "
           "service executable virtual_thread awaited_by unit remedy").split()


@dataclass(frozen=True)
class Frame:
    """The words of `kind`, `flags` and `reason` are those of symtool's JSON."""

    function: Optional[str]  # if None, `reason` says why
    file: Optional[str]
    line: Optional[int]
    language: Optional[str]  # None only for a gap
    kind: str
    flags: frozenset[str]
    reason: Optional[str]
    module: Optional[str]
    build_id: Optional[str]
    raw: Optional[str]  # the linker's or the runtime's name, where that differs
    address: int  # 0 for a frame that has none
    color: int  # 0xRRGGBB


def _frame(frame: _abi.sym_frame) -> Frame:
    return Frame(
        text(frame.function), text(frame.file), frame.line or None, text(frame.language),
        lib.sym_kind_name(frame.kind).decode(),
        frozenset(name for name, bit in _FLAGS.items() if frame.flags & bit),
        lib.sym_reason_name(frame.reason).decode() if frame.reason else None, text(frame.module),
        text(frame.build_id), text(frame.raw), frame.address, frame.color)


@contextlib.contextmanager
def stack_buffer() -> Iterator[c_void_p]:
    buffer = c_void_p()
    check(lib.sym_stack_create(byref(buffer)), "a stack")
    try:
        yield buffer
    finally:
        lib.sym_stack_destroy(buffer)


def locations_at(address: Optional[int], count: int) -> bytes:
    return string_at(address, count * _LOCATION_SIZE) if address else b""


class Context:
    """A sym_context, which lasts for as long as any of its stacks may need names."""

    def __init__(self, debug_dirs: Iterable[Path], debug_info: bool) -> None:
        if isinstance(debug_dirs, str):
            raise TypeError("debug_dirs is a list of folders")
        folders = [*map(c_string, debug_dirs), None]
        options = _abi.sym_context_options(
            flags=0 if debug_info else _abi.SYM_CONTEXT_NO_DEBUG_INFO,
            debug_dirs=(c_char_p * len(folders))(*folders), log=log)
        self.handle = c_void_p()
        check(lib.sym_context_create(options, byref(self.handle)), "a context")
        # At the interpreter's exit, another thread may still be using it.
        weakref.finalize(self, lib.sym_context_destroy, self.handle).atexit = False
        self.lock = threading.RLock()  # held to resolve, and during a trim
        self._chains: weakref.WeakValueDictionary[bytes, Chain] = weakref.WeakValueDictionary()
        self._frames: dict[bytes, list[Frame]] = {}

    def chain(self, locations: bytes) -> Chain:
        with self.lock:
            return self._chains.setdefault(locations, Chain(self, locations))

    def resolve(self, locations: bytes) -> tuple[Frame, ...]:
        """Stacks share most of their locations, so each is named once."""
        each = [locations[at:at + _LOCATION_SIZE]
                for at in range(0, len(locations), _LOCATION_SIZE)]
        with self.lock:
            if new := list(set(each).difference(self._frames)):
                self._frames.update(zip(new, self._name(new)))
            return tuple(frame for location in each for frame in self._frames[location])

    def _name(self, locations: list[bytes]) -> list[list[Frame]]:
        named: list[list[Frame]] = [[] for _ in locations]
        with stack_buffer() as buffer:
            check(lib.sym_resolve(self.handle, b"".join(locations), len(locations), buffer),
                  "naming a stack")
            for index in range(lib.sym_stack_frame_count(buffer)):
                frame = lib.sym_stack_frame(buffer, index).contents
                named[frame.location].append(_frame(frame))
        return named

    def before_trim(self) -> None:
        """Names the stacks that the program still holds, and keeps other threads out."""
        with self.lock:
            for chain in list(self._chains.values()):
                chain.frames()
            self._chains.clear()
            self._frames.clear()
            self.lock.acquire()

    def after_trim(self) -> None:
        self.lock.release()


class Chain:
    """The locations of equal stacks, which are named when that is first asked for."""

    def __init__(self, context: Context, locations: bytes) -> None:
        self._context, self._locations = context, locations
        self._named: Optional[tuple[Frame, ...]] = None

    def frames(self) -> tuple[Frame, ...]:
        with self._context.lock:
            if self._named is None:
                self._named = self._context.resolve(self._locations)
            return self._named


@dataclass(frozen=True, eq=False)
class Stack:
    """One thread's stack at one moment. A label that isn't known is None."""

    pid: int
    tid: int
    time_ns: int  # on the clock of time.monotonic_ns()
    count: int  # how many samples it is
    weight_ns: int  # what they stand for: a time, or else `weight` of `unit`
    weight: int
    holds_lock: bool  # its interpreter's global one
    estimated: bool  # it was drawn from several, and weighs as much as all of them
    process: Optional[str]
    thread: Optional[str]
    state: Optional[str]
    container: Optional[str]
    pod: Optional[str]
    pod_name: Optional[str]
    pod_namespace: Optional[str]
    container_name: Optional[str]
    systemd_unit: Optional[str]
    service: Optional[str]
    executable: Optional[str]
    virtual_thread: Optional[str]
    awaited_by: Optional[str]
    unit: Optional[str]
    remedy: Optional[str]
    _chain: Chain = field(repr=False)

    @property
    def frames(self) -> tuple[Frame, ...]:
        """Leaf first. The first frame in a large module may take a second to name."""
        return self._chain.frames()


def stack_at(address: int, context: Context) -> Stack:
    """Copies a struct sym_stack_trace."""
    trace = _abi.sym_stack_trace.from_address(address)
    return Stack(trace.pid, trace.tid, trace.time_ns, trace.count, trace.weight_ns, trace.weight,
                 bool(trace.flags & _abi.SYM_TRACE_HOLDS_LOCK),
                 bool(trace.flags & _abi.SYM_TRACE_ESTIMATED),
                 _chain=context.chain(locations_at(trace.locations, trace.location_count)),
                 **{name: text(getattr(trace, name)) for name in _LABELS})
