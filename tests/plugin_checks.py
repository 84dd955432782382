"""Runs mocks/python/suite.py, and checks what the pytest plugin made of it."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

from harness import TESTS, Run, Runner
from marks import marked

MOCKS = TESTS / "mocks/python"
SUITE = MOCKS / "suite.py"
ENV = {"PYTHONPATH": str(MOCKS), "PYTHONDONTWRITEBYTECODE": "1", "ASAN_OPTIONS": "detect_leaks=0"}


def run_suite(runner: Runner, *command: str | Path) -> Run:
    shutil.copy(SUITE, runner.folder / "test_suite.py")
    return runner.logged([*command, "--strict-markers", "--junit-xml=results.xml", "test_suite.py"], "", ENV)


def results(runner: Runner) -> dict[str, tuple[str, str]]:
    """The outcome of each test, and the text of its failure."""
    found = {}
    for case in ElementTree.parse(runner.folder / "results.xml").iter("testcase"):
        outcomes = [(each.tag.replace("failure", "failed"), each.text or "") for each in case]
        (found[case.attrib["name"]],) = outcomes or [("passed", "")]
    return found


def assert_the_guilty_tests_fail(runner: Runner, run: Run) -> None:
    found = results(runner)
    names = re.findall(r"def (test_(\w+?)_\w+)", SUITE.read_text())
    assert {name: outcome for name, (outcome, _) in found.items()} == dict(names), run.stdout + run.stderr
    for name, mark, size in (("overrun", "FIRST", 20), ("same_kernel_again", "SECOND", 28)):
        text = found[f"test_failed_{name}"][1]
        assert f"0 bytes past the end of a {size}-byte buffer" in text
        assert f"test_suite.py:{marked(SUITE, mark)[1]}" in text
    assert "expected out-of-bounds, and none came" in found["test_failed_unmet"][1]
    assert "'overflow' is not a kind of finding" in found["test_failed_unknown_kind"][1]
    assert "36-byte buffer" in found["test_failed_in_a_child"][1]
    assert "test_suite.py::test_failed_in_a_child" in {finding["test"] for finding in run.findings}
    assert (run.status, "Warning" in run.stdout) == (1, False), run.stdout
    # The workers of xdist print no summaries of their own.
    assert (run.stdout + run.stderr).count("launches had access checks") == 1, run.stderr
