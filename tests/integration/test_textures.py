"""Fetches from a texture object whose buffer was freed."""

import shutil
from pathlib import Path

import pytest
from harness import STANDIN_ARCH, Nvcc, Runner

pytestmark = [
    pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc"),
    pytest.mark.parametrize("options", ["", "plain_checks=1"]),
]

SOURCE = Path(__file__).parent / "programs" / "textures.cu"
FETCHES = [("straight", 16), ("looped", 9), ("stepping", 1), ("predicated", 1)]


@pytest.fixture(scope="module")
def ptx(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return Nvcc(tmp_path_factory.mktemp("textures"), STANDIN_ARCH).ptx(SOURCE, "-lineinfo")


@pytest.mark.parametrize(("kernel", "n"), FETCHES)
def test_a_fetch_after_the_free_is_found(standin: Runner, ptx: Path, options: str, kernel: str, n: int) -> None:
    line = next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if text.endswith(f" {kernel}"))
    run = standin.guarded("textures", "free_before_fetching", ptx, kernel, n, options=options)
    run.assert_finding(kind="use-after-free", access="read", detector="access", kernel=kernel)
    assert f"textures.cu:{line}" in run.stderr
    assert run.finding["allocation"]["size"] == 1024


@pytest.mark.parametrize("scenario", ["free_after_fetching", "reuse_handle"])
@pytest.mark.parametrize(("kernel", "n"), FETCHES)
def test_a_live_texture_is_fine(standin: Runner, ptx: Path, options: str, scenario: str, kernel: str, n: int) -> None:
    standin.guarded("textures", scenario, ptx, kernel, n, options=options).assert_clean()


@pytest.mark.parametrize("kernel", ["looped", "predicated"])
def test_a_skipped_fetch_is_fine(standin: Runner, ptx: Path, options: str, kernel: str) -> None:
    standin.guarded("textures", "free_before_fetching", ptx, kernel, 0, options=options).assert_clean()


def test_a_debug_build_is_checked_too(standin: Runner, tmp_path: Path, options: str) -> None:
    debug = Nvcc(tmp_path, STANDIN_ARCH).ptx(SOURCE, "-G")
    standin.guarded("textures", "free_after_fetching", debug, "looped", 9, options=options).assert_clean()
    run = standin.guarded("textures", "free_before_fetching", debug, "looped", 9, options=options)
    run.assert_finding(kind="use-after-free", access="read")


def test_each_handle_of_a_loop_is_tested(standin: Runner, ptx: Path, options: str) -> None:
    standin.guarded("textures", "free_second_table", ptx, "stepping", 1, options=options).assert_clean()
    run = standin.guarded("textures", "free_second_table", ptx, "stepping", 2, options=options)
    run.assert_finding(kind="use-after-free")
