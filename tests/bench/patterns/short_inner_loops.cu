// An inner loop of a few steps, whose length is an argument, is entered again and again from an outer loop.
#include "timing.h"

// Three steps, over four small tables.
__global__ void locate(int count, int axes, const float *scale, const int *period, const int *left, const int *right,
                       int *out)
{
    int total = 0;
    for (int cell = threadIdx.x; cell < count; cell += blockDim.x) {
        int rest = cell, a = 0, b = 0;
        for (int axis = 0; axis < axes; axis++) {
            int whole = rest * scale[axis], digit = rest - whole * period[axis];
            a += digit * left[axis], b += digit * right[axis];
            rest = whole;
        }
        total += a ^ b;
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = total;
}

// Eleven steps, over two strings.
__global__ void first_close_window(const char *text, const char *word, int width, int places, int *out)
{
    int me = blockIdx.x * blockDim.x + threadIdx.x, place = 0;
    for (; place < places; place++) {
        int same = 0;
        for (int k = 0; k < width; k++)
            same += word[me + k] == text[place + k];
        if (same == width)
            break;
    }
    out[me] = place;
}

int main()
{
    const int blocks = 1056, threads = 256, n = blocks * threads;
    float *scale = filled(3, 0.0625f);
    int *period = filled(3, 16), *left = filled(3, 1), *right = filled(3, 0), *out = filled(n, 0);
    print_best_time("locate", [&] { locate<<<blocks, threads>>>(4096, 3, scale, period, left, right, out); });
    REQUIRE(to_host(out, 1)[0] == 120);
    char *text = filled(1010, 'a'), *word = filled(1034, 'b');
    print_best_time("first_close_window", [&] { first_close_window<<<4, threads>>>(text, word, 11, 1000, out); });
    REQUIRE(to_host(out, 1)[0] == 1000);
}
