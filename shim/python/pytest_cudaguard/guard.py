"""The hooks of a guarded run, which give each finding to the test that caused it."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Generator
from typing import Any

import cudaguard
import pytest

from pytest_cudaguard.children import Children

MARKER = "cudaguard_expect"
# The processes that a test starts take its name from here.
TEST_VARIABLE = "CUDAGUARD_TEST_NAME"


def expected_kinds(item: pytest.Item) -> tuple[str, ...] | None:
    marker = item.get_closest_marker(MARKER)
    if marker and marker.kwargs:
        raise TypeError(f'cudaguard: {MARKER} takes only kinds, as in {MARKER}("out-of-bounds")')
    return marker.args if marker else None


def fail(report: Any, text: str) -> None:
    """Adds to the test's own failure, if it has one. A skip or an xfail gives way, since the run fails anyway."""
    if report.failed and hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("cudaguard", text)
    else:
        report.longrepr = f"{report.longrepr}\n{text}" if report.failed else text
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)


class Guard:
    # The findings belong to the process, which may run several sessions.
    findings_seen = 0

    def __init__(self) -> None:
        self.children = Children()
        self.test = ""
        self.complaints: list[str] = []  # about the running test's marker
        cudaguard.name_test(None)

    def new_findings(self) -> list[cudaguard.Finding]:
        findings = cudaguard.findings(Guard.findings_seen)
        Guard.findings_seen += len(findings)
        return findings

    def pytest_report_header(self) -> str:
        return f"cudaguard {cudaguard.version()}: a CUDA memory error fails its test"

    def pytest_collection_finish(self) -> None:
        """No test is to blame for what the imports did, and pytest has dropped their output."""
        for finding in self.new_findings():
            sys.stderr.write(f"\ncudaguard: before the first test:\n{finding.text}")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        self.test = os.environ[TEST_VARIABLE] = item.nodeid.replace("\0", "\\0")
        cudaguard.name_test(self.test)
        yield
        cudaguard.name_test(None)
        os.environ.pop(TEST_VARIABLE, None)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        expectation = contextlib.ExitStack()
        try:
            if (kinds := expected_kinds(item)) is not None:
                expectation.enter_context(cudaguard.expect(*kinds))
        except (TypeError, ValueError) as error:
            self.complaints.append(f"{error}\n")
        yield
        try:
            expectation.close()
        except cudaguard.MissingFinding as error:
            self.complaints.append(f"{error}\n")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        """Runs after each test's set-up, call and teardown."""
        report = (yield).get_result()
        # A test that was skipped or failed may never have reached the bug that it expects.
        errors, self.complaints = self.complaints if report.passed else [], []
        own = [(finding.severity, finding.text) for finding in self.new_findings()]
        for severity, text in own + self.children.new_reports(self.test):
            # The library has printed the report too, where pytest captured it.
            sections = ((title, content.replace(text, "")) for title, content in report.sections)
            report.sections = [section for section in sections if section[1]]
            try:
                if severity == "error":
                    errors.append(text)
                else:
                    line = (item.location[1] or 0) + 1
                    warnings.warn_explicit(text.rstrip(), cudaguard.FindingWarning, item.location[0], line)
            except cudaguard.FindingWarning:  # a filter has made it an error
                errors.append(text)
        if errors:
            fail(report, "".join(errors).rstrip())
