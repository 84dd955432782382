// Kernels for textures.c. Each adds up `n` texels, and a comment with its name marks its fetch.
#define KERNEL(name) extern "C" __global__ void name(unsigned *out, cudaTextureObject_t texture, int n)

KERNEL(straight)
{
    unsigned sum = 0;
#pragma unroll
    for (int i = 0; i < 16; i++)
        sum += tex1Dfetch<unsigned>(texture, i) * (i < n); // straight
    *out = sum;
}

KERNEL(looped)
{
    unsigned sum = 0;
    for (int i = 0; i < n; i++)
        sum += tex1Dfetch<unsigned>(texture, i); // looped
    *out = sum;
}

// Only the first iteration uses `texture`. The others use the handles that follow it.
KERNEL(stepping)
{
    unsigned sum = 0;
#pragma unroll 1
    for (int i = 0; i < n; i++)
        sum += tex1Dfetch<unsigned>(texture + i, 0); // stepping
    *out = sum;
}

KERNEL(predicated)
{
    unsigned sum = 0;
    asm("{ .reg .pred p; .reg .b32 y, z, w; setp.gt.s32 p, %2, 0;"
        "@p tex.1d.v4.u32.s32 {%0, y, z, w}, [%1, {%3}]; }"
        : "+r"(sum)
        : "l"(texture), "r"(n), "r"(0)); // predicated
    *out = sum;
}
