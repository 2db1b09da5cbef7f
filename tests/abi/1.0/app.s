# The program of dump.jsonl, whose text is linked at 0x401000.
        .macro function name, offset
        .org \offset, 0x90
        .type \name, @function
        .size \name, 0x10
\name:  .cfi_startproc
        .endm

        .globl _start
        function _start, 0x00
        .cfi_undefined rip
        call serve
        hlt
        .cfi_endproc

        function serve, 0x10
        push %rbx
        .cfi_def_cfa_offset 16
        call parse
        hlt
        .cfi_endproc

        function parse, 0x20
        nop
        ret
        .cfi_endproc
        .org 0x30, 0x90
