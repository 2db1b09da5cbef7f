# Symbols without sizes, nested ones, and code that has none.
    .text
    .globl sized, sizeless, outer
    .type sized, @function
sized:
    .fill 8, 1, 0x90
label_inside:
    .fill 8, 1, 0x90
    .size sized, 16
    .fill 16, 1, 0xcc

    .type sizeless, @function
sizeless:
    .fill 16, 1, 0x90
    .cfi_startproc
    .fill 16, 1, 0x90
    .cfi_endproc

    .type outer, @function
outer:
    .fill 8, 1, 0x90
    .type inner, @function
inner:
    .fill 4, 1, 0x90
    .size inner, 4
    .fill 4, 1, 0x90
    .size outer, 16
    .section .note.GNU-stack, "", @progbits
