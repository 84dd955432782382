"""Annotates each launch of a Triton kernel with its arguments' names and tensors, its constants and its options,
and passes its views on."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from _cudaguard.annotations import keep
from _cudaguard.library import Library
from _cudaguard.views import tensor_spans, with_views

OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
REMEMBERED_FORMS = 1024
LONGEST_CONSTANT = 80


def leaves(name: str, kind: Any, path: tuple[int, ...]) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """Each member of a tuple is a parameter of its own."""
    if isinstance(kind, tuple):
        for index, member in enumerate(kind):
            yield from leaves(f"{name}[{index}]", member, (*path, index))
    else:
        yield name, kind, path


def listed(numbers: Sequence[int]) -> str:
    return "".join(f"{number}," for number in numbers)


class Kernel:
    """One compiled kernel. A launch costs a look at each tensor's form, and a text is made only for new forms."""

    def __init__(self, library: Library, source: Any, metadata: Any) -> None:
        self.library = library
        self.lines: list[tuple[object, ...]] = [("kernel", metadata.name)]
        for path, value in source.constants.items():
            name = source.fn.arg_names[path[0]] + "".join(f"[{index}]" for index in path[1:])
            self.lines.append(("constant", name, str(value)[:LONGEST_CONSTANT]))
        self.lines += [("config", name, value) for name in OPTIONS if (value := getattr(metadata, name, None))]
        # The pointers: each one's place among the parameters, its name, and the indices that lead to it.
        self.pointers: list[tuple[int, str, tuple[int, ...]]] = []
        # The kernel's arguments are the launcher's last, so they are counted from the end.
        signature = enumerate(source.signature.items(), -len(source.signature))
        every = (leaf for index, (name, kind) in signature for leaf in leaves(name, kind, (index,)))
        constant_names = {line[1] for line in self.lines if line[0] == "constant"}
        passed = (leaf for leaf in every if leaf[1] != "constexpr" and leaf[0] not in constant_names)
        self.has_other_tensors = False
        for parameter, (name, kind, path) in enumerate(passed):
            self.has_other_tensors |= len(path) > 1 or kind.startswith("tensordesc")
            if kind.startswith("tensordesc"):  # which becomes several parameters
                break
            if kind.startswith("*"):
                self.pointers.append((parameter, name, path))
        self.indices = [path[0] for _, _, path in self.pointers if len(path) == 1]
        self.known: dict[tuple[Any, ...], tuple[int, bool]] = {}
        self.without_tensors = self.describe({})

    def __deepcopy__(self, _copies: object) -> "Kernel":
        """A launcher can be copied, and the library's functions can't."""
        return self

    def describe(self, tensors: dict[int, Any]) -> int:
        lines = list(self.lines)
        for parameter, name, path in self.pointers:
            form: tuple[object, ...] = ()
            if len(path) == 1 and (tensor := tensors.get(path[0])) is not None:
                dtype = str(tensor.dtype).removeprefix("torch.")
                form = (dtype, tensor.element_size(), listed(tensor.shape), listed(tensor.stride()))
            lines.append(("argument", parameter, name, *form))
        return keep(self.library, lines)

    def examine(self, arguments: Sequence[Any]) -> tuple[int, bool]:
        """Returns the launch's annotation, and whether it may have a view."""
        try:
            tensors = [arguments[index] for index in self.indices]
            forms = tuple(
                [(each.dtype, each.shape, each.stride(), each.untyped_storage().nbytes()) for each in tensors]
            )
            if (known := self.known.get(forms)) is None:
                if len(self.known) == REMEMBERED_FORMS:
                    self.known.clear()
                annotation = self.describe({index: arguments[index] for index in self.indices})
                known = self.known[forms] = annotation, self.has_other_tensors or bool(tensor_spans(tensors))
        except Exception:  # a pointer may be given as anything that has a data_ptr(), or as a number
            return self.without_tensors, True
        return known


def adapt_launcher(launcher: Any, library: Library) -> None:
    initialise, launch, annotate = launcher.__init__, launcher.__call__, library.annotate_launch
    launch_with_views = with_views(launch, library, tensor_spans) if library.views else launch

    @functools.wraps(initialise)
    def initialise_with_kernel(self: Any, *arguments: Any, **named: Any) -> None:
        initialise(self, *arguments, **named)
        with contextlib.suppress(Exception):  # a version that we don't know has no annotations
            self._cudaguard_kernel = Kernel(library, *arguments)

    @functools.wraps(launch)
    def launch_annotated(self: Any, *arguments: Any, **named: Any) -> Any:
        kernel = self._cudaguard_kernel
        annotation, may_have_view = kernel.examine(arguments) if kernel and not named else (0, True)
        outer = annotate(annotation)
        try:
            return (launch_with_views if may_have_view else launch)(self, *arguments, **named)
        finally:
            annotate(outer)

    launcher._cudaguard_kernel = None
    launcher.__init__, launcher.__call__ = initialise_with_kernel, launch_annotated
