"""The adapters for RMM, ggml and Kokkos, on the mocks in tests/mocks. test_real_pools.py has the real libraries."""

import pytest
from harness import EFFORT, Run, Runner


def run(driver: Runner, mock: str, scenario: str, *arguments: int, options: str = "") -> Run:
    return driver.guarded("pools", scenario, driver.build / f"tests/mocks/lib{mock}.so", *arguments, options=options)


def assert_overrun(result: Run, offset: int, size: int, name: str | None = None) -> None:
    result.assert_finding(severity="error", kind="out-of-bounds", offset=offset)
    assert (result.finding["allocation"]["size"], result.finding["allocation"].get("name")) == (size, name)


@pytest.mark.parametrize("mock", ["rmm-25.08", "rmm-26.10"])
@pytest.mark.parametrize(
    ("start", "size"),
    [(512, 4), (512, 400), (512, 512), (2048, 256), (0, 256)],
    ids=["one-word", "into-slack", "into-a-buffer", "into-free-memory", "first-in-the-pool"],
)
def test_rmm_buffer_has_its_own_end(driver: Runner, mock: str, start: int, size: int) -> None:
    run(driver, mock, "rmm_store", start, size, size // 4 - 1).assert_clean()
    assert_overrun(run(driver, mock, "rmm_store", start, size, size // 4), size, size)


def test_rmm_index_before_the_start_lands_in_slack(driver: Runner) -> None:
    assert_overrun(run(driver, "rmm-26.10", "rmm_store", 512, 400, -1), -4, 400)


@pytest.mark.parametrize("scenario", ["rmm_overrun_and_free_behind_a_long_kernel", "rmm_copy_past_the_end"])
def test_rmm_overrun(driver: Runner, scenario: str) -> None:
    result = run(driver, "rmm-26.10", scenario)
    result.assert_finding(kind="out-of-bounds")
    assert result.finding["allocation"]["size"] == 400


@pytest.mark.parametrize(("mock", "options"), [("rmm-unknown", ""), ("rmm-26.10", "framework_pools=0")])
def test_rmm_is_left_alone(driver: Runner, mock: str, options: str) -> None:
    run(driver, mock, "rmm_store", 512, 400, 100, options=options).assert_clean()


@pytest.mark.parametrize("options", ["", "launch_bounds=0", "poison=1", "init_check=1"])
@pytest.mark.parametrize(
    "scenario",
    [
        "unseen_object_follows_a_buffer",
        "buffer_follows_an_unseen_object",
        "pointers_at_the_edges_of_unseen_objects",
        "buffer_made_in_a_capture",
        "pool_inside_a_buffer",
        "objects_are_not_aligned",
        "never_writes_to_the_pool",
    ],
)
def test_rmm_correct_program(driver: Runner, scenario: str, options: str) -> None:
    run(driver, "rmm-26.10", f"rmm_{scenario}", options=options).assert_clean()


@pytest.mark.parametrize("options", ["", "launch_bounds=0"])
@pytest.mark.parametrize("streams", [1, 3])
def test_rmm_random_correct_program(driver: Runner, streams: int, options: str) -> None:
    for seed in range(2 * EFFORT):
        run(driver, "rmm-26.10", "rmm_random", seed, streams, options=options).assert_clean()


def test_ggml_tensor_has_its_own_end(driver: Runner) -> None:
    run(driver, "ggml-base", "ggml_store", 0, 31, options="ggml_tensors=1").assert_clean()
    assert_overrun(run(driver, "ggml-base", "ggml_store", 0, 32, options="ggml_tensors=1"), 128, 128, "weights")


def test_ggml_buffers_that_stay_whole(driver: Runner) -> None:
    run(driver, "ggml-base", "ggml_store", 0, 32).assert_clean()
    run(driver, "ggml-base", "ggml_store", 1, 32, options="ggml_tensors=1").assert_clean()
    run(driver, "ggml-base", "ggml_tensors_overlap", options="ggml_tensors=1").assert_clean()


@pytest.mark.parametrize("options", ["", "launch_bounds=0", "fence=end"])
@pytest.mark.parametrize("is_ordered", [0, 1], ids=["plain", "stream-ordered"])
def test_kokkos_view_has_both_edges(driver: Runner, is_ordered: int, options: str) -> None:
    for index in 0, 4:
        run(driver, "kokkoscore", "kokkos_store", is_ordered, index, options=options).assert_clean()
    for index in -1, 5:
        result = run(driver, "kokkoscore", "kokkos_store", is_ordered, index, options=options)
        assert_overrun(result, 4 * index, 20, "temperature")
        assert "landed_in" not in result.finding


def test_kokkos_tools_interface(standin: Runner) -> None:
    for header in 0, 128:
        run(standin, "kokkoscore", "kokkos_managed_store", header, 0).assert_clean()
    assert_overrun(run(standin, "kokkoscore", "kokkos_managed_store", 128, -1), -4, 20, "temperature")


def test_kokkos_view_keeps_its_label_after_its_free(driver: Runner) -> None:
    result = run(driver, "kokkoscore", "kokkos_use_after_free")
    errors = [(f["kind"], f["offset"], f["allocation"]["name"]) for f in result.findings if f["severity"] == "error"]
    assert errors == [("use-after-free", 0, "temperature")]


def test_kokkos_empty_view_is_not_taken_for_a_freed_one(driver: Runner) -> None:
    assert_overrun(run(driver, "kokkoscore", "kokkos_empty_view"), 128, 128, "temperature")


def test_only_kokkos_gets_a_header(driver: Runner) -> None:
    run(driver, "kokkoscore", "kokkos_lookalikes").assert_clean()
    run(driver, "kokkoscore", "kokkos_store", 0, -1, options="framework_pools=0").assert_clean()
