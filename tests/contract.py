"""What the stand-in and a real driver must both do."""

import re
from pathlib import Path

from harness import TESTS, Runner

INSTRUCTIONS = TESTS / "integration/programs/instructions.cu"


def check_driver_contract(runner: Runner) -> None:
    runs = {scenario: runner.bare("driver_contract", scenario) for scenario in runner.scenarios("driver_contract")}
    assert {scenario: run.stderr for scenario, run in runs.items() if run.status != 0} == {}


def check_instructions(runner: Runner, image: Path) -> None:
    expected = re.findall(r"// EXPECT (\S+)$", INSTRUCTIONS.read_text(), re.MULTILINE)
    run = runner.bare(
        "run_kernel", image, "instructions", "1,64,256", f"print:{4 * len(expected)}", "buffer:256", 3, "2.5f"
    )
    assert run.stdout.split() == expected, run.stderr
