#!/usr/bin/env python3
"""Times the first load of one module with many tiny kernels, bare and guarded, on a GPU.

The driver's cache is off, and cudaguard's is empty for the first guarded run and filled for the second.
"""

import argparse
import ctypes
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import harness

KERNEL = """
extern "C" __global__ void kernel_NAME(float *out, const float *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = x[i] + 1;
}
"""


def load(file: Path) -> None:
    """Prints the seconds until a kernel is ready, and the most MB that this process and any child have held."""
    driver = ctypes.CDLL("libcuda.so.1")
    context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    start = time.perf_counter()
    assert driver.cuModuleLoad(ctypes.byref(module), bytes(file)) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"kernel_0") == 0
    seconds = time.perf_counter() - start
    print(
        seconds, *(resource.getrusage(who).ru_maxrss / 1e3 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    )


def write_module(nvcc: harness.Nvcc, count: int, form: str) -> Path:
    header, entry, body = nvcc.ptx(KERNEL).read_text().partition(".visible .entry")
    ptx = nvcc.folder / f"{count}.ptx"
    ptx.write_text(header + "".join(entry + body.replace("NAME", str(number)) for number in range(count)))
    if form == "fatbin":
        subprocess.run(["nvcc", f"-arch=sm_{nvcc.arch}", "-fatbin", ptx, "-o", ptx.with_suffix(".fatbin")], check=True)
    return ptx.with_suffix(f".{form}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[300, 3000], help="of kernels")
    parser.add_argument("--form", choices=["ptx", "fatbin"], default="ptx", help="a fat binary has machine code too")
    parser.add_argument("--load", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.load:
        load(args.load)
        return
    print(f"{'kernels':>8}  {'run':10}{'seconds':>8}{'program MB':>12}{'child MB':>10}")
    with tempfile.TemporaryDirectory() as folder:
        runner = harness.Runner(harness.build_folder(), Path(folder), {"CUDA_CACHE_DISABLE": "1"}, time_limit_s=None)
        nvcc = harness.Nvcc(Path(folder), harness.gpu_arch() or sys.exit("this needs a GPU"))
        for count in args.counts:
            command = [sys.executable, str(Path(__file__).resolve()), f"--load={write_module(nvcc, count, args.form)}"]
            for name in ["bare", "guarded", "cached"]:
                run = runner.bare(*command) if name == "bare" else runner.guarded(*command, options="verbosity=2")
                run.assert_clean()
                assert name == "bare" or ("has access checks" in run.stderr and "without" not in run.stderr), run.stderr
                seconds, own, child = map(float, run.stdout.split())
                print(f"{count:8}  {name:10}{seconds:8.2f}{own:12.0f}{child:10.0f}", flush=True)


if __name__ == "__main__":
    main()
