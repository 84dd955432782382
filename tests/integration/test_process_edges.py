"""Exit handlers, resets, sudden ends, plugins, and other preloads."""

import signal
from pathlib import Path

import pytest
from harness import ERROR_STATUS, Run, Runner, preloading

SIZE = 1000


def assert_overrun(run: Run) -> None:
    run.assert_finding(kind="out-of-bounds", access="write", offset=SIZE)
    assert run.finding["allocation"]["size"] == SIZE


def assert_same_as_bare(driver: Runner, scenario: str) -> None:
    bare, guarded = driver.bare("process_edges", scenario), driver.guarded("process_edges", scenario)
    bare.assert_clean()
    guarded.assert_clean()
    assert guarded.stdout == bare.stdout
    assert guarded.summary["errors"] == 0


@pytest.mark.parametrize(
    "scenario",
    [
        "calls_in_late_exit_handler",
        "calls_in_early_exit_handler",
        "calls_after_last_sweep",
        "calls_in_destructor",
        "resets",
    ],
)
def test_a_correct_program_sees_what_it_sees_bare(driver: Runner, scenario: str) -> None:
    assert_same_as_bare(driver, scenario)


@pytest.mark.parametrize("scenario", ["driver_ends_first", "two_devices"])
def test_a_correct_program_sees_what_it_sees_bare_on_the_standin(standin: Runner, scenario: str) -> None:
    assert_same_as_bare(standin, scenario)


def test_as_many_buffers_fit_as_bare(standin: Runner) -> None:
    # Fifteen buffers, and a remainder that has room for the library's tables but not for fifteen pages of guards.
    env = {"STANDIN_MEMORY": str((15 * 64 + 24) << 20)}
    run = standin.guarded("process_edges", "fills_the_device", env=env)
    run.assert_clean()
    assert run.stdout == standin.bare("process_edges", "fills_the_device", env=env).stdout == "15\n"


@pytest.mark.parametrize(
    "scenario",
    [
        "bug_in_exit_handler",
        "bug_never_waited_for",
        "bug_before_reset",
        "bug_before_release",
        "bug_after_reset",
    ],
)
def test_the_bug_is_found(driver: Runner, scenario: str) -> None:
    run = driver.guarded("process_edges", scenario)
    assert_overrun(run)
    assert run.status == ERROR_STATUS


def test_a_write_to_a_peer_is_found(standin: Runner) -> None:
    run = standin.guarded("process_edges", "bug_in_peer_memory")
    assert_overrun(run)
    assert run.status == ERROR_STATUS


def test_a_finding_names_its_device(standin: Runner) -> None:
    standin.guarded("process_edges", "bug_on_second_device").assert_finding(kind="out-of-bounds", device=1)


def test_an_unchecked_kernels_write_to_a_peer_is_found_by_the_buffers_device(standin: Runner) -> None:
    run = standin.guarded("process_edges", "unchecked_bug_in_peer_memory")
    run.assert_finding(kind="out-of-bounds", detector="canary", device=0)


def test_checks_work_again_after_a_fault_and_a_reset(standin: Runner) -> None:
    """Driver 580 gives no new context to a process that has faulted."""
    run = standin.guarded("process_edges", "bug_after_fault_and_reset")
    assert [finding["kind"] for finding in run.findings] == ["wild-access", "out-of-bounds"]


def test_a_child_forked_before_cuda_is_checked(driver: Runner) -> None:
    run = driver.guarded("process_edges", "bug_in_child_forked_first")
    assert_overrun(run)
    assert (run.status, run.stdout) == (0, f"{ERROR_STATUS}\n")


@pytest.mark.parametrize(
    ("end", "status"), [("_exit", 0), *((int(one), -one) for one in (signal.SIGABRT, signal.SIGKILL))]
)
def test_a_finding_is_in_the_log_after_a_sudden_end(driver: Runner, end: str | int, status: int) -> None:
    run = driver.guarded("process_edges", "bug_before_sudden_end", end)
    assert_overrun(run)
    assert run.status == status


@pytest.mark.parametrize(("scenario", "status", "findings"), [("correct", 0, 0), ("faulty", ERROR_STATUS, 4)])
def test_a_thread_with_little_stack_left(driver: Runner, scenario: str, status: int, findings: int) -> None:
    room = (12 if driver.is_standin else 28) << 10
    driver.bare("small_stack", scenario, room).assert_clean()
    run = driver.guarded("small_stack", scenario, room, options="gen_suppressions=1")
    assert (run.status, run.summary["errors"]) == (status, findings), run.stderr
    assert all(finding["stack"][0]["line"] for finding in run.findings if finding["detector"] == "api")


def test_ten_thousand_damaged_buffers_are_all_counted(driver: Runner) -> None:
    run = driver.guarded("process_edges", "bugs_in_many_buffers", 10_000)
    assert sum(entry["count"] for entry in run.summary["counts"]) == 10_000
    assert len(run.stderr.splitlines()) < 2_000


def test_a_plugin_that_brought_the_driver_is_unloaded(driver: Runner) -> None:
    plugin = driver.program("plugin.so")
    run = driver.guarded("plugin_host", plugin, plugin)
    allocated_in = [finding["allocation"]["stack"][0]["function"] for finding in run.findings]
    assert allocated_in == ["plugin_run", "plugin_run"], run.stderr


def test_the_library_itself_is_opened_and_closed(driver: Runner) -> None:
    driver.bare("plugin_host", driver.library, driver.library).assert_clean()


def test_ahead_of_another_dlsym_hook_both_work(driver: Runner) -> None:
    env = preloading(driver.library, Path(driver.program("dlsym_hook.so")))
    run = driver.guarded("plugin_host", driver.program("plugin.so"), env=env)
    assert_overrun(run)
    assert "cuGetProcAddress" in run.stdout.split()


def test_behind_a_dlsym_hook_that_passes_us_by_there_is_a_notice(driver: Runner) -> None:
    env = preloading(Path(driver.program("dlsym_hook.so")), driver.library)
    run = driver.guarded("plugin_host", driver.program("plugin.so"), env=env)
    assert run.status == 0
    assert "first in LD_PRELOAD" in run.stderr
