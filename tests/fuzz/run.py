#!/usr/bin/env python3
"""Run the fuzzers that `make fuzz` built. Each keeps its corpus, log and crashes in the build folder.

To make a crash a test, copy its file to tests/fuzz/seeds/<fuzzer>/: every run starts with those.
Name it *.ptx only if it is valid PTX, since the tests also assemble those.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
CASES = HERE.parent / "cases"
HANG_S = 25
LONGEST_INPUT = 1 << 17

SMALL = ["printed_read_of_five_elements"]
VARIED = [*SMALL, "clean_what_the_compiler_does", "dynamic_shared_sized_for_half", "traversal_stack_too_shallow"]
# The seeds that nvcc makes: their kind, the cases, and the flags.
BUILDS = [
    ("ptx", VARIED, "-ptx -lineinfo"),
    ("ptx", SMALL, "-ptx -G"),
    ("elf", VARIED[:2], "-cubin -lineinfo"),
    ("elf", VARIED, "-cubin"),
    ("elf", SMALL, "-cubin -G"),
    ("elf", SMALL, "-cubin -rdc=true -lineinfo"),
    ("fatbin", SMALL, "-fatbin -lineinfo"),
    ("fatbin", SMALL, "-fatbin --no-compress"),
    ("fatbin", SMALL, "-fatbin -Xfatbin=-compress-all"),
    ("fatbin", SMALL, "-fatbin --compress-mode=speed"),
]
# A fuzzer gets the kinds of seed that a word of its name asks for.
KINDS_BY_WORD = {"ptx": ["ptx"], "elf": ["elf"], "cubin": ["elf"], "lines": ["elf"], "fatbin": ["fatbin", "elf"]}


def compile_seeds(seeds: Path, kind: str) -> Path:
    folder = seeds / kind
    if not folder.exists():
        folder.mkdir(parents=True)
        knows_modes = "--compress-mode" in subprocess.check_output(["nvcc", "--help"], text=True)
        for number, (its_kind, cases, flags) in enumerate(BUILDS):
            for case in cases if its_kind == kind and (knows_modes or "--compress-mode" not in flags) else []:
                files = [str(CASES / f"{case}.cu"), "-o", str(folder / f"{case}.{number}")]
                subprocess.run(["nvcc", "-w", "-arch=sm_90", *flags.split(), *files], check=True)
    return folder


def seed_folders(name: str, work: Path) -> list[Path]:
    kinds = [kind for word in name.split("_") for kind in KINDS_BY_WORD.get(word, [])]
    kept = HERE / "seeds" / name
    return [compile_seeds(work / "seeds", kind) for kind in kinds] + ([kept] if kept.is_dir() else [])


def fuzz(work: Path, seconds: int, name: str, seeds: list[Path]) -> bool:
    corpus, log = work / "corpus" / name, work / f"{name}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    limits = [f"-max_total_time={seconds}", f"-timeout={HANG_S}", f"-max_len={LONGEST_INPUT}", "-seed=1"]
    command = [str(work / f"fuzz_{name}"), *limits, f"-artifact_prefix={work / name}-", *map(str, [corpus, *seeds])]
    with log.open("w") as output:
        status = subprocess.run(command, cwd=work, stdout=subprocess.DEVNULL, stderr=output, check=False).returncode
    text = log.read_text(errors="replace")
    done = re.search(r"^Done \d+ runs.*", text, re.MULTILINE)
    passed = status == 0 and done is not None
    print(f"{name}: {done[0]}" if done and passed else f"{name} failed; from {log}:\n{text[-6000:]}", flush=True)
    return passed


def main() -> int:
    known = sorted(source.stem.removeprefix("fuzz_") for source in HERE.glob("fuzz_*.c"))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"from {', '.join(known)}; by default, all")
    parser.add_argument("--build", type=Path, required=True, help="a build folder with CUDAGUARD_FUZZ on")
    parser.add_argument("--seconds", type=int, default=5, help="for each fuzzer")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="fuzzers at once")
    args = parser.parse_args()
    if unknown := set(args.names) - set(known):
        parser.error(f"no fuzzer {', '.join(sorted(unknown))}; there are {', '.join(known)}")
    if args.seconds < 1:
        parser.error("--seconds must be at least 1")

    names, work = args.names or known, args.build.resolve() / "tests/fuzz"
    seeds = [seed_folders(name, work) for name in names]
    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(partial(fuzz, work, args.seconds), names, seeds))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
