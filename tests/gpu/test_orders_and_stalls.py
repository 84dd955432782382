"""Orders, launches, pools and green contexts on a real driver, and the other modes of the cases in cases/faults."""

import sys
from pathlib import Path

import pytest
from harness import ERROR_STATUS, TESTS, Nvcc, Runner, gpu_arch

ORDERS = TESTS / "gpu/orders.cu"
FAULTS = TESTS / "cases/faults"


@pytest.fixture
def orders(nvcc: Nvcc) -> Path:
    return nvcc(ORDERS, "-g", "-lineinfo", "-w", "-lcuda")


def case(nvcc: Nvcc, name: str) -> Path:
    return nvcc(FAULTS / f"{name}.cu", "-lineinfo", "-w", "-lcuda")


@pytest.mark.parametrize(
    "way",
    [
        "context_record",
        "context_wait",
        "elapsed_time",
        "launch_attribute",
        "green_sync",
        "event_between_default_streams",
    ],
)
def test_each_way_to_order_a_free(gpu: Runner, orders: Path, way: str) -> None:
    gpu.guarded(orders, f"by_{way}").assert_clean()
    gpu.guarded(orders, f"by_{way}", "unordered").assert_finding(kind="use-after-free", detector="api")


@pytest.mark.parametrize(("options", "detector"), [("", "access"), ("access_checks=0", "canary")])
@pytest.mark.parametrize("scenario", ["overrun_in_green_default_stream", "overrun_by_oldest_launch"])
def test_an_overrun_is_found(gpu: Runner, orders: Path, scenario: str, options: str, detector: str) -> None:
    run = gpu.guarded(orders, scenario, options=options)
    run.assert_finding(kind="out-of-bounds", detector=detector, offset=400, kernel="store")
    assert run.summary["degraded_contexts"] == 0


def test_a_replayed_write_to_a_freed_flag(gpu: Runner, orders: Path) -> None:
    gpu.guarded(orders, "replay_write_to_freed_flag").assert_finding(kind="use-after-free", api="cuGraphLaunch")


@pytest.mark.parametrize("options", ["", "access_checks=0"])
def test_an_assertion_names_its_launch(gpu: Runner, orders: Path, options: str) -> None:
    line = next(number for number, text in enumerate(ORDERS.read_text().splitlines(), 1) if text.endswith(" FAILS"))
    run = gpu.guarded(orders, "assertion_among_other_launches", options=options)
    run.assert_finding(kind="fault", kernel="require_zero(int)")
    assert (run.status, f"orders.cu:{line}" in run.stderr.partition("cudaguard:")[2]) == (ERROR_STATUS, True), (
        run.stderr
    )


def test_a_pools_statistics_are_the_bare_ones(gpu: Runner, orders: Path) -> None:
    assert gpu.guarded(orders, "pool_statistics").stdout == gpu.bare(orders, "pool_statistics").stdout != ""


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("clean_green_context_order", "wait", ""),
        ("clean_green_context_order", "record", ""),
        ("clean_host_pool", "default", "poison=1"),
        ("clean_host_pool", "shared", ""),
        ("clean_work_queued_behind_waiting_kernel", "launches", "access_checks=0"),
    ],
)
def test_other_modes_of_correct_cases(gpu: Runner, nvcc: Nvcc, name: str, mode: str, options: str) -> None:
    gpu.guarded(case(nvcc, name), mode, options=options).assert_clean()


@pytest.mark.parametrize(
    ("name", "mode", "kind", "severity"),
    [
        ("conditional_body_reads_past_end", "copy", "use-after-free", "warning"),
        ("read_past_end_after_green_launch", "destroy", "out-of-bounds", "error"),
        ("stream_write_to_freed_flag", "freed", "use-after-free", "error"),
        ("tensor_map_moved_to_smaller_buffer", "freed", "use-after-free", "error"),
    ],
)
def test_other_modes_of_bugs(gpu: Runner, nvcc: Nvcc, name: str, mode: str, kind: str, severity: str) -> None:
    gpu.guarded(case(nvcc, name), "bug", mode).assert_finding(kind=kind, severity=severity)


def test_an_unchecked_conditional_body_fails_require(gpu: Runner, nvcc: Nvcc) -> None:
    arch = gpu_arch()
    program = nvcc(FAULTS / "conditional_body_reads_past_end.cu", f"-gencode=arch=compute_{arch},code=sm_{arch}", "-w")
    run = gpu.guarded(program, "fixed", options="require=access:machine_code=off")
    assert run.status == ERROR_STATUS
    assert [kernel["kernel"].partition("(")[0] for kernel in run.summary["unchecked"]] == ["pick"]


def test_pytorch_in_a_green_context(gpu: Runner) -> None:
    pytest.importorskip("torch")
    pytest.importorskip("triton")
    script = TESTS / "gpu/frameworks/green_context.py"
    gpu.launched(sys.executable, script, "0").assert_clean()
    gpu.launched(sys.executable, script, "1").assert_finding(kind="out-of-bounds", detector="access", access="read")
