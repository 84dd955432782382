"""Arrays of 4-byte words, as PyTorch and CuPy describe them. Offsets and strides are given in words."""

import math
from types import SimpleNamespace
from typing import Any

import driver

STORAGE_BYTES = 400
storage = driver.allocate(STORAGE_BYTES)


def tensor(offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    return SimpleNamespace(
        shape=shape,
        dtype="torch.int32",
        nbytes=4 * math.prod(shape),
        data_ptr=lambda: storage + 4 * offset,
        stride=lambda: strides,
        element_size=lambda: 4,
        untyped_storage=lambda: SimpleNamespace(nbytes=lambda: STORAGE_BYTES),
    )


def array(offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    return SimpleNamespace(
        shape=shape,
        strides=tuple(4 * stride for stride in strides),
        data=SimpleNamespace(ptr=storage + 4 * offset),
        dtype=SimpleNamespace(itemsize=4),
    )
