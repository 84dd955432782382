/* The fat binary of upkeep.cu, as the symbol cg_kernel_image. */
    .section .rodata
    .balign 16
    .globl cg_kernel_image
    .hidden cg_kernel_image
cg_kernel_image:
    .incbin "upkeep.fatbin"

    .section .note.GNU-stack, "", %progbits
