"""A checked kernel that traps leaves no record, so its launch must be told by progress markers."""

import shutil
from pathlib import Path

import pytest
from harness import STANDIN_ARCH, Nvcc, Runner

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

SOURCE = """
#include <cassert>
#define KERNEL(name) extern "C" __global__ void name(int *out, int value)
__device__ __noinline__ void require_zero(int value) { assert(value == 0); }
KERNEL(harmless) { *out = value; }
KERNEL(traps) { if (value) __trap(); *out = value; }
KERNEL(asserts) { assert(value == 0); *out = value; }
KERNEL(calls) { require_zero(value); *out = value; }
"""


@pytest.fixture(scope="module")
def ptx(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return Nvcc(tmp_path_factory.mktemp("traps"), STANDIN_ARCH).ptx(SOURCE)


@pytest.mark.parametrize("kernel", ["traps", "asserts", "calls"])
def test_a_trap_names_its_launch_alone(standin: Runner, ptx: Path, kernel: str) -> None:
    for _ in ("rewritten", "cached"):
        run = standin.guarded("traps", "trap_among_launches", ptx, kernel)
        run.assert_finding(kind="fault", kernel=kernel)
        assert len(run.finding["suspects"]) == 1, run.stderr
