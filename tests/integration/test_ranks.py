"""A job of several processes under one launcher: every rank finishes, and one summary ends the text."""

import re
import sys

import pytest
from harness import ERROR_STATUS, TESTS, Run, Runner

TOTALS = re.compile(r"^cudaguard: .*launches had access checks.*", re.MULTILINE)
USE_CUDA_ONLY = f"{sys.executable} -B {TESTS / 'mocks/python/driver.py'}"


def job(standin: Runner, *scenarios: str, flags: tuple[str, ...] = (), variable: str = "RANK", **env: str) -> Run:
    """Runs a rank for each scenario and prints its status. Like torchrun, the starter also uses CUDA, and ends last."""
    ranks = (f'{variable}={rank} "$0" {scenario}; echo $?' for rank, scenario in enumerate(scenarios))
    script = "; ".join([*ranks, USE_CUDA_ONLY])
    return standin.launched("sh", "-c", script, standin.program("endings"), flags=flags, env=env)


def test_every_rank_finishes_and_the_launcher_fails_the_run(standin: Runner) -> None:
    run = job(standin, "clean", "overrun", "overrun")
    assert (run.status, run.stdout) == (ERROR_STATUS, "0\n0\n0\n"), run.stderr
    assert TOTALS.findall(run.stderr) == [
        "cudaguard: 1 error. 3 of 3 launches had access checks; 3 buffers were guarded."
    ]
    assert re.search(r"out-of-bounds write .*:3\n +seen 2 times, in rank 1, rank 2\n\Z", run.stderr), run.stderr
    assert sorted(summary.get("rank", -1) for summary in run.of_type("summary")) == [-1, 0, 1, 2]
    assert "text" not in run.findings[0]


def test_the_summary_needs_no_json_file(standin: Runner) -> None:
    run = standin.bare(standin.build / "cudaguard", "env", "RANK=4", standin.program("endings"), "overrun")
    assert (run.status, len(TOTALS.findall(run.stderr))) == (ERROR_STATUS, 1)
    assert run.stderr.endswith("seen 1 time, in rank 4\n")


def test_a_clean_job(standin: Runner) -> None:
    run = job(standin, "clean", "clean")
    run.assert_clean()
    assert run.stderr == (
        "cudaguard: 0 errors. 2 of 2 launches had access checks; 2 buffers were guarded.\n  Merged from 3 processes.\n"
    )
    assert job(standin, "clean", "clean", flags=("--verbosity=0",)).stderr == ""


@pytest.mark.parametrize(
    ("scenario", "flags", "status"),
    [
        ("overrun_and_fail 7", (), 7),
        ("overrun", ("--halt-on-error",), ERROR_STATUS),
        ("overrun", ("--no-child-errors",), ERROR_STATUS),
        ("launch_unchecked", ("--require=access",), 0),
    ],
)
def test_a_ranks_own_status(standin: Runner, scenario: str, flags: tuple[str, ...], status: int) -> None:
    run = job(standin, scenario, flags=flags)
    assert (run.status, run.stdout) == (0 if "--no-child-errors" in flags else ERROR_STATUS, f"{status}\n"), run.stderr


def test_a_missed_requirement_is_explained(standin: Runner) -> None:
    run = job(standin, "clean", "launch_unchecked", flags=("--require=access", "--verbosity=0"))
    assert re.search(r"\(rank 1, process .*\) had 1 launch without access checks, under require=access", run.stderr)


def test_a_rank_that_the_launcher_has_too_changes_nothing(standin: Runner) -> None:
    assert job(standin, "overrun", variable="SLURM_PROCID", SLURM_PROCID="0").stdout == f"{ERROR_STATUS}\n"
    assert job(standin, "overrun", variable="RANK", SLURM_PROCID="0").stdout == "0\n"


def test_a_rank_that_the_launcher_cannot_hear_fails_by_itself(standin: Runner) -> None:
    elsewhere = ["env", "RANK=1", "CUDAGUARD_STATUS_FILE=/nonexistent/a", "CUDAGUARD_JOB_LOG=/nonexistent/b"]
    for run in (
        standin.launched(*elsewhere, standin.program("endings"), "overrun"),
        standin.guarded("endings", "overrun", env={"RANK": "1"}),
    ):
        assert run.status == ERROR_STATUS
        assert "cudaguard: [rank 1] 1 error." in run.stderr


def test_a_killed_ranks_finding_is_in_the_summary(standin: Runner) -> None:
    run = job(standin, "clean", "overrun_and_be_killed")
    assert run.status == ERROR_STATUS
    assert re.search(r"1 error\. 1 of 1 .*1 of them wrote no summary.*in rank 1\n\Z", run.stderr, re.DOTALL), run.stderr


def test_other_processes_keep_their_summaries_unless_they_ran_no_kernel(standin: Runner) -> None:
    assert len(TOTALS.findall(job(standin, "clean", variable="OTHER").stderr)) == 1
    assert len(TOTALS.findall(job(standin).stderr)) == 1
    totals = TOTALS.findall(job(standin, "overrun", "clean", variable="OTHER").stderr)
    assert [line.split()[1:4:2] for line in totals] == [["1", "1"], ["0", "1"], ["1", "2"]]


def test_each_log_file_keeps_its_summary(standin: Runner) -> None:
    run = job(standin, "clean", "overrun", flags=("--log-file=%r.log",))
    assert "[rank 1] 1 error. 1 of 1" in (standin.folder / "1.log").read_text()
    assert "1 error. 2 of 2" in run.stderr


def test_an_outer_launcher_sums_up_the_inner_ones(standin: Runner) -> None:
    script = '"$0" "$1" overrun; "$0" "$1" clean'
    run = standin.launched("sh", "-c", script, standin.build / "cudaguard", standin.program("endings"))
    assert "1 error. 2 of 2" in TOTALS.findall(run.stderr)[-1]
