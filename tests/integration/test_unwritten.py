"""What init_check reports, and what it leaves alone."""

from pathlib import Path

import pytest
from generator.unwritten import run_unwritten
from harness import STANDIN_ARCH, Nvcc, Run, Runner, gpu_arch

SOURCE = Path(__file__).parent / "programs" / "unwritten.cu"
PATTERN = 0x7FF4FFB7
OUT = "print:256"

CORRECT = [
    "fold_windows 2,32 buffer:400 50 print:200",
    f"block_sum 1,256 part:1024/280 70 1 {OUT}",
    f"padded_particles 1,64 part:1024/0 part:1024/0 part:256/148 37 {OUT}",
    f"dynamic_array 2,16,64 16 {OUT}",
    f"local_array 1,2 5 4 {OUT}",
    f"sum_in_loop 1,1 part:160/80 10 1 {OUT}",
    f"sum_in_loop 1,1 part:160/80 20 0 {OUT}",
    f"vector_lanes 1,1 part:16/8 2 {OUT}",
    f"counted 1,4 {OUT}",
    f"warp_sum 1,32 part:128/80 20 {OUT}",
    "copied_or_computed 1,8 part:32/0 0 buffer:32",
    f"masked_load 1,8 part:32/16 4 {OUT}",
    f"chance_match 1,8 buffer:32 {PATTERN} 1 {OUT}",
    f"dropped_results 1,8 part:32/16 4 {OUT}",
    f"masked_integers 1,8 part:32/16 buffer:32 4 {OUT}",
    f"partly_written 1,8 part:32/0 {PATTERN} {OUT}",
    f"tree_in_shared 1,8 {OUT}",
    "written_after_reading 1,8 part:32/0 buffer:64",
]

# The launch; then the finding's access, space and array size, and the offsets that it may have.
BUGS = [
    ("fold_windows 2,32 buffer:400 50 part:200/0", "read", "global", 200, range(200)),
    ("fold_windows 2,32 buffer:400 50 part:200/160", "read", "global", 200, range(160, 200)),
    (f"block_sum 1,256 buffer:280 70 0 {OUT}", "read", "shared", 32, range(12, 32)),
    (f"dynamic_array 2,16,64 13 {OUT}", "read", "shared", 64, range(52, 64)),
    (f"local_array 1,2 5 7 {OUT}", "read", "local", 48, [28]),
    (f"sum_in_loop 1,1 part:160/80 11 1 {OUT}", "read", "global", 160, [80]),
    (f"vector_lanes 1,1 part:16/8 3 {OUT}", "read", "global", 16, [8]),
    ("counted 1,4 part:16/0", "atomic", "global", 16, range(16)),
    ("counted 1,1 part:4/0", "atomic", "global", 4, [0]),
    (f"compared 1,5 part:32/16 {OUT}", "read", "global", 32, [16]),
    (f"as_index 1,1 part:32/0 {PATTERN} buffer:16 {OUT}", "read", "global", 32, [0]),
    (f"warp_sum 1,32 part:128/80 21 {OUT}", "read", "global", 128, [80]),
    (f"copied_or_computed 1,5 part:32/16 2 {OUT}", "read", "global", 32, [16]),
    (f"masked_load 1,8 part:32/16 5 {OUT}", "read", "global", 32, [16]),
    (f"chance_match 1,8 buffer:32 {PATTERN} 2 {OUT}", "read", "global", 32, [12, 20]),
]

# The bugs that machine code shows too.
SURE_USES = [
    ("fold_windows 2,32 buffer:400 50 part:200/160", "read", range(160, 200)),
    ("scaled_vectors 1,2 part:32/24 buffer:32", "read", [28]),
    ("total 1,1 part:160/120 38 buffer:4", "read", range(120, 152)),
    ("add_one 1,1 part:4/0", "read", [0]),
    ("float_atomic 1,8 part:32/16", "atomic", range(16, 32)),
    (f"as_index 1,1 part:32/0 {PATTERN} buffer:16 {OUT}", "read", [0]),
    (f"chance_match 1,8 buffer:32 {PATTERN} 2 {OUT}", "read", [12, 20]),
]


@pytest.fixture(params=["-lineinfo", "-G"])
def image(request: pytest.FixtureRequest, nvcc: Nvcc) -> Path:
    return nvcc.ptx(SOURCE, "-w", request.param)


def launch(driver: Runner, image: Path, words: str, options: str = "init_check=1") -> Run:
    return driver.guarded("run_kernel", image, *words.split(), options=options)


def play(driver: Runner, nvcc: Nvcc, scenario: str, options: str = "") -> Run:
    paths = nvcc.ptx(SOURCE, "-w", "-lineinfo"), driver.build / "tests/mocks/libc10_cuda.so"
    return driver.guarded("unwritten", scenario, *paths, options=f"init_check=1:{options}")


@pytest.mark.parametrize("words", CORRECT)
def test_a_correct_kernel_is_silent_and_keeps_its_results(driver: Runner, image: Path, words: str) -> None:
    run = launch(driver, image, words)
    run.assert_clean()
    assert run.summary["launches_without_init_check"] == run.summary["buffers_not_filled"] == 0
    assert run.stdout == driver.bare("run_kernel", image, *words.split()).stdout


@pytest.mark.parametrize(("words", "access", "space", "size", "offsets"), BUGS)
def test_a_use_names_its_load(
    driver: Runner, image: Path, words: str, access: str, space: str, size: int, offsets: range
) -> None:
    run = launch(driver, image, words)
    run.assert_finding(kind="uninitialized", severity="error", detector="access", access=access, space=space)
    assert run.finding["allocation"]["size"] == size
    assert run.finding["offset"] in offsets
    assert SOURCE.read_text().splitlines()[run.finding["line"] - 1].endswith("// BAD")


def launch_cubin(driver: Runner, nvcc: Nvcc, words: str, options: str) -> Run:
    cubin = nvcc(SOURCE, "-w", "-cubin", "-lineinfo", suffix=".cubin")
    return launch(driver, cubin, words, f"init_check=1:machine_code=force:{options}")


@pytest.mark.parametrize("words", CORRECT)
def test_correct_machine_code_is_silent(driver: Runner, nvcc: Nvcc, words: str) -> None:
    run = launch_cubin(driver, nvcc, words, "")
    run.assert_clean()
    assert run.summary["launches_without_init_check"] == 0
    assert run.stdout == launch_cubin(driver, nvcc, words, "init_check=0").stdout


@pytest.mark.parametrize("options", ["", "launch_bounds=0", "plain_checks=1"])
@pytest.mark.parametrize(("words", "access", "offsets"), SURE_USES)
def test_machine_code_reports_a_sure_use(
    driver: Runner, nvcc: Nvcc, words: str, access: str, offsets: range, options: str
) -> None:
    run = launch_cubin(driver, nvcc, words, options)
    run.assert_finding(kind="uninitialized", severity="error", access=access, space="global", size=4)
    assert "pc" in run.finding
    assert run.finding["offset"] in offsets
    assert SOURCE.read_text().splitlines()[run.finding["line"] - 1].endswith("// BAD")


def test_a_result_that_goes_to_shared_memory_is_a_warning(driver: Runner, image: Path) -> None:
    run = launch(driver, image, f"through_shared 1,8 part:32/16 {OUT}")
    run.assert_finding(kind="uninitialized", severity="warning", space="global")
    assert run.status == 0


def test_it_is_off_by_default_and_has_its_own_entries_in_the_cache(driver: Runner, image: Path) -> None:
    for options, count in [("", 0), ("init_check=1", 1), ("poison=1", 0), ("init_check=1:poison=1:plain_checks=1", 1)]:
        assert len(launch(driver, image, "add_one 1,8 part:32/0", options).findings) == count


@pytest.mark.parametrize("options", ["", "fence=end"])
def test_each_allocator_fills_its_memory_and_keeps_what_is_written(driver: Runner, nvcc: Nvcc, options: str) -> None:
    for scenario in driver.scenarios("unwritten"):
        if options and scenario not in ("bug_in_plain_buffer", "bug_in_reused_tensor"):
            continue
        if "managed" in scenario and not driver.is_standin:
            continue
        run = play(driver, nvcc, scenario, options)
        if scenario.startswith("bug"):
            run.assert_finding(kind="uninitialized", space="global")
            assert run.finding["allocation"]["size"] == 96
            assert scenario in run.stderr.split("buffer allocated at")[1].split("kernel launched at")[0]
        else:
            run.assert_clean()


def test_the_summary_counts_what_was_left_out(standin: Runner, nvcc: Nvcc) -> None:
    run = launch(standin, nvcc.ptx(SOURCE, "-w", "-lineinfo"), "add_one 1,8 part:32/0", "init_check=1:access_checks=0")
    run.assert_clean()
    assert run.summary["launches_without_init_check"] == 1
    assert "init_check left out 1 launch" in run.stderr
    assert play(standin, nvcc, "tensor_made_during_capture").summary["buffers_not_filled"] == 1


def test_a_fill_never_makes_a_stream_wait_for_a_held_one(driver: Runner) -> None:
    library = driver.build / "tests/mocks/libc10_cuda.so"
    for scenario in ("first_use_on_another_stream", "reuse_behind_a_long_kernel", "free_while_another_stream_works"):
        driver.guarded("torch_pool", scenario, library, options="init_check=1").assert_clean()


@pytest.mark.usefixtures("nvcc")
@pytest.mark.parametrize(
    ("form", "seeds", "machine_code"),
    [("ptx", range(200), False), ("cuda", range(300, 380), False), ("cuda", range(300, 400), True)],
)
def test_generated_kernels_agree_with_the_model(driver: Runner, form: str, seeds: range, machine_code: bool) -> None:
    tally = run_unwritten(driver, seeds, form, gpu_arch() or STANDIN_ARCH, machine_code=machine_code)
    assert tally.problems == []
    assert tally.missed < tally.faulty * (1 if machine_code else 0.5)
