"""A program's own module is built while its first context is created."""

import shutil
import subprocess
from pathlib import Path

import pytest
from code_routes import KERNEL, LARGE_KERNELS, assert_caught, assert_unchecked, image
from harness import Nvcc, Run, Runner, preloading

CONTEXT_ON_LOADING = """
#include <cuda.h>
static CUcontext context;
static int retain(int depth) { return depth ? retain(depth - 1) : cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0); }
static int status = retain(DEPTH);
"""


@pytest.fixture
def runner(standin: Runner) -> Runner:
    """The library looks for the assembler beside the driver."""
    shutil.copy(standin.build / "standin/libcuda.so.1", standin.folder)
    shutil.copy(standin.build / "tests/mocks/libmock_ptx_compiler.so", standin.folder / "libnvidia-ptxjitcompiler.so.1")
    standin.env["LD_LIBRARY_PATH"] = f"{standin.folder}:{standin.env['LD_LIBRARY_PATH']}"
    return standin


@pytest.fixture
def large(nvcc: Nvcc) -> Path:
    return image(nvcc, "fatbin", "-lineinfo", source=KERNEL + LARGE_KERNELS)


@pytest.fixture
def small(nvcc: Nvcc) -> Path:
    return image(nvcc, "fatbin", "-lineinfo")


def load(runner: Runner, held: list[Path], loaded: Path, options: str = "", **env: str) -> Run:
    """Runs a program whose file holds some fat binaries, and which loads one."""
    section, program = runner.folder / "section", runner.folder / "program"
    section.write_bytes(b"".join(fatbin.read_bytes() for fatbin in held))
    subprocess.run(
        ["objcopy", f"--add-section=.nv_fatbin={section}", runner.program("code_routes"), program], check=True
    )
    return runner.guarded(program, "library_file", loaded, options=f"verbosity=2:{options}".rstrip(":"), env=env)


def steps(run: Run) -> list[str]:
    names = ["the assembler ran", "newly built", "from the cache"]
    return [name for line in run.stderr.splitlines() for name in names if name in line]


def test_the_load_finds_the_module_built(runner: Runner, large: Path, small: Path) -> None:
    run = load(runner, [small, large], large)
    assert steps(run) == ["the assembler ran", "newly built", "from the cache"]
    (built,) = (line for line in run.stderr.splitlines() if "newly built" in line)
    assert f"a module of {runner.folder / 'program'}" in built
    assert_caught(run)
    assert set(steps(load(runner, [small, large], large))) == {"from the cache"}


def test_a_module_that_is_never_loaded_changes_nothing(runner: Runner, large: Path, small: Path) -> None:
    run = load(runner, [large], small)
    assert steps(run) == 2 * ["the assembler ran", "newly built"]
    assert_caught(run)


def test_a_small_module_and_one_of_several_wait_for_their_load(runner: Runner, large: Path, small: Path) -> None:
    assert steps(load(runner, [small], small)) == ["the assembler ran", "newly built"]
    assert steps(load(runner, [large, large], large)) == ["the assembler ran", "newly built"]


@pytest.mark.parametrize("folder", ["", "/dev/null/cache"])
def test_without_a_cache_the_module_is_built_once(runner: Runner, large: Path, folder: str) -> None:
    run = load(runner, [large], large, f"cache_dir={folder}")
    assert steps(run) == ["the assembler ran", "newly built"]
    assert_caught(run)


@pytest.mark.parametrize("options", ["kernel_name=other", "access_checks=0"])
def test_a_module_that_is_left_out_is_not_built(runner: Runner, large: Path, options: str) -> None:
    assert not steps(load(runner, [large], large, options))


@pytest.mark.parametrize(
    "flags", ["-DDEPTH=0", "-DDEPTH=100", "-DDEPTH=0 -Xcompiler=-fno-asynchronous-unwind-tables,-fno-exceptions"]
)
def test_a_librarys_constructor_waits_for_no_thread(runner: Runner, nvcc: Nvcc, large: Path, flags: str) -> None:
    """The loader's frames may be out of sight: too far up the stack, or behind one that can't be unwound."""
    shared = ["-x=c++", "-shared", "-Xcompiler=-fPIC", "-cudart=none", "-nodlink"]
    library = nvcc(CONTEXT_ON_LOADING, *shared, *flags.split())
    run = load(runner, [large], large, **preloading(runner.library, library))
    assert steps(run) == ["the assembler ran", "newly built"]
    assert_caught(run)


def test_a_failure_is_reported_once_by_the_load(runner: Runner, large: Path) -> None:
    run = load(runner, [large], large, MOCK_ASSEMBLER_FAILS="1")
    assert_unchecked(run, "not-assembled")
    assert run.stderr.count("runs without access checks") == 1
    without_head_start = load(runner, [large, large], large, MOCK_ASSEMBLER_FAILS="1")
    assert steps(run) == steps(without_head_start)


def test_a_failure_is_not_held_against_another_module(runner: Runner, large: Path, small: Path) -> None:
    failing = steps(load(runner, [large], large, MOCK_ASSEMBLER_FAILS="1"))
    assert steps(load(runner, [large], small, MOCK_ASSEMBLER_FAILS="1")) == 2 * failing
