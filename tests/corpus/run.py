#!/usr/bin/env python3
"""Rewrites PTX that we didn't write, and has ptxas assemble the result. Needs no GPU.

The PTX is every entry of a build of algorithms.cu, and a seeded sample of the entries in the toolkit's libraries.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARIES = ["cublas*", "cudnn*", "cufft", "curand", "cusolver*", "cusparse", "nccl", "npp*"]
NO_LIMIT = 1 << 30


@dataclass
class Outcome:
    entry: Path
    failure: str = ""
    kernels: int = 0
    accesses: int = 0
    unchecked_accesses: int = 0


def run(*command: str | Path | int) -> subprocess.CompletedProcess[str]:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


@cache
def ptxas_takes(version: str) -> bool:
    return run("ptxas", "-ias", f".version {version} .target sm_75", "-arch=sm_75", "-o", os.devnull).returncode == 0


def is_usable(ptx: str) -> bool:
    """It holds a kernel, and isn't from a newer toolkit than ptxas is."""
    return ".entry" in ptx and ptxas_takes(re.findall(r"\.version\s+(\S+)", ptx)[0])


def extract(build: Path, file: Path, work: Path, limit: int) -> list[Path]:
    folder = work / f"{file.name}.entries"
    folder.mkdir(exist_ok=True)
    subprocess.run([build / "tests/corpus/extract_ptx", file, folder, str(limit)], check=True)
    return [entry for entry in sorted(folder.glob("?????.ptx")) if is_usable(entry.read_text())]


def own_entries(build: Path, work: Path, archs: list[int]) -> list[Path]:
    if not archs:
        return []
    targets = [f"-gencode=arch=compute_{arch},code=compute_{arch}" for arch in archs]
    output = work / "algorithms.o"
    subprocess.run(
        ["nvcc", "-std=c++17", "-lineinfo", *targets, "-c", HERE / "algorithms.cu", "-o", output], check=True
    )
    return extract(build, output, work, NO_LIMIT)


def library_entries(build: Path, work: Path, limit: int) -> list[Path]:
    toolkit = Path(shutil.which("nvcc") or "nvcc").resolve().parent.parent
    files = {file.resolve() for name in LIBRARIES for file in toolkit.glob(f"lib*/lib{name}.so*")}
    return [entry for file in sorted(files) for entry in extract(build, file, work, limit)]


def try_entry(build: Path, entry: Path) -> Outcome:
    listing = run(build / "cudaguard", "inspect", "--json", "--require=access", entry)
    if listing.returncode != 0:
        return Outcome(entry, f"inspect exited with {listing.returncode}: {listing.stderr}{listing.stdout[:400]}")
    rewritten = entry.with_suffix(".checked.ptx")
    rewritten.write_text(run(build / "cudaguard", "inspect", "--ptx", entry).stdout)
    target = re.findall(r"^\s*\.target\s+(\w+)", entry.read_text(), re.MULTILINE)[0]
    assembled = run("ptxas", f"-arch={target}", rewritten, "-o", os.devnull)
    if "Unresolved extern" in assembled.stderr:  # a library links this one at run time
        assembled = run("ptxas", f"-arch={target}", "--compile-only", rewritten, "-o", os.devnull)
    if assembled.returncode != 0:
        return Outcome(entry, assembled.stderr[:400])
    rows = [json.loads(line) for line in listing.stdout.splitlines()]
    return Outcome(
        entry,
        kernels=sum(row["type"] == "kernel" for row in rows),
        accesses=sum(row["accesses"] for row in rows),
        unchecked_accesses=sum(row["unchecked_accesses"] for row in rows),
    )


def try_entries(title: str, build: Path, entries: list[Path], jobs: int) -> bool:
    outcomes = []
    with ThreadPoolExecutor(jobs) as pool:
        for outcome in pool.map(lambda entry: try_entry(build, entry), entries):
            outcomes.append(outcome)
            if outcome.failure:
                print(f"FAILED {outcome.entry}: {outcome.failure}", flush=True)
    passed = [outcome for outcome in outcomes if not outcome.failure]
    print(
        f"{title}: {len(passed)} of {len(outcomes)} entries rewritten and assembled, with "
        f"{sum(outcome.kernels for outcome in passed)} kernels; {sum(outcome.accesses for outcome in passed)} "
        f"accesses checked, {sum(outcome.unchecked_accesses for outcome in passed)} not",
        flush=True,
    )
    return len(passed) == len(outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent.parent / "build")
    parser.add_argument("--archs", type=int, nargs="*", default=[75, 90, 120], help="to build algorithms.cu for")
    parser.add_argument("--sample", type=int, default=500, help="how many library entries to try")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--largest", type=int, default=500_000, help="bytes in the largest library entry to try")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, help="a folder to leave the PTX in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = arguments.keep or Path(temporary)
        work.mkdir(parents=True, exist_ok=True)
        own = own_entries(arguments.build, work, arguments.archs)
        passed = try_entries("Thrust, CUB and cooperative groups", arguments.build, own, arguments.jobs)
        entries = library_entries(arguments.build, work, arguments.largest) if arguments.sample else []
        if len(entries) < arguments.sample:
            sys.exit(
                f"the toolkit's libraries have only {len(entries)} such entries: raise --largest or lower --sample"
            )
        sample = random.Random(arguments.seed).sample(entries, arguments.sample)
        passed &= try_entries(f"Libraries (a sample of {len(entries)})", arguments.build, sample, arguments.jobs)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
