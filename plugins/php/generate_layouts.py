#!/usr/bin/python3
"""Writes layouts.inc from PHP's own headers, by compiling a program against each version.

Usage: generate_layouts.py INCLUDE... > layouts.inc

Each INCLUDE is a folder that holds Zend/ and main/, as `php-config --include-dir` prints. The
program does not compile if a version departs from what layout.h takes for fixed.
"""
from __future__ import annotations

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

# The members of struct layout.
MEMBERS = {
    "major": "PHP_MAJOR_VERSION",
    "minor": "PHP_MINOR_VERSION",
    "globals_frame": "offsetof(zend_executor_globals, current_execute_data)",
    "globals_active": "offsetof(zend_executor_globals, active)",
    "globals_thrown_at": "offsetof(zend_executor_globals, opline_before_exception)",
    "globals_exception_op": "offsetof(zend_executor_globals, exception_op)",
    "globals_trampoline_op": "offsetof(zend_executor_globals, call_trampoline_op)",
    "request_script": "offsetof(sapi_globals_struct, request_info.path_translated)",
    "request_uri": "offsetof(sapi_globals_struct, request_info.request_uri)",
    "function_op_count": "offsetof(zend_op_array, last)",
    "function_ops": "offsetof(zend_op_array, opcodes)",
    "function_file": "offsetof(zend_op_array, filename)",
    "generator_frame": "offsetof(zend_generator, execute_data)",
    "generator_delegate": "offsetof(zend_generator, node.parent)",
    "generator_placeholder": "offsetof(zend_generator, execute_fake)",
    "op_frameless": "ZEND_FRAMELESS_ICALL_0",
    "globals_main_context": "FIBERS(offsetof(zend_executor_globals, main_fiber_context))",
    "fiber_caller": "FIBERS(offsetof(zend_fiber, caller) - offsetof(zend_fiber, context))",
}

# What is the same in every version: layout.h's expression, and PHP's.
FIXED = {
    "offsetof(struct php_frame, op)": "offsetof(zend_execute_data, opline)",
    "offsetof(struct php_frame, function)": "offsetof(zend_execute_data, func)",
    "offsetof(struct php_frame, object)": "offsetof(zend_execute_data, This.value)",
    "offsetof(struct php_frame, flags)": "offsetof(zend_execute_data, This.u1.type_info)",
    "offsetof(struct php_frame, previous)": "offsetof(zend_execute_data, prev_execute_data)",
    "offsetof(struct php_function, type)": "offsetof(zend_function, common.type)",
    "offsetof(struct php_function, flags)": "offsetof(zend_function, common.fn_flags)",
    "offsetof(struct php_function, name)": "offsetof(zend_function, common.function_name)",
    "offsetof(struct php_function, scope)": "offsetof(zend_function, common.scope)",
    "offsetof(struct php_source, first_line)":
        "offsetof(zend_op_array, line_start) - offsetof(zend_op_array, filename)",
    "offsetof(struct php_string, type)": "offsetof(zend_string, gc.u.type_info)",
    "offsetof(struct php_string, length)": "offsetof(zend_string, len)",
    "sizeof(struct php_string)": "offsetof(zend_string, val)",
    "OP_SIZE": "sizeof(zend_op)",
    "OP_TAIL + offsetof(struct php_op_tail, extended)": "offsetof(zend_op, extended_value)",
    "OP_TAIL + offsetof(struct php_op_tail, line)": "offsetof(zend_op, lineno)",
    "OP_TAIL + offsetof(struct php_op_tail, code)": "offsetof(zend_op, opcode)",
    "OP_INCLUDE": "ZEND_INCLUDE_OR_EVAL",
    "OP_HANDLE_EXCEPTION": "ZEND_HANDLE_EXCEPTION",
    "OP_CALL_TRAMPOLINE": "ZEND_CALL_TRAMPOLINE",
    "INCLUDE_EVAL": "ZEND_EVAL",
    "INCLUDE_PLAIN": "ZEND_INCLUDE",
    "INCLUDE_ONCE": "ZEND_INCLUDE_ONCE",
    "INCLUDE_REQUIRE": "ZEND_REQUIRE",
    "INCLUDE_REQUIRE_ONCE": "ZEND_REQUIRE_ONCE",
    "CLASS_NAME": "offsetof(zend_class_entry, name)",
    "REQUEST_SERVER": "offsetof(sapi_globals_struct, server_context)",
    "SAPI_NAME": "offsetof(sapi_module_struct, name)",
    "FRAME_TOP": "ZEND_CALL_TOP",
    "FRAME_GENERATOR": "ZEND_CALL_GENERATOR",
    "FUNCTION_INTERNAL": "ZEND_INTERNAL_FUNCTION",
    "FUNCTION_USER": "ZEND_USER_FUNCTION",
    "FUNCTION_EVAL": "ZEND_EVAL_CODE",
    "FUNCTION_TRAMPOLINE": "ZEND_ACC_CALL_VIA_TRAMPOLINE",
    "TYPE_MASK": "GC_TYPE_MASK",
    "TYPE_STRING": "IS_STRING",
    "STRING_PERMANENT": "IS_STR_PERMANENT << GC_FLAGS_SHIFT",
    "FIBERS(CURRENT_CONTEXT)": "FIBERS(offsetof(zend_executor_globals, current_fiber_context) - "
                               "offsetof(zend_executor_globals, main_fiber_context))",
    "FIBERS(CONTEXT_SP)": "FIBERS(offsetof(zend_fiber_context, handle))",
    "FIBERS(CONTEXT_KIND)": "FIBERS(offsetof(zend_fiber_context, kind))",
    "VM_HYBRID": "ZEND_VM_KIND_HYBRID",
}

HEADERS = ["main/php.h", "main/SAPI.h", "Zend/zend_generators.h", "Zend/zend_vm_opcodes.h",
           str(Path(__file__).resolve().with_name("layout.h"))]


def measure(include: Path) -> dict[str, int]:
    source = [f'#include "{header}"' for header in HEADERS]
    source += ["#ifndef ZEND_FRAMELESS_ICALL_0", "#define ZEND_FRAMELESS_ICALL_0 0", "#else",
               '_Static_assert(ZEND_FRAMELESS_ICALL_0 + FRAMELESS_OPS - 1 == '
               'ZEND_FRAMELESS_ICALL_3, "FRAMELESS_OPS");', "#endif"]
    source += ["#if PHP_VERSION_ID >= 80100", '#include "Zend/zend_fibers.h"',
               "#define FIBERS(value) (value)", "#else", "#define FIBERS(value) 0", "#endif"]
    source += [f'_Static_assert(({ours}) == ({theirs}), "{ours}");'
               for ours, theirs in FIXED.items()]
    source += ["int main(void) {",
               *(f'printf("%d\\n", (int)({value}));' for value in MEMBERS.values()), "}"]
    folders = [f"-I{include / folder}" for folder in ("", "main", "Zend", "TSRM")]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "measure"
        subprocess.run(["cc", "-w", "-O1", "-D_GNU_SOURCE", *folders, "-xc", "-", "-o", program],
                       input="\n".join(source), text=True, check=True)
        return dict(zip(MEMBERS, map(int, subprocess.check_output([program]).split())))


def main(includes: list[str]) -> None:
    print("/* Written by generate_layouts.py from PHP's headers. Do not edit. */")
    for row in sorted((measure(Path(include)) for include in includes),
                      key=lambda row: (row["major"], row["minor"])):
        members = " ".join(f".{name}={value}," for name, value in row.items())
        lines = textwrap.wrap("{" + members[:-1] + "},", 88, subsequent_indent=" ")
        print("\n".join(lines).replace("=", " = "))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
