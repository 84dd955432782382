"""Tensors inside PyTorch's allocator, played by tests/mocks/c10.cpp."""

import pytest
from harness import Run, Runner

STOCK, UNCACHED, UNREPORTED, PLUGGABLE = range(4)


def play(driver: Runner, scenario: str, allocator: int | str = STOCK, options: str = "") -> Run:
    library = driver.build / "tests/mocks/libc10_cuda.so"
    return driver.guarded("torch_pool", scenario, library, allocator, options=options)


@pytest.mark.parametrize(
    ("scenario", "allocator", "detector"),
    [
        ("overrun", STOCK, "access"),
        ("overrun", UNCACHED, "access"),
        ("overrun_after_late_import", STOCK, "access"),
        ("overrun_after_unchecked_kernel", STOCK, "access"),
        ("overrun_by_unchecked_kernel", STOCK, "canary"),
    ],
)
def test_overrun_names_the_tensor(driver: Runner, scenario: str, allocator: int, detector: str) -> None:
    run = play(driver, scenario, allocator)
    run.assert_finding(kind="out-of-bounds", access="write", detector=detector, offset=400)
    assert run.finding["allocation"]["size"] == 400
    assert "PyTorch" not in run.stderr


def test_use_after_free(driver: Runner) -> None:
    play(driver, "use_after_free").assert_finding(kind="use-after-free", offset=0)


@pytest.mark.parametrize("options", ["", "padding=0", "verify=launch"])
@pytest.mark.parametrize("scenario", ["raw_block_after_exception", "replay_over_eager_tensors"])
def test_memory_handed_out_by_other_routes(driver: Runner, scenario: str, options: str) -> None:
    play(driver, scenario, options=options).assert_clean()


def test_the_summary_counts_launches_that_had_only_a_segment(driver: Runner) -> None:
    run = play(driver, "replay_over_eager_tensors")
    assert (run.summary["launches_checked"], run.summary["launches_with_segment"]) == (5, 2)
    assert "In 2 launches, a pointer into a memory pool was checked only against its whole segment" in run.stderr


@pytest.mark.parametrize("options", ["", "plain_checks=1", "provenance=0"])
@pytest.mark.parametrize(("tensor", "size"), [("temporary", 40), ("earlier", 400)])
def test_a_captured_launch_keeps_its_tensors_bounds(driver: Runner, tensor: str, size: int, options: str) -> None:
    run = play(driver, "reuse_within_graph", tensor, options)
    run.assert_finding(kind="out-of-bounds", severity="error", detector="access", offset=size, line=3)
    assert run.finding["allocation"]["size"] == size
    assert run.finding["allocation"]["stack"]
    captured, replayed = (
        next(frame["line"] for frame in run.finding[key] if frame.get("function") == "reuse_within_graph")
        for key in ("capture_stack", "stack")
    )
    assert captured < replayed
    assert "kernel captured at" in run.stderr
    assert "graph launched at" in run.stderr


@pytest.mark.parametrize("options", ["", "plain_checks=1"])
def test_a_loaded_pointer_may_not_go_where_no_tensor_of_the_graph_has_been(driver: Runner, options: str) -> None:
    play(driver, "load_pointer_within_graph", "correct", options).assert_clean()
    run = play(driver, "load_pointer_within_graph", "past_end", options)
    run.assert_finding(kind="out-of-bounds", severity="error", detector="access", offset=400)
    assert run.finding["allocation"]["stack"]


@pytest.mark.parametrize(
    ("scenario", "variant"),
    [("reuse_within_graph", "correct"), ("replay_after_drop", "private"), ("change_captured_node", "")],
)
def test_correct_graphs(driver: Runner, scenario: str, variant: str) -> None:
    run = play(driver, scenario, variant)
    run.assert_clean()
    assert run.summary["launches_with_segment"] == 0


@pytest.mark.parametrize(
    ("variant", "access", "line"), [("tensor", "write", 9), ("beside_temporary", "write", 9), ("buffer", "read", 8)]
)
def test_a_replay_after_a_free_is_reported_with_its_line(driver: Runner, variant: str, access: str, line: int) -> None:
    run = play(driver, "replay_after_drop", variant)
    run.assert_finding(kind="use-after-free", severity="error", access=access, line=line, offset=0)
    assert run.finding["allocation"]["size"] == 400
    assert run.finding["allocation"]["freed_stack"]


def test_a_node_that_we_cannot_change_gives_a_warning(driver: Runner) -> None:
    play(driver, "replay_after_drop", "in_child").assert_finding(kind="use-after-free", severity="warning")


@pytest.mark.parametrize("use", ["kernel", "copy"])
def test_reuse_while_another_stream_has_the_old_tensor(driver: Runner, use: str) -> None:
    run = play(driver, "reuse_beside_side_stream", use)
    first = run.findings[0]
    assert (first["kind"], first["severity"], first["allocation"]["size"]) == ("use-after-free", "error", 400)
    assert "record_stream" in first["note"]
    assert len(run.findings) == 1, run.stderr


@pytest.mark.parametrize("order", ["polled", "waits_late"])
def test_reuse_that_is_ordered(driver: Runner, order: str) -> None:
    play(driver, "reuse_beside_side_stream", order).assert_clean()


@pytest.mark.parametrize(
    "scenario", ["reuse_behind_a_long_kernel", "free_while_another_stream_works", "first_use_on_another_stream"]
)
@pytest.mark.parametrize("fence", ["off", "end"])
def test_host_ahead_of_the_device(driver: Runner, scenario: str, fence: str) -> None:
    play(driver, scenario, options=f"fence={fence}").assert_clean()


@pytest.mark.parametrize(
    ("allocator", "options", "name"),
    [
        (STOCK, "framework_pools=0", "PyTorch's caching allocator"),
        (UNREPORTED, "", "PyTorch's caching allocator"),
        (PLUGGABLE, "", "PyTorch's pluggable allocator"),
    ],
)
def test_hidden_pool_is_named(driver: Runner, allocator: int, options: str, name: str) -> None:
    run = play(driver, "overrun", allocator, options)
    run.assert_clean()
    assert run.stderr.count(name) == 1


def test_fence_catches_a_closed_read(driver: Runner) -> None:
    play(driver, "read_past_fence", options="fence=end").assert_finding(detector="fence")


def test_fence_spares_private_pools_and_explains_sharing(driver: Runner) -> None:
    run = play(driver, "fence_only_outside_private_pools", options="fence=end")
    run.assert_clean()
    assert "fence=off" in run.stderr
