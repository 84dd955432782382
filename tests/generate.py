#!/usr/bin/env python3
"""Generates kernels, and checks that the tuned checks, the plain ones and a model agree on each.

generate.py --count 2000 --gpu                            half written as PTX, half compiled by nvcc
generate.py --seed 17 --count 1 --form cuda --keep DIR    kernel k17 alone, on the stand-in driver
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path

from generator.batch import FORMS, run_batch, run_machine_code
from generator.unwritten import run_unwritten
from harness import STANDIN_ARCH, Runner, build_folder, gpu_arch, standin_runner


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="of the first kernel; each has its own")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--per-module", type=int, default=100)
    parser.add_argument(
        "--form", action="append", choices=FORMS, help="modules take these in turn; ptx and cuda if none"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--gpu", action="store_true", help="use the real driver")
    parser.add_argument("--machine-code", action="store_true", help="assemble each module, and patch its cubin")
    parser.add_argument("--init-check", action="store_true", help="run the correct ones on inputs with unwritten parts")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the sources and logs")
    args = parser.parse_args()
    arch = gpu_arch() if args.gpu else STANDIN_ARCH
    if arch is None:
        parser.error("--gpu: nvidia-smi shows no GPU")

    bounds = run_machine_code if args.machine_code else run_batch
    run = partial(run_unwritten, machine_code=args.machine_code) if args.init_check else bounds
    seeds = range(args.seed, args.seed + args.count)
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(args.jobs) as pool:
        batches = []
        for first, form in zip(range(0, args.count, args.per_module), cycle(args.form or ["ptx", "cuda"])):
            folder = (args.keep or Path(scratch)).resolve() / f"{form}{seeds[first]}"
            folder.mkdir(parents=True)
            runner = Runner(build_folder(), folder) if args.gpu else standin_runner(build_folder(), folder)
            batches.append(pool.submit(run, runner, seeds[first : first + args.per_module], form, arch))
        for batch in batches:
            for problem in batch.result().problems:
                print(problem, flush=True)
    faulty = sum(batch.result().faulty for batch in batches)
    problems = sum(len(batch.result().problems) for batch in batches)
    missed = sum(batch.result().missed for batch in batches)
    fault = f"read unwritten memory, of which {missed} were missed" if args.init_check else "of them out of bounds"
    print(f"{args.count} kernels, {faulty} {fault}: {problems} disagreements")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
