#!/usr/bin/env python3
"""Shows what it costs the host to keep tensors' shapes and Triton's launches for reports. It needs no GPU.

Tensors come from the mock of PyTorch's allocator, on the stand-in driver. The Triton row needs PyTorch.
"""

import ctypes
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import harness

ROUNDS, CALLS = 200, 2000


def compare(title: str, without: Callable[[], object], with_it: Callable[[], object]) -> None:
    """The two take turns, and each is given its best round, so a busy machine harms neither."""
    best = [float("inf")] * 2
    for _ in range(ROUNDS):
        for index, work in enumerate((without, with_it)):
            start = time.perf_counter_ns()
            work()
            best[index] = min(best[index], (time.perf_counter_ns() - start) / CALLS)
    print(f"{title}: {best[0]:.0f} ns without, {best[1]:.0f} ns with, {best[1] - best[0]:.0f} ns added")


def time_tensors() -> None:
    import tensors

    def churn(shapes: int, has_shape: bool) -> Callable[[], object]:
        return lambda: tensors.library.mock_churn(tensors.calls, ctypes.c_long(CALLS), shapes, has_shape)

    for shapes in (1, 1000):
        compare(f"a tensor's allocation and free, {shapes} shapes", churn(shapes, False), churn(shapes, True))


def time_triton() -> None:
    import torch
    from _cudaguard import adapters, library, views

    def launcher_class() -> type:
        return type("CudaLauncher", (), {"__init__": lambda *_: None, "__call__": lambda *_: None})

    calls = library.find()
    assert calls
    plain, annotated = launcher_class(), launcher_class()
    plain.__call__ = views.with_views(plain.__call__, calls, views.tensor_spans)  # type: ignore[method-assign]
    adapters.adapt_triton(SimpleNamespace(CudaLauncher=annotated), calls)
    kinds = {"x": "*fp32", "y": "*fp32", "out": "*fp32", "count": "i32", "BLOCK": "constexpr"}
    source = SimpleNamespace(fn=SimpleNamespace(arg_names=list(kinds)), signature=kinds, constants={(4,): 256})
    arguments = (1, 1, 1, 0, 0, None, None, None, None, *(torch.empty(8, 128) for _ in range(3)), 1024, 256)

    def launches(launcher: Callable[..., None]) -> Callable[[], object]:
        return lambda: [launcher(*arguments) for _ in range(CALLS)]

    made = (launches(each(source, SimpleNamespace(name="add"))) for each in (plain, annotated))
    compare("our wrapper of a Triton launch with three tensors, against one for views alone", *made)


def main() -> None:
    if sys.argv[1:]:
        {"tensors": time_tensors, "triton": time_triton}[sys.argv[1]]()
        return
    build = harness.build_folder()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(build / "tests/mocks", Path(folder, "lib"), ignore=shutil.ignore_patterns("CMakeFiles"))
        env = {"PYTHONPATH": os.fspath(harness.TESTS / "mocks/python")}
        runner = harness.standin_runner(build, Path(folder))
        for part in ["tensors", "triton"] if find_spec("torch") else ["tensors"]:
            run = runner.launched(sys.executable, Path(__file__).resolve(), part, env=env)
            print(run.stdout, end="")
            if run.status:
                sys.exit(run.stderr)


if __name__ == "__main__":
    main()
