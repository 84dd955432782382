"""The examples and the demo, as far as they run without a GPU. tests/gpu/test_workflows.py has the rest."""

import re
import sys
from pathlib import Path

import pytest
from consumers import (
    EXAMPLES,
    ROOT,
    assert_on_the_timeline,
    compile_c,
    compile_with_helpers,
    need,
    nsys_forms,
    run_to_the_breakpoint,
    succeed,
)
from harness import ERROR_STATUS, TESTS, Nvcc, Runner

TESTING = EXAMPLES / "testing"


@pytest.mark.parametrize("source", [*sorted(EXAMPLES.glob("*.cu")), TESTING / "iota.cu"], ids=lambda path: path.stem)
def test_every_kernel_compiles_and_gets_checks(standin: Runner, nvcc: Nvcc, source: Path) -> None:
    module = nvcc(source, "-c", "-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror", suffix=".o")
    run = standin.bare(standin.build / "cudaguard", "inspect", module)
    assert re.search(r"^([1-9]) of \1 kernels? gets? access checks", run.stdout, re.MULTILINE), run.stdout + run.stderr


def test_the_demo_without_a_gpu(standin: Runner) -> None:
    run = Runner(standin.build, ROOT).bare("examples/demo", "standin", standin.build, env=standin.env)
    assert run.status == 0, run.stdout + run.stderr
    bare, guarded, fixed = run.stdout.split("\n# ")[1:]
    assert "cudaguard:" not in bare
    assert re.search(r"out-of-bounds write .*cuMemcpyHtoD.*driver_api\.c:\d+.*out-of-bounds write", guarded, re.DOTALL)
    assert "cudaguard: 2 errors" in guarded
    assert "out-of-bounds" not in fixed


@pytest.fixture
def iota(standin: Runner) -> Path:
    return compile_with_helpers(standin, "-shared", "-fPIC", TESTS / "integration/iota_by_driver.c", name="libiota.so")


@pytest.mark.parametrize("fork", ["yes", "no"])
def test_with_check_a_finding_fails_its_own_test(standin: Runner, iota: Path, fork: str) -> None:
    check = succeed(need("pkg-config"), "--cflags", "--libs", "check").split()
    ours = [f"-I{ROOT / 'libguard/include'}", standin.library, f"-Wl,-rpath,{standin.build}"]
    run = standin.bare(compile_c(standin, TESTING / "check_iota.c", iota, *ours, *check), env={"CK_FORK": fork})
    # Check marks a failure in a fixture with S.
    verdicts = {test: verdict for verdict, test in re.findall(r":([PFES]):iota:(\w+):", run.stdout)}
    assert verdicts == {"ragged_count": "S", "whole_blocks": "P", "known_overrun": "P"}, run.stdout + run.stderr
    assert "cudaguard: out-of-bounds write" in run.stdout


@pytest.mark.usefixtures("iota")
def test_with_pytest_a_finding_fails_its_own_test(standin: Runner) -> None:
    command = [sys.executable, "-B", "-m", "pytest", "-v", "-p", "no:cacheprovider", TESTING / "test_iota.py"]
    run = standin.launched(*command)
    assert re.findall(r"::(test_\w+) (PASSED|FAILED|ERROR)", run.stdout) == [
        ("test_ragged_count", "FAILED"),
        ("test_whole_blocks", "PASSED"),
    ], run.stdout
    assert "out-of-bounds write" in run.stdout
    assert standin.bare(*command).status == 0


@pytest.mark.parametrize("form", ["outside", "inside", "preload"])
def test_a_finding_shows_in_a_profile(standin: Runner, form: str) -> None:
    # nsys itself must not find the stand-in driver, which lacks its private entry points.
    program = ["env", f"LD_LIBRARY_PATH={standin.env['LD_LIBRARY_PATH']}", standin.program("endings"), "overrun"]
    run = Runner(standin.build, standin.folder).logged([*nsys_forms(standin, "nvtx,osrt")[form], *program], "", None)
    assert run.status == ERROR_STATUS, run.stdout + run.stderr
    run.assert_finding(kind="out-of-bounds", line=3)
    assert_on_the_timeline(standin, "out-of-bounds write")


def test_gdb_stops_at_a_finding(standin: Runner) -> None:
    assert run_to_the_breakpoint(standin, "gdb", standin.program("endings"), "overrun").status == ERROR_STATUS
