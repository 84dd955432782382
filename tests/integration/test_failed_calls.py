"""cudaguard makes no driver call that fails in a correct program: debuggers would show it as the program's error."""

import tempfile
from collections import Counter
from pathlib import Path

import pytest
from harness import Nvcc, Runner

KERNELS = """struct Large { char bytes[5000]; };
    extern "C" __global__ void none() {}
    extern "C" __global__ void two(int *to, int count) { if (count) to[count] = 1; }
    extern "C" __global__ void large(Large large, char *to, int count) { if (count) *to = large.bytes[count]; }"""
NAMES = ["none", "two", "large"]
PAST_THE_LAST_PARAMETER = "cuKernelGetParamInfo 1"


def own_failures(
    standin: Runner, *command: str | Path, options: str = "", driver: str = "standin", **settings: str
) -> Counter[str]:
    """The calls that fail under cudaguard, less those that fail bare."""
    bare, guarded = (Path(tempfile.mkstemp(dir=standin.folder)[1]) for _ in range(2))
    env = {"LD_LIBRARY_PATH": str(standin.build / driver), **settings}
    assert standin.bare(*command, env={**env, "STANDIN_FAILURE_LOG": str(bare)}).status == 0
    standin.guarded(*command, options=options, env={**env, "STANDIN_FAILURE_LOG": str(guarded)}).assert_clean()
    return Counter(guarded.read_text().splitlines()) - Counter(bare.read_text().splitlines())


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (("-ptx",), ""),
        (("-fatbin",), ""),
        (("-fatbin",), "kernel_name=two"),
        (("-fatbin",), "kernel_name=absent"),
        (("-cubin",), ""),
        (("-cubin",), "machine_code=off"),
    ],
)
def test_parameters_are_counted_in_the_code(standin: Runner, nvcc: Nvcc, flags: tuple[str], options: str) -> None:
    command = ["failed_calls", "launch_by_each_handle", str(nvcc(KERNELS, *flags)), *NAMES]
    runs_cubin = "1" if "-cubin" in flags else "0"
    for _cold_then_cached in range(2):
        assert own_failures(standin, *command, options=options, STANDIN_MACHINE_CODE=runs_cubin) == {}


@pytest.mark.parametrize(("driver", "failures"), [("standin", {PAST_THE_LAST_PARAMETER: 3}), ("standin/new", {})])
def test_unread_code_costs_one_for_each_kernel_until_the_driver_can_count(
    standin: Runner, nvcc: Nvcc, driver: str, failures: dict[str, int]
) -> None:
    command = ["launch_by_each_handle", str(nvcc(KERNELS, "-fatbin")), *NAMES]
    assert own_failures(standin, "failed_calls", *command, options="access_checks=0", driver=driver) == failures


@pytest.mark.parametrize("options", ["", "fence=end", "verify=launch:poison=1"])
@pytest.mark.parametrize("command", ["failed_calls work_beside_capture", "persevering correct", "pinned correct"])
def test_correct_programs_see_none(standin: Runner, command: str, options: str) -> None:
    """The newer driver counts the parameters of the one kernel whose code cudaguard can't read."""
    assert own_failures(standin, *command.split(), options=options, driver="standin/new") == {}
