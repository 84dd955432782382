"""Work that lags far behind the host, streams that come and go, and what cudaguard itself may queue meanwhile."""

import pytest
from harness import Runner

QUICK = {"STANDIN_DELAY_US": "50"}


def test_a_stream_may_lag_thousands_of_launches_behind(driver: Runner) -> None:
    options = "quarantine=0"
    driver.guarded("backlogs", "slow_stream_beside_busy_one", 0, options=options, env=QUICK).assert_clean()


def test_a_bug_in_such_a_stream_keeps_its_launch(driver: Runner) -> None:
    run = driver.guarded("backlogs", "slow_stream_beside_busy_one", 1, env=QUICK)
    run.assert_finding(kind="out-of-bounds", detector="access")
    assert "launched at store_word" in run.stderr


def test_one_bug_in_ten_thousand_buffers_is_one_finding(driver: Runner) -> None:
    run = driver.guarded("backlogs", "overrun_many_buffers", "checked", env=QUICK)
    run.assert_finding(kind="out-of-bounds", detector="access", kernel="store_words")


def test_damage_names_its_kernel_after_that_has_left_the_launch_log(driver: Runner) -> None:
    run = driver.guarded("backlogs", "overrun_many_buffers", "unchecked", env=QUICK)
    assert [finding.get("kernel") for finding in run.findings] == ["store_words"] * 10000


@pytest.mark.parametrize("options", ["", "quarantine=0"])
def test_a_stream_that_only_copies_gets_no_work_of_ours(standin: Runner, options: str) -> None:
    run = standin.guarded("backlogs", "copy_without_kernels", options=options)
    run.assert_clean()
    assert int(run.stdout) == 0


@pytest.mark.parametrize("order", ["sync", "event"])
def test_a_new_buffer_has_its_guards_on_any_stream_that_may_use_it(driver: Runner, order: str) -> None:
    driver.guarded("backlogs", "overrun_on_second_stream", order).assert_finding(detector="canary", offset=100)


@pytest.mark.parametrize("options", ["", "quarantine=0"])
def test_a_late_update_of_ours_touches_no_later_buffer(driver: Runner, options: str) -> None:
    driver.guarded("backlogs", "free_before_our_update", options=options).assert_clean()


def test_markers_leave_the_queue_to_the_program(standin: Runner) -> None:
    assert 30 < int(standin.guarded("backlogs", "launch_behind_waiting_kernel", env=QUICK).stdout) < 64


@pytest.mark.parametrize("options", ["", "init_check=1"])
def test_allocations_leave_the_queue_to_the_program(standin: Runner, options: str) -> None:
    assert int(standin.guarded("backlogs", "allocate_behind_waiting_kernel", options=options, env=QUICK).stdout) == 0


def test_a_hopeless_allocation_fails_without_waiting(driver: Runner) -> None:
    driver.guarded("backlogs", "allocate_too_much_beside_held_stream").assert_clean()


def test_the_free_of_a_plain_buffer_needs_an_order_too(driver: Runner) -> None:
    driver.guarded("backlogs", "free_plain_buffer_in_order", "same").assert_clean()
    driver.guarded("backlogs", "free_plain_buffer_in_order", "other").assert_finding(kind="use-after-free")


def test_a_stream_memory_operation_is_checked(driver: Runner) -> None:
    driver.guarded("backlogs", "write_value", 12).assert_clean()
    driver.guarded("backlogs", "write_value", 16).assert_finding(kind="out-of-bounds", api="cuStreamWriteValue32")


@pytest.mark.parametrize("error", [214, 702, 710, 715, 719, 721])
def test_every_error_that_kills_the_context_is_a_fault(standin: Runner, error: int) -> None:
    standin.guarded("backlogs", "lose_the_context", error).assert_finding(kind="fault", kernel="store_words")


@pytest.mark.parametrize("how", ["destroyed", "thread"])
def test_short_lived_streams_are_let_go(standin: Runner, how: str) -> None:
    run = standin.guarded("backlogs", "short_lived_streams", how, env=QUICK)
    run.assert_clean()
    made, destroyed = map(int, run.stdout.split())
    assert destroyed > made / 2 > 700


def test_a_threads_default_stream_gets_markers_but_no_memory_operation(driver: Runner) -> None:
    """With one, driver 580 can deadlock when the thread ends."""
    run = driver.guarded("backlogs", "fault_on_own_default_stream")
    run.assert_finding(kind="fault", kernel="store_words")
    assert run.stdout == "0\n"
