#!/usr/bin/env python3
"""Run programs that we didn't write bare and under cudaguard, and compare their results and their kernels' time.

    outside.py LIST --lib build/libcudaguard.so [--rounds 3] [--jobs 12] [--save results.json]

Each line of LIST is a name and a command, and # starts a comment. The command runs without a shell, in the folder of
that name beside LIST, or in LIST's own folder if there is none. CUDAGUARD_OPTIONS is passed on to the guarded runs.

A program that fails bare is left out. The exit status is 1 if another has a finding or behaves differently when
guarded, or if the deadline cut the comparison short.
"""

import argparse
import contextlib
import ctypes
import json
import math
import os
import re
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

ERROR_STATUS = 86
SAVED_CHARACTERS = 20_000
NUMBER = re.compile(r"[-+]?(0x[0-9a-f]+|\d+\.?\d*(e[-+]?\d+)?|\b(inf|nan)\b)", re.IGNORECASE)
TIMING = re.compile(
    r"time|timing|elapsed|took|duration|second|latency|throughput|bandwidth|speed|perf|flop|cycles|clocks"
    r"|/s(ec)?\b|(\b|\d)([mun]?s|[mun]?secs?)\b",
    re.IGNORECASE,
)

Record = dict[str, Any]


class OutOfTime(Exception):
    pass


@dataclass
class Run:
    status: int | str  # negative for a signal; text for a run that couldn't start or timed out
    output: str = ""
    wall_s: float = 0
    records: list[Record] = field(default_factory=list)
    report: str = ""
    timer: dict[str, int] = field(default_factory=dict)

    def of_type(self, wanted: str) -> list[Record]:
        return [record for record in self.records if record["type"] == wanted]

    def total(self, key: str) -> int:
        return sum(summary.get(key, 0) for summary in self.of_type("summary"))

    @property
    def completed(self) -> bool:
        return self.status == 0 or (self.status == ERROR_STATUS and self.total("errors") > 0)


@dataclass
class Program:
    name: str
    command: list[str]
    folder: str
    outcome: str = "not run"
    completed: bool = False  # when guarded
    note: str = ""
    launches: int = 0
    launches_checked: int = 0
    unchecked: list[Record] = field(default_factory=list)
    findings: list[Record] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)
    rounds: list[dict[str, Record]] = field(default_factory=list)

    def median(self, top: str, key: str, per_bare: str = "") -> float:
        """Over the rounds. With `per_bare`, each value is first divided by that one of its round's bare run."""
        return statistics.median(r[top][key] / (r["bare"][per_bare] if per_bare else 1) for r in self.rounds)


def read_list(path: Path) -> list[Program]:
    programs = []
    for line in path.read_text().splitlines():
        if not (words := shlex.split(line, comments=True)):
            continue
        if len(words) < 2:
            sys.exit(f"{path}: {words[0]} has no command")
        folder = path.parent / words[0]
        programs.append(Program(words[0], words[1:], str(folder if folder.is_dir() else path.parent)))
    return programs


def text_of(*paths: Path) -> str:
    return "".join(path.read_text(errors="replace") for path in paths if path.exists())


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


@dataclass
class Runner:
    library: Path
    timer: Path
    timeout_s: float
    deadline: float

    def __call__(self, program: Program, guarded: bool, timed: bool = False) -> Run:
        limit_s = min(self.timeout_s, self.deadline - time.monotonic())
        if limit_s <= 0:
            raise OutOfTime
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            env = dict(os.environ)
            if guarded:
                options = [env.get("CUDAGUARD_OPTIONS"), f"json_file={name}/%p.jsonl", f"log_file={name}/report"]
                env.update(LD_PRELOAD=str(self.library), CUDAGUARD_OPTIONS=":".join(filter(None, options)))
            if timed:
                env.update(CUDA_INJECTION64_PATH=str(self.timer), KERNEL_TIMER_FILE=f"{name}/timer")
            start = time.monotonic()
            with (scratch / "out").open("w") as out, (scratch / "err").open("w") as err:
                try:
                    process = subprocess.Popen(
                        program.command,
                        cwd=program.folder,
                        env=env,
                        stdin=subprocess.DEVNULL,
                        stdout=out,
                        stderr=err,
                        start_new_session=True,
                    )
                except OSError as error:
                    return Run(f"can't start: {error.strerror}")
            # A wait with a timeout polls, which would round the wall time up by as much as 50 ms.
            alarm = threading.Timer(limit_s, kill_group, [process.pid])
            alarm.start()
            try:
                run = Run(process.wait(), wall_s=time.monotonic() - start)
            finally:
                alarm.cancel()
                kill_group(process.pid)
            if run.status == -signal.SIGKILL and run.wall_s >= limit_s:
                if limit_s < self.timeout_s:
                    raise OutOfTime
                run.status = "timed out"
            run.output, run.report = text_of(scratch / "out", scratch / "err"), text_of(scratch / "report")
            # A killed process may leave its last record unfinished.
            logs = [text_of(log).split("\n")[:-1] for log in scratch.glob("*.jsonl")]
            run.records = [json.loads(line) for log in logs for line in log]
            batches = [map(int, line.split()) for line in text_of(scratch / "timer").splitlines()]
            totals = map(sum, zip(*batches, strict=True))
            run.timer = dict(zip(["kernels", "ns", "own_kernels", "own_ns", "lost"], totals, strict=False))
            return run


def without_numbers(line: str) -> str:
    return " ".join(NUMBER.sub(" # ", line).split())


def without_timings(output: str) -> list[str]:
    """The lines. One that holds a timing keeps its words, since a verdict may be among them."""
    return [without_numbers(line) if TIMING.search(line) else line for line in output.splitlines()]


def differences(bare_outputs: list[str], guarded_output: str) -> list[str]:
    """Where the guarded output departs from what all the bare ones have in common."""
    bare, guarded = list(map(without_timings, bare_outputs)), without_timings(guarded_output)
    if len({len(lines) for lines in bare}) > 1:
        common = set(bare[0]).intersection(*bare)
        return [f"{line!r} is missing" for line in sorted(common.difference(guarded))]
    found = [] if len(guarded) == len(bare[0]) else [f"{len(bare[0])} lines became {len(guarded)}"]
    for line, *versions in zip(guarded, *bare, strict=False):
        if line in versions:
            continue
        words = set(map(without_numbers, versions))
        if len(set(versions)) == 1 or (len(words) == 1 and without_numbers(line) not in words):
            found.append(f"{versions[0]!r} became {line!r}")
    return found


def shortened(text: str, most: int = SAVED_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}\n...\n{text[-most // 2 :]}"


def compare(program: Program, run: Runner) -> None:
    # The guarded run goes between the bare ones, so a seed from the clock can't be the same in those two alone.
    bare = [run(program, guarded=False)]
    guarded = Run("not run")
    if bare[0].status == 0:
        guarded = run(program, guarded=True)
        bare.append(run(program, guarded=False))
    # Two runs of a program that isn't deterministic can match by chance, so a difference has to outlast two more.
    while (found := differences([r.output for r in bare], guarded.output)) and guarded.completed and len(bare) < 4:
        bare.append(run(program, guarded=False))
    if failure := next((r for r in bare if r.status != 0), None):
        program.outcome, program.note = "fails bare", f"status {failure.status}"
        program.outputs = {"bare": shortened(failure.output)}
        return

    program.completed = guarded.completed
    program.findings, program.differences = guarded.of_type("finding"), found[:20]
    program.launches, program.launches_checked = guarded.total("launches"), guarded.total("launches_checked")
    program.unchecked = [kernel for summary in guarded.of_type("summary") for kernel in summary.get("unchecked", [])]
    notes = [f"{f['kind']} at {f.get('file', f.get('kernel'))}:{f.get('line', '?')}" for f in program.findings[:3]]
    notes += [] if guarded.completed else [f"status {guarded.status}"]
    notes += [] if guarded.of_type("summary") else ["cudaguard logged no summary"]
    notes += found[:1]
    program.outcome = "finding" if program.findings else "differs" if notes else "agrees"
    program.note = "; ".join(notes)
    # The end of every output is kept, since it shows whether a program's own check passed.
    program.outputs = {"bare": shortened(bare[0].output, SAVED_CHARACTERS if notes else 1000)}
    if notes:
        program.outputs.update(guarded=shortened(guarded.output), report=shortened(guarded.report))


def compare_all(programs: list[Program], run: Runner, jobs: int) -> None:
    def one(program: Program) -> None:
        start = time.monotonic()
        with contextlib.suppress(OutOfTime):
            compare(program, run)
            checked = f"{program.launches_checked}/{program.launches} checked"
            say(f"{program.name}: {program.outcome}, {checked}, {time.monotonic() - start:.1f} s {program.note:.200}")

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(one, programs))


def time_round(program: Program, run: Runner, guarded_leads: bool) -> None:
    runs = {"guarded" if g else "bare": run(program, g, timed=True) for g in (guarded_leads, not guarded_leads)}
    for name, one in runs.items():
        if not one.completed or not one.timer.get("ns") or one.timer["lost"]:
            why = f"timer {one.timer or 'silent'}" if one.completed else f"status {one.status}: {one.output[-200:]!r}"
            say(f"{program.name}: round dropped, {name} run's {why}")
            return
    program.rounds.append({name: {**one.timer, "wall_s": one.wall_s} for name, one in runs.items()})
    say(f"{program.name}: {runs['guarded'].timer['ns'] / runs['bare'].timer['ns']:.2f}")


def say(line: str) -> None:
    """In one write, so that the lines of several threads don't mix."""
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def print_times(timed: list[Program]) -> None:
    say("| Program | Bare kernels, ms | Ratio | cudaguard's own kernels | Wall ratio | Launches checked |")
    say("|---|---|---|---|---|---|")
    ratios = [program.median("guarded", "ns", per_bare="ns") for program in timed]
    walls = [program.median("guarded", "wall_s", per_bare="wall_s") for program in timed]
    owns = [program.median("guarded", "own_ns", per_bare="ns") for program in timed]
    for p, ratio, own, wall in zip(timed, ratios, owns, walls, strict=True):
        cells = f"{p.median('bare', 'ns') / 1e6:.3f} | {ratio:.2f} | {own:.2f} | {wall:.2f}"
        say(f"| `{p.name}` | {cells} | {p.launches_checked} / {p.launches} |")
    mean = statistics.geometric_mean
    rest = mean(ratio - own for ratio, own in zip(ratios, owns, strict=True))
    say(f"\nKernel time over bare, {len(timed)} programs: geometric mean {mean(ratios):.2f}")
    say(f"Without cudaguard's own kernels: {rest:.2f}. Wall time: {mean(walls):.2f}")
    say(f"Worst: {max(ratios):.2f} ({timed[ratios.index(max(ratios))].name}). Over 2x: {sum(r > 2 for r in ratios)}")


def print_results(programs: list[Program]) -> None:
    say("")
    if timed := [program for program in programs if program.rounds]:
        print_times(timed)
        if untimed := [program.name for program in programs if program.completed and not program.rounds]:
            say(f"Not timed: {', '.join(untimed)}")
    checked, launches = sum(p.launches_checked for p in programs), sum(p.launches for p in programs)
    whole = sum(0 < p.launches == p.launches_checked for p in programs)
    say(f"Launches checked: {checked} of {launches} ({checked / max(launches, 1):.1%}); all, in {whole} programs")
    for reason, count in Counter(kernel["reason"] for p in programs for kernel in p.unchecked).most_common():
        say(f"Unchecked kernels: {count}, {reason}")
    say(f"agrees: {sum(program.outcome == 'agrees' for program in programs)} of {len(programs)}")
    for outcome in ("finding", "differs", "fails bare", "not run"):
        if names := [program.name for program in programs if program.outcome == outcome]:
            say(f"{outcome}: {', '.join(names)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("list", type=Path)
    parser.add_argument("--lib", type=Path, required=True, help="libcudaguard.so")
    parser.add_argument("--timer", type=Path, help="libkernel_timer.so, if it isn't in tests/bench beside --lib")
    parser.add_argument("--rounds", type=int, default=1, help="take medians over this many; 0 skips the timing")
    parser.add_argument("--jobs", type=int, default=1, help="programs to compare at once; timing is always serial")
    parser.add_argument("--only", default="", help="only the programs whose names match this regular expression")
    parser.add_argument("--timeout", type=float, default=20, help="seconds for each run")
    parser.add_argument("--deadline", type=float, default=math.inf, help="seconds after which to report what there is")
    parser.add_argument("--save", type=Path, help="write every program's results here, as JSON")
    args = parser.parse_args()
    if args.rounds < 0 or args.jobs < 1 or not 0 < args.timeout < math.inf:
        parser.error("--jobs and --timeout must be positive, and --rounds not negative")
    for path in (args.list, args.lib):
        if not path.is_file():
            parser.error(f"{path} is not a file")
    timer = (args.timer or args.lib.parent / "tests/bench/libkernel_timer.so").resolve()
    if args.rounds:
        # The driver says nothing of a library that it can't load.
        try:
            ctypes.CDLL(str(timer))
        except OSError as error:
            parser.error(f"the timer can't be loaded: {error}")

    programs = [program for program in read_list(args.list.resolve()) if re.search(args.only, program.name)]
    run = Runner(args.lib.resolve(), timer, args.timeout, time.monotonic() + args.deadline)
    try:
        compare_all(programs, run, args.jobs)
        # Each round covers every program, so the deadline costs rounds before it costs programs.
        for turn in range(args.rounds):
            for program in programs:
                if program.completed:
                    time_round(program, run, guarded_leads=turn % 2 == 1)
    except OutOfTime:
        say("The deadline cut the timing short.")
    finally:
        print_results(programs)
        if args.save:
            args.save.write_text(json.dumps({program.name: asdict(program) for program in programs}, indent=1))
    return int(any(program.outcome not in ("agrees", "fails bare") for program in programs))


if __name__ == "__main__":
    sys.exit(main())
