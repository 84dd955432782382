"""Pinned buffers have a guard zone behind them, which stays out of the program's sight."""

import shutil

import pytest
from harness import Runner

WRITE_COMBINED = 4


@pytest.mark.parametrize("ending", ["free", "reset", "exit"])
@pytest.mark.parametrize("writer", ["host", "unchecked"])
def test_a_write_past_the_end_is_found(driver: Runner, writer: str, ending: str) -> None:
    run = driver.guarded("pinned", "overrun", writer, ending)
    run.assert_finding(kind="out-of-bounds", detector="canary", space="host", offset=100, size=4)
    suspects = [suspect["kernel"] for suspect in run.finding.get("suspects", [])]
    assert suspects == ([] if writer == "host" else ["store_words"])


def test_a_checked_kernels_write_is_one_finding(driver: Runner) -> None:
    driver.guarded("pinned", "overrun", "checked", "free").assert_finding(detector="access", offset=100)


def test_a_copy_into_the_zone_is_refused_as_it_is_bare(driver: Runner) -> None:
    assert driver.bare("pinned", "long_copy").status == 0
    run = driver.guarded("pinned", "long_copy", options="error_exitcode=0")
    run.assert_finding(kind="out-of-bounds", api="cuMemcpyDtoH")
    assert run.status == 0, run.stderr


def test_queries_and_frees_answer_as_they_do_bare(driver: Runner) -> None:
    assert driver.bare("pinned", "correct").status == 0
    driver.guarded("pinned", "correct").assert_clean()


@pytest.mark.parametrize("scenario", ["no_room", "allowance"])
def test_a_buffer_goes_without_when_memory_is_short(standin: Runner, scenario: str) -> None:
    standin.guarded("pinned", scenario).assert_clean()


@pytest.mark.parametrize(("flags", "options", "has_zone"), [(0, "", 1), (WRITE_COMBINED, "", 0), (0, "padding=0", 0)])
def test_which_buffers_have_a_zone(standin: Runner, flags: int, options: str, has_zone: int) -> None:
    standin.guarded("pinned", "has_zone", flags, has_zone, options=options).assert_clean()


@pytest.mark.parametrize("caller", ["libtorch_cuda.so", "libnccl.so.2"])
def test_the_buffers_of_libraries_keep_their_size(standin: Runner, caller: str) -> None:
    """A file is known by its name, so a copy of the program can play the library."""
    program = shutil.copy(standin.program("pinned"), standin.folder / caller)
    standin.guarded(program, "has_zone", 0, 0).assert_clean()
