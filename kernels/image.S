/* The fat binary of own_kernels.cu, as the symbol cg_kernel_image. */
    .section .rodata
    .balign 16
    .globl cg_kernel_image
    .hidden cg_kernel_image
cg_kernel_image:
    .incbin "own_kernels.fatbin"

    .section .note.GNU-stack, "", %progbits
