"""What rests on the device's own counts and timing: cudaguard.h, and the cap on a flood of findings."""

import pytest
from harness import ERROR_STATUS, Runner


@pytest.mark.parametrize("options", ["access_checks=1", "access_checks=0"])
@pytest.mark.parametrize(
    ("scenario", "errors"),
    [("count_and_read", 1), ("expect_twice", 0), ("expect_until_exit", 0), ("pause_and_resume", 1), ("pool_pieces", 2)],
)
def test_public_api(gpu: Runner, scenario: str, errors: int, options: str) -> None:
    run = gpu.guarded("public_api", scenario, "open", options=options)
    assert (run.status, run.summary["errors"]) == (ERROR_STATUS if errors else 0, errors), run.stderr


def test_ten_thousand_damaged_buffers(gpu: Runner) -> None:
    run = gpu.guarded("logging", "damage_buffers", 10_000, options="access_checks=0")
    assert len(run.findings) == run.summary["errors"] == 10_000
    assert run.stderr.count("cudaguard: out-of-bounds") == 100
