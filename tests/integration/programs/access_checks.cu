// Kernels for test_access_checks.py, which says what each is given. An access that can go wrong is marked BAD.
#include <cuda/atomic>

#include <alloca.h>
#include <cstdint>

#define KERNEL extern "C" __global__ void
#define OUT_OF_LINE __device__ __noinline__

__constant__ int constant_table[5];
__device__ int device_table[6];

OUT_OF_LINE int read_far(const int *values, int index)
{
    return values[index]; // BAD
}
OUT_OF_LINE int read_farther(const int *values, int index)
{
    return read_far(values + 1, index - 1);
}

KERNEL shared_by_call(int index, int *out)
{
    __shared__ int first[8], second[8];
    first[threadIdx.x] = second[threadIdx.x] = 1;
    *out = read_farther(first, index) + read_far(second, 0);
}

KERNEL local_by_call(int index, int *out)
{
    int first[3] = {index}, second[3] = {index};
    *out = read_farther(first, index) + read_farther(second, 2);
}

KERNEL constant_by_call(int index, int *out)
{
    *out = read_farther(constant_table, index);
}

OUT_OF_LINE int sum_down(const int *values, int index)
{
    return index ? values[index] * sum_down(values, index - 1) + 1 : 0; // BAD
}
__device__ int (*summer)(const int *, int) = sum_down;

KERNEL by_name_and_by_pointer(int index, int *out)
{
    __shared__ int first[4];
    first[threadIdx.x] = 1;
    *out = sum_down(first, index) + summer(first, 2);
}

// For large arguments these go through tables, local arrays and functions that take pointers.
KERNEL trigonometry(double x, double *out)
{
    for (int i = 0; i < 160; i++, x *= 77.7)
        *out += sin(x) + tan(x) + cosf(x) + tanf(x);
}

KERNEL device_variable(int index, int *out)
{
    *out = device_table[index]; // BAD
}

KERNEL two_local_arrays(int index, int other, int *out)
{
    int first[4], second[8];
    for (int i = 0; i < 4; i++)
        first[(i + other) % 4] = second[(i + other) % 8] = second[(i + 4 + other) % 8] = i;
    *out = first[index] + second[other]; // BAD
}

// Pointers into the middle and to the end of local objects must not be taken for the starts of others.
KERNEL inside_local_objects(int back, int *out)
{
    struct {
        int head[4], tail[4];
    } pair;
    int other[6];
    for (int i = 0; i < 4; i++)
        pair.head[(i + back) % 4] = pair.tail[(i + back) % 4] = other[(i + back) % 4] = other[i / 2 + 4] = i;
    const int *end = other + 6, *middle = &other[3];
    *out = end[-back] + middle[-back] + middle[back] + read_far(reinterpret_cast<int *>(&pair), 7) +
           read_far(pair.tail, back) + read_far(end, -back);
}

KERNEL chosen_shared_array(int which, int index, int *out)
{
    __shared__ int small[4], large[16];
    small[threadIdx.x] = large[threadIdx.x] = 1;
    __syncthreads();
    *out = (which ? large : small)[index]; // BAD
}

KERNEL swapped_buffers(int *a, int *b, int rounds, int index)
{
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        a[index] = round; // BAD
        int *swap = a;
        a = b, b = swap;
    }
}

KERNEL mixed_spaces(int which, int index, int *buffer)
{
    __shared__ int staged[4];
    (which ? staged : buffer)[index] = 1; // BAD
    buffer[0] = staged[threadIdx.x];
}

KERNEL aliased_dynamic_arrays(int index, int *out)
{
    extern __shared__ char bytes[];
    extern __shared__ int words[];
    bytes[4 * index + 3] = 1; // BAD
    *out = words[0];
}

KERNEL read_at(const int *values, long index, int *out)
{
    *out = values[index]; // BAD
}

KERNEL jump(int *from, int *to, long *distance, long extra)
{
    *distance = to - from + extra;
    from[*static_cast<volatile long *>(distance)] = 1; // BAD
}

KERNEL rebased(const int *from, const int *to, int index, int *out)
{
    const int *volatile cursor = from + index;
    *out = *reinterpret_cast<const int *>(uintptr_t(to) + (uintptr_t(cursor) - uintptr_t(from))); // BAD
}

KERNEL disguised(int *a, int *b, uintptr_t tag, int *out)
{
    uintptr_t both = uintptr_t(a) ^ uintptr_t(b), tagged = uintptr_t(a) | tag << 56;
    *out = *reinterpret_cast<int *>(both ^ uintptr_t(a + tag - 1)) + *reinterpret_cast<int *>(tagged << 8 >> 8) +
           *reinterpret_cast<int *>((uintptr_t(b) + 1 + 15) & ~uintptr_t(15)) + a[b - a] + *(a < b ? a : b);
}

KERNEL blended_buffers(char *a, char *b, int which)
{
    *reinterpret_cast<char *>(uintptr_t(a) + which * (uintptr_t(b) - uintptr_t(a))) = 1;
    *reinterpret_cast<char *>(uintptr_t(b) - which * (uintptr_t(b) - uintptr_t(a))) = 2;
}

KERNEL blended_in_floating_point(char *a, char *b, int which)
{
    a[long(double(b - a))] = 1;
    a[long(which * double(b - a)) + 1] = 2;
}

KERNEL stride_between_arrays(int round, int *out)
{
    __shared__ int even[4], odd[4];
    even[threadIdx.x] = odd[threadIdx.x] = 1;
    __syncthreads();
    int stride = odd - even;
    *out = even[(round & 1) * stride + int(threadIdx.x)];
}

KERNEL position_as_index(int wanted, int *out)
{
    __shared__ int keys[8], values[4];
    keys[threadIdx.x] = values[threadIdx.x % 4] = threadIdx.x;
    __syncthreads();
    const int *key = keys;
    while (*key < wanted)
        key++;
    *out = values[key - keys]; // BAD
}

KERNEL table_of_arrays(int which, int index, int *out)
{
    __shared__ int front[4], back[8];
    front[threadIdx.x] = back[threadIdx.x] = 1;
    int *stages[] = {front, back, out};
    *out = stages[which][index]; // BAD
}

KERNEL table_of_parts(int which, int index, int *out)
{
    extern __shared__ int halves[];
    int *stages[] = {halves, halves + 4, out};
    *out = stages[which][index]; // BAD
}

KERNEL table_of_ends(int which, int index, int *out)
{
    __shared__ int front[4], back[4];
    front[threadIdx.x] = back[threadIdx.x] = 1;
    int *edges[] = {front, front + 4, back, back + 4};
    *out = edges[which][index];
}

KERNEL length_as_index(size_t start, size_t end, char *out)
{
    char text[8], other[8];
    for (int i = 0; i < 8; i++)
        text[i] = other[i] = out[i];
    *out = text[end - start] + other[start]; // BAD
}

struct Cells {
    int cells[4];
    OUT_OF_LINE int *row(int index)
    {
        return cells + 2 * index;
    }
    OUT_OF_LINE int &at(int index, int column)
    {
        return row(index)[column];
    }
};

KERNEL returned_reference(int index, int *out)
{
    Cells first = {index}, second = {index};
    first.at(index, 0) = 1; // BAD
    *out = first.at(0, 1) + second.at(1, 1);
}

OUT_OF_LINE int *scratch(int offset)
{
    extern __shared__ int scratch_words[];
    return scratch_words + offset;
}

KERNEL returned_variable(int index)
{
    scratch(1)[index] = 1; // BAD
}

OUT_OF_LINE int *either(int *a, int *b, int which)
{
    return which ? b : a;
}

KERNEL returned_choice(int *a, int *b, int which)
{
    *either(a, b, which) = 1;
}

KERNEL byte_atomic(unsigned char *bytes, int index)
{
    cuda::atomic_ref<unsigned char, cuda::thread_scope_device>(bytes[index]).fetch_add(1);
}

KERNEL word_around_byte(char *bytes, int index)
{
    char *byte = bytes + index;
    unsigned *word = reinterpret_cast<unsigned *>(byte - (uintptr_t(byte) & 3));
    unsigned seen = *word;
    atomicCAS(word, seen, seen ^ 1);
}

KERNEL flag_in_byte(char *bytes, int index)
{
    atomicOr(reinterpret_cast<unsigned *>(uintptr_t(bytes + index) & ~uintptr_t(3)), 1U << 8 * (index & 3));
}

KERNEL library_atomic(float *values, int index)
{
    atomicAdd(values + index, 1.0f); // BAD
}

KERNEL misaligned(char *bytes, int offset)
{
    *reinterpret_cast<int *>(bytes + offset) = 1; // BAD
}

KERNEL widened_load(float *out)
{
    __shared__ __align__(16) float parts[3];
    parts[threadIdx.x] = 1;
    __syncthreads();
    *out = parts[0] + parts[1] + parts[2];
}

KERNEL partial_copy(const char *from, int offset, int size)
{
    __shared__ __align__(16) char tile[16];
    unsigned to = __cvta_generic_to_shared(tile);
    size_t source = __cvta_generic_to_global(from + offset);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(source), "r"(size)); // BAD
}

KERNEL scoped_assembly(const int *values, int index, int wanted, int *out)
{
    asm volatile("{ .reg .pred p; .reg .b64 a; mad.wide.s32 a, %2, 4, %1; setp.eq.s32 p, %3, 0; @p bra DONE;"
                 "  { .reg .b64 b; mov.b64 b, a; { .reg .b64 a; mov.b64 a, 0; } ld.u32 %0, [b]; } DONE: }"
                 : "=r"(*out)
                 : "l"(values), "r"(index), "r"(wanted)); // BAD
}

KERNEL gather(const int *indices, int count, const int *table, int *out)
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += table[indices[i]]; // BAD
    *out = sum;
}

KERNEL endless_overrun(int *values, long count)
{
    for (long i = 0; i < count; i++)
        values[i * 1024] = 0; // BAD
}

struct Large {
    int values[2];
};

KERNEL indexed_parameter(const __grid_constant__ Large large, int index, int *out)
{
    *out = large.values[index] + read_far(large.values, index);
}

KERNEL sized_at_run_time(int count, int index, int *out)
{
    volatile int *first = (int *)alloca(count * sizeof(int)), *second = (int *)alloca(64);
    for (int i = 0; i < count; i++)
        first[i] = second[i] = i;
    *out = first[index]; // BAD
}

__device__ __align__(16) int escaping[8];

KERNEL variable_through_memory(int index, int *volatile *slot)
{
    *slot = escaping;
    (*slot)[index] = 0; // BAD
}

__device__ int three[3], one[1];
__device__ __align__(16) int eight[8];

KERNEL ends_of_variables(int *volatile *slots, int *out)
{
    slots[0] = three + 3;
    slots[1] = one + 1;
    slots[2] = eight + 8;
    *out = slots[0][-1] + slots[1][-1] + slots[2][-1];
}
