#!/usr/bin/env python3
"""Prints the time that cudaguard adds to a call into one of NVIDIA's libraries. It needs the libraries, but no GPU.

The calls themselves go to a mock that does nothing, on the stand-in driver. The descriptors and their getters are the
real libraries'.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from harness import Run, build_folder, preloading, standin_runner
from library_calls import GETTERS, ROOT, TOOLKIT, build_mock, functions, output_of


def times(run: Run) -> dict[str, int]:
    run.assert_clean()
    return {name: int(time) for name, time in map(str.split, run.stdout.splitlines())}


def main(folder: Path) -> None:
    runner = standin_runner(build_folder(), folder)
    runner.env["LD_LIBRARY_PATH"] += f":{TOOLKIT}/lib64"
    libraries = ["-Wl,--no-as-needed", f"-L{TOOLKIT}/lib64", "-lcublas", "-lcublasLt", "-lcudnn", "-lcufft"]
    names = [*(function.symbol for function in functions()), *GETTERS, "cublasCreate_v2"]
    mock = build_mock(folder / "libtool.so", runner.build, names, flags=libraries)
    source, program = ROOT / "tests/bench/library_calls.cpp", folder / "calls"
    output_of(
        "c++",
        "-O2",
        "-w",
        f"-I{ROOT}",
        f"-I{TOOLKIT}/include",
        source,
        *libraries,
        runner.build / "standin/libcuda.so.1",
        "-ldl",
        "-o",
        program,
    )
    bare = times(runner.bare(program, env={"LD_PRELOAD": str(mock)}))
    guarded = times(runner.guarded(program, env=preloading(runner.library, mock)))
    for name, time in guarded.items():
        print(f"{name:40} {time - bare[name]:5} ns added")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
