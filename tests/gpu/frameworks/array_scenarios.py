"""CuPy, Numba and JAX programs for test_frameworks.py. The argument names one."""

import sys
from typing import Any

COPY_SOURCE = """extern "C" __global__ void copy(const float *in, float *out, int count) {
    if (threadIdx.x < count)
        out[threadIdx.x] = in[threadIdx.x];
}"""


def cupy_overread() -> None:
    import cupy

    source, target = cupy.ones(100, dtype="f"), cupy.zeros(101, dtype="f")  # CUPY_ARRAY
    cupy.RawKernel(COPY_SOURCE, "copy")((1,), (128,), (source, target, cupy.int32(101)))  # CUPY_LAUNCH
    cupy.cuda.Device().synchronize()


def cupy_overread_in_own_pool() -> None:
    import cupy

    cupy.cuda.set_allocator(cupy.cuda.MemoryPool().malloc)
    cupy_overread()


def cupy_overread_without_pool() -> None:
    import cupy

    cupy.cuda.set_allocator(None)
    cupy_overread()


def cupy_overread_of_view() -> None:
    import cupy

    source, target = cupy.ones(300, dtype="f"), cupy.zeros(101, dtype="f")
    kernel = cupy.RawModule(code=COPY_SOURCE).get_function("copy")
    assert isinstance(kernel, cupy.RawKernel)
    kernel((1,), (128,), (source[100:200], target, cupy.int32(101)))
    cupy.cuda.Device().synchronize()


def cupy_correct() -> None:
    import cupy

    pool = cupy.get_default_memory_pool()
    for count in (1, 127, 128, 1001, 333):
        values = cupy.arange(count, dtype="f")
        assert float(cupy.sort(values[::-1]).sum()) == count * (count - 1) / 2
    with cupy.cuda.Stream(non_blocking=True) as stream:
        result = (values + 1) * 2
        stream.begin_capture()
        result = (values + 1) * 2
        stream.end_capture().launch(stream)
        stream.synchronize()
        assert float(result[332]) == 666
    del values, result
    assert pool.used_bytes() == 0
    pool.free_all_blocks()
    assert pool.total_bytes() == 0


def numba_overread(length: int = 100) -> None:
    import numpy
    from numba import cuda

    vars(numpy).setdefault("row_stack", numpy.vstack)  # numba-cuda 0.30 needs this name, which NumPy 2.5 dropped

    @cuda.jit
    def shift(source: Any, target: Any) -> None:
        index = cuda.grid(1)
        target[index] = source[index + 1]  # NUMBA_LOAD

    source = cuda.to_device(numpy.ones(length, dtype="f"))
    shift[1, 100](source[:100], cuda.device_array_like(source))
    cuda.synchronize()


def numba_overread_of_view() -> None:
    numba_overread(300)


def jax_correct() -> None:
    import jax

    gradient = jax.jit(jax.grad(lambda values: (jax.numpy.tanh(values) ** 2).sum()))
    for count in (1, 37, 1001):
        assert float(gradient(jax.numpy.zeros((count, 3))).sum()) == 0


if __name__ == "__main__":
    globals()[sys.argv[1]]()
