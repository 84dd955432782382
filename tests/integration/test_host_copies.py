"""The host's side of a copy, in a program that is built with AddressSanitizer."""

from pathlib import Path

import pytest
from consumers import compile_with_helpers
from harness import ERROR_STATUS, TESTS, Run, Runner, standin_runner

SOURCE = TESTS / "integration/host_copies.c"
# The stand-in copies with memcpy, in which AddressSanitizer would stop the program by itself.
BLIND_TO_THE_DRIVER = {"ASAN_OPTIONS": "replace_intrin=0:detect_leaks=0"}


@pytest.fixture(scope="module")
def program(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return compile_with_helpers(standin_runner(build, tmp_path_factory.mktemp("asan")), SOURCE, "-fsanitize=address")


def run_scenario(runner: Runner, program: Path, scenario: str) -> Run:
    return runner.launched(program, scenario, env=BLIND_TO_THE_DRIVER)


@pytest.mark.parametrize(
    ("scenario", "kind", "access", "size", "name"),
    [
        ("heap_read", "out-of-bounds", "read", 400, None),
        ("large_heap_write", "out-of-bounds", "write", (8 << 20) - 1, None),
        ("stack_read", "out-of-bounds", "read", 400, "totals"),
        ("freed_read", "use-after-free", "read", 400, None),
        ("one_row_too_many", "out-of-bounds", "read", 256, None),
    ],
)
def test_a_bad_host_range_is_reported(
    driver: Runner, program: Path, scenario: str, kind: str, access: str, size: int, name: str | None
) -> None:
    run = run_scenario(driver, program, scenario)
    run.assert_finding(kind=kind, access=access, space="host", detector="api", file=str(SOURCE), offset=0)
    buffer = run.finding["allocation"]
    assert (run.status, buffer["size"], buffer.get("name")) == (ERROR_STATUS, size, name)


def test_the_report_says_where_the_host_buffer_was_allocated(driver: Runner, program: Path) -> None:
    line = SOURCE.read_text().split("// ALLOCATED")[0].count("\n") + 1
    text = run_scenario(driver, program, "heap_read").stderr
    assert "a 400-byte host buffer and ends 1 byte past its end" in text
    assert f"buffer allocated at heap_read ({SOURCE}:{line})" in text


def test_a_size_that_is_wrong_for_both_sides_is_one_finding(driver: Runner, program: Path) -> None:
    run_scenario(driver, program, "both_sides_too_short").assert_finding(space="global")


def test_a_garbage_pointer_is_left_to_the_driver(standin: Runner, program: Path) -> None:
    run = run_scenario(standin, program, "refused_by_the_driver")
    assert (run.status, [finding["kind"] for finding in run.findings]) == (ERROR_STATUS, ["wild-access"]), run.stderr


def test_correct_copies_are_clean(driver: Runner, program: Path) -> None:
    run_scenario(driver, program, "correct").assert_clean()
