"""Tensors inside PyTorch's allocator, played by tests/mocks/c10.cpp."""

import pytest
from harness import Run, Runner

STOCK, UNCACHED, UNREPORTED, PLUGGABLE = range(4)


def play(driver: Runner, scenario: str, allocator: int = STOCK, options: str = "") -> Run:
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
