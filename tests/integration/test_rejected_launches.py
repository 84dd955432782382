"""A launch that the driver refuses is a warning if the program has no way to learn of it."""

import re
from pathlib import Path

import pytest
from consumers import compile_c, succeed
from harness import TESTS, Nvcc, Run, Runner

SOURCE = Path(__file__).with_name("rejected_launch.cu")
LINE = SOURCE.read_text().split("// REJECTED")[0].count("\n") + 1
each_runtime = pytest.mark.parametrize("runtime", ["static", "shared"])
each_reader = pytest.mark.parametrize("reader", ["DIRECTLY", "IN_HELPER", "BY_POINTER", "RETURNED"])


@pytest.fixture(autouse=True)
def _needs_cuda_13(nvcc: Nvcc) -> None:
    if re.search(r"release 12\.", succeed("nvcc", "--version")):
        pytest.skip("before CUDA 13, a launch with <<< >>> looks like one whose result is read")


def build_program(runner: Runner, nvcc: Nvcc, runtime: str, *flags: str, link: tuple[str, ...] = ()) -> Path:
    """On the stand-in driver, a mock takes the runtime's place."""
    if not runner.is_standin:
        return nvcc(SOURCE, "-g", "-O2", f"-cudart={runtime}", *flags, *(f"-Xcompiler={flag}" for flag in link))
    mock: list[str | Path] = [TESTS / "mocks/cudart.c"]
    if runtime == "shared":
        mock = [compile_c(runner, *mock, "-shared", "-fPIC", name="libcudart.so.13")]
    return compile_c(runner, nvcc(SOURCE, "-g", "-O2", "-c", *flags, suffix=".o"), *mock, *link, "-lstdc++")


def assert_warns(run: Run) -> None:
    run.assert_finding(kind="rejected-launch", severity="warning", kernel="idle(int)")
    assert run.status == 0
    assert "warning: rejected-launch in kernel idle(int)" in run.stderr
    assert "a grid of (1,1,1), blocks of (2000,1,1)" in run.stderr
    assert f"rejected_launch.cu:{LINE})" in run.stderr


@each_runtime
def test_an_error_that_is_never_read_is_one_warning(driver: Runner, nvcc: Nvcc, runtime: str) -> None:
    assert_warns(driver.guarded(build_program(driver, nvcc, runtime)))


@each_runtime
@each_reader
def test_a_program_that_can_read_it_gets_none(driver: Runner, nvcc: Nvcc, runtime: str, reader: str) -> None:
    driver.guarded(build_program(driver, nvcc, runtime, f"-D{reader}")).assert_clean()


def test_a_program_at_a_fixed_address_is_told_apart_too(driver: Runner, nvcc: Nvcc) -> None:
    assert_warns(driver.guarded(build_program(driver, nvcc, "static", link=("-no-pie",))))
    driver.guarded(build_program(driver, nvcc, "static", "-DBY_POINTER", link=("-no-pie",))).assert_clean()


def test_a_stripped_program_is_in_doubt(driver: Runner, nvcc: Nvcc) -> None:
    driver.guarded(build_program(driver, nvcc, "static", link=("-s",))).assert_clean()


def test_an_empty_grid_loses_no_work(driver: Runner, nvcc: Nvcc) -> None:
    driver.guarded(build_program(driver, nvcc, "static"), 0).assert_clean()


def test_the_driver_returns_its_error_to_an_autotuner(driver: Runner) -> None:
    driver.guarded("failed_calls", "probe_block_sizes").assert_clean()


@pytest.mark.parametrize("reader", ["NOTHING", "DIRECTLY", "IN_HELPER", "BY_POINTER", "RETURNED"])
def test_the_real_static_runtime_is_understood(standin: Runner, nvcc: Nvcc, reader: str) -> None:
    """It can't run on the stand-in driver, so a tool only examines the program's file."""
    program = nvcc(SOURCE, "-O2", f"-D{reader}")
    address = re.findall(r"^(\w+) . __cudaLaunchKernel$", succeed("nm", program), re.MULTILINE)[0]
    verdict = succeed(standin.build / "tests/tools/judge_runtime", program, address)
    assert verdict == ("unread\n" if reader == "NOTHING" else "may be read\n")
