"""Shows that what the stand-in imitates is what a real driver does."""

from contract import INSTRUCTIONS, check_driver_contract, check_instructions
from harness import Nvcc, Runner


def test_the_driver_behaves_like_the_standin(gpu: Runner) -> None:
    check_driver_contract(gpu)


def test_the_device_computes_what_the_interpreter_does(gpu: Runner, nvcc: Nvcc) -> None:
    check_instructions(gpu, nvcc(INSTRUCTIONS, "-fatbin"))
