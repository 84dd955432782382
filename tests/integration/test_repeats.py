"""A kernel that has run many times with one buffer must still get exact bounds, and fresh ones."""

import pytest
from harness import ERROR_STATUS, Runner

pytestmark = pytest.mark.parametrize("how", ["launch", "graph"])


@pytest.mark.parametrize("index", [-4, 59])
def test_both_ends_are_in_bounds(driver: Runner, how: str, index: int) -> None:
    driver.guarded("repeats", "write_word", how, index).assert_clean()


@pytest.mark.parametrize(("index", "offset"), [(-5, -4), (60, 256)])
def test_a_step_past_either_end_is_found(driver: Runner, how: str, index: int, offset: int) -> None:
    run = driver.guarded("repeats", "write_word", how, index)
    run.assert_finding(kind="out-of-bounds", detector="access", offset=offset)
    assert run.status == ERROR_STATUS


@pytest.mark.parametrize("free", ["plain", "ordered"])
def test_a_free_ends_the_bounds(driver: Runner, how: str, free: str) -> None:
    run = driver.guarded("repeats", "write_after_free", how, free)
    run.assert_finding(kind="use-after-free", detector="access")
    assert (run.status, run.summary["counts"]) == (ERROR_STATUS, [{"id": 1, "count": 1}])


def test_another_buffer_brings_its_own_bounds(driver: Runner, how: str) -> None:
    run = driver.guarded("repeats", "write_past_successor", how)
    run.assert_finding(detector="access", offset=128)
    assert run.status == ERROR_STATUS


def test_a_new_piece_narrows_the_bounds(driver: Runner, how: str) -> None:
    driver.guarded("repeats", "write_past_new_piece", how).assert_finding(detector="access", offset=32)


def test_an_unloaded_module_is_left_alone(driver: Runner, how: str) -> None:
    run = driver.guarded("repeats", "free_after_unloading", how)
    run.assert_clean()
    assert run.summary["launches_checked"] == run.summary["launches"]


def test_a_module_that_stays_loaded_sees_a_later_free(standin: Runner, how: str) -> None:
    run = standin.guarded("repeats", "write_after_refused_unloading", how)
    run.assert_finding(kind="use-after-free", detector="access")


@pytest.mark.parametrize("memory", ["plain", "ordered"])
def test_repeats_make_no_stream_wait(standin: Runner, how: str, memory: str) -> None:
    standin.guarded("repeats", "add_no_wait", how, memory).assert_clean()
