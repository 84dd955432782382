"""A kernel's twin, which takes bounds with its launch, must not show."""

import pytest
from harness import Runner


@pytest.mark.parametrize(("scenario", "launches"), [("list_kernels", 2), ("ask_for_much_shared_memory", 1)])
def test_the_program_sees_only_its_own_kernels(driver: Runner, scenario: str, launches: int) -> None:
    driver.bare("twins", scenario).assert_clean()
    run = driver.guarded("twins", scenario)
    run.assert_clean()
    assert run.summary["launches_checked"] == launches


@pytest.mark.parametrize("scenario", ["launch_with_buffer", "launch_past_the_hooks"])
def test_other_ways_to_launch_are_safe_and_checked(driver: Runner, scenario: str) -> None:
    driver.guarded("twins", scenario, 1).assert_clean()
    driver.guarded("twins", scenario, 2).assert_finding(kind="out-of-bounds", detector="access", offset=8, line=3)


def test_a_launch_that_we_do_not_see_is_not_counted(driver: Runner) -> None:
    assert driver.guarded("twins", "launch_past_the_hooks", 1).summary["launches"] == 1


@pytest.mark.parametrize("scenario", ["capture_end_pointer", "lay_out_arena_again", "map_again", "edit_node_in_place"])
def test_bounds_that_a_graph_keeps_raise_no_false_alarm(driver: Runner, scenario: str) -> None:
    run = driver.guarded("twins", scenario)
    run.assert_clean()
    assert run.summary["launches_checked"] == run.summary["launches"] > 0


@pytest.mark.parametrize("has_piece", [0, 1])
def test_a_graph_may_use_a_new_buffer_at_the_old_address(standin: Runner, has_piece: int) -> None:
    standin.guarded("twins", "allocate_again", has_piece, options="quarantine=0").assert_clean()


@pytest.mark.parametrize(
    ("scenario", "kind"), [("free_under_child_graph", "use-after-free"), ("add_piece_after_capture", "out-of-bounds")]
)
def test_a_replay_is_checked_against_what_changed_after_the_capture(driver: Runner, scenario: str, kind: str) -> None:
    driver.guarded("twins", scenario).assert_finding(kind=kind, severity="error", detector="access")


@pytest.mark.parametrize("change", ["none", "update", "set", "destroy_node"])
def test_a_lent_twin_hides_no_free(driver: Runner, change: str) -> None:
    driver.guarded("twins", "change_between_replays", change, 0).assert_clean()
    run = driver.guarded("twins", "change_between_replays", change, 1)
    run.assert_finding(kind="use-after-free", severity="error", detector="access")


def test_no_twin_is_lent_from_a_graph_that_a_node_owns(standin: Runner) -> None:
    standin.guarded("twins", "outlive_embedded_graph").assert_finding(kind="use-after-free", detector="access")


def test_a_twin_is_lent_until_its_own_buffer_changes(standin: Runner) -> None:
    assert standin.guarded("twins", "count_node_changes").stdout.split() == ["1", "1", "2", "2"]


@pytest.mark.gpu
@pytest.mark.parametrize("by_update", [0, 1])
def test_a_kept_graph_releases_its_user_objects(gpu: Runner, by_update: int) -> None:
    bare, guarded = (run("twins", "release_user_object", by_update) for run in (gpu.bare, gpu.guarded))
    guarded.assert_clean()
    assert guarded.stdout == bare.stdout
