"""The stand-in itself. tests/gpu/test_driver_contract.py holds a real driver to the same expectations."""

import pytest
from contract import INSTRUCTIONS, check_driver_contract, check_instructions
from harness import Nvcc, Runner

EMPTY_KERNEL = ".version 8.0\n.target sm_90\n.entry k() {{ {} }}"


def test_behaves_like_the_driver(standin: Runner) -> None:
    check_driver_contract(standin)


@pytest.mark.parametrize("flags", [["-fatbin"], ["-cubin", "-lineinfo"], ["-ptx", "-G"]], ids=" ".join)
def test_interprets_what_nvcc_makes(standin: Runner, nvcc: Nvcc, flags: list[str]) -> None:
    check_instructions(standin, nvcc(INSTRUCTIONS, *flags))


@pytest.mark.parametrize(("body", "message"), [("mov.u32 %r1, 0;", "not declared at '%r1'"), ("ret", "operand")])
def test_refuses_bad_ptx(standin: Runner, body: str, message: str) -> None:
    (standin.folder / "bad.ptx").write_text(EMPTY_KERNEL.format(body))
    run = standin.bare("run_kernel", "bad.ptx", "k", "1,1")
    assert run.status != 0
    assert message in run.stderr


def test_an_unknown_instruction_fails_the_test_that_reaches_it(standin: Runner) -> None:
    (standin.folder / "odd.ptx").write_text(EMPTY_KERNEL.format("wgmma.fence.sync.aligned;"))
    with pytest.raises(AssertionError, match="lacks the instruction at line 3"):
        standin.bare("run_kernel", "odd.ptx", "k", "1,1")
