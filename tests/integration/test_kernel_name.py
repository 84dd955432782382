"""require=access wants some process of the run to launch a kernel that kernel_name selects."""

import pytest
from harness import ERROR_STATUS, Runner

NO_MATCH = "no process launched a kernel that kernel_name selects"


def required(name: str) -> str:
    return f"require=access:kernel_name={name}"


def launcher_flags(name: str) -> list[str]:
    return ["--require=access", f"--kernel-name={name}"]


def two_processes(runner: Runner) -> list[str]:
    """A command whose first child launches store_words, and whose second launches load_words."""
    return ["sh", "-c", '"$0" clean && "$0" load_cleanly; exit', runner.program("endings")]


def test_a_name_that_matches_nothing_fails_the_run(standin: Runner) -> None:
    alone = standin.guarded("endings", "clean", options=f"{required('stor_words')}:verbosity=0")
    assert (alone.status, alone.summary["kernel_name_matched"]) == (ERROR_STATUS, False)
    assert "fails require=access: no launch of this process matched kernel_name=stor_words\n" in alone.stderr
    launched = standin.launched(*two_processes(standin), flags=launcher_flags("stor_words"))
    assert launched.status == ERROR_STATUS
    assert NO_MATCH in launched.stderr
    assert standin.launched("endings", "clean", flags=[*launcher_flags("f"), "--error-exitcode=0"]).status == 1


def test_without_require_it_is_only_mentioned(standin: Runner) -> None:
    run = standin.launched("endings", "clean", flags=["--kernel-name=stor_words"])
    run.assert_clean()
    assert "No launch of this process matched kernel_name=stor_words\n" in run.stderr


@pytest.mark.parametrize("name", ["store_words", "load_words"])
def test_one_process_of_several_is_enough(standin: Runner, name: str) -> None:
    standin.launched(*two_processes(standin), flags=launcher_flags(name)).assert_clean()
    standin.guarded(*two_processes(standin), options=required(name)).assert_clean()


@pytest.mark.parametrize(("name", "status"), [("load_words", 0), ("stor_words", ERROR_STATUS)])
def test_an_inner_launcher_leaves_the_verdict_to_the_outer(standin: Runner, name: str, status: int) -> None:
    script = '"$0" "$1" clean && "$0" "$1" load_cleanly'
    command = ["sh", "-c", script, standin.build / "cudaguard", standin.program("endings")]
    run = standin.launched(*command, flags=launcher_flags(name))
    assert (run.status, len(run.of_type("summary"))) == (status, 2)


@pytest.mark.parametrize(("name", "status"), [("load_words", 0), ("stor_words", ERROR_STATUS)])
def test_ranks_are_judged_together_by_report(standin: Runner, name: str, status: int) -> None:
    flags = [*launcher_flags(name), "--json-file=%r.jsonl"]
    assert standin.launched("endings", "clean", flags=flags, env={"RANK": "0"}).status == 0
    assert standin.launched("endings", "load_cleanly", flags=flags, env={"RANK": "1"}).status == 0
    merged = standin.bare(standin.build / "cudaguard", "report", "0.jsonl", "1.jsonl")
    assert (merged.status, NO_MATCH in merged.stdout) == (status, bool(status))
