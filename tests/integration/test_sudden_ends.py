"""However a process ends, its bug fails the run, or the run says that one may have been missed."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import EFFORT, ERROR_STATUS, Runner

LAST_WORD, PAST_THE_END = "4", "5"
OWN_STATUS = 7
ENDS = [
    "by_exit_at_once",
    "by_iso_exit",
    "by_quick_exit",
    "in_late_exit_handler",
    "by_exit_in_handler",
    "by_exit_at_once_in_handler",
    "after_vfork",
]


def as_child(runner: Runner, *arguments: str) -> list[str]:
    """A command that runs the program, and succeeds whatever that does."""
    return ["sh", "-c", '"$@"; true', "sh", runner.program("sudden_ends"), *arguments]


@pytest.mark.parametrize(("kernel", "detector"), [("open", "access"), ("closed", "canary")])
@pytest.mark.parametrize("end", ENDS)
def test_a_bug_that_was_never_waited_for_is_found(driver: Runner, end: str, kernel: str, detector: str) -> None:
    run = driver.launched("sudden_ends", end, PAST_THE_END, kernel)
    run.assert_finding(kind="out-of-bounds", detector=detector)
    assert (run.status, run.summary["errors"]) == (ERROR_STATUS, 1)


@pytest.mark.parametrize("end", ENDS)
def test_a_correct_program_passes_with_a_whole_summary(driver: Runner, end: str) -> None:
    run = driver.launched("sudden_ends", end, LAST_WORD, "open", flags=["--require=both"])
    assert run.status == 0
    # On a GPU, some of the ends hold the stream with a second kernel.
    assert re.fullmatch(
        r"cudaguard: 0 errors. ([12]) of \1 launches had access checks; 1 buffer was guarded.\n", run.stderr
    )


def test_a_fault_that_was_never_waited_for_is_found(driver: Runner) -> None:
    run = driver.launched("sudden_ends", "after_a_fault", LAST_WORD, "closed")
    assert (run.status, run.finding["kind"], run.summary["errors"]) == (ERROR_STATUS, "fault", 1)


def test_exit_in_a_signal_handler_never_hangs(standin: Runner) -> None:
    moments = range(0, 30_000, 1000 // EFFORT or 1)
    with ThreadPoolExecutor(30) as pool:
        runs = pool.map(lambda moment: standin.guarded("sudden_ends", "by_exit_at_any_moment", moment, "open"), moments)
    assert {(run.status, run.stderr[: len("cudaguard: 0 errors")]) for run in runs} == {(0, "cudaguard: 0 errors")}


@pytest.mark.parametrize("env", [{}, {"TMPDIR": "/nonexistent"}], ids=["tmp", "no-tmp"])
@pytest.mark.parametrize("end", ["without_descriptors", "without_disk_space"])
def test_a_process_that_cannot_write_to_files_still_fails_the_run(
    standin: Runner, end: str, env: dict[str, str]
) -> None:
    faulty = standin.launched(*as_child(standin, end, PAST_THE_END, "open"), env=env)
    assert faulty.status == ERROR_STATUS
    records = [json.loads(line) for line in faulty.stderr.splitlines() if line.startswith("{")]
    assert [record["type"] for record in records] == ["finding", "summary"]
    correct = standin.launched(*as_child(standin, end, LAST_WORD, "open"), env=env)
    assert correct.status == 0
    assert "warning:" not in correct.stderr


def test_an_outer_launcher_hears_of_a_process_without_descriptors(standin: Runner) -> None:
    inner = [standin.build / "cudaguard", standin.program("sudden_ends"), "without_descriptors", PAST_THE_END, "open"]
    assert standin.launched("sh", "-c", '"$@"; true', "sh", *inner).status == ERROR_STATUS


@pytest.mark.parametrize("end", ["by_exec", "by_sigkill"])
def test_an_end_that_we_cannot_see_is_mentioned_and_still_meets_require(standin: Runner, end: str) -> None:
    flags = ["--require=access", "--kernel-name=store_words"]
    run = standin.launched(*as_child(standin, end, LAST_WORD, "open"), flags=flags)
    assert run.status == 0
    assert f"warning: process {run.records[0]['pid']} ended without a summary" in run.stderr
    assert standin.launched(*as_child(standin, end, LAST_WORD, "closed"), flags=flags).status == ERROR_STATUS


def test_a_failing_program_is_not_kept_waiting_for_the_device(driver: Runner) -> None:
    run = driver.launched("sudden_ends", "failing_beside_stuck_kernel", LAST_WORD, "open")
    assert (run.status, run.summary["last_checks_skipped"]) == (OWN_STATUS, True)
    assert "errors in its last kernels may have been missed" in run.stderr


def test_a_process_that_never_had_a_context_ends_quietly(driver: Runner) -> None:
    run = driver.launched("sudden_ends", "before_any_context")
    assert (run.status, run.stderr) == (0, "")
