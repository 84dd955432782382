"""Under `cudaguard pytest`, makes a finding fail the test that caused it. Without cudaguard it does nothing."""

import ctypes
from collections.abc import Generator
from typing import Any

import pytest

STRINGS = ["severity", "kind", "detector", "access", "space", "kernel", "api", "file", "buffer_name", "text"]


class Finding(ctypes.Structure):
    """The start of struct cudaguard_finding."""

    _fields_ = tuple((name, ctypes.c_char_p) for name in STRINGS)


class Guard:
    def __init__(self, library: ctypes.CDLL) -> None:
        self.library = library
        self.seen = 0
        library.cudaguard_finding_count.restype = ctypes.c_size_t
        library.cudaguard_get_finding.argtypes = [ctypes.c_size_t]
        library.cudaguard_get_finding.restype = ctypes.POINTER(Finding)

    def new_errors(self) -> list[str]:
        self.library.cudaguard_sweep()
        first, self.seen = self.seen, self.library.cudaguard_finding_count()
        findings = [self.library.cudaguard_get_finding(index).contents for index in range(first, self.seen)]
        return [finding.text.decode(errors="replace") for finding in findings if finding.severity == b"error"]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        """Runs after each test's set-up, call and teardown."""
        report = (yield).get_result()
        errors = "\n".join(self.new_errors())
        if errors and report.failed:
            report.sections.append(("cudaguard", errors))
        elif errors:
            report.outcome, report.longrepr = "failed", errors


def pytest_configure(config: pytest.Config) -> None:
    process = ctypes.CDLL(None)
    if hasattr(process, "cudaguard_sweep"):
        config.pluginmanager.register(Guard(process))
