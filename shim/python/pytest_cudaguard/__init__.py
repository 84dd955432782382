"""The pytest plugin. Unless the process is guarded, it only adds --cudaguard and the marker.

PYTEST_DONT_REWRITE, since the launcher may have imported this before pytest finds it.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from pathlib import Path

import cudaguard
import pytest
from cudaguard import _launcher

from pytest_cudaguard.guard import MARKER, Guard


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("cudaguard").addoption(
        "--cudaguard", action="store_true", help="run under cudaguard, and fail each test that has a CUDA memory error"
    )


def restart_guarded(config: pytest.Config) -> None:
    if "CUDAGUARD_STATUS_FILE" in os.environ:
        raise pytest.UsageError(
            "--cudaguard: this run is under the launcher, but its library isn't loaded here or is too old. "
            "Python may be statically linked, or LD_PRELOAD was cleared."
        )
    # Starting again would repeat whatever a script or a notebook did before it called pytest.main().
    program = Path(sys.argv[0])
    is_pytest = program.name in ("pytest", "py.test", "pytest-3") or program.parts[-2:] == ("pytest", "__main__.py")
    if not is_pytest or list(config.invocation_params.args) != sys.argv[1:]:
        raise pytest.UsageError(
            "--cudaguard can't restart a program that calls pytest.main(). Start it with `cudaguard python ...`."
        )
    _launcher.become(["--", sys.executable, *_launcher.started_with("cmdline")[1:]])


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """Runs before pytest captures the standard streams, and before any conftest.py can use CUDA."""
    if early_config.known_args_namespace.cudaguard and not cudaguard.is_active():
        restart_guarded(early_config)
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{MARKER}(*kinds): under cudaguard, the test must cause these findings")
    if cudaguard.is_active():
        config.pluginmanager.register(Guard(), "cudaguard-guard")
    elif config.option.cudaguard:
        raise pytest.UsageError("--cudaguard was read too late to take effect. Run `cudaguard pytest` instead.")
