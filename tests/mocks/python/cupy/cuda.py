from types import SimpleNamespace
from typing import Any

import driver


class PooledMemory:
    def __init__(self, pool: "MemoryPool", ptr: int, size: int) -> None:
        self.pool, self.ptr, self.size = pool, ptr, size

    def __del__(self) -> None:
        self.pool.top = min(self.pool.top, self.ptr)


class MemoryPool:
    """A stack in one segment."""

    def __init__(self, allocator: Any = None) -> None:
        self.top = self.end = 0

    def malloc(self, size: int) -> Any:
        if not self.end:
            self.top = driver.allocate(8192)
            self.end = self.top + 8192
        size = -(-size // 512) * 512
        if self.top + size > self.end:
            raise MemoryError
        self.top += size
        return MemoryPointer(PooledMemory(self, self.top - size, size), 0)


class MemoryPointer:
    def __init__(self, mem: Any, offset: int) -> None:
        self.mem, self.ptr = mem, mem.ptr + offset


class UnownedMemory:
    def __init__(self, ptr: int, size: int, owner: object, device_id: int) -> None:
        self.ptr, self.size, self.owner = ptr, size, owner


def get_current_stream() -> Any:
    return SimpleNamespace(ptr=0)


compiler = SimpleNamespace(_compile_with_cache_cuda=lambda source, options, arch: (source, options))
memory = SimpleNamespace(PooledMemory=PooledMemory)
runtime = SimpleNamespace(getDevice=lambda: 0)
