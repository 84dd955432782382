"""The driver through ctypes, which drops the interpreter lock around each call as PyTorch does."""

import ctypes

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


enter()
