"""The calls into libcudaguard.so. The fields must match `struct python_calls` in shim/pools/python_calls.c."""

import ctypes
from ctypes import PYFUNCTYPE, c_bool, c_char_p, c_uint32, c_uint64, c_void_p


class Library(ctypes.Structure):
    _fields_ = (
        ("framework_pools", c_bool),
        ("access_checks", c_bool),
        ("views", c_bool),
        ("padded_size", PYFUNCTYPE(c_uint64, c_uint64)),
        ("set_growing", PYFUNCTYPE(None, c_bool)),
        ("hand_out", ctypes.CFUNCTYPE(None, c_uint64, c_uint64, c_uint64, c_void_p)),
        ("take_back", ctypes.CFUNCTYPE(None, c_uint64)),
        ("wants_fences", PYFUNCTYPE(c_bool)),
        ("fenced_alloc", ctypes.CFUNCTYPE(c_uint64, c_uint64, c_void_p)),
        ("fenced_free", ctypes.CFUNCTYPE(None, c_uint64)),
        ("set_views", PYFUNCTYPE(None, c_void_p, ctypes.c_size_t)),
        ("keep_annotation", PYFUNCTYPE(c_uint32, c_char_p)),
        ("annotate_launch", PYFUNCTYPE(c_uint32, c_uint32)),
        ("annotate_node", PYFUNCTYPE(c_uint32, c_uint32)),
        ("end_nodes", PYFUNCTYPE(None)),
    )


def find() -> Library | None:
    """Returns None if the library isn't loaded, as in a child whose LD_PRELOAD was cleared."""
    fill = getattr(ctypes.CDLL(None), "cudaguard_python_calls", None)
    if not fill:
        return None
    library = Library()
    fill(ctypes.byref(library))
    return library
