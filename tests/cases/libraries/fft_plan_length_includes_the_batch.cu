// A batched real FFT is planned with the length of all its signals together, so cuFFT runs past its input and its output.
// expect: kind=out-of-bounds
// flags: -lcufft
#include "case.h"

#include <cufft.h>

#include <cmath>

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv);
    const int length = 64, signals = 2, bins = length / 2 + 1;
    float *samples = filled(signals * length, 1.0f);
    cufftComplex *spectra = filled(signals * bins, cufftComplex{});
    cufftHandle plan;
    REQUIRE(cufftPlan1d(&plan, bug ? signals * length : length, CUFFT_R2C, signals) == CUFFT_SUCCESS);
    REQUIRE(cufftExecR2C(plan, samples, spectra) == CUFFT_SUCCESS);
    finish_kernels();
    if (!bug) {
        const std::vector<cufftComplex> result = to_host(spectra, signals * bins);
        for (int bin = 0; bin < signals * bins; ++bin)
            REQUIRE(std::fabs(result[bin].x - (bin % bins ? 0 : length)) < 1e-3f);
    }
    REQUIRE(cufftDestroy(plan) == CUFFT_SUCCESS);
    CUDA_OK(cudaFree(samples));
    CUDA_OK(cudaFree(spectra));
}
