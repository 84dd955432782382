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


def states_a_gap(run: Run) -> bool:
    """Whether the summary admits that the launch or the buffer went unchecked."""
    return (
        run.summary["launches_checked"] < 1
        or run.summary["buffers_guarded"] < 1
        or run.summary["degraded_contexts"] > 0
    )


def judge_faulty(run: Run) -> str | None:
    """The bug is found, or the JSON summary says that it wasn't looked for."""
    if run.status not in (0, ERROR_STATUS) or any(finding["kind"] != "out-of-bounds" for finding in run.findings):
        return f"status {run.status}: {run.stderr}"
    return None if run.status == ERROR_STATUS or states_a_gap(run) else f"passed in silence: {run.stderr}"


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


def test_a_degraded_context_is_in_the_summary_and_fails_require(standin: Runner) -> None:
    # The first launch is our own update of the table, which follows the decision that the kernel is checked.
    env = {"STANDIN_FAIL_NAME": "cuLaunchKernelEx", "STANDIN_FAIL_NTH": "1"}
    run = standin.guarded("persevering", "faulty", env=env)
    assert (run.status, run.summary["launches_checked"], run.summary["degraded_contexts"]) == (0, 1, 1)
    assert "may have been missed" in run.stderr

    run = standin.guarded("persevering", "faulty", options=f"require=access:json_file={standin.folder}/log", env=env)
    assert run.status == ERROR_STATUS
    assert "fails require=access" in run.stderr
    merged = standin.bare(standin.build / "cudaguard", "report", standin.folder / "log")
    assert merged.status == ERROR_STATUS
    assert "stopped working" in merged.stdout + merged.stderr


def old_driver_without(standin: Runner, symbols: list[str]) -> dict[str, str]:
    """An environment with a copy of the old stand-in driver, in which dlsym doesn't find these symbols."""
    image = (standin.build / "standin/old/libcuda.so.1").read_bytes()
    for symbol in symbols:
        name = f"\0{symbol}\0".encode()
        assert name in image
        image = image.replace(name, name.replace(b"cu", b"no", 1))
    (standin.folder / "libcuda.so.1").write_bytes(image)
    return {"LD_LIBRARY_PATH": str(standin.folder)}


@pytest.mark.parametrize(
    ("hidden", "options", "notice"),
    [
        ([], "", ""),
        (["cuStreamWriteValue32_v2"], "", ""),
        (["cuMemCreate", "cuMemMap"], "fence=end", "in place of a fence"),
        (["cuLinkCreate_v2"], "", ""),
    ],
)
def test_an_older_driver(standin: Runner, hidden: list[str], options: str, notice: str) -> None:
    env = old_driver_without(standin, hidden)
    standin.guarded("persevering", "correct", options=options, env=env).assert_clean()
    run = standin.guarded("persevering", "faulty", options=options, env=env)
    run.assert_finding(kind="out-of-bounds", access="write")
    assert notice in run.stderr
