"""What ptxas makes of rewritten PTX."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pytest
from generator.batch import make_cases, write_module
from harness import TESTS, TIME_LIMIT_S, Nvcc

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
needs_disassembler = pytest.mark.skipif(not shutil.which("nvdisasm"), reason="needs nvdisasm")

KERNELS = TESTS / "integration/programs/access_checks.cu"
WORKLOADS = TESTS / "bench/workloads.cu"
TEXTURES = TESTS / "integration/programs/textures.cu"
HOPPER_KERNELS = TESTS / "gpu/hopper_kernels.cu"

# Between each product and its sums is a load whose address is known only then, so a check must go there.
FUSIONS = """
#include <cuda_fp16.h>
template <class T> __global__ void mix(T *const *p, int n, T *out) {
    T x = out[0], y = out[1], z = out[2], w = out[3];
    T once = x * y;
    out[4] = *p[0] - once;
    T twice = x * z;
    out[5] = *p[1] - twice;
    out[6] = *p[2] - twice;
    T stored = y * z;
    out[7] = *p[3] - stored;
    out[8] = stored;
    T first = x * w, second = y * w;
    out[9] = (first - *p[4]) * z - second;
    T early = z * w;
    out[10] = *p[100 / n] - early;
}
template __global__ void mix(float *const *, int, float *);
template __global__ void mix(double *const *, int, double *);
template __global__ void mix(__half *const *, int, __half *);
"""

# Only ptxas knows how the table is aligned, so the loop needs a filter even with a constant shift.
TABLE_WALK = """
__constant__ int table[1024];
__global__ void add_columns(int4 *out) {
    int4 sum = {};
    for (int column = 0; column < 4; column++)
        for (int row = 0; row < 256; row += 4) {
            int4 item = ((int4 *)table)[row + column + SHIFT];
            sum = {sum.x + item.x, sum.y + item.y, sum.z + item.z, sum.w + item.w};
        }
    *out = sum;
}
"""

# nvcc makes such code for pow(x, 2) in a loop: only ptxas sees that %odd is false. With a frequency pragma, it crashes.
DEAD_LOOP = """
.version 8.0
.target sm_90
.address_size 64
.visible .entry dead_loop(.param .u64 out, .param .u32 n) {
    .reg .b64 %out; .reg .f64 %sum, %x, %two; .reg .b32 %n, %low, %high; .reg .pred %any, %odd, %more;
    ld.param.u64 %out, [out]; ld.param.u32 %n, [n]; ld.global.f64 %x, [%out];
    setp.gt.s32 %any, %n, 0; @%any bra SOME; bra.uni NONE;
SOME:
    st.global.u32 [%out+8], %n; mov.f64 %sum, 0d3FF0000000000000;
    mov.f64 %two, 0d4000000000000000; mov.b64 {%low, %high}, %two; setp.eq.s32 %odd, %high, 7;
    @%odd bra AGAIN; bra.uni END;
AGAIN:
    div.rn.f64 %x, %x, 0d4008000000000000; add.f64 %sum, %sum, %x;
    sub.s32 %n, %n, 1; setp.ne.s32 %more, %n, 0; @%more bra AGAIN;
    bra.uni END;
NONE:
    mov.f64 %sum, 0d0000000000000000;
END:
    div.rn.f64 %sum, %sum, %x; st.global.f64 [%out], %sum;
    ret;
}
"""


@dataclass
class Assembled:
    cubin: Path
    registers: dict[str, int]
    report: str

    def instructions(self) -> Counter[str]:
        listing = subprocess.run(["nvdisasm", "-c", self.cubin], check=True, capture_output=True, text=True).stdout
        # With constants alone for operands, HFMA2 is a way to load a register.
        return Counter(re.findall(r"\*/\s+(?:@\S+ )?([A-Z]\w+)(?!\S* R\d+, -RZ, RZ)\b", listing))


def kernels_in(names: Iterable[str]) -> set[str]:
    """A twin's name demangles as its kernel's does, so the two count as one."""
    return set(subprocess.check_output(["c++filt", *names], text=True).splitlines())


def assemble(ptx: Path, arch: int | str, *flags: str) -> Assembled:
    cubin = ptx.with_suffix(".cubin")
    command = ["ptxas", "-v", f"-arch=sm_{arch}", *flags, ptx, "-o", cubin]
    done = subprocess.run(command, check=False, capture_output=True, text=True, timeout=TIME_LIMIT_S)
    assert done.returncode == 0, done.stderr
    used = re.findall(r"entry function '(\S+)'.*?Used (\d+) registers", done.stderr, re.DOTALL)
    return Assembled(cubin, {name: int(count) for name, count in used}, done.stderr)


@dataclass
class Rewriter:
    tool: Path
    folder: Path

    def __call__(self, ptx: Path, arch: int, *flags: str) -> tuple[Assembled, Assembled]:
        """The original and the rewritten code."""
        original, rewritten = self.folder / "original.ptx", self.folder / "rewritten.ptx"
        original.write_text(ptx.read_text())
        linked = ["-c", "--device-function-maxrregcount=32"] if "--relocatable" in flags else []
        ptxas_flags = [*linked, *(["-g"] if ", debug" in ptx.read_text() else [])]
        target = f"{arch}a" if f"sm_{arch}a" in ptx.read_text() else arch
        before = assemble(original, target, *ptxas_flags)
        version = re.findall(r"\.version (\d+)\.(\d)", ptx.read_text())[0]
        registers = ",".join(f"{name}={count}" for name, count in before.registers.items())
        settings = [f"--arch={arch}", f"--isa={''.join(version)}", f"--registers={registers}"]
        rewritten.write_bytes(subprocess.check_output([self.tool, *settings, *flags, original]))
        return before, assemble(rewritten, target, *ptxas_flags)


@pytest.fixture
def rewrite(build: Path, tmp_path: Path) -> Rewriter:
    return Rewriter(build / "tests/tools/rewrite_ptx", tmp_path)


@pytest.fixture(scope="module")
def compiler(tmp_path_factory: pytest.TempPathFactory) -> Nvcc:
    return Nvcc(tmp_path_factory.mktemp("sources"), 90)


@pytest.mark.parametrize(
    ("source", "arch", "nvcc_flag", "flags"),
    [
        (WORKLOADS, 75, "-lineinfo", []),
        (KERNELS, 80, "-lineinfo", ["--plain", "--global-state"]),
        (KERNELS, 90, "-G", []),
        (KERNELS, 90, "-rdc=true", ["--relocatable", "--unit=3"]),
        (KERNELS, 120, "-lineinfo", ["--no-provenance"]),
        (TEXTURES, 75, "-G", ["--global-state"]),
        (TEXTURES, 90, "-rdc=true", ["--relocatable"]),
        (TEXTURES, 120, "-lineinfo", []),
    ],
)
def test_rewritten_kernels_assemble(
    rewrite: Rewriter, compiler: Nvcc, source: Path, arch: int, nvcc_flag: str, flags: list[str]
) -> None:
    if f"sm_{arch}" not in subprocess.check_output(["nvcc", "--list-gpu-code"], text=True):
        pytest.skip(f"this toolkit lacks sm_{arch}")
    before, after = rewrite(compiler.ptx(source, "-w", f"-arch=sm_{arch}", nvcc_flag), arch, *flags)
    assert kernels_in(after.registers) == kernels_in(before.registers)


@pytest.mark.parametrize("seed", sorted((TESTS / "fuzz/seeds/ptx").glob("*.ptx")), ids=lambda path: path.stem)
def test_rare_instructions_assemble(rewrite: Rewriter, seed: Path) -> None:
    before, after = rewrite(seed, 90)
    assert kernels_in(after.registers) == kernels_in(before.registers)


@pytest.mark.parametrize("form", ["ptx", "cuda", "setmaxnreg"])
def test_generated_kernels_assemble(rewrite: Rewriter, tmp_path: Path, form: str) -> None:
    before, after = rewrite(write_module(make_cases(range(0, 60, 3), form), form, tmp_path, 90), 90)
    assert kernels_in(after.registers) == kernels_in(before.registers)
    assert "'setmaxnreg' ignored" not in after.report


def test_a_loop_that_ptxas_finds_dead_does_not_crash_it(rewrite: Rewriter, compiler: Nvcc, tmp_path: Path) -> None:
    if not re.search(r"\.version (9|\d\d)\.", compiler.ptx(FUSIONS, "-w").read_text()):
        pytest.skip("needs CUDA 13")
    (tmp_path / "dead_loop.ptx").write_text(DEAD_LOOP)
    before, after = rewrite(tmp_path / "dead_loop.ptx", 90, "--isa=90")
    assert kernels_in(after.registers) == kernels_in(before.registers)


def test_setmaxnreg_and_the_wgmma_pipeline_survive(rewrite: Rewriter, compiler: Nvcc) -> None:
    _, after = rewrite(compiler.ptx(HOPPER_KERNELS, "-arch=sm_90a"), 90)
    assert "specialised_warps" in after.registers
    assert "'setmaxnreg' ignored" not in after.report
    assert not re.search("serialized.*specialised_warps", after.report)


@pytest.mark.parametrize(("shift", "votes"), [("0", False), ("threadIdx.x", True), ("out->x", True)])
def test_a_warp_votes_on_a_copied_loop_unless_its_filter_is_constant(
    rewrite: Rewriter, compiler: Nvcc, tmp_path: Path, shift: str, votes: bool
) -> None:
    rewrite(compiler.ptx(TABLE_WALK.replace("SHIFT", shift)), 90)
    kernel = (tmp_path / "rewritten.ptx").read_text().split(".entry")[1]
    original = (tmp_path / "original.ptx").read_text()
    assert kernel.count("ld.const.v4") == 2 * original.count("ld.const.v4") > 0
    assert ("vote.sync.any" in kernel) == votes


def test_no_check_comes_between_the_fetches_of_one_texture(rewrite: Rewriter, compiler: Nvcc, tmp_path: Path) -> None:
    rewrite(compiler.ptx(TEXTURES), 90)
    kernel = (tmp_path / "rewritten.ptx").read_text().partition(".entry straight")[2].partition(".entry")[0]
    assert kernel.count("ld.global.nc.u8") == 1
    assert "bra" not in kernel[kernel.index("tex.1d") : kernel.rindex("tex.1d")]


def test_no_kernel_loses_occupancy(rewrite: Rewriter, compiler: Nvcc) -> None:
    def warps(registers: int) -> int:
        return min(16, 512 // (-(-registers // 8) * 8))

    before, after = rewrite(compiler.ptx(WORKLOADS, "-w"), 90)
    assert all(warps(after.registers[name]) >= warps(count) for name, count in before.registers.items())


@needs_disassembler
@pytest.mark.parametrize("flags", [[], ["--plain"], ["--init-check"]])
@pytest.mark.parametrize("source", [FUSIONS, TESTS / "cases/clean_same_bits.cu"], ids=["dependent", "independent"])
def test_the_same_products_are_fused(rewrite: Rewriter, compiler: Nvcc, source: Path | str, flags: list[str]) -> None:
    original, rewritten = rewrite(compiler.ptx(source, "-w"), 90, *flags)
    assert len(rewritten.registers) == 2 * len(original.registers)
    before, after = original.instructions(), rewritten.instructions()
    # HMUL2 is left out, since ptxas may do two half products with one.
    arithmetic = ["FFMA", "FMUL", "FADD", "DFMA", "DMUL", "DADD", "HFMA2", "HADD2"]
    # With init_check ptxas is short of registers, and computes some unfused products twice.
    arithmetic = [name for name in arithmetic if "--init-check" not in flags or not name.endswith("MUL")]
    assert before["FFMA"] > 0
    assert {name: after[name] for name in arithmetic} == {name: 2 * before[name] for name in arithmetic}


@needs_disassembler
@pytest.mark.parametrize("flags", [[], ["--init-check"]])
def test_warps_are_sure_to_reconverge_after_a_check(rewrite: Rewriter, compiler: Nvcc, flags: list[str]) -> None:
    """Where a warp may yield, ptxas gives up uniform registers for the rest of the kernel."""
    before, after = rewrite(compiler.ptx(FUSIONS, "-w"), 90, *flags)
    assert after.instructions()["YIELD"] == 2 * before.instructions()["YIELD"]


def test_kernels_with_few_registers_call_the_exact_check_by_the_abi(rewrite: Rewriter, compiler: Nvcc) -> None:
    """Then it has a frame of its own, and can't borrow a register of the kernel's and put back the wrong value."""
    ptx = compiler.ptx(WORKLOADS, "-w")
    if not re.search(r"\.version (9|\d\d)\.", ptx.read_text()):
        pytest.skip("needs CUDA 13")
    before, after = rewrite(ptx, 90)
    stacks = re.findall(r"properties for (\S+)\s+(\d+) bytes stack frame.*?(\d+) bytes cumulative", after.report, re.S)
    with_second_frame = {name for name, frame, whole in stacks if int(whole) > int(frame)}
    small = {name for name, count in before.registers.items() if count <= 40}
    assert small
    assert kernels_in(with_second_frame) == kernels_in(small)


@pytest.mark.parametrize("arch", [75, 90])
def test_init_check_assembles_and_keeps_shared_memory(rewrite: Rewriter, compiler: Nvcc, arch: int) -> None:
    ptx = compiler.ptx(TESTS / "integration/programs/unwritten.cu", "-w", f"-arch=sm_{arch}")
    before, after = rewrite(ptx, arch, "--init-check")
    assert kernels_in(after.registers) == kernels_in(before.registers)
    assert set(re.findall(r"(\d+) bytes smem", after.report)) == set(re.findall(r"(\d+) bytes smem", before.report))


def offsets_of_variables(code: Assembled) -> dict[str, int]:
    symbols = subprocess.check_output(["readelf", "--syms", "--wide", code.cubin], text=True)
    return {name: int(value, 16) for value, name in re.findall(r": (\w+) .* (the_\w+)$", symbols, re.MULTILINE)}


@pytest.mark.parametrize("stores", [1, 2, 3, 4])
@pytest.mark.parametrize("flags", [[], ["--global-state"], ["--init-check"]])
def test_variables_stay_as_aligned_as_they_happen_to_be(
    rewrite: Rewriter, compiler: Nvcc, flags: list[str], stores: int
) -> None:
    """Programs read arrays of int as int4, which works only because the arrays come first."""
    source = """
        __constant__ int the_constants[64];
        __device__ int the_numbers[64] = {1}, the_zeros[64];
        extern "C" __global__ void add(volatile int *out, int i) {
            for (int k = 0; k < STORES; k++)
                out[k] = the_constants[i] + the_numbers[i] + the_zeros[i];
        }"""
    before, after = map(offsets_of_variables, rewrite(compiler.ptx(source, f"-DSTORES={stores}"), 90, *flags))
    assert len(before) == 3
    assert {name: offset % 16 for name, offset in after.items()} == {name: at % 16 for name, at in before.items()}


@pytest.mark.parametrize(
    ("helper", "flags", "has_constants"),
    [
        ("#define pick(i) i", [], False),
        ("#define pick(i) i", ["--no-twins"], True),
        ("__device__ int table[4] = {1};\n#define pick(i) table[i]", [], True),
        ("#define pick(i) i", ["--relocatable"], True),
        ("__device__ __noinline__ int pick(int i) { return i + 1; }", [], True),
    ],
)
def test_a_module_gains_constant_memory_only_where_its_state_needs_it(
    rewrite: Rewriter, compiler: Nvcc, helper: str, flags: list[str], has_constants: bool
) -> None:
    """Any constant memory slows each launch of the module's kernels."""
    source = helper + '\nextern "C" __global__ void set(int *out, int i) { out[pick(i)] = 1; }'
    _, after = rewrite(compiler.ptx(source), 90, *flags)
    assert (b".nv.constant3" in after.cubin.read_bytes()) == has_constants
