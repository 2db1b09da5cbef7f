#!/usr/bin/python3
"""Writes layouts.inc to standard output, with a row for each argument. Run it on x86-64.

Usage: generate_layouts.py PREFIX[:SOURCE]...

PREFIX is where a Ruby is installed; give the oldest first. Up to 3.2 it holds the VM's structs, in
MJIT's header. From 3.3 they are only in the source tree, SOURCE. Without either, the row is the one
before it, with the members that moved in 4.0 measured in the code of an unstripped libruby.
A second Ruby of one version gives a row for its own release and those after it.
"""
from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Row = dict[str, int]

BODY = "struct rb_iseq_constant_body"
EXTENSION = "sizeof(struct RClass) + offsetof(rb_classext_t, {})"
FLAGS = "(union {{ rb_method_definition_t set; long word; }}){{.set.{}}}.word"

# A member of struct layout, its C expression, and, unless all do, the first and last versions
# that have it.
MEMBERS: list[tuple[Any, ...]] = [
    ("frame_size", "sizeof(rb_control_frame_t)"),
    ("thread_ractor", "offsetof(rb_thread_t, ractor)"),
    ("thread_vm", "offsetof(rb_thread_t, vm)"),
    ("thread_context", "offsetof(rb_thread_t, ec)"),
    ("thread_name", "offsetof(rb_thread_t, name)"),
    ("thread_native", "offsetof(rb_thread_t, nt)", 302, 999),
    ("native_id", "offsetof(rb_thread_t, thread_id)", 301, 301),
    ("native_id", "offsetof(struct rb_native_thread, thread_id)", 302, 999),
    ("ractor_running", "offsetof(rb_ractor_t, threads.gvl.owner)", 301, 301),
    ("ractor_running", "offsetof(rb_ractor_t, threads.sched.running)", 302, 999),
    ("ractor_main", "offsetof(rb_ractor_t, threads.main)"),
    ("ractor_threads", "offsetof(rb_ractor_t, threads.set)"),
    ("body_path", f"offsetof({BODY}, location.pathobj)"),
    ("body_label", f"offsetof({BODY}, location.label)"),
    ("body_first_line", f"offsetof({BODY}, location.first_lineno)"),
    ("first_line_is_tagged", f"sizeof((({BODY} *)0)->location.first_lineno) == sizeof(VALUE)"),
    ("body_lines", f"offsetof({BODY}, insns_info.body)"),
    ("body_line_count", f"offsetof({BODY}, insns_info.size)"),
    ("body_ranks", f"offsetof({BODY}, insns_info.succ_index_table)"),
    ("body_parent_iseq", f"offsetof({BODY}, parent_iseq)"),
    ("body_local_iseq", f"offsetof({BODY}, local_iseq)"),
    ("line_size", "sizeof(struct iseq_insn_info_entry)"),
    ("merges_rescue", "1", 304, 999),
    ("string_embedded", "offsetof(struct RString, as.embed.ary)"),
    ("string_length_mask", "RSTRING_EMBED_LEN_MASK", 301, 301),
    ("array_length_mask", "RARRAY_EMBED_LEN_MASK"),
    ("last_operator", "tLAST_OP_ID"),
    ("singleton_flag", "RUBY_FL_SINGLETON"),
    ("class_extension", "offsetof(struct RClass, ptr)", 301, 301),
    ("extension_variables", "offsetof(rb_classext_t, iv_tbl)", 301, 301),
    ("class_variables", EXTENSION.format("iv_ptr"), 302, 302),
    ("vm_shapes", "offsetof(rb_vm_t, shape_list)", 302, 302),
    ("class_path", EXTENSION.format("classpath"), 303, 999),
    ("class_attached", EXTENSION.format("as.singleton_class.attached_object"), 303, 999),
    ("sharing_mask", FLAGS.format("alias_count = -1"), 301, 302),
    ("sharing_mask", FLAGS.format("aliased = 1"), 303, 999),
]

# What layout.h takes to be the same in every version.
CONSTANTS: list[tuple[Any, ...]] = [
    ("CONTEXT_STACK", "offsetof(rb_execution_context_t, vm_stack)"),
    ("CONTEXT_STACK_WORDS", "offsetof(rb_execution_context_t, vm_stack_size)"),
    ("CONTEXT_FRAME", "offsetof(rb_execution_context_t, cfp)"),
    ("CONTEXT_TAG", "offsetof(rb_execution_context_t, tag)"),
    ("CONTEXT_THREAD", "offsetof(rb_execution_context_t, thread_ptr)"),
    ("THREAD_NEXT", "offsetof(rb_thread_t, lt_node.next)"),
    ("FRAME_PC", "offsetof(rb_control_frame_t, pc)"),
    ("FRAME_ISEQ", "offsetof(rb_control_frame_t, iseq)"),
    ("FRAME_ENV", "offsetof(rb_control_frame_t, ep)"),
    *((f"MAGIC_{name}", f"VM_FRAME_MAGIC_{name}")
      for name in ("MASK", "METHOD", "BLOCK", "TOP", "CFUNC", "IFUNC", "RESCUE", "DUMMY")),
    ("ENV_LOCAL", "VM_ENV_FLAG_LOCAL"),
    ("ENV_FINISH", "VM_FRAME_FLAG_FINISH"),
    *((f"TYPE_{name}", f"RUBY_T_{name}")
      for name in ("MASK", "CLASS", "MODULE", "STRING", "ARRAY", "MOVED")),
    *((f"IMEMO_{name.upper()}", f"imemo_{name} << RUBY_FL_USHIFT | RUBY_T_IMEMO")
      for name in ("svar", "ment", "iseq")),
    ("SVAR_METHOD", "offsetof(struct vm_svar, cref_or_me)"),
    ("METHOD_DEFINITION", "offsetof(rb_method_entry_t, def)"),
    ("METHOD_OWNER", "offsetof(rb_method_entry_t, owner)"),
    ("DEFINITION_CODE", "offsetof(rb_method_definition_t, body.iseq.iseqptr)"),
    ("DEFINITION_CODE", "offsetof(rb_method_definition_t, body.cfunc.func)"),
    ("DEFINITION_ID", "offsetof(rb_method_definition_t, original_id)"),
    ("DEFINITION_SERIAL", "offsetof(rb_method_definition_t, method_serial)"),
    ("ISEQ_BODY", "offsetof(rb_iseq_t, body)"),
    *((f"BODY_OF_{name}", f"ISEQ_TYPE_{name}") for name in ("METHOD", "RESCUE", "ENSURE", "EVAL")),
    ("BODY_TYPE", f"offsetof({BODY}, type)"),
    ("BODY_WORDS", f"offsetof({BODY}, iseq_size)"),
    ("BODY_CODE", f"offsetof({BODY}, iseq_encoded)"),
    ("STRING_ON_HEAP", "RSTRING_NOEMBED"),
    ("STRING_LENGTH", "offsetof(struct RString, as.heap.len)", 301, 302),
    ("STRING_LENGTH", "offsetof(struct RString, len)", 303, 999),
    ("STRING_LENGTH_SHIFT", "RSTRING_EMBED_LEN_SHIFT", 301, 301),
    ("STRING_POINTER", "offsetof(struct RString, as.heap.ptr)"),
    ("ARRAY_EMBEDS", "RARRAY_EMBED_FLAG"),
    ("ARRAY_LENGTH", "offsetof(struct RArray, as.heap.len)"),
    ("ARRAY_LENGTH_SHIFT", "RARRAY_EMBED_LEN_SHIFT"),
    ("ARRAY_EMBEDDED", "offsetof(struct RArray, as.ary)"),
    ("ARRAY_POINTER", "offsetof(struct RArray, as.heap.ptr)"),
    ("ID_SCOPE_BITS", "RUBY_ID_SCOPE_SHIFT"),
    ("ID_STATIC_LOCAL", "RUBY_ID_STATIC_SYM | RUBY_ID_LOCAL"),
    ("TABLE_BOUND", "offsetof(st_table, entries_bound)", 301, 301),
    ("TABLE_ENTRIES", "offsetof(st_table, entries)", 301, 301),
    ("SHAPE_SIZE", "sizeof(rb_shape_t)", 302, 302),
    ("SHAPE_NAME", "offsetof(rb_shape_t, edge_name)", 302, 302),
    ("SHAPE_NEXT_INDEX", "offsetof(rb_shape_t, next_iv_index)", 302, 302),
    ("SHAPE_PARENT", "offsetof(rb_shape_t, parent_id)", 302, 302),
]

# A mutex is larger on arm64. For the versions that were checked there: how many precede a member.
LOCKS_BEFORE = {
    301: {"thread_name": 1, "ractor_threads": 1, "ractor_running": 1, "ractor_main": 2},
    303: {"thread_name": 1, "ractor_threads": 1, "ractor_running": 2, "ractor_main": 2},
}

# A member, a function that uses it, and the instruction that does.
PROBES = [
    ("thread_name", "rb_thread_getname", r"mov +0x(\w+)\(%rax\),%rax"),
    ("ractor_main", "rb_thread_main", r"mov +0x(\w+)\(%rax\),%rax"),
    ("ractor_threads", "rb_ractor_living_threads_insert", r"lea +0x(\w+)\(%rbx\),%rcx"),
    ("body_local_iseq", "rb_get_iseq_body_local_iseq", r"mov +0x(\w+)\(%rax\),%rax"),
    ("class_attached", "rb_class_attached_object", r"mov +0x(\w+)\(%rdi\),%rax"),
    ("last_operator", "rb_id2str", r"cmp +\$0x(\w+),%rdi"),
]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def present(table: list[tuple[Any, ...]], version: int) -> list[tuple[str, str]]:
    return [(name, expression) for name, expression, *span in table
            if not span or span[0] <= version <= span[1]]


def from_headers(version: int, prelude: str, includes: list[Path]) -> Row:
    checks = [f'_Static_assert(LAYOUT_{name} == ({expression}), "{name}");'
              for name, expression in present(CONSTANTS, version)]
    prints = [f'printf("{name} %ld\\n", (long)({expression}));'
              for name, expression in present(MEMBERS, version)]
    # The names get a prefix, since Ruby's headers use some of them.
    header = Path(__file__).with_name("layout.h").read_text()
    ours = re.findall(r"^ +([A-Z_]+) = (\w+),", header, re.M)
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "offsets.c"), Path(folder, "offsets")
        source.write_text("\n".join([
            prelude, *(f"#define LAYOUT_{name} {value}" for name, value in ours), *checks,
            "int main(void) {", *prints, "}"]))
        output("cc", "-w", "-O1", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections",
               *(f"-I{path}" for path in includes), source, "-o", program)
        return {name: int(value) for name, value in map(str.split, output(program).splitlines())}


def from_code(library: Path, earlier: Row) -> Row:
    def operand(function: str, pattern: str) -> int:
        found = re.search(pattern, output("objdump", f"--disassemble={function}", library))
        if not found:
            sys.exit(f"{library}: {function} has no instruction like {pattern}")
        return int(found[1], 16)

    row = earlier | {name: operand(function, pattern) for name, function, pattern in PROBES}
    # The lock's holder keeps its distance from the list of threads.
    row["ractor_running"] += row["ractor_threads"] - earlier["ractor_threads"]
    row["body_parent_iseq"] += row["body_local_iseq"] - earlier["body_local_iseq"]
    row["class_path"] = (operand("rb_mod_name", r"lea +0x(\w+)\(%rbx\),%rax")
                         + operand("rb_mod_name", r"mov +0x(\w+)\(%rax\),%rbp"))
    return row


def main(arguments: list[str]) -> None:
    print("/* Written by generate_layouts.py. */")
    row: Row = {}
    version = 0
    for argument in arguments:
        prefix, _, tree = argument.partition(":")
        release, headers, arch_headers, folder, library = output(
            Path(prefix, "bin", "ruby"), "-e", "puts RUBY_VERSION, RbConfig::CONFIG.values_at("
            "*%w[rubyhdrdir rubyarchhdrdir libdir LIBRUBY_SO])").splitlines()
        major, minor, patch = map(int, release.split("."))
        earlier, version = version, major * 100 + minor
        if mjit := list(Path(arch_headers).glob("rb_mjit_min_header-*.h")):
            row = from_headers(version, f'#include "{mjit[0]}"', [])
            origin = f"MJIT's header of {release}"
        elif tree:
            prelude = "".join(f'#include "{name}.h"\n' for name in (
                "vm_core", "iseq", "ractor_core", "internal/class", "internal/imemo"))
            row = from_headers(version, prelude, [Path(tree), Path(headers), Path(arch_headers)])
            origin = f"the source of {Path(tree).name}"
        else:
            row, origin = from_code(Path(folder, library), row), f"the code of {release}"
        row = {"first_patch": 0} | row | {"first_patch": patch * (version == earlier)}
        print(f"{{\n    /* From {origin} */\n    .version = {version},")
        locks = LOCKS_BEFORE.get(version, {})
        for name, value in (row | {"fits_arm64": int(bool(locks))}).items():
            growth = f" + {locks[name]} * LOCK_GROWTH" if name in locks else ""
            if value:
                print(f"    .{name} = {value:{'#x' if name.endswith('_mask') else ''}}{growth},")
        print("},")


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
