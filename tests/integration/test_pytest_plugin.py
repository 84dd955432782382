"""The pytest plugin and the `cudaguard` module, as the launcher brings them. test_pip.py has them installed."""

import sys
from textwrap import dedent

import pytest
from harness import ERROR_STATUS, Run, Runner
from plugin_checks import ENV, assert_the_guilty_tests_fail, run_suite

PYTEST = [sys.executable, "-m", "pytest"]


def run_tests(standin: Runner, text: str, *flags: str) -> Run:
    (standin.folder / "test_it.py").write_text(f"import cudaguard, driver, pytest\n{dedent(text)}")
    return standin.launched(*PYTEST, *flags, env=ENV)


def run_script(standin: Runner, text: str) -> Run:
    return standin.launched(sys.executable, "-c", f"import cudaguard, driver\n{dedent(text)}", env=ENV)


def test_the_guilty_tests_fail(standin: Runner) -> None:
    (standin.folder / "cudaguard").mkdir()  # as a clone of our sources would be
    run = run_suite(standin, standin.build / "cudaguard", *PYTEST)
    assert_the_guilty_tests_fail(standin, run)
    assert "first during test_suite.py::test_failed_overrun\n" in run.stderr


def test_expected_findings_leave_the_run_clean(standin: Runner) -> None:
    run = run_suite(standin, standin.build / "cudaguard", *PYTEST, "-k", "passed or skipped")
    run.assert_clean()
    assert "3 passed, 1 skipped" in run.stdout


def test_a_tests_own_failure_is_kept_and_the_report_is_shown_once(standin: Runner) -> None:
    run = run_tests(standin, "def test(): driver.fill(driver.allocate(8), 9); assert 1 == 2")
    assert "assert 1 == 2" in run.stdout
    assert run.stdout.count("1 byte past its end") == 1, run.stdout


def test_a_finding_at_import_fails_the_run_and_no_test(standin: Runner) -> None:
    run = run_tests(standin, "driver.fill(driver.allocate(8), 9)\ndef test(): pass")
    assert (run.status, "1 passed" in run.stdout, "test" in run.finding) == (ERROR_STATUS, True, False)
    assert "before the first test:\ncudaguard: out-of-bounds write" in run.stderr


@pytest.mark.parametrize(("flags", "outcome"), [([], "1 passed, 1 warning"), (["-Werror"], "1 failed")])
def test_a_warning_is_a_pytest_warning(standin: Runner, flags: list[str], outcome: str) -> None:
    test = """
        import arrays
        from triton.backends.nvidia.driver import CudaLauncher
        def test(): CudaLauncher()(1, 1, 1, 0, 0, arrays.tensor(10, (5,), (1,)), 5)
        """
    run = run_tests(standin, test, *flags)
    assert outcome in run.stdout
    assert "cudaguard: warning: possible out-of-bounds" in run.stdout


@pytest.mark.parametrize(("flags", "status"), [([], -9), (["--halt-on-error"], ERROR_STATUS)])
def test_a_report_outlives_pytest(standin: Runner, flags: list[str], status: int) -> None:
    test = "import driver, os\ndef test(): driver.fill(driver.allocate(8), 9); os.kill(os.getpid(), 9)"
    (standin.folder / "test_it.py").write_text(test)
    run = standin.launched(*PYTEST, flags=flags, env=ENV)
    assert (run.status, run.stderr.count("1 byte past its end")) == (status, 1), run.stderr


def test_the_plugin_can_be_turned_off(standin: Runner) -> None:
    run = run_tests(standin, "def test(): driver.fill(driver.allocate(8), 9)", "-p", "no:cudaguard")
    assert (run.status, "1 passed" in run.stdout) == (ERROR_STATUS, True)


def test_the_module_gives_findings(standin: Runner) -> None:
    script = """
        address = driver.allocate(20)
        assert cudaguard.is_active() and cudaguard.name_buffer(address, "größe") and not cudaguard.name_buffer(8, "x")
        cudaguard.name_test("a test")
        driver.store_word(address, 6)
        (it,) = cudaguard.findings()
        assert (cudaguard.sweep(), cudaguard.findings(1), it.buffer_address) == (1, [], address)
        print(it.kind, it.api, it.buffer_name, it.buffer_size, it.offset, it.line, it.id, it.test)
        """
    run = run_script(standin, script)
    assert run.stdout == "out-of-bounds None größe 20 24 3 1 a test\n", run.stderr
    run.assert_finding(test="a test")


def test_the_module_expects_and_pauses(standin: Runner) -> None:
    script = """
        import pytest
        with cudaguard.expect("out-of-bounds"):
            driver.store_word(driver.allocate(20), 5)
        with cudaguard.paused():
            driver.fill(driver.allocate(20), 21)
        with pytest.raises(cudaguard.MissingFinding, match="1 of them"), cudaguard.expect("leak", "out-of-bounds"):
            driver.fill(driver.allocate(20), 21)
        with pytest.raises(ValueError, match="'typo' is not a kind"), cudaguard.expect("leak", "typo"):
            pass
        """
    run_script(standin, script).assert_clean()
