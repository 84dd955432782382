"""The edges of the range of good indices that a kernel works out before a loop."""

from pathlib import Path

import pytest
from harness import Run, Runner

# The second of two rounds reads the word at `index`, `shift` bytes after the pointer. The first reads nothing.
KERNEL = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry read_in_loop(.param .u64 pointer, .param .u64 shift, .param .u32 index, .param .u64 out)
{
    .reg .pred %p<2>;
    .reg .b32 %r<4>;
    .reg .b64 %d<6>;
    ld.param.u64 %d0, [pointer];
    ld.param.u64 %d1, [shift];
    ld.param.u32 %r0, [index];
    ld.param.u64 %d5, [out];
    cvta.to.global.u64 %d0, %d0;
    add.s64 %d2, %d0, %d1;
    mov.u32 %r1, 0;
    mov.u32 %r3, 0;
AGAIN:
    setp.ne.u32 %p0, %r1, 0;
    selp.b32 %r2, %r0, 1000, %p0;
    mul.wide.TYPE %d3, %r2, SCALE;
    add.s64 %d4, %d2, %d3;
    @%p0 ld.global.u32 %r3, [%d4+8];
    add.s32 %r1, %r1, 1;
    setp.lt.u32 %p1, %r1, 2;
    @%p1 bra AGAIN;
    st.u32 [%d5], %r3;
    ret;
}
"""


def read(runner: Runner, folder: Path, index_type: str, arguments: str, scale: int = 4) -> Run:
    module = folder / "loop.ptx"
    module.write_text(KERNEL.replace("TYPE", index_type).replace("SCALE", str(scale)))
    # A twin would be given its bounds, and look nothing up.
    return runner.guarded(
        "run_kernel", module, "read_in_loop", "1,1", *arguments.split(), "buffer:4", options="launch_bounds=0"
    )


@pytest.mark.parametrize(
    ("index_type", "size", "shift", "index", "offset"),
    [
        ("s32", 64, 0, -2, None),
        ("s32", 64, 0, -3, -4),
        ("s32", 64, 0, 13, None),
        ("s32", 64, 0, 14, 64),
        ("s32", 63, 0, 12, None),
        ("s32", 63, 0, 13, 60),
        ("s32", 3, 0, -2, 0),
        ("s32", 64, 128, -34, None),
        ("s32", 64, 128, -35, -4),
        ("s32", 64, 1 << 33, -(1 << 31), None),
        ("s32", 64, (1 << 33) + 56, -(1 << 31), 64),
        ("s32", 64, -(1 << 33) - 8, (1 << 31) - 1, -4),
        ("u32", 64, -8, 0, None),
        ("u32", 64, -12, 0, -4),
        ("u32", 64, 56, 0, 64),
        ("u32", 64, -(1 << 34), (1 << 32) - 1, None),
        ("u32", 64, -(1 << 34) + 60, (1 << 32) - 1, 64),
    ],
)
def test_an_index_is_good_just_while_its_bytes_are_inside(
    driver: Runner, tmp_path: Path, index_type: str, size: int, shift: int, index: int, offset: int | None
) -> None:
    run = read(driver, tmp_path, index_type, f"buffer:{size} {shift} {index}")
    if offset is None:
        run.assert_clean()
    else:
        run.assert_finding(kind="out-of-bounds", detector="access", offset=offset)


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        ("buffer:64 2 0", "misaligned"),
        ("freed:64 0 0", "use-after-free"),
        ("0 0 0", "wild-access"),
        ("0x7ffffffffffffff8 0 0", "wild-access"),
    ],
)
def test_no_index_is_good_for_a_bad_pointer(standin: Runner, tmp_path: Path, arguments: str, kind: str) -> None:
    read(standin, tmp_path, "s32", arguments).assert_finding(kind=kind, detector="access")


@pytest.mark.parametrize("shift", range((1 << 63) - 16, (1 << 63) + 16, 4))
def test_no_index_is_good_half_of_all_addresses_away(standin: Runner, tmp_path: Path, shift: int) -> None:
    read(standin, tmp_path, "s32", f"buffer:4 {shift:#x} 5", scale=16).assert_finding(detector="access")
