"""init_check in programs that use the CUDA runtime. test_unwritten.py has the tests that need only a driver."""

import pytest
from harness import TESTS, Nvcc, Runner

CASES = TESTS / "cases/uninitialized"


@pytest.mark.parametrize(
    ("name", "options", "space", "size"),
    [
        ("gradient_added_to_unzeroed_buffer", "", "global", 4000),
        ("gradient_added_to_unzeroed_buffer", "machine_code=force", "global", 4000),
        ("idle_warps_leave_shared_totals_unwritten", "", "shared", 32),
    ],
)
def test_a_bug_and_its_fix(gpu: Runner, nvcc: Nvcc, name: str, options: str, space: str, size: int) -> None:
    program = nvcc(CASES / f"{name}.cu", "-lineinfo")
    run = gpu.guarded(program, options=f"init_check=1:{options}")
    run.assert_finding(kind="uninitialized", space=space)
    assert run.finding["allocation"]["size"] == size
    gpu.guarded(program, "fixed", options=f"init_check=1:{options}").assert_clean()


@pytest.mark.parametrize("options", ["", "machine_code=force"])
@pytest.mark.parametrize("source", ["cases/uninitialized/clean_unwritten_bytes_only_moved.cu", "gpu/random_bits.cu"])
def test_a_correct_program_is_silent(gpu: Runner, nvcc: Nvcc, source: str, options: str) -> None:
    run = gpu.guarded(nvcc(TESTS / source, "-lineinfo"), options=f"init_check=1:{options}")
    run.assert_clean()
    assert run.summary["launches_without_init_check"] == 0
