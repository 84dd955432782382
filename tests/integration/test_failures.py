"""Fails each driver call, and each of the library's allocations, in turn."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import EFFORT, ERROR_STATUS, Run, Runner, preloading

OUT_OF_MEMORY, UNKNOWN_ERROR = 2, 999
USAGE_STATUS = 125
# The library's own thread may make a few calls more in one run than in another.
MARGIN = 10
# A run with a finding reads debug information, which is slow and makes thousands of allocations. So those are sampled.
FAULTY_RUNS = 50 * EFFORT
# Every run rewrites its module, and none leaves the next one a shorter path.
NO_CACHE = "cache_dir="


def complaints(count: int, scenario: str, judge: Callable[[int], str | None]) -> dict[int, str]:
    step = 1 if scenario == "correct" else max(count // FAULTY_RUNS, 1)
    numbers = range(1, count + MARGIN, step)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = {number: pool.submit(judge, number) for number in numbers}
    return {number: complaint for number, verdict in verdicts.items() if (complaint := verdict.result())}


def judge_correct(run: Run) -> str | None:
    return None if (run.status, run.findings) == (0, []) else f"status {run.status}: {run.stderr}"


def judge_faulty(run: Run) -> str | None:
    """The bug is found, or the run says that it wasn't looked for."""
    if run.status not in (0, ERROR_STATUS) or any(finding["kind"] != "out-of-bounds" for finding in run.findings):
        return f"status {run.status}: {run.stderr}"
    looks_complete = run.stderr == "cudaguard: 0 errors. 1 of 1 launches had access checks; 1 buffer was guarded.\n"
    return "passed in silence" if run.status == 0 and (looks_complete or not run.stderr) else None


JUDGES = {"correct": judge_correct, "faulty": judge_faulty}


@pytest.mark.parametrize(
    ("scenario", "error", "options"),
    [
        ("correct", OUT_OF_MEMORY, "quarantine=4K"),
        ("correct", UNKNOWN_ERROR, "fence=end"),
        ("faulty", OUT_OF_MEMORY, ""),
    ],
)
def test_each_driver_call_fails(standin: Runner, scenario: str, error: int, options: str) -> None:
    def run(nth: int) -> Run:
        env = {"STANDIN_FAIL_NTH": str(nth), "STANDIN_FAIL_ERROR": str(error), "STANDIN_DELAY_US": "100"}
        return standin.guarded("persevering", scenario, options=f"{NO_CACHE}:{options}", env=env)

    calls = min(int(run(0).stdout) for _ in range(3))
    assert calls > int(standin.bare("persevering", scenario).stdout)
    assert complaints(calls, scenario, lambda nth: JUDGES[scenario](run(nth))) == {}


@pytest.mark.parametrize(("scenario", "lasting"), [("correct", False), ("correct", True), ("faulty", False)])
def test_each_host_allocation_fails(standin: Runner, scenario: str, lasting: bool) -> None:
    def run(nth: int) -> Run:
        env = {"STARVE_FROM": str(nth), "STARVE_TO": str(2**32 if lasting and nth else nth)}
        env |= preloading(standin.build / "tests/programs/starved_cudaguard.so")
        return standin.guarded("persevering", scenario, options=NO_CACHE, env=env)

    def judge(nth: int) -> str | None:
        done = run(nth)
        # With no room for its own options, the library can't know what was asked of it.
        refused_to_start = done.status == USAGE_STATUS and "out of memory" in done.stderr and not done.records
        return None if refused_to_start else JUDGES[scenario](done)

    (allocations,) = map(int, re.findall(r"^allocations: (\d+)$", run(0).stderr, re.MULTILINE))
    assert allocations > 0
    assert complaints(allocations, scenario, judge) == {}


@pytest.mark.parametrize("path", ["/dev/full", "missing/folder/log"])
@pytest.mark.parametrize("option", ["log_file", "json_file"])
def test_a_finding_reaches_stderr_if_its_log_cannot_be_written(standin: Runner, option: str, path: str) -> None:
    (standin.folder / "missing").write_text("a file, where the folder should be")
    run = standin.guarded("persevering", "faulty", options=f"{option}={path}")
    assert run.status == ERROR_STATUS
    assert "out-of-bounds" in run.stderr


@pytest.mark.parametrize(
    "hidden", ["", "cuStreamWriteValue32", "cuMemCreate,cuMemMap", "cuLinkCreate", "cuFuncGetAttribute"]
)
def test_an_older_driver(standin: Runner, hidden: str) -> None:
    env = {"LD_LIBRARY_PATH": str(standin.build / "standin/old"), "STANDIN_HIDE": hidden}
    standin.guarded("persevering", "correct", env=env).assert_clean()
    standin.guarded("persevering", "faulty", env=env).assert_finding(kind="out-of-bounds", access="write")
