"""The updates of stream-ordered buffers are put off, and must then be neither early, nor late, nor add a wait."""

import pytest
from harness import Runner

pytestmark = pytest.mark.parametrize("beside", ["nothing", "pinned"])


@pytest.mark.parametrize("scenario", ["query_legacy_stream", "launch_beside_held_copy"])
def test_blocking_streams_keep_their_own_order(driver: Runner, scenario: str, beside: str) -> None:
    driver.guarded("deferred_updates", scenario, beside).assert_clean()


@pytest.mark.parametrize(
    "scenario",
    [
        "record_event_during_wait",
        "allocate_most_of_device_twice",
        "free_on_other_device",
        "take_over_pending_free",
        "take_over_behind_older_event",
    ],
)
def test_memory_is_released_at_the_right_time(standin: Runner, scenario: str, beside: str) -> None:
    standin.guarded("deferred_updates", scenario, beside, env={"STANDIN_MEMORY": str(1 << 30)}).assert_clean()


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [("overrun_buffer_of_destroyed_stream", "out-of-bounds"), ("write_after_free_on_other_stream", "use-after-free")],
)
def test_a_stream_that_waits_for_a_change_sees_it(driver: Runner, scenario: str, kind: str, beside: str) -> None:
    driver.guarded("deferred_updates", scenario, beside).assert_finding(kind=kind, detector="access")


@pytest.mark.parametrize("scenario", ["update_legacy_stream_late", "evict_from_legacy_stream"])
def test_our_work_on_the_legacy_stream_makes_no_deadlock(standin: Runner, scenario: str, beside: str) -> None:
    standin.guarded("deferred_updates", scenario, beside, options="quarantine=1M").assert_clean()
