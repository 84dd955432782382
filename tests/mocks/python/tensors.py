"""Tensors and operators from the mocks of PyTorch's libraries, which must be in lib/ of the current folder."""

import ctypes
from collections.abc import Sequence
from ctypes import c_long, c_uint64, c_void_p

c10 = ctypes.CDLL("./lib/libc10_cuda.so")
library = ctypes.CDLL("./lib/libtorch_cuda.so")
library.mock_empty.restype = c_uint64
# The members of struct mock_torch, in c10.h.
calls = (c_void_p * 4).in_dll(c10, "mock_torch")
choose = ctypes.CFUNCTYPE(None, ctypes.c_int)(calls[0])
untyped = ctypes.CFUNCTYPE(c_uint64, ctypes.c_size_t)(calls[2])
drop = ctypes.CFUNCTYPE(None, c_uint64)(calls[3])

import driver  # noqa: E402 (PyTorch is loaded before it starts CUDA)

FLOAT32, BFLOAT16, CHANNELS_LAST = 6, 15, 2


def empty(*shape: int, strides: Sequence[int] = (), dtype: int = FLOAT32, layout: int = -1) -> int:
    numbers = c_long * len(shape)
    steps = numbers(*strides) if strides else None
    address: int = library.mock_empty(numbers(*shape), steps, ctypes.c_size_t(len(shape)), dtype, layout)
    return address


def add(address: int, index: int, is_backward: bool = False) -> None:
    """Writes one word."""
    values = (c_uint64(address), ctypes.c_int64(index), ctypes.c_uint32(7))
    parameters = (c_void_p * len(values))(*map(ctypes.addressof, values))
    assert library.mock_add(driver.store_kernel(), parameters, is_backward) == 0
    assert driver.api.cuCtxSynchronize() == 0
