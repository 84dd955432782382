"""The access checks that need real hardware: Hopper's instructions, and reports that race with a fault."""

from pathlib import Path

import pytest
from harness import Nvcc, Run, Runner

HOPPER_KERNELS = Path(__file__).parent / "hopper_kernels.cu"
# By swizzle mode, the bytes within which the hardware moves a tile's data about.
LINE_BYTES = [16, 128, 64, 32]
TILES = {
    f"{layout}_{operand}{mode}": line
    for layout in ("plain", "transposed")
    for operand in "ab"
    for mode, line in enumerate(LINE_BYTES)
}
TILE_START = 1024

RACES = """
extern "C" __global__ void past_shared(int index) {
    extern __shared__ volatile int row[];
    if (threadIdx.x == 0) row[index] = 1;
}
extern "C" __global__ void wild(volatile int *pointer) { pointer[threadIdx.x] = 1; }
"""


@pytest.fixture
def hopper_kernels(nvcc: Nvcc) -> Path:
    if nvcc.arch != 90:
        pytest.skip("needs sm_90a")
    return nvcc.ptx(HOPPER_KERNELS, "-arch=sm_90a", "-lineinfo")


def assert_on_marked_line(run: Run) -> None:
    assert HOPPER_KERNELS.read_text().splitlines()[run.finding["line"] - 1].endswith("// BAD")


def test_a_tile_ends_where_the_hardware_stops_reading(gpu: Runner, hopper_kernels: Path) -> None:
    def launches(sizes: dict[str, int]) -> Path:
        path = gpu.folder / "launches.txt"
        form = "{} 1 128 {} 2\nbuffer 0 00000000\nnumber {}\n"
        path.write_text("".join(form.format(name, TILE_START + size, size // 16) for name, size in sizes.items()))
        return path

    probed = gpu.bare("run_launches", hopper_kernels, launches(dict.fromkeys(TILES, 16384))).stdout
    ends = {name: int.from_bytes(bytes.fromhex(end), "little") for name, end in map(str.split, probed.splitlines())}
    sizes = {name: -(-ends[name] // line) * line for name, line in TILES.items()}
    fitting = gpu.guarded("run_launches", hopper_kernels, launches(sizes))
    fitting.assert_clean()
    assert fitting.stdout == probed

    short = gpu.guarded("run_launches", hopper_kernels, launches({name: sizes[name] - TILES[name] for name in TILES}))
    found = {(finding["mangled"], finding["kind"], finding["space"], finding["offset"]) for finding in short.findings}
    assert found == {(name, "out-of-bounds", "shared", TILE_START) for name in TILES}


def test_specialised_warps_compute_as_they_do_bare(gpu: Runner, hopper_kernels: Path) -> None:
    launch = ["run_kernel", hopper_kernels, "specialised_warps", "2,384,128", "buffer:12", 2, 2, "print:724"]
    run = gpu.guarded(*launch)
    run.assert_clean()
    assert (run.stdout, run.summary["launches_checked"]) == (gpu.bare(*launch).stdout, 1)


@pytest.mark.parametrize("indices", [(3, 0), (0, 3)])
def test_specialised_warps_are_checked(gpu: Runner, hopper_kernels: Path, indices: tuple[int, int]) -> None:
    run = gpu.guarded(
        "run_kernel", hopper_kernels, "specialised_warps", "2,384,128", "buffer:12", *indices, "buffer:724"
    )
    run.assert_finding(kind="out-of-bounds", access="read", offset=12)
    assert_on_marked_line(run)


@pytest.mark.parametrize("way", range(3))
def test_an_array_in_another_block_keeps_its_bounds(gpu: Runner, hopper_kernels: Path, way: int) -> None:
    gpu.guarded("run_kernel", hopper_kernels, "count_in_partner", "2,64", way, 63, "buffer:256").assert_clean()
    run = gpu.guarded("run_kernel", hopper_kernels, "count_in_partner", "2,64", way, 64, "buffer:256")
    run.assert_finding(kind="out-of-bounds", access="atomic", space="shared", offset=256)
    assert_on_marked_line(run)


@pytest.mark.parametrize(
    ("launch", "kind"),
    [("past_shared 2048,32,8192 2048", "out-of-bounds"), ("wild 2048,256 0x123400000000", "wild-access")],
)
def test_a_fault_in_many_blocks_keeps_its_line(gpu: Runner, nvcc: Nvcc, launch: str, kind: str) -> None:
    run = gpu.guarded("run_kernel", nvcc.ptx(RACES, "-lineinfo"), *launch.split())
    run.assert_finding(kind=kind, detector="access")
    assert run.finding["line"] > 0
