#!/usr/bin/python3
"""Writes layouts.inc from CPython's own headers, by compiling a program against each version.

Usage: generate_layouts.py PYTHON... > layouts.inc

Each PYTHON is an interpreter whose headers are installed. To add a version, run this with all of
them, and give the rules below a row wherever it differs from the one before.
"""
from __future__ import annotations

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple, Optional

# A member of struct layout, and its C expression from each minor version on; None is "absent".
# "Type.member" stands for an offsetof().
RULES: dict[str, dict[int, Optional[str]]] = {
    "minor": {8: "PY_MINOR_VERSION"},
    "free_threaded": {13: "FREE_THREADED"},
    "frame_style": {8: "FRAMES_OBJECTS", 11: "FRAMES_CFRAMES", 13: "FRAMES_ENTRIES"},
    "line_format": {8: "LINES_LNOTAB", 10: "LINES_RANGES", 11: "LINES_LOCATIONS"},
    "values_style": {11: "VALUES_POINTER", 12: "VALUES_TAGGED", 13: "VALUES_INLINE"},
    "runtime_interpreters": {8: "_PyRuntimeState.interpreters.head"},
    "runtime_main_thread": {8: "_PyRuntimeState.main_thread", 11: None},
    "runtime_gil": {8: "_PyRuntimeState.ceval.gil", 12: None},
    "gil_holder": {8: "Gil.last_holder"},
    "gil_locked": {8: "Gil.locked"},
    "interp_next": {8: "PyInterpreterState.next"},
    "interp_threads": {8: "PyInterpreterState.tstate_head", 11: "PyInterpreterState.threads.head"},
    "interp_modules": {8: "PyInterpreterState.modules", 12: "PyInterpreterState.imports.modules"},
    "interp_sysdict": {8: "PyInterpreterState.sysdict", 11: None},
    "interp_gil": {12: "PyInterpreterState.ceval.gil"},
    "state_next": {8: "PyThreadState.next"},
    "state_interp": {8: "PyThreadState.interp"},
    "state_thread_id": {8: "PyThreadState.thread_id"},
    "state_native_id": {11: "PyThreadState.native_thread_id"},
    "state_frame": {8: "PyThreadState.frame", 11: None, 13: "PyThreadState.current_frame"},
    "state_cframe": {10: "PyThreadState.cframe", 13: None},
    "state_base_frame": {15: "PyThreadState.base_frame"},
    "state_root_cframe": {10: "PyThreadState.root_cframe", 13: None},
    "state_stack_top": {11: "PyThreadState.datastack_top", 13: None},
    "cframe_previous": {10: "CFrame.previous", 11: "_PyCFrame.previous", 13: None},
    "cframe_frame": {11: "_PyCFrame.current_frame", 13: None},
    "frame_previous": {8: "Frame.f_back", 11: "Frame.previous"},
    "frame_code": {8: "Frame.f_code", 13: "Frame.f_executable"},
    "frame_globals": {8: "Frame.f_globals", 11: None},
    "frame_locals": {8: "Frame.f_localsplus", 11: "Frame.localsplus"},
    "frame_instruction": {8: "Frame.f_lasti", 11: "Frame.prev_instr", 13: "Frame.instr_ptr"},
    "lasti_unit": {8: "1", 10: "sizeof(_Py_CODEUNIT)", 11: None},
    "frame_owner": {11: "Frame.owner"},
    "frame_is_entry": {11: "Frame.is_entry", 12: None},
    "frame_bytecode_index": {14: "IF_FREE_THREADED(offsetof(Frame, tlbc_index))"},
    "frame_stack_depth": {10: "Frame.f_stackdepth", 11: "Frame.stacktop", 14: None},
    "frame_stack_pointer": {8: "Frame.f_stacktop", 10: None, 14: "Frame.stackpointer"},
    "frame_value_stack": {8: "Frame.f_valuestack", 11: None},
    "frame_object_frame": {11: "PyFrameObject.f_frame"},
    "owner_generator": {11: "FRAME_OWNED_BY_GENERATOR"},
    "owner_entry": {12: "FRAME_OWNED_BY_CSTACK", 14: "FRAME_OWNED_BY_INTERPRETER"},
    "code_name": {8: "PyCodeObject.co_name", 11: "PyCodeObject.co_qualname"},
    "code_file": {8: "PyCodeObject.co_filename"},
    "code_lines": {8: "PyCodeObject.co_lnotab", 10: "PyCodeObject.co_linetable"},
    "code_first_line": {8: "PyCodeObject.co_firstlineno"},
    "code_flags": {8: "PyCodeObject.co_flags", 11: None},
    "code_argument_count": {8: "PyCodeObject.co_argcount", 11: None},
    "code_version": {12: "PyCodeObject.co_version"},
    "code_first_traceable": {11: "PyCodeObject._co_firsttraceable"},
    "code_bytecode": {11: "PyCodeObject.co_code_adaptive"},
    "code_bytecodes": {14: "IF_FREE_THREADED(offsetof(PyCodeObject, co_tlbc))"},
    "bytecodes_entries": {14: "IF_FREE_THREADED(offsetof(_PyCodeArray, entries))"},
    "object_type": {8: "PyObject.ob_type"},
    "object_head": {8: "sizeof(PyObject)"},
    "object_size": {8: "PyVarObject.ob_size"},
    "managed_dict": {11: "MANAGED_DICT_OFFSET", 12: "BEFORE(_PyObject_DictOrValuesPointer)",
                     13: "MANAGED_DICT_OFFSET"},
    "managed_values": {11: "BEFORE(_PyObject_ValuesPointer)", 12: None},
    "type_name": {8: "PyTypeObject.tp_name"},
    "type_flags": {8: "PyTypeObject.tp_flags"},
    "type_basic_size": {8: "PyTypeObject.tp_basicsize"},
    "type_dict_offset": {8: "PyTypeObject.tp_dictoffset"},
    "type_dict": {8: "PyTypeObject.tp_dict", 11: None},
    "type_mro": {8: "PyTypeObject.tp_mro", 11: None},
    "type_base": {8: "PyTypeObject.tp_base"},
    "type_cached_keys": {11: "PyHeapTypeObject.ht_cached_keys"},
    "flag_managed_dict": {11: "Py_TPFLAGS_MANAGED_DICT"},
    "flag_inline_values": {13: "Py_TPFLAGS_INLINE_VALUES"},
    "string_length": {8: "PyASCIIObject.length"},
    "string_state": {8: "PyASCIIObject.state"},
    "string_ascii_data": {8: "sizeof(PyASCIIObject)"},
    "string_compact_data": {8: "sizeof(PyCompactUnicodeObject)"},
    "string_ascii": {8: "STATE_BIT(ascii)"},
    "string_compact": {8: "STATE_BIT(compact)"},
    "string_narrow": {8: "STATE_BIT(kind)"},
    "bytes_data": {8: "PyBytesObject.ob_sval"},
    "tuple_items": {8: "PyTupleObject.ob_item"},
    "list_items": {8: "PyListObject.ob_item"},
    "long_tag": {12: "PyLongObject.long_value.lv_tag"},
    "long_digits": {8: "PyLongObject.ob_digit", 12: "PyLongObject.long_value.ob_digit"},
    "dict_used": {8: "PyDictObject.ma_used"},
    "dict_keys": {8: "PyDictObject.ma_keys"},
    "dict_values": {8: "PyDictObject.ma_values"},
    # Before 3.11 no header declares the keys: five words, of which the second is dk_size and the
    # last dk_nentries.
    "keys_size": {8: "8", 11: None},
    "keys_index_bytes": {11: "PyDictKeysObject.dk_log2_index_bytes"},
    "keys_kind": {11: "PyDictKeysObject.dk_kind"},
    "keys_count": {8: "32", 11: "PyDictKeysObject.dk_nentries"},
    "keys_indices": {8: "40", 11: "PyDictKeysObject.dk_indices"},
    "values_items": {11: "PyDictValues.values"},
    "values_valid": {13: "PyDictValues.valid"},
    "set_mask": {8: "PySetObject.mask"},
    "set_table": {8: "PySetObject.table"},
    "module_dict": {8: "sizeof(PyObject)", 10: "PyModuleObject.md_dict"},
    "module_definition": {14: "PyModuleObject.md_def", 15: "PyModuleObject.md_token"},
    "function_code": {8: "PyFunctionObject.func_code", 11: None},
    "function_qualname": {8: "PyFunctionObject.func_qualname", 11: None},
    "function_closure": {8: "PyFunctionObject.func_closure"},
    "method_self": {8: "PyMethodObject.im_self"},
    "cell_value": {8: "PyCellObject.ob_ref"},
    "weakref_object": {8: "PyWeakReference.wr_object"},
    "generator_frame": {8: "PyGenObject.gi_frame", 11: "PyGenObject.gi_iframe"},
    "generator_state": {11: "PyGenObject.gi_frame_state"},
    "generator_created": {11: "FRAME_CREATED"},
    "generator_executing": {11: "FRAME_EXECUTING"},
    "awaited_slot": {8: "1", 15: "2"},
}

# From 3.13 on, patch releases move members, and _Py_DebugOffsets says where to. One that it leaves
# out is taken to move with the neighbour that is named here.
PUBLISHED: dict[str, dict[int, Optional[str]]] = {
    "runtime_interpreters": {13: "runtime_state.interpreters_head"},
    "interp_next": {13: "interpreter_state.next"},
    "interp_threads": {13: "interpreter_state.threads_head"},
    "interp_modules": {13: "interpreter_state.imports_modules"},
    "interp_gil": {13: "interpreter_state.ceval_gil"},
    "state_next": {13: "thread_state.next"},
    "state_interp": {13: "thread_state.interp"},
    "state_thread_id": {13: "thread_state.thread_id"},
    "state_native_id": {13: "thread_state.native_thread_id"},
    "state_frame": {13: "thread_state.current_frame"},
    "state_base_frame": {15: "thread_state.base_frame"},
    "frame_previous": {13: "interpreter_frame.previous"},
    "frame_code": {13: "interpreter_frame.executable"},
    "frame_instruction": {13: "interpreter_frame.instr_ptr"},
    "frame_locals": {13: "interpreter_frame.localsplus"},
    "frame_owner": {13: "interpreter_frame.owner"},
    "frame_stack_depth": {13: "interpreter_frame.instr_ptr", 14: None},
    "frame_stack_pointer": {14: "interpreter_frame.stackpointer"},
    "frame_bytecode_index": {14: "interpreter_frame.tlbc_index"},
    "code_name": {13: "code_object.qualname"},
    "code_file": {13: "code_object.filename"},
    "code_lines": {13: "code_object.linetable"},
    "code_first_line": {13: "code_object.firstlineno"},
    "code_version": {13: "code_object.localsplusnames"},
    "code_first_traceable": {13: "code_object.co_code_adaptive"},
    "code_bytecode": {13: "code_object.co_code_adaptive"},
    "code_bytecodes": {14: "code_object.co_tlbc"},
    "object_type": {13: "pyobject.ob_type"},
    "object_head": {13: "pyobject.size"},
    "object_size": {13: "bytes_object.ob_size"},
    "type_name": {13: "type_object.tp_name"},
    "type_flags": {13: "type_object.tp_flags"},
    "type_cached_keys": {13: "type_object.size", 15: "heap_type_object.ht_cached_keys"},
    "string_length": {13: "unicode_object.length"},
    "string_state": {13: "unicode_object.state"},
    "string_ascii_data": {13: "unicode_object.asciiobject_size"},
    "string_compact_data": {13: "unicode_object.asciiobject_size"},
    "bytes_data": {13: "bytes_object.ob_sval"},
    "tuple_items": {13: "tuple_object.ob_item"},
    "list_items": {13: "list_object.ob_item"},
    "long_tag": {13: "long_object.lv_tag"},
    "long_digits": {13: "long_object.ob_digit"},
    "dict_keys": {13: "dict_object.ma_keys"},
    "dict_values": {13: "dict_object.ma_values"},
    "set_mask": {14: "set_object.mask"},
    "set_table": {14: "set_object.table"},
    "generator_frame": {14: "gen_object.gi_iframe"},
    "generator_state": {14: "gen_object.gi_frame_state"},
}

HEADERS = ["runtime", "pystate", "interp", "gil", "frame", "interpframe", "code", "dict", "object",
           "moduleobject", "genobject"]

PROLOGUE = """
typedef struct _gil_runtime_state Gil;
#if PY_MINOR_VERSION < 11
typedef PyFrameObject Frame;
#else
typedef struct _PyInterpreterFrame Frame;
#endif
#ifdef Py_GIL_DISABLED
#define FREE_THREADED 1
#define IF_FREE_THREADED(value) (value)
#else
#define FREE_THREADED 0
#define IF_FREE_THREADED(value) 0
#endif
#define STATE_BIT(member) \\
    ({ PyASCIIObject s; memset(&s, 0, sizeof s); s.state.member = 1; *(unsigned *)&s.state; })
#define BEFORE(locate) ({ PyObject o[8]; (char *)locate(o + 4) - (char *)(o + 4); })
#if PY_MINOR_VERSION >= 13
static const _Py_DebugOffsets published = PUBLISHED_VALUES;
#endif
"""


class Build(NamedTuple):
    minor: int
    include: Path


def rule_for(rules: dict[int, Optional[str]], minor: int) -> Optional[str]:
    return rules[max(since)] if (since := [first for first in rules if first <= minor]) else None


def c_expression(rule: str) -> str:
    structure, dot, member = rule.partition(".")
    return f"offsetof({structure}, {member})" if dot else rule


def published_values(build: Build) -> str:
    """The initialiser of _Py_DebugOffsets, which 3.13 has only as part of the whole runtime's."""
    if build.minor != 13:
        return '_Py_DebugOffsets_INIT("xdebugpy")'
    text = (build.include / "internal" / "pycore_runtime_init.h").read_text()
    start = text.index(".debug_offsets = ") + len(".debug_offsets = ")
    values = text[start:text.index(".allocators", start)].replace("\\\n", " ")
    return values.strip().rstrip(",").replace("debug_cookie", '"xdebugpy"')


def source_for(build: Build) -> str:
    lines = ["#define NDEBUG", "#define Py_BUILD_CORE", "#include <Python.h>",
             "#include <frameobject.h>", "#include <stddef.h>", '#include "layout.h"']
    for name in HEADERS:
        if (build.include / "internal" / f"pycore_{name}.h").exists():
            lines.append(f"#include <internal/pycore_{name}.h>")
    lines += [f"#define PUBLISHED_VALUES {published_values(build)}", PROLOGUE, "int main(void) {"]
    for member, rules in RULES.items():
        if not (rule := rule_for(rules, build.minor)):
            continue
        value = f"(long)({c_expression(rule)})"
        lines.append(f'if ({value}) printf("={member} %ld\\n", {value});')
        if entry := rule_for(PUBLISHED.get(member, {}), build.minor):
            lines.append(f'if ({value}) printf(">{member} %zu %ld\\n", '
                         f"offsetof(_Py_DebugOffsets, {entry}), {value} - published.{entry});")
    return "\n".join(lines) + "\n}\n"


def measure(python: str) -> list[list[str]]:
    ask = "import sys, sysconfig; print(sys.version_info[1], sysconfig.get_path('include'))"
    minor, include = subprocess.check_output([python, "-c", ask], text=True).strip().split(" ", 1)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "measure"
        subprocess.run(["cc", "-w", "-O1", "-xc", "-", "-o", program, "-I", Path(__file__).parent,
                        "-I", include, "-I", f"{include}/internal",
                        "-I", f"{include}/internal/mimalloc"],
                       input=source_for(Build(int(minor), Path(include))), text=True, check=True)
        return [line.split() for line in subprocess.check_output([program], text=True).splitlines()]


def wrapped(items: list[str]) -> str:
    text = textwrap.fill(" ".join(item.replace(" ", "\0") + "," for item in items), 100,
                         initial_indent=" " * 8, subsequent_indent=" " * 8)
    return text.replace("\0", " ")


def row(python: str) -> str:
    facts = measure(python)
    values = [f".{name[1:]} = {rest[0]}" for name, *rest in facts if name[0] == "="]
    moves = [f"{{MEMBER({name[1:]}), {', '.join(rest)}}}"
             for name, *rest in facts if name[0] == ">"]
    text = f"{{\n    .layout = {{\n{wrapped(values)}\n    }},\n"
    return text + (f"    .moves = {{\n{wrapped(moves)}\n    }},\n" if moves else "") + "},\n"


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("/* Written by generate_layouts.py, from each version's headers. */")
    print("".join(row(python) for python in sys.argv[1:]), end="")
