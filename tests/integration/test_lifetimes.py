"""Access checks against the table, as buffers come and go in streams and graphs."""

from itertools import product

import pytest
from harness import Runner

MIB = 1 << 20


@pytest.mark.parametrize("size", [100, 70000, 5 * MIB])
def test_a_bad_write_is_one_finding_with_its_line_and_count(driver: Runner, size: int) -> None:
    driver.guarded("lifetimes", "write_word", size, size // 4 - 1, 1).assert_clean()
    for index in (-1, size // 4):
        run = driver.guarded("lifetimes", "write_word", size, index, 3)
        run.assert_finding(kind="out-of-bounds", detector="access", access="write", offset=4 * index, line=3)
        assert run.summary["counts"] == [{"id": 1, "count": 3}]
        assert (run.summary["launches"], run.summary["launches_checked"]) == (3, 3)


ROUNDS = 40


def test_every_wait_sweeps(standin: Runner) -> None:
    run = standin.guarded("lifetimes", "damage_after_many_waits", ROUNDS)
    run.assert_finding(detector="canary", offset=100)
    our_launches = int(run.stdout.split()[0]) - ROUNDS
    assert our_launches >= ROUNDS


def test_a_jump_into_a_live_neighbour_depends_on_its_root(driver: Runner) -> None:
    driver.guarded("lifetimes", "jump_into_neighbour", 0).assert_finding(severity="error")
    driver.guarded("lifetimes", "jump_into_neighbour", 64).assert_finding(severity="warning")
    driver.guarded("lifetimes", "jump_into_neighbour", 4096).assert_clean()
    driver.guarded("lifetimes", "jump_into_neighbour", 0, options="provenance=0").assert_clean()


def test_a_finding_is_logged_without_any_wait(driver: Runner) -> None:
    driver.guarded("lifetimes", "never_wait").assert_finding(offset=100)


@pytest.mark.parametrize("address", [16, 0x6000_0000_0000])
def test_a_wild_write_explains_its_fault(driver: Runner, address: int) -> None:
    driver.guarded("lifetimes", "write_wild", address).assert_finding(kind="wild-access", address=hex(address), line=3)


@pytest.mark.parametrize(
    ("how", "size", "options"),
    [("plain", 100, ""), ("ordered", 100, ""), ("plain", 4 * MIB, "quarantine=1M"), ("plain", 100, "fence=end")],
)
def test_use_after_free_shows_who_freed(driver: Runner, how: str, size: int, options: str) -> None:
    run = driver.guarded("lifetimes", "use_after_free", size, how, options=options)
    run.assert_finding(kind="use-after-free", detector="access", offset=4)
    assert run.finding["allocation"]["freed_stack"][0]["function"] == "use_after_free"


@pytest.mark.parametrize("order", ["event", "relay", "host", "query", "legacy"])
def test_an_ordered_free_on_another_stream_is_fine(driver: Runner, order: str) -> None:
    driver.guarded("lifetimes", "free_on_other_stream", order).assert_clean()


@pytest.mark.parametrize("order", ["nothing", "stale-event"])
def test_an_unordered_free_is_reported(driver: Runner, order: str) -> None:
    run = driver.guarded("lifetimes", "free_on_other_stream", order)
    run.assert_finding(kind="use-after-free", severity="error", kernel="store_words")


@pytest.mark.parametrize("how", ["direct", "graph"])
def test_a_free_must_follow_a_fill_on_another_stream(driver: Runner, how: str) -> None:
    driver.guarded("lifetimes", "free_after_fill_on_other_stream", how, "event").assert_clean()
    run = driver.guarded("lifetimes", "free_after_fill_on_other_stream", how, "nothing")
    run.assert_finding(kind="use-after-free", severity="error", detector="api")


@pytest.mark.parametrize(
    ("how", "signal"),
    [*product(["direct", "graph"], ["copy", "fill"]), ("direct", "write")],
)
def test_a_flag_in_host_memory_may_order_a_free(driver: Runner, how: str, signal: str) -> None:
    driver.guarded("lifetimes", "free_after_polling", how, signal).assert_clean()


def test_so_may_a_stream_write_from_before_cuda_11_7(standin: Runner) -> None:
    """Driver 580 refuses that call as not supported."""
    standin.guarded("lifetimes", "free_after_polling", "direct", "first-write").assert_clean()


@pytest.mark.parametrize("options", ["", "quarantine=0", "quarantine=64K", "fence=end", "verify=launch:poison=1"])
def test_reuse_in_stream_order_is_no_error(driver: Runner, options: str) -> None:
    driver.guarded("lifetimes", "reuse_in_stream_order", options=options).assert_clean()


def test_no_stream_waits_for_another(driver: Runner) -> None:
    driver.guarded("lifetimes", "work_beside_held_stream").assert_clean()


@pytest.mark.parametrize(("work", "detector"), [("kernel", "access"), ("fill", "api")])
def test_a_replay_after_a_free_is_reported(driver: Runner, work: str, detector: str) -> None:
    driver.guarded("lifetimes", "replay_after_free", work).assert_finding(kind="use-after-free", detector=detector)


def test_a_graphs_own_allocation_has_bounds(driver: Runner) -> None:
    run = driver.guarded("lifetimes", "graph_allocation", 24)
    run.assert_clean()
    assert run.summary["launches_checked"] == 3
    driver.guarded("lifetimes", "graph_allocation", 25).assert_finding(kind="out-of-bounds", offset=100)


def test_a_graphs_allocation_may_be_named_between_launches(driver: Runner) -> None:
    driver.guarded("lifetimes", "describe_work_between_launches").assert_clean()


def test_an_index_may_skip_the_holes_of_a_mapped_range(driver: Runner) -> None:
    driver.guarded("lifetimes", "write_sparse_range", 2).assert_clean()
    driver.guarded("lifetimes", "write_sparse_range", 1).assert_finding(kind="out-of-bounds", offset=2 * MIB)


def test_after_a_device_wait_every_stream_knows_of_an_ordered_free(driver: Runner) -> None:
    run = driver.guarded("lifetimes", "use_graph_allocation_after_wait")
    run.assert_finding(kind="use-after-free", detector="access")
