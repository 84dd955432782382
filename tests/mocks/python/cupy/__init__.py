"""The shape of CuPy's memory pool and compiler, as far as cudaguard adapts them."""

from cupy import cuda

default_pool = cuda.MemoryPool()
