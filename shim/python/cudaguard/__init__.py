"""Asks cudaguard what it has found in this process. Start the program with `cudaguard python ...` to guard it.

In a process that isn't guarded, every function does nothing and finds nothing, so the calls can stay in a program.
Those that sweep wait for the GPU: don't call them from a stream callback or during a graph capture.

PYTEST_DONT_REWRITE, since the launcher may have imported this before pytest finds the plugin.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import operator
from collections.abc import Iterator
from typing import Any

from cudaguard._native import encoded, library

__all__ = [
    "Finding",
    "FindingWarning",
    "MissingFinding",
    "Tensor",
    "expect",
    "findings",
    "is_active",
    "name_buffer",
    "name_test",
    "paused",
    "sweep",
    "version",
]


@dataclasses.dataclass(frozen=True)
class Tensor:
    """The tensor that a finding is about. `offset` is that of its pointer in the buffer, in bytes."""

    shape: tuple[int, ...]
    dtype: str
    strides: tuple[int, ...]
    element_size: int
    offset: int = 0
    as_allocated: bool = False  # the kernel may have been given a view of it


@dataclasses.dataclass(frozen=True)
class Finding:
    """A finding, in the words of the JSON log. What doesn't apply is None, or 0 if it is a number."""

    severity: str
    kind: str
    detector: str
    access: str | None
    space: str | None
    kernel: str | None
    api: str | None
    file: str | None
    buffer_name: str | None
    text: str
    address: int
    size: int
    buffer_address: int
    buffer_size: int
    offset: int
    line: int
    id: int
    test: str | None
    argument: str | None = None
    tensor: Tensor | None = None
    operator: str | None = None
    inner_operator: str | None = None
    backward: bool = False
    forward_file: str | None = None
    forward_line: int = 0
    grid: tuple[int, int, int] | None = None
    block_size: tuple[int, int, int] | None = None
    constants: dict[str, str] | None = dataclasses.field(default=None, hash=False)
    config: dict[str, str] | None = dataclasses.field(default=None, hash=False)

    def __str__(self) -> str:
        return self.text


def _with_tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in record.items()}


def _finding(members: dict[str, Any]) -> Finding:
    record = json.loads(members.pop("json"), object_hook=_with_tuples)
    keys = ("operator", "inner_operator", "backward", "grid", "block_size", "constants", "config")
    members.update((key, record[key]) for key in keys if key in record)
    if "tensor" in record:
        known = (field.name for field in dataclasses.fields(Tensor))
        members["tensor"] = Tensor(**{key: record["tensor"][key] for key in known if key in record["tensor"]})
    forward: dict[str, Any] = next((each for each in record.get("forward_stack", ()) if not each.get("runtime")), {})
    return Finding(**members, forward_file=forward.get("file"), forward_line=forward.get("line", 0))


class FindingWarning(UserWarning):
    """How the pytest plugin shows a finding whose severity is "warning"."""


class MissingFinding(AssertionError):
    """A finding was expected, and didn't come."""


def is_active() -> bool:
    """Whether this process is guarded."""
    return library is not None


def version() -> str | None:
    """The version of the library that guards this process."""
    return library.cudaguard_version().decode() if library else None


def sweep() -> int:
    """Waits for the work queued so far, checks every guard zone, and returns the number of errors so far."""
    return library.cudaguard_sweep() if library else 0


def findings(start: int = 0) -> list[Finding]:
    """Sweeps, and returns the errors and warnings from index `start` on. One that has recurred since the last call is
    listed again, so that a test can tell whether it hit a bug that an earlier test did."""
    if not library:
        return []
    library.cudaguard_sweep()
    found = (library.cudaguard_get_finding(index) for index in range(library.cudaguard_finding_count())[start:])
    return [_finding(finding.contents.members()) for finding in found if finding]


@contextlib.contextmanager
def expect(*kinds: str) -> Iterator[None]:
    """Expects one finding of each kind in the block, or one of any kind if none is given. Those aren't reported, and
    MissingFinding is raised if one doesn't come. The blocks don't nest: the end of one ends all expectations."""
    if not library:
        yield
        return
    try:
        for kind in kinds or [None]:
            if library.cudaguard_expect(None if kind is None else encoded(kind)) != 0:
                raise ValueError(f"cudaguard: {kind!r} is not a kind of finding, as 'out-of-bounds' is")
        yield
    finally:
        unmet = library.cudaguard_drop_expectations()
    if unmet:
        outcome = "none came" if unmet >= len(kinds) else f"{unmet} of them didn't come"
        raise MissingFinding(f"cudaguard: expected {' and '.join(kinds) or 'a finding'}, and {outcome}")


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Drops the findings of the block, in every thread. It sweeps at both ends."""
    if library:
        library.cudaguard_pause()
    try:
        yield
    finally:
        if library:
            library.cudaguard_resume()


def name_buffer(array: Any, name: str) -> bool:
    """Has reports call a buffer by `name`. `array` is a tensor, has `__cuda_array_interface__`, or is an address.
    Returns False if no live buffer holds it."""
    if hasattr(array, "data_ptr"):
        array = array.data_ptr()
    elif hasattr(array, "__cuda_array_interface__"):
        array = array.__cuda_array_interface__["data"][0]
    address = operator.index(array)
    return library is not None and library.cudaguard_name_buffer(address, encoded(name)) == 0


def name_test(name: str | None) -> None:
    """Sweeps, then gives later findings this name as their `test`. The pytest plugin calls it for each test."""
    if library:
        library.cudaguard_name_test(None if name is None else encoded(name))
