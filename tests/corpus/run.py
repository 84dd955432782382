#!/usr/bin/env python3
"""Rewrites PTX that we didn't write, and has ptxas assemble the result. Needs no GPU.

The PTX is every entry of a build of algorithms.cu, which uses Thrust, CUB and cooperative groups.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass
class Outcome:
    entry: Path
    failure: str = ""
    kernels: int = 0
    accesses: int = 0
    unchecked_accesses: int = 0


def run(*command: str | Path | int) -> subprocess.CompletedProcess[str]:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def ptx_entries(build: Path, work: Path, archs: list[int]) -> list[Path]:
    targets = [f"-gencode=arch=compute_{arch},code=compute_{arch}" for arch in archs]
    output = work / "algorithms.o"
    subprocess.run(
        ["nvcc", "-std=c++17", "-lineinfo", *targets, "-c", HERE / "algorithms.cu", "-o", output], check=True
    )
    subprocess.run([build / "tests/corpus/extract_ptx", output, work], check=True)
    return sorted(work.glob("?????.ptx"))


def try_entry(build: Path, entry: Path) -> Outcome:
    listing = run(build / "cudaguard", "inspect", "--json", "--require=access", entry)
    if listing.returncode != 0:
        return Outcome(entry, f"inspect exited with {listing.returncode}: {listing.stderr}{listing.stdout[:400]}")
    rewritten = entry.with_suffix(".checked.ptx")
    rewritten.write_text(run(build / "cudaguard", "inspect", "--ptx", entry).stdout)
    target = re.findall(r"^\s*\.target\s+(\w+)", entry.read_text(), re.MULTILINE)[0]
    assembled = run("ptxas", f"-arch={target}", rewritten, "-o", os.devnull)
    if assembled.returncode != 0:
        return Outcome(entry, assembled.stderr[:400])
    rows = [json.loads(line) for line in listing.stdout.splitlines()]
    return Outcome(
        entry,
        kernels=sum(row["type"] == "kernel" for row in rows),
        accesses=sum(row["accesses"] for row in rows),
        unchecked_accesses=sum(row["unchecked_accesses"] for row in rows),
    )


def try_entries(build: Path, entries: list[Path], jobs: int) -> bool:
    outcomes = []
    with ThreadPoolExecutor(jobs) as pool:
        for outcome in pool.map(lambda entry: try_entry(build, entry), entries):
            outcomes.append(outcome)
            if outcome.failure:
                print(f"FAILED {outcome.entry}: {outcome.failure}", flush=True)
    passed = [outcome for outcome in outcomes if not outcome.failure]
    print(
        f"{len(passed)} of {len(outcomes)} entries rewritten and assembled, with "
        f"{sum(outcome.kernels for outcome in passed)} kernels; {sum(outcome.accesses for outcome in passed)} "
        f"accesses checked, {sum(outcome.unchecked_accesses for outcome in passed)} not",
        flush=True,
    )
    return len(passed) == len(outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent.parent / "build")
    parser.add_argument("--archs", type=int, nargs="+", default=[75, 90, 120], help="to build algorithms.cu for")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, help="a folder to leave the PTX in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = arguments.keep or Path(temporary)
        work.mkdir(parents=True, exist_ok=True)
        entries = ptx_entries(arguments.build, work, arguments.archs)
        passed = try_entries(arguments.build, entries, arguments.jobs)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
