"""What the package uses of the C headers, under their own names. A struct that begins with `size`
may have more fields in C. The fields called `reserved` are left to the padding."""
from __future__ import annotations

from ctypes import (CFUNCTYPE, POINTER, Structure, c_char, c_char_p, c_int, c_int32, c_size_t,
                    c_uint8, c_uint16, c_uint32, c_uint64, c_void_p, sizeof)
from typing import Any

SYM_EINVAL = -2
SYM_ESRCH = -4
SYM_CONTEXT_NO_DEBUG_INFO = 4
SYM_FRAME_INLINED = 1
SYM_FRAME_INTERNAL = 2
SYM_FRAME_LATE = 4
SYM_FRAME_GUESSED = 8
SYM_FRAME_APPROXIMATE = 16
SYM_FRAME_AMBIGUOUS = 32
SYM_SPACE_ABSOLUTE = 0
SYM_SPACE_ELF = 1
SYM_ADDRESS_EXACT = 0
SYM_ADDRESS_RETURN = 1
SYM_TRACE_HOLDS_LOCK = 1
SYM_TRACE_ESTIMATED = 2
SYM_SAMPLER_AUTO = 0
SYM_SAMPLER_BPF = 1
SYM_SAMPLER_PERF = 2
SYM_SAMPLER_PTRACE = 3
SYM_SAMPLER_ALL = 1
SYM_SAMPLER_WALL = 2
SYM_SAMPLER_FROM_EXEC = 4
SYM_SAMPLER_ENDLESS = 32
SYM_SAMPLER_LIVE = 512


class Sized(Structure):
    def __init__(self, **fields: object) -> None:
        super().__init__(size=sizeof(self), **fields)


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


_SIZE = _fields(c_size_t, "size")
Visit = CFUNCTYPE(c_int, c_void_p, c_void_p)
Log = CFUNCTYPE(None, c_void_p, c_int, c_char_p)
BeforeTrim = CFUNCTYPE(c_int, c_void_p)
AfterTrim = CFUNCTYPE(None, c_void_p)


class sym_context_options(Sized):
    _fields_ = [*_SIZE, *_fields(c_uint32, "flags max_open_files"),
                *_fields(POINTER(c_char_p), "debug_dirs settings"), ("find_file", c_void_p),
                ("log", Log), ("user", c_void_p)]


class sym_location(Structure):
    _fields_ = [("value", c_uint64), *_fields(c_uint32, "object flags")]


class sym_frame(Sized):
    _fields_ = [*_SIZE, *_fields(c_char_p, "function raw file module build_id language"),
                ("address", c_uint64), *_fields(c_uint32, "line color location"),
                ("reason", c_uint16), *_fields(c_uint8, "kind flags")]


class sym_process_options(Sized):
    _fields_ = [*_SIZE, ("pid", c_int32), *_fields(c_uint32, "flags arch"),
                *_fields(c_char_p, "root perf_map"), *_fields(c_void_p, "read user")]


class sym_thread(Sized):
    _fields_ = [*_SIZE, ("tid", c_int32), ("flags", c_uint32), ("name", c_char_p)]


class sym_address(Sized):
    _fields_ = [*_SIZE, *_fields(c_uint64, "value time_ns"), ("symbol", c_char_p),
                *_fields(c_uint32, "space kind object")]


class sym_object_options(Sized):
    _fields_ = [*_SIZE, *_fields(c_char_p, "path root build_id")]


class sym_stack_trace(Sized):
    _fields_ = [*_SIZE, ("locations", c_void_p), ("location_count", c_size_t),
                *_fields(c_int32, "pid tid"), *_fields(c_uint64, "time_ns count weight_ns weight"),
                *_fields(c_char_p, "unit event_name state process thread kernel_name container pod "
                         "pod_name pod_namespace container_name systemd_unit service executable "
                         "virtual_thread awaited_by remedy"),
                ("cookie", c_void_p), ("flags", c_uint32)]


class sym_problem(Structure):
    _fields_ = [("text", c_char * 512)]


class sym_sampler_options(Sized):
    _fields_ = [*_SIZE, ("pid", c_int32), *_fields(c_uint32, "flags method frequency"),
                *_fields(c_char_p, "cgroup pattern pattern_option root"),
                ("memory_budget", c_uint64), ("user", c_void_p), ("on_stack", Visit),
                ("before_trim", BeforeTrim), ("after_trim", AfterTrim), ("log", Log),
                *_fields(c_char_p, "spill_dir event"), ("every", c_uint64)]


class sym_sampler_stats(Sized):
    _fields_ = [*_SIZE, *_fields(c_uint64, "samples lost throttled bpf_ns"), ("method", c_uint32)]


class sym_snapshot_options(Sized):
    _fields_ = [*_SIZE, ("pid", c_int32), ("flags", c_uint32), ("tids", POINTER(c_int32)),
                ("tid_count", c_size_t), ("on_stack", Visit), ("user", c_void_p)]


# The result's type, and then the arguments'. Handles are void pointers.
FUNCTIONS: dict[str, list[Any]] = {
    "sym_strerror": [c_char_p, c_int],
    "sym_reason_name": [c_char_p, c_uint32],
    "sym_kind_name": [c_char_p, c_uint32],
    "sym_context_create": [c_int, POINTER(sym_context_options), c_void_p],
    "sym_context_destroy": [None, c_void_p],
    "sym_stack_create": [c_int, c_void_p],
    "sym_stack_destroy": [None, c_void_p],
    "sym_stack_locations": [c_void_p, c_void_p, POINTER(c_size_t)],
    "sym_stack_frame_count": [c_size_t, c_void_p],
    "sym_stack_frame": [POINTER(sym_frame), c_void_p, c_size_t],
    "sym_resolve": [c_int, c_void_p, c_void_p, c_size_t, c_void_p],
    "sym_process_create": [c_int, c_void_p, POINTER(sym_process_options), c_void_p],
    "sym_process_destroy": [None, c_void_p],
    "sym_process_threads": [c_int, c_void_p, c_uint32, Visit, c_void_p],
    "sym_locate": [c_int, c_void_p, c_void_p, POINTER(sym_address), c_void_p],
    "sym_object_open": [c_int, c_void_p, POINTER(sym_object_options), POINTER(c_uint32)],
    "sym_sampler_open": [c_int, c_void_p, POINTER(sym_sampler_options), c_void_p,
                         POINTER(sym_problem)],
    "sym_sampler_close": [None, c_void_p],
    "sym_sampler_fd": [c_int, c_void_p],
    "sym_sampler_poll": [c_int, c_void_p, c_int],
    "sym_sampler_pause": [c_int, c_void_p],
    "sym_sampler_resume": [c_int, c_void_p],
    "sym_sampler_stats": [c_int, c_void_p, POINTER(sym_sampler_stats)],
    "sym_sampler_method_name": [c_char_p, c_uint32],
    "sym_sampler_find_process": [c_int, c_int32, POINTER(c_int32), POINTER(sym_problem)],
    "sym_sampler_snapshot": [c_int, c_void_p, c_void_p, POINTER(sym_snapshot_options)],
}
