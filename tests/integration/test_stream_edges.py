"""Streams that end, run far behind the host, or are ordered in roundabout ways."""

import pytest
from harness import Runner


def test_a_signal_speaks_for_the_work_that_it_follows(driver: Runner) -> None:
    driver.guarded("stream_edges", "free_after_relayed_signal").assert_clean()


def test_a_table_that_runs_ahead_of_a_stream_raises_no_alarm(driver: Runner) -> None:
    driver.guarded("stream_edges", "allocate_ahead_of_held_stream", options="quarantine=0").assert_clean()


def test_an_earlier_good_launch_does_not_excuse_a_use_after_free(driver: Runner) -> None:
    run = driver.guarded("stream_edges", "use_after_free_among_streams")
    run.assert_finding(kind="use-after-free", detector="access", offset=4)


def test_a_sweep_does_not_make_a_stream_wait_for_the_legacy_stream(driver: Runner) -> None:
    driver.guarded("stream_edges", "wait_before_legacy_work").assert_clean()


@pytest.mark.parametrize("what", ["stream", "thread"])
def test_the_quarantine_gives_back_what_an_ended_stream_freed(standin: Runner, what: str) -> None:
    standin.guarded("stream_edges", "free_then_end", what, env={"STANDIN_MEMORY": str(256 << 20)}).assert_clean()


def test_poison_follows_the_stream_of_a_pools_buffer(driver: Runner) -> None:
    """Bare, this program can fault. What matters is that our poison doesn't overtake the kernel."""
    driver.guarded("stream_edges", "free_pool_buffer_at_once").assert_clean()


def test_an_overrun_of_a_buffer_that_has_gone_is_one_finding(driver: Runner) -> None:
    run = driver.guarded("stream_edges", "overrun_then_free", options="quarantine=0")
    run.assert_finding(kind="out-of-bounds", detector="access", offset=100)
