"""However a program was built, its kernels get checks and compute the same bits, or it is told why not."""

import os
import sys
from pathlib import Path

import pytest
from code_routes import HERE, DriverRoutes, assert_caught, assert_unchecked, image
from harness import Nvcc, Run, Runner

OLD = 75
READ_LINE = 6
PROGRAM = r"""
#include <cstdio>
__device__ unsigned arch;
__constant__ float scale = 1.1f;
__device__ __noinline__ float mix(const float *x, int i) {
    float product = x[i] * scale;
    return product + x[0] / x[1] + sinf(x[2]) + sqrtf(x[3]);
}
__global__ void compute(float *out, const float *x, int shift) {
    out[threadIdx.x] = mix(x, threadIdx.x + shift);
#ifdef __CUDA_ARCH__
    arch = __CUDA_ARCH__;
#endif
}
#ifdef FROM_DEVICE
__global__ void parent(float *out, const float *x, int shift) { compute<<<1, 256>>>(out, x, shift); }
#endif
extern "C" int run(int shift) {
    float host[256], *x, *out;
    for (int i = 0; i < 256; i++)
        host[i] = 0.37f * i + 0.11f;
    cudaMalloc(&x, sizeof host);
    cudaMalloc(&out, sizeof host);
    cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice);
#if defined(FROM_DEVICE)
    parent<<<1, 1>>>(out, x, shift);
#elif defined(IN_GRAPH)
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
    compute<<<1, 256, 0, cudaStreamPerThread>>>(out, x, shift);
    cudaStreamEndCapture(cudaStreamPerThread, &graph);
    cudaGraphInstantiate(&ready, graph, 0);
    cudaGraphLaunch(ready, cudaStreamPerThread);
#else
    compute<<<1, 256>>>(out, x, shift);
#endif
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    unsigned seen = 0;
    cudaMemcpyFromSymbol(&seen, arch, sizeof seen);
    cudaFuncAttributes limits;
    cudaFuncGetAttributes(&limits, compute);
    printf("arch %u, PTX %d, code %d, %d threads, %zu shared\n", seen, limits.ptxVersion, limits.binaryVersion,
           limits.maxThreadsPerBlock, limits.sharedSizeBytes);
    for (float value : host)
        printf("%a\n", value);
    return cudaGetLastError();
}
#ifdef ON_LOADING
static int status = run(1);
#endif
int main(int argc, char **) { return run(argc - 1); }
"""
# Fills over half of the stack when it runs bare.
RECURSION = r"""
#include <cstdio>
#include <initializer_list>
__device__ float sum(const int *next, const float *weights, int node) {
    return node < 0 ? 1 : (sum(next, weights, next[node]) + weights[node]) * sum(next, weights, next[0]);
}
__global__ void walk(int *next, float *weights, int depth) {
    for (int i = 0; i < depth; i++)
        next[i] = i - 1, weights[i] = i;
    printf("%g\n", sum(next, weights, depth - 1));
}
int main() {
    int *next;
    float *weights;
    cudaMalloc(&next, 4096);
    cudaMalloc(&weights, 4096);
    for (size_t limit : {1024, 16384}) {
        if (limit != 1024)
            cudaDeviceSetLimit(cudaLimitStackSize, limit);
        walk<<<1, 1>>>(next, weights, limit / 80);
        printf("error %d\n", cudaDeviceSynchronize());
        cudaDeviceGetLimit(&limit, cudaLimitStackSize);
        printf("limit %zu\n", limit);
    }
}
"""
MACHINE_CODE = "-gencode=arch=compute_{arch},code=sm_{arch}"
OLD_PTX = f"-gencode=arch=compute_{OLD},code=compute_{OLD}"
BUILDS = {
    "several": f"-gencode=arch=compute_{OLD},code=[sm_{OLD},compute_{OLD}] "
    "-gencode=arch=compute_{arch},code=[sm_{arch},compute_{arch}]",
    "older": f"-arch=sm_{OLD}",
    "cubin_from_older_ptx": f"-gencode=arch=compute_{OLD},code=[sm_{{arch}},compute_{OLD}]",
    "older_ptx_beside_cubin": f"{MACHINE_CODE} {OLD_PTX}",
    "native": "-arch=native",
    "debug": "-G",
    "debug_without_ptx": f"-G {MACHINE_CODE}",
    "no_fmad": "--fmad=false -maxrregcount=32",
    "fast_math": "-use_fast_math",
    "unoptimised": "-Xptxas=-O0",
    "shared_runtime": "-cudart=shared",
    "graph": "-DIN_GRAPH",
    "rdc": "-rdc=true",
    "rdc_debug": "-rdc=true -G",
    "rdc_without_ptx": f"-rdc=true {MACHINE_CODE}",
    "device_launch": "-rdc=true -DFROM_DEVICE",
}


class TestDriver(DriverRoutes):
    @pytest.fixture
    def runner(self, gpu: Runner) -> Runner:
        return gpu


def built(nvcc: Nvcc, flags: str) -> Path:
    return nvcc(PROGRAM, "-w", *flags.format(arch=nvcc.arch).split())


def assert_read_caught(run: Run) -> None:
    run.assert_finding(detector="access", access="read", offset=1024, line=READ_LINE)


def assert_checked_and_the_same(gpu: Runner, program: Path, **env: str) -> None:
    bare = gpu.bare(program, env=env)
    assert bare.status == 0
    run = gpu.guarded(program, options="require=access:verbosity=2", env=env)
    run.assert_clean()
    assert run.stdout == bare.stdout
    run = gpu.guarded(program, "shift", options="verbosity=2", env=env)
    assert_read_caught(run)
    assert "from the cache" in run.stderr


@pytest.mark.parametrize("name", BUILDS)
def test_builds(gpu: Runner, nvcc: Nvcc, name: str) -> None:
    assert_checked_and_the_same(gpu, built(nvcc, f"{BUILDS[name]} -lineinfo"))


@pytest.mark.parametrize("flags", ["-lineinfo", "-lineinfo -rdc=true"])
@pytest.mark.parametrize("setting", ["CUDA_MODULE_LOADING=EAGER", "CUDA_FORCE_PTX_JIT=1"])
def test_the_drivers_switches(gpu: Runner, nvcc: Nvcc, flags: str, setting: str) -> None:
    name, value = setting.split("=")
    if gpu.bare(built(nvcc, flags), env={name: value}).status != 0:
        pytest.skip("the driver can't run this build that way")
    assert_checked_and_the_same(gpu, built(nvcc, flags), **{name: value})


@pytest.mark.parametrize(
    ("flags", "reason"), [("-arch=native", "no-ptx"), (f"{MACHINE_CODE} {OLD_PTX}", "ptx-mismatch")]
)
def test_without_its_own_ptx_the_machine_code_runs(gpu: Runner, nvcc: Nvcc, flags: str, reason: str) -> None:
    if nvcc.arch == OLD:
        pytest.skip("needs a newer GPU")
    run = gpu.guarded(built(nvcc, flags), options="machine_code=off")
    run.assert_clean()
    assert_unchecked(run, reason)
    assert run.stdout.startswith(f"arch {nvcc.arch}0,")


@pytest.mark.parametrize("flags", ["", "-rdc=true", "-dlto", "-DIN_GRAPH"])
def test_machine_code_is_patched_by_default(gpu: Runner, nvcc: Nvcc, flags: str) -> None:
    if nvcc.arch != 90:
        pytest.skip("needs sm_90")
    program = built(nvcc, f"-arch=native {flags}")
    run = gpu.guarded(program, options="require=access")
    run.assert_clean()
    assert run.stdout == gpu.bare(program).stdout
    gpu.guarded(program, "shift").assert_finding(detector="access", access="read", offset=1024)


@pytest.mark.parametrize(("flags", "then"), [("", ".run(1)"), ("-DON_LOADING", "")])
def test_a_library_opened_at_run_time(gpu: Runner, nvcc: Nvcc, flags: str, then: str) -> None:
    library = built(nvcc, f"-shared -Xcompiler=-fPIC -lineinfo {flags}")
    assert_read_caught(
        gpu.guarded(sys.executable, "-c", f"import ctypes, sys; ctypes.CDLL(sys.argv[1]){then}", library)
    )


@pytest.mark.parametrize("flags", ["-O2", "-rdc=true"])
def test_recursion_that_fits_the_stack_still_fits(gpu: Runner, nvcc: Nvcc, flags: str) -> None:
    program = nvcc(RECURSION, flags)
    run = gpu.guarded(program, options="require=access")
    run.assert_clean()
    assert run.stdout == gpu.bare(program).stdout
    assert run.stdout.count("error 0") == 2


def test_the_cuda_12_runtime(gpu: Runner, nvcc: Nvcc) -> None:
    folders = [Path(folder) / "nvidia/cuda_runtime/lib" for folder in sys.path]
    folders += map(Path, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    found = [folder / "libcudart.so.12" for folder in folders if (folder / "libcudart.so.12").exists()]
    if not found:
        pytest.skip("needs libcudart.so.12, as from `pip install nvidia-cuda-runtime-cu12`")
    program = nvcc(HERE / "register.c", "-cudart=none", "-ldl")
    assert_caught(gpu.guarded(program, found[0], image(nvcc, "fatbin", "-lineinfo")))
