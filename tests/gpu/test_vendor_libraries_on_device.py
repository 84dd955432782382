"""Beside NVIDIA's real libraries, the program's own kernel is checked, and every other launch is left as it is."""

from pathlib import Path

import pytest
from code_routes import static_archives, toolkit_libraries
from harness import TESTS, Nvcc, Runner

SOURCE = TESTS / "gpu/vendor_calls.cu"
NAMES = ["curand", "cublas", "cusolver", "cufft", "cusparse"]


def assert_only_own_kernel_checked(gpu: Runner, program: Path, libraries: int, loading: str) -> None:
    env = {"CUDA_MODULE_LOADING": loading}
    run = gpu.guarded(program, options="verbosity=2", env=env)
    run.assert_clean()
    assert run.stdout == gpu.bare(program, env=env).stdout
    unchecked = run.summary["unchecked"]
    assert {kernel["reason"] for kernel in unchecked} == {"vendor-library"}, run.stderr
    assert run.summary["launches_checked"] == 1, run.stderr
    assert sum(kernel["launches"] for kernel in unchecked) == run.summary["launches"] - 1 >= libraries
    rewritten = [line for line in run.stderr.splitlines() if " has access checks for " in line]
    assert all(f"a module of {program} " in line for line in rewritten), run.stderr
    gpu.guarded(program, "shift", env=env).assert_finding(detector="access", access="read")


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
def test_shared_libraries(gpu: Runner, nvcc: Nvcc, loading: str) -> None:
    folder = toolkit_libraries()
    if not all((folder / f"lib{name}.so").exists() for name in NAMES):
        pytest.skip("needs the toolkit's math libraries")
    flags = [*(f"-l{name}" for name in NAMES), f"-Xlinker=--disable-new-dtags,-rpath,{folder}"]
    assert_only_own_kernel_checked(gpu, nvcc(SOURCE, *flags), len(NAMES), loading)


def test_a_static_library(gpu: Runner, nvcc: Nvcc) -> None:
    (archive,) = static_archives("curand")
    assert_only_own_kernel_checked(gpu, nvcc(SOURCE, "-DCURAND_ONLY", str(archive), "-lculibos"), 1, "LAZY")
