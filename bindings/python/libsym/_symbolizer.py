"""Naming addresses, and dumping a process."""
from __future__ import annotations

import contextlib
import dataclasses
import os
from ctypes import byref, c_int32, c_size_t, c_uint32, c_void_p
from typing import Iterable, Iterator, Optional

from . import _abi
from ._library import Callbacks, Path, c_string, check, in_range, lib, text
from ._stacks import Context, Frame, Stack, locations_at, stack_at, stack_buffer


class Symbolizer:
    """Keeps what it has read of each file, so use one for many calls. Threads may share it.

    `debug_dirs` are searched before /usr/lib/debug. Without `debug_info`, native frames have no
    lines and no inlined calls."""

    def __init__(self, *, debug_dirs: Iterable[Path] = (), debug_info: bool = True) -> None:
        self._context = Context(debug_dirs, debug_info)

    def resolve_file(self, path: Path, addresses: Iterable[int], *,
                     return_addresses: bool = False) -> list[tuple[Frame, ...]]:
        """The frames of each ELF address in a file, the innermost inlined call first."""
        number = c_uint32()
        check(lib.sym_object_open(self._context.handle,
                                  _abi.sym_object_options(path=c_string(path)), number), path)
        return self._resolve(None, number.value, addresses, return_addresses)

    def resolve_process(self, pid: int, addresses: Iterable[int], *,
                        return_addresses: bool = False) -> list[tuple[Frame, ...]]:
        """The same for absolute addresses in a running process, compiled managed code included."""
        with self._process(pid) as (process, _):
            return self._resolve(process, 0, addresses, return_addresses)

    def dump(self, pid: int) -> list[Stack]:
        """The stack of each of a process's threads. A running thread is stopped for a moment."""
        names: dict[int, Optional[str]] = {}
        stacks: list[Stack] = []

        def add_thread(address: int) -> None:
            thread = _abi.sym_thread.from_address(address)
            names[thread.tid] = text(thread.name)

        def add_stack(address: int) -> None:
            stack = stack_at(address, self._context)
            stacks.append(dataclasses.replace(stack, thread=names[stack.tid]))

        callbacks, subject = Callbacks(), f"process {pid}"
        with self._process(pid) as (process, pid), callbacks.running():
            if pid == os.getpid():
                raise ValueError("a process can't stop its own threads to dump them")
            check(lib.sym_process_threads(process, 0, _abi.Visit(callbacks.wrap(add_thread)), None),
                  subject)
            options = _abi.sym_snapshot_options(
                pid=pid, tids=(c_int32 * len(names))(*names), tid_count=len(names),
                on_stack=_abi.Visit(callbacks.wrap(add_stack)))
            check(lib.sym_sampler_snapshot(self._context.handle, process, options), subject)
        return stacks

    @contextlib.contextmanager
    def _process(self, pid: int) -> Iterator[tuple[c_void_p, int]]:
        """A handle, and the PID: `pid` may be a thread's."""
        found, problem, process = c_int32(), _abi.sym_problem(), c_void_p()
        subject = f"process {in_range(pid, 31, 'the PID')}"
        check(lib.sym_sampler_find_process(pid, found, problem), subject, problem)
        check(lib.sym_process_create(self._context.handle,
                                     _abi.sym_process_options(pid=found), byref(process)), subject)
        try:
            yield process, found.value
        finally:
            lib.sym_process_destroy(process)

    def _resolve(self, process: Optional[c_void_p], number: int, addresses: Iterable[int],
                 return_addresses: bool) -> list[tuple[Frame, ...]]:
        address = _abi.sym_address(
            object=number, space=_abi.SYM_SPACE_ABSOLUTE if process else _abi.SYM_SPACE_ELF,
            kind=_abi.SYM_ADDRESS_RETURN if return_addresses else _abi.SYM_ADDRESS_EXACT)
        found, count = [], c_size_t()
        with stack_buffer() as buffer:
            for value in addresses:
                address.value = in_range(value, 64, "an address")
                check(lib.sym_locate(self._context.handle, process, address, buffer), hex(value))
                first = lib.sym_stack_locations(buffer, count)
                found.append(self._context.resolve(locations_at(first, count.value)))
        return found
