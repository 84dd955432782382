#!/usr/bin/env python3
"""Runs one kernel of a .cu, .ptx or .cubin file under the library, on the stand-in driver, and shows the report.

    tests/run_kernel.py --options plain_checks=1 --dump /tmp/loaded add.cu add 2,64 print:512 buffer:508 128

Run build/tests/programs/run_kernel alone for the forms that an argument can take.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from harness import STANDIN_ARCH, Nvcc, build_folder, standin_runner


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--options", default="", help="as in CUDAGUARD_OPTIONS")
    parser.add_argument("--nvcc", default="-lineinfo", help="flags for a .cu file, as in --nvcc=-G")
    parser.add_argument("--bare", action="store_true", help="without the library")
    parser.add_argument("--machine-code", action="store_true", help="compile to a cubin, and run its machine code")
    parser.add_argument("--json", action="store_true", help="also print the JSON records")
    parser.add_argument("--dump", type=Path, help="write each unit that the driver is given to DUMP<number>.ptx")
    parser.add_argument("file", type=Path)
    parser.add_argument("launch", nargs=argparse.REMAINDER, help="KERNEL BLOCKS,THREADS[,SHARED_BYTES] ARGUMENT...")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        image = args.file.resolve()
        nvcc = Nvcc(Path(folder), STANDIN_ARCH)
        if image.suffix == ".cu":
            image = nvcc.ptx(image, *args.nvcc.split())
        if image.suffix == ".ptx" and args.machine_code:
            image = nvcc(image, "-cubin", *(["-G"] if "-G" in args.nvcc.split() else []), suffix=".cubin")
        runner = standin_runner(build_folder(), Path(folder))
        runner.env["STANDIN_MACHINE_CODE"] = str(int(args.machine_code))
        if args.dump:
            runner.env["STANDIN_DUMP"] = str(args.dump.resolve())
        command = ["run_kernel", image, *args.launch]
        run = runner.bare(*command) if args.bare else runner.guarded(*command, options=args.options)
    print(run.stdout, end="")
    print(run.stderr, end="", file=sys.stderr)
    if args.json:
        print("\n".join(map(json.dumps, run.records)))
    return run.status


if __name__ == "__main__":
    sys.exit(main())
