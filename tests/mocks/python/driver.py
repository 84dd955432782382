"""The driver through ctypes, which drops the interpreter lock around each call as PyTorch does."""

import ctypes
import functools
from pathlib import Path

PTX = Path(__file__).parents[2] / "integration/programs/words.ptx"

api = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
assert api.cuInit(0) == 0
assert api.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0


def enter() -> None:
    assert api.cuCtxSetCurrent(context) == 0


def allocate(size: int) -> int:
    address = ctypes.c_uint64()
    assert api.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)) == 0
    return address.value


def fill(address: int, size: int) -> None:
    api.cuMemsetD8_v2(ctypes.c_uint64(address), 0, ctypes.c_size_t(size))


@functools.lru_cache
def store_kernel() -> ctypes.c_void_p:
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    text = Path(PTX).read_bytes()
    assert api.cuModuleLoadData(ctypes.byref(module), text) == 0
    assert api.cuModuleGetFunction(ctypes.byref(kernel), module, b"store_words") == 0
    return kernel


def store_word(address: int, index: int, threads: int = 1, waits: bool = True) -> None:
    """Without `waits`, the kernel starts only after the launch of the next one that has it."""
    values = (ctypes.c_uint64(address), ctypes.c_int64(index), ctypes.c_uint32(7))
    parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    kernel = store_kernel()
    if not waits:
        api.standin_hold(None)
    assert api.cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, None, parameters, None) == 0
    if waits and hasattr(api, "standin_release"):  # which a real driver lacks
        api.standin_release(None)
    assert not waits or api.cuCtxSynchronize() == 0


enter()
