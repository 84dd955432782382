"""The real RMM, Kokkos and ggml. On the stand-in driver, tests/mocks/cudart.cpp takes the CUDA runtime's place.

CUDAGUARD_TEST_RMM, CUDAGUARD_TEST_KOKKOS and CUDAGUARD_TEST_GGML name the folders that they are installed in.
"""

import os
from pathlib import Path

import pytest
from harness import TESTS, Nvcc, Run, Runner
from marks import marked, place

RMM, KOKKOS, GGML = (TESTS / "gpu/pools" / name for name in ("rmm_buffers.cu", "kokkos_views.cu", "ggml_tensors.cpp"))


def installed(name: str) -> Path:
    return Path(os.environ.get(f"CUDAGUARD_TEST_{name}") or pytest.skip(f"needs CUDAGUARD_TEST_{name}"))


def linked(*folders: Path) -> list[str]:
    return [flag for folder in folders for flag in (f"-L{folder}", f"-Xlinker=-rpath={folder}")]


def compiled(driver: Runner, nvcc: Nvcc, source: Path, *flags: str) -> Path:
    if driver.is_standin:
        # The mock comes first, and the real runtime has the functions that are linked but never called.
        below = [f"-L{driver.build}/standin", "-lcuda", "-cudart=shared"]
        mock = nvcc(TESTS / "mocks/cudart.cpp", "-shared", "-Xcompiler=-fPIC", *below, suffix=".so")
        flags = ("-Xlinker=--no-as-needed", f"-Xlinker={mock}", *flags, *below)
    return nvcc(source, "-std=c++17", "-g", "-lineinfo", *flags)


def allocated_at(run: Run) -> tuple[str, int]:
    return place(next(frame for frame in run.finding["allocation"]["stack"] if not frame.get("runtime")))


def run_rmm(driver: Runner, nvcc: Nvcc, count: int, shift: int) -> Run:
    """The folder is the one that pip installed librmm and rapids-logger into."""
    rmm, logger = installed("RMM") / "librmm", installed("RMM") / "rapids_logger"
    includes = [f"-I{folder}" for folder in (rmm / "include", rmm / "include/rapids", logger / "include")]
    flags = [*includes, "-DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE", *linked(rmm / "lib64", logger / "lib64")]
    program = compiled(driver, nvcc, RMM, *flags, "-lrmm", "-lrapids_logger")
    # From 26.06 on the pool is compiled into librmm, with a runtime that can't use the stand-in.
    has_pool = not driver.is_standin or (rmm / "VERSION").read_text() < "26.06"
    return driver.guarded(program, "pool" if has_pool else "callbacks", count, shift)


@pytest.mark.parametrize("count", [100, 128])
def test_rmm_buffer(driver: Runner, nvcc: Nvcc, count: int) -> None:
    run_rmm(driver, nvcc, count, 0).assert_clean()
    run = run_rmm(driver, nvcc, count, 1)
    run.assert_finding(severity="error", kind="out-of-bounds", access="read", offset=4 * count)
    assert run.finding["allocation"]["size"] == 4 * count
    assert (place(run.finding), allocated_at(run)) == (marked(RMM, "HERE"), marked(RMM, "ALLOCATED"))


@pytest.mark.parametrize(("space", "count"), [("device", 6), ("device", 12000), ("managed", 6), ("pinned", 6)])
def test_kokkos_view(driver: Runner, nvcc: Nvcc, space: str, count: int) -> None:
    """Some builds take the larger view from cudaMallocAsync."""
    if space == "managed" and not driver.is_standin:
        pytest.skip("managed memory is tested on the stand-in only")
    env = {} if space == "device" else {"KOKKOS_TOOLS_LIBS": "libcudaguard.so"}
    home = installed("KOKKOS")
    flags = [f"-I{home}/include", "--extended-lambda", *linked(home / "lib", home / "lib64"), "-lkokkoscore"]
    program = compiled(driver, nvcc, KOKKOS, *flags, "-lcuda", "-ldl")
    driver.guarded(program, space, count, 0, env=env).assert_clean()
    for shift, offset in (1, 4 * count), (-1, -4):
        run = driver.guarded(program, space, count, shift, env=env)
        run.assert_finding(severity="error", kind="out-of-bounds", access="read", offset=offset)
        assert (run.finding["allocation"]["name"], run.finding["allocation"]["size"]) == ("temperature", 4 * count)
        assert (place(run.finding), allocated_at(run)) == (marked(KOKKOS, "HERE"), marked(KOKKOS, "ALLOCATED"))


def test_ggml_tensor(driver: Runner, nvcc: Nvcc) -> None:
    home = installed("GGML")
    flags = [f"-I{home}/include", *linked(home / "lib"), "-lggml-cuda", "-lggml-base"]
    program = compiled(driver, nvcc, GGML, *flags)
    env = {"GGML_CUDA_DISABLE_GRAPHS": "1"} if driver.is_standin else {}
    driver.guarded(program, 63, options="ggml_tensors=1", env=env).assert_clean()
    run = driver.guarded(program, 64, options="ggml_tensors=1", env=env)
    run.assert_finding(severity="error", kind="out-of-bounds", access="read", offset=256)
    assert (run.finding["allocation"]["name"], run.finding["allocation"]["size"]) == ("embeddings", 256)
    assert allocated_at(run) == marked(GGML, "ALLOCATED")
