// A lookup is put off until after the scope that owned its texture, whose object and memory are gone by then.
// expect: kind=use-after-free access=read allocation=1024
#include "case.h"

#include <memory>

struct Table {
    float *texels = filled(256, 7.0f);
    cudaTextureObject_t texture;

    Table()
    {
        cudaResourceDesc source = {};
        source.resType = cudaResourceTypeLinear;
        source.res.linear = {texels, cudaCreateChannelDesc<float>(), 256 * sizeof(float)};
        const cudaTextureDesc plain = {};
        CUDA_OK(cudaCreateTextureObject(&texture, &source, &plain, nullptr));
    }
    ~Table()
    {
        CUDA_OK(cudaDestroyTextureObject(texture));
        CUDA_OK(cudaFree(texels));
    }
};

__global__ void look_up(cudaTextureObject_t table, float *out)
{
    out[threadIdx.x] = tex1Dfetch<float>(table, threadIdx.x); // HERE
}

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv);
    float *out = filled(256, 0.0f);
    auto table = std::make_unique<Table>();
    const cudaTextureObject_t deferred = table->texture;
    if (bug)
        table.reset();
    look_up<<<1, 256>>>(deferred, out);
    finish_kernels();
    const std::vector<float> result = to_host(out, 256);
    printf("out[0] = %g\n", result[0]);
    if (!bug)
        REQUIRE(result == std::vector<float>(256, 7.0f));
    CUDA_OK(cudaFree(out));
}
