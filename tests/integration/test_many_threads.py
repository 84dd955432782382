"""Threads that use the library at once. `make test` also runs this file under ThreadSanitizer."""

import pytest
from harness import EFFORT, ERROR_STATUS, Runner

THREADS = 32
ROUNDS = 24 * EFFORT


@pytest.mark.parametrize("options", ["", "quarantine=64K", "verify=launch:poison=1", "fence=end:quarantine=8M"])
def test_threads_allocate_copy_launch_and_free(driver: Runner, options: str) -> None:
    run = driver.guarded("crowd", "correct", ROUNDS, options=options)
    run.assert_clean()
    assert run.summary["launches"] == THREADS * ROUNDS


def test_a_bug_that_every_thread_has_is_one_finding(driver: Runner) -> None:
    run = driver.guarded("crowd", "overruns", 2)
    assert run.status == ERROR_STATUS, run.stderr
    run.assert_finding(kind="out-of-bounds", detector="access", line=3)
    assert run.summary["counts"] == [{"id": 1, "count": THREADS}]


@pytest.mark.parametrize("scenario", ["captures", "contexts", "forks", "exits"])
def test_correct_threads_run_clean(driver: Runner, scenario: str) -> None:
    # With a real driver, the child of a process whose threads are inside CUDA can't safely call CUDA or exit().
    child = "calls-cuda" if driver.is_standin else "ends-at-once"
    run = driver.guarded("crowd", scenario, ROUNDS, child, options="quarantine=64K")
    run.assert_clean()
    assert run.summary["errors"] == 0
