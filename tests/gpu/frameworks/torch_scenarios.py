"""PyTorch programs for test_frameworks.py. The argument names one. A comment in capitals marks a line for the test."""

import ctypes
import os
import sys
import threading
from typing import Any

import torch
import torch.distributed
import torch.multiprocessing
import triton
import triton.language as tl


@triton.jit
def copy_kernel(source, target, shift, count, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def] # noqa: ANN001, ANN201
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + index + shift, mask=index < count)  # TRITON_LOAD
    tl.store(target + index, values, mask=index < count)


def checked_copy(source: Any, count: int, shift: int = 0) -> torch.Tensor:
    """A copy by a kernel that has access checks, which PyTorch's own kernels don't."""
    target = torch.empty(count, device="cuda")
    copy_kernel[(triton.cdiv(count, 256),)](source, target, shift, count, 256)  # TRITON_LAUNCH
    return target


def overfill() -> None:
    values = torch.zeros(1000, device="cuda")
    values.untyped_storage().resize_(3960)  # SHRINK
    values.fill_(1.0)
    torch.cuda.synchronize()


def overread_first_tensor() -> None:
    checked_copy(torch.empty(1000, device="cuda"), 1001)  # FIRST_TENSOR
    torch.cuda.synchronize()


def overread_when_compiled() -> None:
    torch.compile(checked_copy)(torch.empty(1000, device="cuda"), 1001)
    torch.cuda.synchronize()


def overread_of_view() -> None:
    checked_copy(torch.empty(300, device="cuda")[100:200], 101)
    torch.cuda.synchronize()


def overread_in_thread() -> None:
    thread = threading.Thread(target=overread_first_tensor)
    thread.start()
    thread.join()


def overread_large_tensor() -> None:
    count = 30 << 20
    checked_copy(torch.empty(count, device="cuda"), 256, count - 255)
    torch.cuda.synchronize()


def read_freed_storage() -> None:
    source, target = torch.ones(1000, device="cuda"), torch.empty(1000, device="cuda")

    class Dangling:
        dtype, address = source.dtype, source.data_ptr()

        def data_ptr(self) -> int:
            return self.address

    source.untyped_storage().resize_(0)  # FREE
    copy_kernel[(4,)](Dangling(), target, 0, 1000, 256)
    torch.cuda.synchronize()


def recycle() -> None:
    """Blocks are reused at other sizes while the GPU is far behind the host."""
    checked_copy(torch.ones(16, device="cuda"), 16)
    torch.cuda._sleep(200_000_000)
    total = torch.zeros((), device="cuda")
    counts = [1 + (i * 7919) % 5000 for i in range(300)]
    for count in counts:
        total += checked_copy(torch.ones(count, device="cuda"), count).sum()
    assert total.item() == sum(counts)
    torch.cuda.empty_cache()
    assert checked_copy(torch.ones(5000, device="cuda"), 5000).sum().item() == 5000


def side_streams() -> None:
    side = torch.cuda.Stream()
    results = []
    for count in range(1000, 1020):
        source = torch.ones(count, device="cuda")
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(20_000_000)
            results.append(checked_copy(source, count))
        source.record_stream(side)
        del source
        checked_copy(torch.zeros(77, device="cuda"), 77)
    torch.cuda.synchronize()
    assert all(result.sum().item() == len(result) for result in results)


def raw_blocks() -> None:
    for _ in range(3):
        small = [torch.ones(3, device="cuda") for _ in range(8)]
        del small
        address = torch.cuda.caching_allocator_alloc(8192)
        interface = {"shape": (2048,), "typestr": "<f4", "data": (address, False), "version": 2}
        view = torch.as_tensor(type("Raw", (), {"__cuda_array_interface__": interface})(), device="cuda")
        assert checked_copy(view.fill_(1.0), 2048).sum().item() == 2048
        torch.cuda.caching_allocator_delete(address)


def out_of_memory() -> None:
    for size in (1 << 40, 1 << 61):
        try:
            torch.empty(size, dtype=torch.uint8, device="cuda")
        except torch.OutOfMemoryError:
            continue
        raise AssertionError(size)
    raw_blocks()


def graphs() -> None:
    held, graph = torch.ones(1001, device="cuda"), torch.cuda.CUDAGraph()
    checked_copy(held, 1001)
    with torch.cuda.graph(graph):
        result = checked_copy(checked_copy(held * 2, 1001) + 1, 1001)
    for value in range(3):
        held.fill_(value)
        graph.replay()
        assert checked_copy(result, 1001).sum().item() == 1001 * (2 * value + 1)


def reduce_overhead() -> None:
    """Eager warm-ups and replays of several graphs take turns in one private pool."""

    def step(values: torch.Tensor) -> torch.Tensor:
        return (values.sin() @ values.t()).cos().sum(1)

    compiled = torch.compile(step, mode="reduce-overhead", dynamic=False)
    for rows in (13, 13, 13, 37, 13, 37, 37, 13):
        values = torch.rand(rows, 11, device="cuda")
        torch.testing.assert_close(compiled(values).clone(), step(values), atol=1e-3, rtol=1e-3)


def add_one(queue: Any) -> None:
    queue.get().add_(1)
    torch.cuda.synchronize()


def sharing() -> None:
    context = torch.multiprocessing.get_context("spawn")
    queue = context.SimpleQueue()
    child = context.Process(target=add_one, args=(queue,))
    child.start()
    tensors = [torch.zeros(1001, device="cuda") for _ in range(3)]
    torch.cuda.synchronize()
    queue.put(tensors[1])
    child.join()
    assert [tensor.sum().item() for tensor in tensors] == [0, 1001, 0]


def profiler() -> None:
    torch.zeros(1, device="cuda")
    with torch.profiler.profile(profile_memory=True) as profile:
        kept = torch.ones(1 << 20, device="cuda")
    assert max(event.device_memory_usage for event in profile.key_averages()) >= kept.nbytes


def nccl() -> None:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("nccl")
    for count in (1, 1001, 1 << 20):
        values = torch.ones(count, device="cuda")
        torch.distributed.all_reduce(values)
        assert values.sum().item() == count * torch.distributed.get_world_size()
    torch.distributed.destroy_process_group()
    overfill()


def extension() -> None:
    """The second argument is a library built from extension.cu."""
    values = torch.zeros(1000, device="cuda")
    ctypes.CDLL(sys.argv[2]).fill_through(ctypes.c_void_p(values.data_ptr()), 1000)  # EXTENSION_CALL
    torch.cuda.synchronize()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
