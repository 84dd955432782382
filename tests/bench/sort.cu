// A short program with much device code, to time start-up on.
#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

int main()
{
    const int count = 1 << 20;
    thrust::device_vector<int> values(count);
    thrust::sequence(values.begin(), values.end(), count, -1);
    thrust::sort(values.begin(), values.end());
    return values[0] == 1 ? 0 : 1;
}
