"""Loading code on the stand-in driver: the routes, the cache, the filters and what happens when a step fails."""

from pathlib import Path

import pytest
from code_routes import DriverRoutes, assert_caught, assert_unchecked, image
from harness import Nvcc, Run, Runner


class TestRoutes(DriverRoutes):
    @pytest.fixture
    def runner(self, standin: Runner) -> Runner:
        return standin


@pytest.fixture
def fatbin(nvcc: Nvcc) -> Path:
    return image(nvcc, "fatbin", "-lineinfo")


def load(standin: Runner, file: Path, options: str = "", **env: str) -> Run:
    return standin.guarded("code_routes", "module_data", file, options=f"verbosity=2:{options}".rstrip(":"), env=env)


def entries(standin: Runner) -> list[Path]:
    return list(standin.folder.glob("cache/cudaguard/*"))


def test_a_second_run_needs_no_assembler_and_keeps_the_lines(standin: Runner, fatbin: Path) -> None:
    assert "newly built" in load(standin, fatbin).stderr
    run = load(standin, fatbin)
    assert "from the cache" in run.stderr
    assert_caught(run)


@pytest.mark.parametrize("options", ["plain_checks=1", "provenance=0", "kernel_name=store*"])
def test_options_that_change_the_code_change_the_key(standin: Runner, fatbin: Path, options: str) -> None:
    load(standin, fatbin)
    assert "newly built" in load(standin, fatbin, options).stderr
    assert len(entries(standin)) == 2


def test_a_damaged_entry_is_built_again(standin: Runner, fatbin: Path) -> None:
    load(standin, fatbin)
    (entry,) = entries(standin)
    entry.write_bytes(entry.read_bytes()[:-9] + b"9 strange")
    assert_caught(load(standin, fatbin))
    assert "from the cache" in load(standin, fatbin).stderr


@pytest.mark.parametrize("folder", ["", "/dev/null/cache"])
def test_no_cache_and_an_unusable_one_are_harmless(standin: Runner, fatbin: Path, folder: str) -> None:
    assert_caught(load(standin, fatbin, f"cache_dir={folder}"))
    assert not entries(standin)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("kernel_name=other", "excluded"),
        ("kernel_name_exclude=*_words", "excluded"),
        ("access_checks=0", "access-checks-off"),
    ],
)
def test_the_user_can_leave_kernels_out(standin: Runner, fatbin: Path, options: str, reason: str) -> None:
    run = load(standin, fatbin, options)
    assert_unchecked(run, reason)
    run.assert_finding(detector="canary")
    assert not entries(standin)


@pytest.mark.parametrize("call", ["cuLinkCreate", "cuLinkAddData", "cuLinkComplete", "cuModuleLoadDataEx"])
def test_a_failed_step_falls_back_to_the_original(standin: Runner, nvcc: Nvcc, call: str) -> None:
    relocatable = image(nvcc, "fatbin", "-lineinfo", "-rdc=true")
    run = load(standin, relocatable, STANDIN_FAIL_NAME=call, STANDIN_FAIL_NTH="1")
    assert_unchecked(run, "not-loaded")
    assert run.stdout == "stored 7\n"
    assert "driver error" in run.stderr
    assert_caught(load(standin, relocatable))


def test_older_ptx_beside_a_newer_cubin_is_not_swapped_in(standin: Runner, nvcc: Nvcc) -> None:
    targets = ["-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_80,code=compute_80"]
    assert_unchecked(load(standin, image(nvcc, "fatbin", *targets), options="machine_code=off"), "ptx-mismatch")
    assert "pc" in load(standin, image(nvcc, "fatbin", *targets)).finding
    assert_caught(load(standin, image(nvcc, "fatbin", *targets), CUDA_FORCE_PTX_JIT="1"), line=None)
    assert_caught(load(standin, image(nvcc, "fatbin", *targets, "-lineinfo")))


def test_a_kernel_with_nothing_to_check_counts_as_checked(standin: Runner, nvcc: Nvcc) -> None:
    source = 'extern "C" __global__ void store_words(unsigned *, long long, unsigned) {}'
    run = load(standin, image(nvcc, "fatbin", source=source))
    run.assert_clean()
    assert run.summary["launches_checked"] == 2


def test_a_driver_that_names_no_functions(standin: Runner, fatbin: Path) -> None:
    hidden = "cuFuncGetName,cuFuncGetParamInfo,cuKernelGetName,cuKernelGetParamInfo,cuKernelGetLibrary"
    for scenario in ["module_data", "library_kernel", "library_function_after_reset"]:
        assert_caught(standin.guarded("code_routes", scenario, fatbin, env={"STANDIN_HIDE": hidden}))
