"""A short batch from the generator. `tests/generate.py --gpu --count 2000` is the long one."""

import pytest
from generator.batch import FORMS, run_batch, run_machine_code
from harness import Nvcc, Runner


@pytest.mark.parametrize("form", FORMS)
def test_tuned_checks_plain_checks_and_model_agree(gpu: Runner, nvcc: Nvcc, form: str) -> None:
    if form == "setmaxnreg" and nvcc.arch != 90:
        pytest.skip("needs sm_90a")
    assert run_batch(gpu, range(30), form, nvcc.arch).problems == []


def test_the_exact_check_leaves_the_kernels_registers_as_they_were(gpu: Runner, nvcc: Nvcc) -> None:
    """In this kernel, one register holds the block's index at some of the calls and half of a pointer at others."""
    assert run_batch(gpu, range(1981, 1982), "cuda", nvcc.arch).problems == []


@pytest.mark.parametrize("form", ["ptx", "cuda"])
def test_patched_machine_code_agrees_with_the_model(gpu: Runner, nvcc: Nvcc, form: str) -> None:
    if nvcc.arch > 90:
        pytest.skip("needs sm_90 or older")
    assert run_machine_code(gpu, range(60), form, nvcc.arch).problems == []
