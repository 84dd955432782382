"""The declarations of cudaguard.h. The library is never loaded from here: it works only if it was preloaded."""

from __future__ import annotations

import ctypes
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

STRINGS = ("severity", "kind", "detector", "access", "space", "kernel", "api", "file", "buffer_name", "text")


class Finding(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in STRINGS),
        *((name, c_uint64) for name in ("address", "size", "buffer_address", "buffer_size")),
        ("offset", c_int64),
        ("line", c_uint32),
        ("id", c_uint32),
        *((name, c_char_p) for name in ("test", "argument", "json")),
    )

    def members(self) -> dict[str, Any]:
        values = {field[0]: getattr(self, field[0]) for field in self._fields_}
        return {
            name: value.decode(errors="replace") if isinstance(value, bytes) else value
            for name, value in values.items()
        }


# Each function's result, then its parameters.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "cudaguard_version": (c_char_p,),
    "cudaguard_sweep": (c_size_t,),
    "cudaguard_finding_count": (c_size_t,),
    "cudaguard_get_finding": (ctypes.POINTER(Finding), c_size_t),
    "cudaguard_expect": (c_int, c_char_p),
    "cudaguard_drop_expectations": (c_size_t,),
    "cudaguard_name_buffer": (c_int, c_void_p, c_char_p),
    "cudaguard_name_test": (None, c_char_p),
    "cudaguard_pause": (None,),
    "cudaguard_resume": (None,),
}


def encoded(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"cudaguard: a string is needed, not {text!r}")
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


def find() -> ctypes.CDLL | None:
    process = ctypes.CDLL(None)
    if not all(hasattr(process, name) for name in FUNCTIONS):
        return None
    for name, (result, *parameters) in FUNCTIONS.items():
        function = getattr(process, name)
        function.restype, function.argtypes = result, parameters
    return process


library = find()
