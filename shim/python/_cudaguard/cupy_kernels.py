"""The adapter for CuPy's raw kernels. Their classes are compiled and can't be changed, so we stand in for them."""

from typing import Any

from _cudaguard.library import Library
from _cudaguard.views import array_spans, with_views


def adapt_raw_kernels(cupy: Any, library: Library) -> None:
    stock_kernel, stock_module = cupy.RawKernel, cupy.RawModule
    launch = with_views(stock_kernel.__call__, library, array_spans)

    class LikeStock(type):
        def __instancecheck__(cls, value: object) -> bool:
            return super().__instancecheck__(value) or (cls is RawKernel and isinstance(value, stock_kernel))

    class RawKernel(stock_kernel, metaclass=LikeStock):  # type: ignore[misc, valid-type]
        __call__ = launch

    class KernelOfModule:
        """A module makes its kernels in compiled code, as the stock class."""

        def __init__(self, kernel: Any) -> None:
            vars(self)["_kernel"] = kernel

        @property  # type: ignore[misc]
        def __class__(self) -> type:
            return RawKernel

        def __call__(self, *arguments: Any, **named: Any) -> Any:
            return launch(self._kernel, *arguments, **named)

        def __getattr__(self, name: str) -> Any:
            return getattr(self._kernel, name)

        def __setattr__(self, name: str, value: Any) -> None:
            setattr(self._kernel, name, value)

        def __reduce_ex__(self, protocol: Any) -> Any:
            return self._kernel.__reduce_ex__(protocol)

    class RawModule(stock_module):  # type: ignore[misc, valid-type]
        def get_function(self, name: str) -> Any:
            return KernelOfModule(super().get_function(name))

    # Pickle finds a class by these names.
    for ours, stock in ((RawKernel, stock_kernel), (RawModule, stock_module)):
        ours.__module__, ours.__qualname__, ours.__doc__ = cupy.__name__, stock.__name__, stock.__doc__
        setattr(cupy, stock.__name__, ours)
