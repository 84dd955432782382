"""The adapter for CuPy's memory pool: bounds and a guard zone for each array. It still pools, so capture works."""

import os
import sys
import threading
from typing import Any

from _cudaguard.library import Library


class Piece:
    """Gives an array its bounds, and ends them when the array's memory is collected.

    The pool takes the block back just before __del__ runs, so another thread may already have the same address.
    """

    owners: dict[int, int] = {}  # from an address to the id of its newest piece
    lock = threading.RLock()
    is_finalizing = staticmethod(sys.is_finalizing)  # at exit, a daemon thread may have stopped with the lock held

    def __init__(self, library: Library, memory: Any, size: int, stream: int) -> None:
        self.take_back, self.address = library.take_back, memory.ptr
        with self.lock:
            self.owners[self.address] = id(self)
            library.hand_out(self.address, size, memory.size, stream)

    def __del__(self) -> None:
        if self.is_finalizing():
            return
        with self.lock:
            if self.owners.get(self.address) == id(self):
                del self.owners[self.address]
                self.take_back(self.address)


os.register_at_fork(after_in_child=lambda: setattr(Piece, "lock", threading.RLock()))


class Fence:
    def __init__(self, library: Library, address: int) -> None:
        self.free, self.address = library.fenced_free, address

    def __del__(self) -> None:
        self.free(self.address)


def guarded_pool_class(cuda: Any, library: Library) -> type:
    stock = cuda.MemoryPool
    if not cuda.memory.PooledMemory.__dictoffset__:
        raise TypeError("this version's pooled blocks take no attributes")

    class MemoryPool(stock):  # type: ignore[misc, valid-type]
        __doc__ = stock.__doc__
        _over_plain_memory = _has_context = False

        def __init__(self, allocator: Any = None) -> None:
            super().__init__(allocator)
            self._over_plain_memory = allocator is None

        def malloc(self, size: int) -> Any:
            if not self._over_plain_memory or not 0 < size < 2**63:
                return super().malloc(size)
            size, stream = int(size), cuda.get_current_stream().ptr
            return (library.wants_fences() and self._fenced(size, stream)) or self._pooled(size, stream)

        def _pooled(self, size: int, stream: int) -> Any:
            try:
                pointer = self._block(library.padded_size(size))
            except MemoryError:
                pointer = self._block(size)
            pointer.mem.cudaguard_piece = Piece(library, pointer.mem, size, stream)
            return pointer

        def _block(self, size: int) -> Any:
            library.set_growing(True)
            try:
                return super().malloc(size)
            finally:
                library.set_growing(False)

        def _fenced(self, size: int, stream: int) -> Any:
            if not self._has_context:
                self._has_context = True
                self._pooled(1, stream)
            if address := library.fenced_alloc(size, stream):
                memory = cuda.UnownedMemory(address, size, Fence(library, address), cuda.runtime.getDevice())
                return cuda.MemoryPointer(memory, 0)
            return None

    MemoryPool.__module__, MemoryPool.__qualname__ = stock.__module__, stock.__qualname__
    return MemoryPool
