"""Programs on the real runtime: the same answers as bare, and reports that stay short under a flood."""

from pathlib import Path

from harness import Nvcc, Runner

HERE = Path(__file__).parent


def test_odd_corners_are_answered_as_bare(gpu: Runner, nvcc: Nvcc) -> None:
    program = nvcc(HERE / "answers.cu", "-lcuda")
    bare, guarded = gpu.bare(program), gpu.guarded(program)
    assert (bare.status, guarded.stdout) == (0, bare.stdout)
    guarded.assert_clean()


def test_a_symbol_copy_that_the_runtime_refuses_is_reported(gpu: Runner, nvcc: Nvcc) -> None:
    run = gpu.guarded(nvcc(HERE / "answers.cu", "-lcuda"), "overrun")
    run.assert_finding(kind="out-of-bounds", access="write", api="cudaMemcpyToSymbol")
    assert (run.status, run.finding["allocation"]["size"]) == (86, 100)


def test_a_hundred_million_bad_threads_are_one_finding(gpu: Runner, nvcc: Nvcc) -> None:
    run = gpu.guarded(nvcc(HERE / "floods.cu"), "threads")
    run.assert_finding(kind="out-of-bounds", detector="access")
    assert run.summary["counts"] == [{"id": 1, "count": 100_000_000}]


def test_ten_thousand_damaged_buffers_give_a_capped_report(gpu: Runner, nvcc: Nvcc) -> None:
    run = gpu.guarded(nvcc(HERE / "floods.cu"), "buffers", options="access_checks=0")
    assert run.summary["errors"] == len(run.findings) == 10000
    assert run.stderr.count("cudaguard: out-of-bounds") == 100


def test_a_program_that_fills_the_device_completes(gpu: Runner, nvcc: Nvcc) -> None:
    gpu.guarded(nvcc(HERE / "floods.cu"), "memory").assert_clean()
