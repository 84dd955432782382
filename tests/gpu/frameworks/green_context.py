"""Runs one Triton kernel in the primary context and in a green one by turns. The last run reads argv[1] too far."""

import sys

import torch
import triton
import triton.language as tl
from torch.cuda.green_contexts import GreenContext


@triton.jit
def shifted(source, target, count, shift):  # noqa: ANN001, ANN201
    index = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(target + index, tl.load(source + index + shift, index < count), index < count)


def step(count: int, shift: int) -> None:
    source = torch.ones(count, device="cuda")
    target = torch.empty_like(source)
    shifted[(triton.cdiv(count, 128),)](source, target, count, shift)
    assert target[:-1].sum().item() == count - 1


step(1000, 0)
green = GreenContext.create(16, 0)
for count in range(1001, 9000, 1000):
    green.set_context()
    step(count, 0)
    green.pop_context()
    step(count + 500, 0)
step(777, int(sys.argv[1]))
