"""Runs correct generated kernels with init_check, after putting the pattern of unwritten memory in some inputs."""

from collections.abc import Iterator
from random import Random

from harness import Record, Runner

from .batch import (
    MACHINE_CODE,
    Tally,
    assemble,
    check_run,
    findings_by_kernel,
    make_cases,
    write_launches,
    write_module,
)
from .fitting import Case
from .model import Touch, run_model

PATTERN = (0x7FF4FFB7).to_bytes(4, "little")


def spoil(case: Case) -> list[Touch]:
    """Makes the end of one input look unwritten, and returns the reads of that part. All go into a stored checksum."""
    kernel, random = case.kernel, Random(case.kernel.name)
    inputs = [array for array in kernel.buffers if array.role == "input" and array.width >= 4 and array.size >= 8]
    if not inputs:
        return []
    array = random.choice(inputs)
    written = random.randrange(0, array.size - 4, array.width)
    array.contents = array.contents[:written] + PATTERN * ((array.size - written) // 4)
    outcome = run_model(kernel)
    case.results = [bytes(outcome.memory[buffer]) for buffer in kernel.buffers]
    return [touch for touch in outcome.touches if touch.array is array and touch.offset >= written]


def against_model(reads: list[Touch], findings: list[Record], form: str) -> Iterator[str]:
    """A value may be missed, but each finding must be of a read that the model saw."""
    for finding in findings:
        # Under -G a vector is copied to the stack, and its lanes are loaded from there.
        if form == "debug" and finding["space"] == "local" and any(read.array.width > 4 for read in reads):
            continue
        if not any(
            (finding["kind"], finding["space"], finding["allocation"]["size"])
            == ("uninitialized", "global", read.array.size)
            and 0 <= finding["offset"] - read.offset < read.array.width
            and (form != "ptx" or "pc" in finding or finding["line"] == read.line)
            for read in reads
        ):
            yield f"reported {[finding.get(key) for key in ('kind', 'space', 'line', 'offset', 'size')]}"


def run_unwritten(runner: Runner, seeds: range, form: str, arch: int, *, machine_code: bool = False) -> Tally:
    cases = [case for case in make_cases(seeds, form) if not case.bad_touches]
    reads = {case.kernel.name: spoil(case) for case in cases}
    module, launches = write_module(cases, form, runner.folder, arch), write_launches(cases, runner.folder / "all.txt")
    options = f"print_limit=1:init_check=1:machine_code={'force' if machine_code else 'off'}"
    image = assemble(module, form, arch) if machine_code else module
    run = runner.guarded("run_launches", image, launches, options=options, env=MACHINE_CODE if machine_code else None)
    found = findings_by_kernel(run)
    problems = list(check_run(run, cases))
    for name, findings in found.items():
        problems += [f"{name}: {problem}" for problem in against_model(reads.get(name, []), findings, form)]
    missed = [name for name in reads if reads[name] and name not in found]
    return Tally(sum(map(bool, reads.values())), [f"{form}: {problem}" for problem in problems], len(missed))
