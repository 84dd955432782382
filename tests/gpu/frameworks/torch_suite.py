"""A PyTorch team's test suite, for test_pytest_on_device.py. A comment in capitals marks a line for that test.

Each bug shows only at a ragged size, and leaves the results right, so all six tests pass bare.
"""

from pathlib import Path
from typing import Any

import pytest
import torch
import triton
import triton.language as tl
from torch.utils import cpp_extension

BLOCK = 256
SIZES = pytest.mark.parametrize("size", [1024, 1000], ids=["whole", "ragged"])


@pytest.fixture(scope="session")
def extension() -> Any:
    return cpp_extension.load("doubling", [str(Path(__file__).with_name("doubling.cu"))])


@triton.jit
def double_kernel(source, target, count, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def] # noqa: ANN001, ANN201
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + index)  # TRITON_ACCESS
    tl.store(target + index, 2 * values, mask=index < count)


@triton.jit
def gradient_kernel(source, target, count, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def] # noqa: ANN001, ANN201
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + index)  # BACKWARD_ACCESS
    tl.store(target + index, 2 * values, mask=index < count)


class Double(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, values: torch.Tensor) -> torch.Tensor:
        return 2 * values

    @staticmethod
    def backward(_context: Any, gradient: torch.Tensor) -> torch.Tensor:
        result = torch.empty_like(gradient)
        gradient_kernel[(triton.cdiv(len(result), BLOCK),)](gradient, result, len(result), BLOCK)  # BACKWARD_CALL
        return result


@SIZES
def test_extension(extension: Any, size: int) -> None:
    values = torch.ones(size, device="cuda")  # EXTENSION_TENSOR
    result = extension.doubled(values)  # EXTENSION_CALL
    assert result.sum().item() == 2 * size


@SIZES
def test_triton(size: int) -> None:
    values = torch.ones(size, device="cuda").view(8, -1)  # TRITON_TENSOR
    result = torch.empty_like(values)
    double_kernel[(triton.cdiv(size, BLOCK),)](values, result, size, BLOCK)  # TRITON_CALL
    assert result.sum().item() == 2 * size


@SIZES
def test_backward(size: int) -> None:
    values = torch.ones(size, device="cuda", requires_grad=True)
    gradient = torch.ones(size, device="cuda")  # BACKWARD_TENSOR
    with torch.autograd.set_detect_anomaly(True, check_nan=False):
        result = Double.apply(values)  # BACKWARD_FORWARD
        result.backward(gradient)
    assert values.grad.sum().item() == 2 * size
