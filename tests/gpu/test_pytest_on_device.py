"""The pytest plugin on a PyTorch suite with a buggy extension, a buggy Triton kernel and a buggy backward."""

import sys
from pathlib import Path

import pytest
from harness import Record, Run, Runner, gpu_arch
from marks import marked, place
from plugin_checks import results

SUITE = Path(__file__).parent / "frameworks/torch_suite.py"
BUGS = pytest.mark.parametrize("bug", ["extension", "triton", "backward"])
BUILD_LIMIT_S = 600


@pytest.fixture(scope="module")
def suite(build: Path, tmp_path_factory: pytest.TempPathFactory) -> tuple[Run, dict[str, tuple[str, str]]]:
    for package in ("torch", "triton"):
        pytest.importorskip(package)
    gpu = Runner(build, tmp_path_factory.mktemp("suite"), time_limit_s=BUILD_LIMIT_S)
    major, minor = divmod(gpu_arch() or 0, 10)
    # With no +PTX here, only the launcher's -lineinfo gives the extension its checks and lines.
    env = {"TORCH_CUDA_ARCH_LIST": f"{major}.{minor}{'a' * (major == 9)}", "TORCH_EXTENSIONS_DIR": str(gpu.folder)}
    flags = ["--noconftest", "-p", "no:cacheprovider", "--junit-xml=results.xml"]
    return gpu.launched(sys.executable, "-B", "-m", "pytest", *flags, SUITE, env=env), results(gpu)


def finding_of(run: Run, bug: str) -> Record:
    (finding,) = (each for each in run.findings if each["test"].endswith(f"::test_{bug}[ragged]"))
    return finding


def test_exactly_the_three_guilty_tests_fail(suite: tuple[Run, dict[str, tuple[str, str]]]) -> None:
    run, found = suite
    assert {name: outcome for name, (outcome, _) in found.items()} == {
        f"test_{bug}[{size}]": outcome
        for bug in ("extension", "triton", "backward")
        for size, outcome in (("whole", "passed"), ("ragged", "failed"))
    }, run.stdout
    assert (run.status, len(run.findings)) == (1, 3), run.stdout


@BUGS
def test_each_names_its_lines(suite: tuple[Run, dict[str, tuple[str, str]]], bug: str) -> None:
    run, found = suite
    source = SUITE.with_name("doubling.cu") if bug == "extension" else SUITE
    assert place(finding_of(run, bug)) == marked(source, f"{bug.upper()}_ACCESS")
    for mark in ("TENSOR", "CALL"):
        assert "{}:{}".format(*marked(SUITE, f"{bug.upper()}_{mark}")) in found[f"test_{bug}[ragged]"][1]
