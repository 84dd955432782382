"""Tells the library which bytes of its storage each array among a launch's arguments covers."""

import ctypes
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from _cudaguard.library import Library

Span = tuple[int, int, int]  # the array's pointer, its first byte, and the end of its last


def span_of(pointer: int, shape: Sequence[int], strides: Iterable[int], item_size: int) -> Span:
    """The strides are in bytes. An empty array has no bounds to go by, so its span is all of memory."""
    if 0 in shape:
        return pointer, 0, 2**64 - 1
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides)]  # noqa: B905 (Python 3.8)
    first = pointer + sum(reach for reach in reaches if reach < 0)
    return pointer, first, first + sum(map(abs, reaches)) + item_size


def flattened(arguments: Iterable[Any]) -> Iterator[Any]:
    for argument in arguments:
        if isinstance(argument, (tuple, list)):
            yield from flattened(argument)
        else:
            yield argument


def tensor_spans(arguments: Iterable[Any]) -> list[Span]:
    """For PyTorch's tensors. Most launches have no view, and must not pay for more than finding that out."""
    tensors = [argument for argument in flattened(arguments) if hasattr(argument, "untyped_storage")]
    if all(tensor.nbytes == tensor.untyped_storage().nbytes() for tensor in tensors):
        return []
    spans = []
    for tensor in tensors:
        size = tensor.element_size()
        spans.append(span_of(tensor.data_ptr(), tensor.shape, (step * size for step in tensor.stride()), size))
    return spans


def array_spans(arguments: Iterable[Any]) -> list[Span]:
    """For CuPy's and Numba's arrays. Reading __cuda_array_interface__ instead could make them synchronise."""
    spans = []
    for array in flattened(arguments):
        memory = getattr(array, "data", None)
        pointer = getattr(memory, "ptr", None)
        if pointer is None and hasattr(array, "device_ctypes_pointer"):
            pointer = array.device_ctypes_pointer.value
        if pointer:
            spans.append(span_of(pointer, array.shape, array.strides, array.dtype.itemsize))
    return spans


def with_views(
    launch: Callable[..., Any], library: Library, find_spans: Callable[[Iterable[Any]], list[Span]]
) -> Callable[..., Any]:
    """Wraps a function that launches a kernel, and that has the kernel's arguments among its own or in a tuple."""

    @functools.wraps(launch)
    def launch_with_views(*arguments: Any, **named: Any) -> Any:
        try:
            spans = find_spans((*arguments, *named.values()))
        except Exception:  # an argument that we don't understand is for the framework to judge
            spans = []
        if not spans:
            return launch(*arguments, **named)
        words = (ctypes.c_uint64 * (3 * len(spans)))(*(word for span in spans for word in span))
        library.set_views(words, len(spans))
        try:
            return launch(*arguments, **named)
        finally:
            library.set_views(None, 0)

    return launch_with_views
