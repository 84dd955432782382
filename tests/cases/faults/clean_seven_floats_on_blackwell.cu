// Seven floats at an aligned address, in buffers of 28 bytes. For sm_100 and later the compilers use 32-byte vectors:
//   nvcc 13.0:  .pragma "used_bytes_mask 0";  ld.global.v8.f32
//   nvcc 13.5:  st.global.v8.b32 [p], {a, b, c, d, e, f, g, _}
// Without such a GPU, `cudaguard inspect --ptx` shows a size of 32 (third column) in __cudaguard_members_0.
// expect: clean
#include "case.h"

__global__ void twice(float *to, const float *from)
{
    to = (float *)__builtin_assume_aligned(to, 32);
    from = (const float *)__builtin_assume_aligned(from, 32);
    float pose[7];
    for (int i = 0; i < 7; i++)
        pose[i] = from[i];
    for (int i = 0; i < 7; i++)
        to[i] = pose[i] * 2;
}

int main()
{
    float *from = filled(7, 1.f), *to = filled(7, 0.f);
    twice<<<1, 1>>>(to, from);
    finish_kernels();
    REQUIRE(to_host(to, 7)[6] == 2.f);
}
