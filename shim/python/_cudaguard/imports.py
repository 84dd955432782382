"""Runs an adapter straight after its framework's module. Every Python process loads this, so it imports little."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# A framework's module, and the function in adapters.py that is given it.
ADAPTERS = {
    "cupy": "adapt_cupy_kernels",
    "cupy.cuda": "adapt_cupy",
    "cupyx.jit._interface": "adapt_cupy_jit",
    "triton.backends.nvidia.driver": "adapt_triton",
    "numba.cuda.dispatcher": "adapt_numba",
    "jaxlib.version": "adapt_xla",
    "torch._dynamo.trace_rules": "adapt_dynamo",
    "torch.autograd.function": "adapt_autograd_functions",
    "torch.autograd.graph": "adapt_autograd_graphs",
    "torch.utils.cpp_extension": "adapt_torch_extensions",
    "_pytest.config": "adapt_pytest",
}
# The packages beside this one that a program may import, whether or not pip has installed them.
PACKAGES = ("cudaguard", "pytest_cudaguard")


def adapt(module: ModuleType) -> None:
    try:
        from _cudaguard import adapters

        adapters.run(ADAPTERS[module.__name__], module)
    except Exception as error:  # a version that we don't know must still run
        print(f"cudaguard: can't adapt {module.__name__}, so it runs as it is: {error!r}", file=sys.stderr)


class AdaptingLoader:
    """Stands in for a module's own loader until the module runs."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self.loader
        if module.__spec__:
            module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        adapt(module)


class Finder:
    def __init__(self) -> None:
        self.asking: set[str] = set()  # numba-cuda's finder asks all the others in turn, this one too

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in ADAPTERS or name in self.asking:
            return None
        self.asking.add(name)
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            self.asking.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = AdaptingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class OurPackages:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in PACKAGES:
            return None
        from importlib.machinery import PathFinder

        # A spec with no loader is only a folder of that name, such as a clone of our sources.
        installed = PathFinder.find_spec(name)
        return installed if installed and installed.loader else PathFinder.find_spec(name, [self.folder])


def watch(folder: str) -> None:
    sys.meta_path[:0] = [Finder(), OurPackages(folder)]
