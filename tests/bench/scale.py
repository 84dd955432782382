#!/usr/bin/env python3
"""Shows how the library's time and host memory grow with the number of buffers, calls and bytes of PTX.

It runs on the stand-in driver, bare and guarded, so the figures are host costs and include the stand-in's own.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import harness
from generator.fitting import make_case
from generator.write_ptx import HEADER, write_ptx

WORKLOADS = {"live_buffers": 1_000_000, "pairs": 10_000_000, "launches": 100_000, "module": 100_000_000}
DISTINCT_KERNELS = 200


def write_module(size: int, path: Path) -> Path:
    """Copies of generated kernels, whose names all start with k and a number."""
    made = [make_case(seed).kernel for seed in range(DISTINCT_KERNELS)]
    # Copies of constant arrays would soon fill the bank.
    usable = [kernel for kernel in made if all(array.space != "constant" for array in kernel.arrays)]
    kernels = write_ptx(usable).removeprefix(HEADER)
    path.write_text(
        HEADER + "".join(kernels.replace(" k", f" c{copy}k") for copy in range(max(size // len(kernels), 1)))
    )
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)}; all if none")
    parser.add_argument("--shrink", type=int, default=1, help="divides every count")
    parser.add_argument("--options", default="", help="as in CUDAGUARD_OPTIONS")
    args = parser.parse_args()
    print(f"{'workload':14}{'count':>12}{'bare s':>10}{'guarded s':>11}{'bare MB':>10}{'guarded MB':>12}")
    with tempfile.TemporaryDirectory() as folder:
        runner = harness.standin_runner(harness.build_folder(), Path(folder))
        runner.time_limit_s = None
        for name in args.workloads or WORKLOADS:
            for count in (WORKLOADS[name] // args.shrink // 10, WORKLOADS[name] // args.shrink):
                argument = write_module(count, Path(folder) / "large.ptx") if name == "module" else count
                runs = (
                    runner.bare("scale", name, argument),
                    runner.guarded("scale", name, argument, options=args.options),
                )
                for run in runs:
                    run.assert_clean()
                (bare_s, bare_bytes), (guarded_s, guarded_bytes) = (map(float, run.stdout.split()) for run in runs)
                times = f"{bare_s:10.2f}{guarded_s:11.2f}"
                print(f"{name:14}{count:12}{times}{bare_bytes / 1e6:10.1f}{guarded_bytes / 1e6:12.1f}", flush=True)


if __name__ == "__main__":
    main()
