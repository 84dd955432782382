"""With pytest, from the build folder: cudaguard pytest <this file>. The plugin fails test_ragged_count."""

import ctypes

library = ctypes.CDLL("./libiota.so")


def test_ragged_count() -> None:
    assert library.last_of_iota(1000) == 999


def test_whole_blocks() -> None:
    assert library.last_of_iota(1024) == 1023
