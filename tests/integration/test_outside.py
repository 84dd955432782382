"""The verdicts and figures of bench/outside.py, on small programs whose behaviour is known."""

import json
import sys
from typing import Any

import pytest
from harness import TESTS, Run, Runner, sanitizer_runtimes

WRITE = "write_word device 1024"
IS_GUARDED = '[ -n "$CUDAGUARD_OPTIONS" ]'


@pytest.fixture(autouse=True)
def plain_library(standin: Runner) -> None:
    if sanitizer_runtimes(standin.library):
        pytest.skip("the tool preloads no sanitizer's runtime")


def measure(standin: Runner, scripts: dict[str, str], *flags: str) -> tuple[Run, dict[str, Any]]:
    """Each script gets a folder of its own, and may run the `guards` program as $guards."""
    for name, script in scripts.items():
        (standin.folder / name).mkdir()
        (standin.folder / name / "run").write_text(f"guards={standin.program('guards')}\n{script}\n")
    (standin.folder / "list").write_text("# A comment.\n\n" + "".join(f"{name} sh run\n" for name in scripts))
    tool = [sys.executable, str(TESTS / "bench/outside.py"), "list", "--lib", str(standin.library)]
    run = standin.bare(*tool, "--save=saved.json", "--rounds=0", "--jobs=2", *flags)
    assert not run.stderr
    return run, json.loads((standin.folder / "saved.json").read_text())


def printing(bare: str, guarded: str) -> str:
    return f'$guards {WRITE} 0; if {IS_GUARDED}; then printf "{guarded}"; else printf "{bare}"; fi'


def test_timings_and_lines_that_vary_bare_are_no_difference(standin: Runner) -> None:
    scripts = {
        "timed": printing("took 1.5 ms: PASS", "took 12.25 ms: PASS"),
        "varying": printing("seed $$", "seed $$"),
        "growing": f"$guards {WRITE} 0; echo $$ >> runs; cat runs",
        "failing": "exit 3",
    }
    run, saved = measure(standin, scripts)
    assert [program["outcome"] for program in saved.values()] == ["agrees", "agrees", "agrees", "fails bare"]
    assert (run.status, saved["timed"]["launches"]) == (0, 1)
    assert "fails bare: failing" in run.stdout


def test_another_result_or_status_is_a_difference(standin: Runner) -> None:
    scripts = {
        "number": printing("sum 1", "sum 2"),
        "verdict_beside_a_time": printing("1 ms: PASS", "2 ms: FAIL"),
        "verdict_beside_a_seed": printing("seed $$: PASS", "seed $$: FAIL"),
        "cut_short": printing("a\\nb\\n", "a\\n"),
        "status": f"$guards {WRITE} 0; ! {IS_GUARDED}",
        "unwatched": "true",
    }
    run, saved = measure(standin, scripts)
    assert {name: program["outcome"] for name, program in saved.items()} == dict.fromkeys(scripts, "differs")
    outputs = saved["number"]["outputs"]
    assert (run.status, outputs["bare"], outputs["guarded"]) == (1, "sum 1", "sum 2")


def test_a_finding_is_saved_with_its_report(standin: Runner) -> None:
    run, saved = measure(standin, {"overrun": f"$guards {WRITE} 256"})
    assert (run.status, saved["overrun"]["outcome"]) == (1, "finding")
    assert saved["overrun"]["findings"][0]["offset"] == 1024
    assert "out-of-bounds write" in saved["overrun"]["outputs"]["report"]


@pytest.mark.parametrize(("limit", "outcome"), [("--timeout=0.2", "fails bare"), ("--deadline=0.2", "not run")])
def test_a_slow_program_is_stopped(standin: Runner, limit: str, outcome: str) -> None:
    assert measure(standin, {"slow": "sleep 600"}, limit)[1]["slow"]["outcome"] == outcome


def test_ratios_come_from_the_timers_batches(standin: Runner) -> None:
    def timing(guarded_batches: str) -> str:
        return f'exec >> "${{KERNEL_TIMER_FILE:-/dev/null}}"; {printing("1 1000000 0 0 0", guarded_batches)}'

    scripts = {
        "even": timing("1 1000000 0 0 0"),
        "slow": timing("1 3000000 0 0 0\\n1 1000000 1 1000000 0"),
        "lossy": timing("1 1000000 0 0 1"),
    }
    # The scripts write the timer's file themselves, so any library that loads will do.
    run, saved = measure(standin, scripts, "--rounds=2", f"--timer={standin.build / 'standin/libcuda.so.1'}")
    assert len(saved["slow"]["rounds"]) == 2
    for expected in ["| `slow` | 1.000 | 4.00 | 1.00 |", "mean 2.00", "4.00 (slow). Over 2x: 1", "Not timed: lossy"]:
        assert expected in run.stdout
