"""Runs one module of generated kernels bare, with the tuned checks and with the plain ones, and lists what differs."""

import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import ERROR_STATUS, Nvcc, Record, Run, Runner

from .fitting import Case, make_case
from .model import Touch
from .write_cuda import write_cuda
from .write_ptx import write_ptx

# How each form of kernel gets to PTX: nvcc's flags, or None for PTX that we write.
FORMS = {"ptx": None, "cuda": ["-lineinfo"], "debug": ["-G"], "setmaxnreg": ["-lineinfo", "-arch=sm_90a"]}
CHECKS = {"tuned": "", "plain": "plain_checks=1"}
MACHINE_CODE = {"STANDIN_MACHINE_CODE": "1"}
SHOWN_OUTPUT = 600


@dataclass
class Tally:
    faulty: int
    problems: list[str]
    missed: int = 0  # faulty kernels with no finding, where that is allowed


def write_launches(cases: list[Case], path: Path) -> Path:
    """In the form that integration/programs/run_launches.c reads."""
    lines = []
    for number, case in enumerate(cases):
        kernel = case.kernel
        # A piece has no guard zone in front, so an access there may be blamed on its neighbour.
        kind = "piece" if number % 2 and all(touch.offset >= 0 for touch in case.bad_touches) else "buffer"
        count = len(kernel.buffers) + len(kernel.scalars)
        lines.append(f"{kernel.name} {kernel.blocks} {kernel.threads} {kernel.dynamic_shared_size} {count}")
        lines += [f"{kind} {array.skipped * array.width} {array.contents.hex()}" for array in kernel.buffers]
        lines += [f"number {scalar.value}" for scalar in kernel.scalars]
    path.write_text("\n".join(lines))
    return path


def write_module(cases: list[Case], form: str, folder: Path, arch: int) -> Path:
    kernels, flags = [case.kernel for case in cases], FORMS[form]
    source = folder / ("kernels.ptx" if flags is None else "kernels.cu")
    source.write_text(write_ptx(kernels) if flags is None else write_cuda(kernels))
    return source if flags is None else Nvcc(folder, arch).ptx(source, "-w", *flags)


def assemble(module: Path, form: str, arch: int) -> Path:
    """Into a cubin that holds no PTX, but for the copy that debug information has."""
    cubin = module.with_suffix(".cubin")
    flags = ["-g", "--suppress-stack-size-warning"] if form == "debug" else []
    subprocess.run(["ptxas", f"-arch=sm_{arch}", *flags, module, "-o", cubin], check=True)
    return cubin


def describes(finding: Record, touch: Touch) -> bool:
    """A compiler may have merged the access with its neighbours into a wider one."""
    seen = (finding["kind"], finding["severity"], finding.get("access"), finding.get("space"))
    return (
        seen == ("out-of-bounds", "error", touch.kind, touch.array.space)
        and finding.get("allocation", {}).get("size") == touch.array.size
        and touch.offset < finding["offset"] + finding["size"]
        and finding["offset"] < touch.offset + touch.array.width
    )


def lines_of(findings: list[Record]) -> list[int]:
    return sorted({finding.get("line", 0) for finding in findings})


def against_model(case: Case, findings: list[Record], form: str) -> Iterator[str]:
    """In our own PTX the model knows each site's line. A compiler may drop an access that repeats another."""
    exact = FORMS[form] is None
    for finding in findings:
        touches = [touch for touch in case.bad_touches if not exact or touch.line == finding.get("line")]
        if finding["detector"] != "access" or not any(describes(finding, touch) for touch in touches):
            keys = ("kind", "severity", "detector", "access", "space", "line", "offset", "size")
            yield f"reported {[finding.get(key) for key in keys]} of {finding.get('allocation', {}).get('size')} bytes"
    found = set(lines_of(findings))
    missed = {touch.line: touch for touch in case.bad_touches if (touch.line not in found if exact else not found)}
    for line, touch in sorted(missed.items()):
        array = touch.array
        yield f"missed site {line}: {touch.kind} at {touch.offset} of {array.name}, {array.size} {array.space} bytes"


def check_run(run: Run, cases: list[Case]) -> Iterator[str]:
    results = {
        name: [bytes.fromhex(one) for one in buffers] for name, *buffers in map(str.split, run.stdout.splitlines())
    }
    if run.status not in (0, ERROR_STATUS) or len(results) < len(cases):
        stopped_at = next((case.kernel.name for case in cases if case.kernel.name not in results), "the end")
        yield f"exit status {run.status} at {stopped_at}: {run.stderr[-SHOWN_OUTPUT:]}"
    for case in cases:
        if not case.bad_touches and results.get(case.kernel.name, case.results) != case.results:
            yield f"{case.kernel.name}: wrong results"
    for summary in run.of_type("summary"):
        if unchecked := summary["launches"] - summary["launches_checked"]:
            yield f"{unchecked} launches had no checks: {run.stderr[-SHOWN_OUTPUT:]}"


def findings_by_kernel(run: Run) -> dict[str, list[Record]]:
    grouped = defaultdict(list)
    for finding in run.findings:
        grouped[finding.get("mangled", "")].append(finding)
    return grouped


def make_cases(seeds: range, form: str) -> list[Case]:
    return [make_case(seed, with_setmaxnreg=form == "setmaxnreg") for seed in seeds]


def run_batch(runner: Runner, seeds: range, form: str, arch: int) -> Tally:
    cases = make_cases(seeds, form)
    correct = [case for case in cases if not case.bad_touches]
    module = write_module(cases, form, runner.folder, arch)
    bare = runner.bare("run_launches", module, write_launches(correct, runner.folder / "correct.txt"))
    problems = [f"bare: {problem}" for problem in check_run(bare, correct)]

    launches = write_launches(cases, runner.folder / "all.txt")
    findings = {}
    for checks, options in CHECKS.items():
        run = runner.guarded("run_launches", module, launches, options=f"print_limit=1:{options}")
        problems += [f"{checks}: {problem}" for problem in check_run(run, cases)]
        findings[checks] = found = findings_by_kernel(run)
        problems += [f"{checks}: a finding with no kernel: {finding}" for finding in found[""]]
        for case in cases[: len(run.stdout.splitlines()) + 1]:
            name = case.kernel.name
            problems += [f"{checks}: {name}: {problem}" for problem in against_model(case, found[name], form)]
    for case in cases:
        tuned, plain = (lines_of(findings[checks][case.kernel.name]) for checks in CHECKS)
        if tuned != plain:
            problems.append(f"{case.kernel.name}: the tuned checks report lines {tuned}, the plain ones {plain}")
    return Tally(len(cases) - len(correct), [f"{form}: {problem}" for problem in problems])


def against_model_in_machine_code(case: Case, findings: list[Record]) -> Iterator[str]:
    for finding in findings:
        if "pc" not in finding or not any(describes(finding, touch) for touch in case.bad_touches):
            yield f"reported {[finding.get(key) for key in ('kind', 'access', 'space', 'pc', 'offset', 'size')]}"
    if not findings and case.bad_touches:
        yield "missed an overrun"


def run_machine_code(runner: Runner, seeds: range, form: str, arch: int) -> Tally:
    """As run_batch, from a cubin. That has the bounds of no shared, local or constant array, so none is overrun."""
    cases = [case for case in make_cases(seeds, form) if all(t.array.space == "global" for t in case.bad_touches)]
    correct = [case for case in cases if not case.bad_touches]
    cubin = assemble(write_module(cases, form, runner.folder, arch), form, arch)
    bare = runner.bare("run_launches", cubin, write_launches(correct, runner.folder / "correct.txt"), env=MACHINE_CODE)
    problems = [f"bare: {problem}" for problem in check_run(bare, correct)]

    launches = write_launches(cases, runner.folder / "all.txt")
    places = {}
    for checks, options in {**CHECKS, "table": "launch_bounds=0"}.items():
        settings = f"print_limit=1:machine_code=force:{options}"
        run = runner.guarded("run_launches", cubin, launches, options=settings, env=MACHINE_CODE)
        problems += [f"{checks}: {problem}" for problem in check_run(run, cases)]
        found = findings_by_kernel(run)
        places[checks] = {
            (name, one.get("line"), one.get("site")) for name, all_its in found.items() for one in all_its
        }
        for case in cases[: len(run.stdout.splitlines()) + 1]:
            name = case.kernel.name
            problems += [f"{checks}: {name}: {problem}" for problem in against_model_in_machine_code(case, found[name])]
    problems += [
        f"{one}: differs from plain in {places[one] ^ places['plain']}"
        for one in places
        if places[one] != places["plain"]
    ]
    return Tally(len(cases) - len(correct), [f"{form}: {problem}" for problem in problems])
