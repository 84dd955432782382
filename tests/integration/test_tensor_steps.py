"""A launch that brings its tensors' bounds needs no work of ours beside it, and loses no finding by that."""

import shutil
from collections.abc import Callable
from pathlib import Path

import pytest
from generator.batch import MACHINE_CODE
from harness import STANDIN_ARCH, Nvcc, Run, Runner, gpu_arch
from library_calls import GETTERS, build_mock

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

SOURCE = Path(__file__).parent / "programs/tensor_steps.cu"
STEPS = 60
Player = Callable[..., Run]


@pytest.fixture(scope="module")
def compiler(tmp_path_factory: pytest.TempPathFactory) -> Nvcc:
    return Nvcc(tmp_path_factory.mktemp("kernels"), STANDIN_ARCH)


@pytest.fixture(scope="module")
def blas(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    names = ["cublasScopy_v2", *(name for name in GETTERS if name.startswith("cublasGet"))]
    return build_mock(tmp_path_factory.mktemp("blas") / "libcublas.so.13", build, names, version="libcublas.so.13")


@pytest.fixture(params=["ptx", "cubin"])
def play(request: pytest.FixtureRequest, compiler: Nvcc, blas: Path) -> Player:
    code = compiler(SOURCE, f"-{request.param}", suffix=f".{request.param}")

    def run(runner: Runner, scenario: str, *arguments: object, options: str = "", has_root: bool = False) -> Run:
        if not runner.is_standin and gpu_arch() != STANDIN_ARCH:
            pytest.skip("needs sm_90")
        allocator = runner.build / "tests/mocks/libc10_cuda.so"
        return runner.guarded(
            "tensor_steps",
            scenario,
            allocator,
            blas,
            code,
            *arguments,
            options=options,
            env=MACHINE_CODE | ({"CHOSEN_ROOT": "1"} if has_root else {}),
        )

    return run


def test_checked_launches_and_calls_get_no_kernel_and_no_marker(standin: Runner, play: Player) -> None:
    run = play(standin, "added_work", 100, "")
    run.assert_clean()
    assert (run.summary["launches_checked"], run.summary["launches_in_checked_calls"]) == (101, 101)
    assert int(run.stdout) == 200


@pytest.mark.parametrize("play", ["cubin"], indirect=True)
@pytest.mark.parametrize("kernel", ["chosen", "asserting"])
def test_nor_does_machine_code_that_chooses_a_tensor_or_may_assert(standin: Runner, play: Player, kernel: str) -> None:
    run = play(standin, "added_work", 100, kernel)
    run.assert_clean()
    assert int(run.stdout) == 300


# With marks, 7 tensors fill a twin's list, and more leave it to the table.
@pytest.mark.parametrize("play", ["cubin"], indirect=True)
@pytest.mark.parametrize(("tensors", "has_root"), [(1, False), (7, False), (7, True), (8, False), (20, True)])
class TestChosenTensor:
    @pytest.fixture
    def write(self, driver: Runner, play: Player, tensors: int, has_root: bool) -> Callable[[str], Run]:
        return lambda place: play(driver, "choose_a_tensor", tensors, place, has_root=has_root)

    @pytest.mark.parametrize("place", ["end", "raw"])
    def test_live_memory_passes(self, write: Callable[[str], Run], place: str) -> None:
        write(place).assert_clean()

    @pytest.mark.parametrize(
        ("place", "kind", "offset"), [("guard", "out-of-bounds", 4000), ("freed", "use-after-free", 3996)]
    )
    def test_a_bug_names_its_tensor(self, write: Callable[[str], Run], place: str, kind: str, offset: int) -> None:
        run = write(place)
        run.assert_finding(kind=kind, severity="error", detector="access", offset=offset)
        assert run.finding["allocation"]["size"] == 4000
        assert run.finding["allocation"]["stack"]

    @pytest.mark.parametrize("place", ["other", "other_guard"])
    def test_a_jump_is_judged_by_its_root_or_else_its_address(
        self, write: Callable[[str], Run], place: str, tensors: int, has_root: bool
    ) -> None:
        run = write(place)
        if has_root or place == "other_guard":
            run.assert_finding(kind="out-of-bounds", severity="error", detector="access")
            assert run.finding["allocation"]["size"] == (4000 if has_root else 800)
        else:
            assert not run.findings
            assert ("weren't fully checked" in run.stderr) == (tensors <= 7)

    @pytest.mark.parametrize("place", ["null", "wild"])
    def test_a_fault_keeps_its_instruction(self, write: Callable[[str], Run], place: str) -> None:
        write(place).assert_finding(kind="wild-access", detector="access")


@pytest.mark.parametrize("seed", range(4))
def test_correct_steps_are_clean(driver: Runner, play: Player, seed: int) -> None:
    play(driver, "random_steps", seed, STEPS).assert_clean()


@pytest.mark.parametrize("seed", [*range(14), 71])
def test_an_overrun_in_any_step_names_its_tensor(driver: Runner, play: Player, seed: int) -> None:
    run = play(driver, "random_steps", seed, seed * 7 % 90 % STEPS)
    run.assert_finding(kind="out-of-bounds", severity="error", access="write", offset=int(run.stdout))
    assert run.finding["allocation"]["size"] == int(run.stdout)
    assert run.finding["allocation"]["stack"]


@pytest.mark.parametrize("options", ["", "launch_bounds=0"])
@pytest.mark.parametrize(
    ("root", "place", "severity"),
    [
        (0, "neighbour", "error"),
        (40, "neighbour", "warning"),
        (40, "its_guard", "error"),
        (40, "own_guard", "error"),
        (0, "unused", "error"),
        (40, "unused", "warning"),
    ],
)
def test_the_host_judges_a_jump_as_the_table_does(
    driver: Runner, play: Player, root: int, place: str, severity: str, options: str
) -> None:
    run = play(driver, "jump", root, place, options=options)
    run.assert_finding(kind="out-of-bounds", severity=severity, detector="access")
    assert run.finding["allocation"]["size"] == 400


@pytest.mark.parametrize(("way", "options"), [("refused", ""), ("null", ""), ("buffer", "provenance=0")])
def test_an_old_table_raises_no_alarm(standin: Runner, play: Player, way: str, options: str) -> None:
    play(standin, "without_passed_bounds", way, options=options).assert_clean()


def test_a_threads_tensors_get_guard_zones_in_its_own_stream(driver: Runner, play: Player) -> None:
    play(driver, "thread_with_own_stream", 99).assert_clean()
    play(driver, "thread_with_own_stream", 100).assert_finding(detector="canary", offset=400)


@pytest.mark.parametrize("owner", ["legacy", "blocking"])
def test_a_late_update_makes_no_stream_wait_for_another(driver: Runner, play: Player, owner: str) -> None:
    play(driver, "blocking_streams", owner).assert_clean()


def test_a_query_hands_a_tensor_over_with_its_guard_zone(driver: Runner, play: Player) -> None:
    play(driver, "handed_over_by_query").assert_finding(detector="canary", offset=400)


def test_a_new_tensor_holds_no_old_canaries(driver: Runner, play: Player) -> None:
    play(driver, "reused_guard_zone").assert_clean()


@pytest.mark.parametrize(("way", "kernel"), [("trap", "fill_or_trap"), ("wild", "store_words")])
def test_a_fault_among_library_calls_names_its_launch(driver: Runner, play: Player, way: str, kernel: str) -> None:
    run = play(driver, "fault_among_library_calls", way)
    run.assert_finding(kind="fault", kernel=kernel)
    assert len(run.finding["suspects"]) == 1


def test_tensors_that_stay_are_not_rationed(standin: Runner, play: Player) -> None:
    play(standin, "many_tensors").assert_finding(detector="canary", offset=400)


def test_a_sync_at_every_step_costs_one_update(standin: Runner, play: Player) -> None:
    run = play(standin, "sync_at_every_step", "count", options="verify=exit")
    run.assert_clean()
    assert 200 <= int(run.stdout) <= 202


@pytest.mark.parametrize("stream", ["own", "other"])
def test_an_unchecked_kernel_still_finds_a_guard_zone_after_many_syncs(
    driver: Runner, play: Player, stream: str
) -> None:
    play(driver, "sync_at_every_step", stream).assert_finding(detector="canary", offset=400)


@pytest.mark.parametrize("step", [0, 2, 4, 6])
def test_an_assertion_names_its_launch(driver: Runner, play: Player, step: int) -> None:
    run = play(driver, "assertion_among_launches", step)
    run.assert_finding(kind="fault", kernel="fill_or_trap" if step == 2 else "fill_or_assert")
    (suspect,) = run.finding["suspects"]
    assert suspect["arguments"][0]["allocation"]["size"] == 4 * (step + 1)
