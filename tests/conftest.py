"""Fixtures that run programs on the stand-in driver, on a GPU, or on both."""

import os
import shutil
from pathlib import Path

import pytest
from harness import STANDIN_ARCH, TESTS, Nvcc, Runner, build_folder, gpu_arch, standin_runner


@pytest.fixture(scope="session")
def build() -> Path:
    return build_folder()


@pytest.fixture
def standin(build: Path, tmp_path: Path) -> Runner:
    """Runs programs in tmp_path, on the stand-in driver."""
    return standin_runner(build, tmp_path)


@pytest.fixture
def gpu(build: Path, tmp_path: Path) -> Runner:
    """Runs programs in tmp_path, on the real driver."""
    return Runner(build, tmp_path)


@pytest.fixture(params=["standin", pytest.param("gpu", marks=pytest.mark.gpu)])
def driver(request: pytest.FixtureRequest) -> Runner:
    """Runs the test once on the stand-in driver, and once on the real one."""
    runner: Runner = request.getfixturevalue(request.param)
    return runner


@pytest.fixture(scope="session")
def nvcc(tmp_path_factory: pytest.TempPathFactory) -> Nvcc:
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    return Nvcc(tmp_path_factory.mktemp("nvcc"), gpu_arch() or STANDIN_ARCH)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if TESTS / "gpu" in item.path.parents:
            item.add_marker(pytest.mark.gpu)
        if item.get_closest_marker("gpu") and gpu_arch() is None:
            item.add_marker(pytest.mark.skip(reason="needs a GPU"))


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    """Tells CTest that a file was skipped whole, which pytest alone would report as a success."""
    skipped_status = os.environ.get("CUDAGUARD_SKIPPED_STATUS")
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if not skipped_status or not reporter or exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        return
    if reporter.stats.get("skipped") and not reporter.stats.get("passed"):
        session.exitstatus = int(skipped_status)
