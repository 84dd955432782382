"""The shape of CuPy's memory pool, compiler and raw kernels, as far as cudaguard adapts them."""

from typing import Any

import driver

from cupy import cuda


class RawKernel:
    def __call__(self, grid: Any, block: Any, args: tuple[Any, int]) -> None:
        driver.store_word(args[0].data.ptr, args[1])


class RawModule:
    kernel_class = RawKernel

    def get_function(self, name: str) -> RawKernel:
        return self.kernel_class()


default_pool = cuda.MemoryPool()
