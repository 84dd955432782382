"""cudaguard.h, from C, C++ and ctypes."""

import re
import shutil
import subprocess
import sys

import pytest
from harness import ERROR_STATUS, TESTS, Runner

HEADER = TESTS.parent / "libguard/include/cudaguard.h"
either_detector = pytest.mark.parametrize("kernel", ["checked", "unchecked"])


def test_harmless_before_cuda_and_optional(standin: Runner) -> None:
    run = standin.guarded("public_api", "before_cuda")
    assert (run.status, run.stderr, run.records) == (0, "", [])
    assert standin.bare("public_api", "before_cuda").status == 0


@either_detector
def test_counts_show_repeats_that_the_log_merges(driver: Runner, kernel: str) -> None:
    run = driver.guarded("public_api", "count_and_read", kernel)
    assert run.status == ERROR_STATUS, run.stderr
    assert run.finding["allocation"]["name"] == "weights"
    assert run.summary["counts"] == [{"id": 1, "count": 2}]


@either_detector
@pytest.mark.parametrize("scenario", ["expect_twice", "expect_until_exit"])
def test_an_expected_finding_counts_nowhere(driver: Runner, scenario: str, kernel: str) -> None:
    run = driver.launched("public_api", scenario, kernel, flags=["--halt-on-error"])
    run.assert_clean()
    assert run.summary["errors"] == 0


@either_detector
def test_an_earlier_bug_meets_no_expectation(driver: Runner, kernel: str) -> None:
    run = driver.guarded("public_api", "expect_too_late", kernel)
    assert (run.status, run.summary["errors"], run.summary["unmet_expectations"]) == (ERROR_STATUS, 1, 1), run.stderr


def test_an_unmet_expectation_fails_even_without_cuda(standin: Runner) -> None:
    run = standin.guarded("public_api", "expect_without_cuda")
    assert (run.status, run.stderr) == (ERROR_STATUS, "cudaguard: a finding was expected (leak), and none came\n")


@either_detector
def test_pauses_nest_and_end(driver: Runner, kernel: str) -> None:
    run = driver.guarded("public_api", "pause_and_resume", kernel)
    assert (run.status, run.summary["counts"]) == (ERROR_STATUS, [{"id": 1, "count": 1}]), run.stderr


@either_detector
def test_pool_pieces_have_their_own_bounds(driver: Runner, kernel: str) -> None:
    run = driver.guarded("public_api", "pool_pieces", kernel)
    assert run.status == ERROR_STATUS, run.stderr
    assert [finding["kind"] for finding in run.findings] == ["out-of-bounds", "use-after-free"]


def test_ctypes_finds_every_function(standin: Runner) -> None:
    names = re.findall(r"^CUDAGUARD_API .*?(\w+)\(", HEADER.read_text(), re.MULTILINE)
    script = f"import ctypes; us = ctypes.CDLL(None); [us[name] for name in {names}]; print(us.cudaguard_sweep())"
    run = standin.guarded(sys.executable, "-c", script, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert "cudaguard_on_finding" in names
    assert (run.status, run.stdout) == (0, "0\n"), run.stderr


@pytest.mark.parametrize("language", [["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
def test_the_header_stands_alone(language: list[str]) -> None:
    subprocess.run([*language, "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", HEADER], check=True)


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_a_debugger_can_break_on_a_finding(standin: Runner) -> None:
    script = ["set debuginfod enabled off", "set breakpoint pending on", "break cudaguard_on_finding", "run", "bt"]
    commands = [word for line in script for word in ("-ex", line)]
    preload = ["-ex", f"set environment LD_PRELOAD={standin.library}"]
    run = standin.bare("gdb", "-nx", "-batch", *preload, *commands, "--args", standin.program("logging"), "long_copy")
    if "ptrace" in run.stderr or "Sanitizer" in run.stderr or "ASan" in run.stderr:
        pytest.skip("gdb can't run this build here")
    assert re.search(r"#0 +cudaguard_on_finding.*in long_copy", run.stdout, re.DOTALL), run.stdout + run.stderr
