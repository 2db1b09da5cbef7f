/* The least of a Go 1.20 program: two functions, one with calls inlined two deep. A real one is a
 * megabyte, which is too slow to fuzz. A value table is pairs of a zigzag difference and a length.
 */
    .text
text:
    .fill 96, 1, 0x90

    .section .rodata
gofunc:
    .long 0, inner - names, 4, 20 /* the inlined calls: kind, name, call site, first line */
    .long 0, innermost - names, 20, 30

    .section .noptrdata, "aw"
    .balign 8
    .quad table, names
    .fill 20, 8, 0
    .quad text
    .fill 16, 8, 0
    .quad gofunc, gofunc

    .section .gopclntab, "aw"
    .balign 8
table:
    .long 0xfffffff1
    .byte 0, 0, 1, 8
    .quad 2, 2, text
    .quad names - table, units - table, files - table, values - table, functions - table
names:
    .asciz "main.(*Ledger).Add"
leaf:
    .asciz "runtime.goexit"
inner:
    .asciz "main.sum[go.shape.int]"
innermost:
    .asciz "example.com/a%2eb.round.func1"
units:
    .long 0, other - files
files:
    .asciz "/src/main.go"
other:
    .asciz "/src/round.go"
values:
    .byte 0
heights:
    .byte 2, 4, 48, 56, 47, 4, 0
sources:
    .byte 2, 32, 2, 16, 1, 16, 0
lines:
    .byte 22, 16, 20, 16, 20, 16, 37, 16, 0
calls:
    .byte 0, 16, 2, 16, 2, 16, 3, 16, 0
    .balign 8
functions:
    .long 0, first - functions, 64, second - functions, 96, 0
first:
    .long 0, 0, 0, 0, heights - values, sources - values, lines - values, 3, 0, 10
    .byte 0, 0, 0, 4
    .long 0, 0, calls - values
    .long -1, -1, -1, 0
second:
    .long 64, leaf - names, 0, 0, heights - values, sources - values, lines - values, 0, 0, 10
    .byte 0, 1, 0, 0

    .section .note.GNU-stack, ""
