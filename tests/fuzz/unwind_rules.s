/* Unwinding rules that compilers seldom write: expressions, a signal frame, other registers. */
    .macro open
    .cfi_startproc
    .endm
    .macro close
    .fill 160, 1, 0x90
    .cfi_endproc
    .endm

    .text
    open /* the CFA is *(rbp + 8) + 16, and rbp is saved at rsp + 8 */
    .cfi_escape 0x0f, 5, 0x76, 8, 0x06, 0x23, 16
    .cfi_escape 0x10, 6, 2, 0x77, 8
    close
    open /* a PLT's: rsp + 8 + ((rip & 15) >= 11) << 3 */
    .cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
    close
    open /* stack operations and a branch */
    .cfi_escape 0x0f, 14, 0x77, 0, 0x40, 0x12, 0x28, 1, 0, 0x96, 0x16, 0x14, 0x13, 0x31, 0x1e, 0x22
    close
    open
    .cfi_signal_frame
    .cfi_escape 0x0f, 3, 0x77, 16, 0x06
    .cfi_escape 0x10, 16, 2, 0x77, 8
    close
    open
    .cfi_def_cfa 3, 16
    .cfi_register 6, 12
    .cfi_val_offset 13, -8
    close
    open
    .cfi_undefined 16
    close

    .section .note.GNU-stack, ""
