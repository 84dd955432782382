"""What patched cubins report, and what they don't."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from generator.batch import MACHINE_CODE
from harness import STANDIN_ARCH, TESTS, Nvcc, Run, Runner, gpu_arch
from test_access_checks import CORRECT, OUT, SOURCE

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

SELF_CHECKING = SOURCE.with_name("machine_code.cu")
# It has every register and predicate in use at its loads, so stubs must borrow some.
CROWDED = """
extern "C" __global__ void __launch_bounds__(1024, 2) crowded(int *const *rows, int count, int *out) {
    int values[40];
    for (int i = 0; i < 40; i++) values[i] = out[i];
    for (int k = 0; k < count; k++)
        for (int i = 0; i < 40; i++)
            if (values[(i + 1) % 40] > -i) values[i] += out[(values[(i + 7) % 40] & 15) + k];
    for (int i = 0; i < 40; i++) out[i] = values[i];
}
extern "C" __global__ void __launch_bounds__(1024, 2) spilled(int *a, int *b, int *work, int swaps, int jumps) {
    volatile int *slot = work + threadIdx.x;
    slot[0] = jumps ? b - a : 0;
    slot[1] = 0;
    int *kept = a + slot[0], *first = a + slot[1], *second = b + slot[1], values[40];
    for (int i = 0; i < 40; i++) values[i] = work[i + threadIdx.x];
    for (int swap = 0; swap < swaps; swap++) {
        for (int k = 0; k < swaps; k++)
            for (int i = 0; i < 40; i++) values[i] = values[i] * values[(i + 7) % 40] + k;
        *kept = swap;
        int *old = first;
        first = second, second = old;
    }
    for (int i = 0; i < 40; i++) work[i] = values[i];
    *first = 2;
}
extern "C" __global__ void unrolled(const int *in, int *out, int step) {
    for (int i = 0; i < 8; i++) out[i] = in[i * step];
}
extern "C" __global__ void deep(int index, int *out) {
    volatile int stack[16];
    stack[index] = 1;
    *out = stack[0];
}
extern "C" __global__ void column(const int *in, int step, int *out) {
    int sum = 0;
    for (int i = 0; i < 8; i++, in += step) sum += *in;
    *out = sum;
}
extern "C" __global__ void far_column(const char *in, long step, int *out) {
    int sum = 0;
    for (int i = 0; i < 8; i++, in += step) sum += *(const int *)in;
    *out = sum;
}
extern "C" __global__ void through_slot(int *volatile *slot, int *row, int *other, int jumps) {
    __shared__ volatile int index;
    *slot = row;
    index = jumps ? other - row : 1;
    (*slot)[index] = 1;
}
extern "C" __global__ void anywhere(int where, int index, int *out) {
    __shared__ int row[4];
    int stack[4] = {};
    int *volatile chosen = where == 0 ? out : where == 1 ? row : stack;
    chosen[index] = 1;
    *out = stack[0];
}
__device__ unsigned short first_half, second_half;
extern "C" __global__ void small_atomics(int index, int *out) {
    __shared__ unsigned short row[3];
    unsigned short *volatile anywhere = row;
    row[index % 3] = 0;
    *out = atomicCAS(&row[index], 0, 5) + atomicCAS(&anywhere[index], 5, 6) + atomicCAS(&first_half, 0, 1) +
           atomicCAS(&second_half, 0, 1);
}
__constant__ float taps[8];
extern "C" __global__ void filter(float *samples, int count) {
    float sum = 0;
    for (int i = 0; i < count; i++) sum += samples[i] * taps[i];
    *samples = sum;
}
"""
# A twin needs a root, so each kernel also uses `table`. The rows hold bytes, since scaling hides an index's origin.
PICKED_ROWS = """
struct Rows { char *items[4]; };
#define KERNEL(name) extern "C" __global__ void name(const __grid_constant__ Rows rows, long a, long b, int **table)
__noinline__ __device__ int *first_of(int **table) { return *table; }
__noinline__ __device__ int *unpack(int **table) { return (int *)(*(long *)table << 4); }
KERNEL(divided) { *table = 0, rows.items[a & 3][a / b] = 1; }
KERNEL(converted) { *table = 0, rows.items[a & 3][(long)(float)a] = 1; }
KERNEL(loaded_before_division) { int *row = *(int *volatile *)table; row[a / b] = 1; }
KERNEL(loaded_in_call) { table[1] = 0, first_of(table)[a] = 1; }
KERNEL(loaded_as_a_number) { table[1] = 0, *unpack(table) = 1; }
"""
CONVERSIONS = """
template <typename From, typename To> __global__ void convert(const From *in, To *out) { *out = *in; }
#define BOTH_WAYS(A, B) \\
    template __global__ void convert(const A *, B *); template __global__ void convert(const B *, A *);
BOTH_WAYS(double, float) BOTH_WAYS(double, int) BOTH_WAYS(double, short) BOTH_WAYS(double, long)
BOTH_WAYS(float, long) BOTH_WAYS(float, unsigned long)
"""

# The launch; then the finding's access, space, array size and offset.
OUT_OF_BOUNDS = [
    (f"device_variable 1,1 -1 {OUT}", "read", "global", 24, -4),
    ("swapped_buffers 1,1 buffer:64 buffer:16 2 15", "write", "global", 16, 60),
    ("mixed_spaces 1,1 0 2 buffer:8", "write", "global", 8, 8),
    (f"aliased_dynamic_arrays 1,1,24 6 {OUT}", "write", "shared", 24, 27),
    (f"read_at 1,1 buffer:64+64 0 {OUT}", "read", "global", 64, 64),
    (f"read_at 1,1 buffer:62 15 {OUT}", "read", "global", 62, 60),
    (f"rebased 1,1 buffer:128 buffer:64 16 {OUT}", "read", "global", 64, 64),
    ("library_atomic 1,1 buffer:20 5", "atomic", "global", 20, 20),
    ("partial_copy 1,1 buffer:20 16 5", "read", "global", 20, 16),
    (f"scoped_assembly 1,1 buffer:16 4 1 {OUT}", "read", "global", 16, 16),
    (f"gather 1,1 buffer:44 11 buffer:40 {OUT}", "read", "global", 40, 40),
]


@pytest.fixture(scope="module")
def compiler(tmp_path_factory: pytest.TempPathFactory) -> Nvcc:
    return Nvcc(tmp_path_factory.mktemp("kernels"), STANDIN_ARCH)


class Kernels:
    def __init__(self, runner: Runner, cubin: Path, options: str = "") -> None:
        if not runner.is_standin and gpu_arch() != STANDIN_ARCH:
            pytest.skip("needs sm_90")
        runner.env.update(MACHINE_CODE)
        self.runner, self.cubin, self.options = runner, cubin, f"machine_code=force:{options}"

    def run(self, launch: str, options: str = "") -> Run:
        return self.runner.guarded("run_kernel", self.cubin, *launch.split(), options=f"{self.options}:{options}")

    def assert_as_bare(self, launch: str) -> None:
        run = self.run(launch)
        run.assert_clean()
        bare = self.runner.bare("run_kernel", self.cubin, *launch.split())
        assert (run.stdout, run.summary["launches_checked"]) == (bare.stdout, 1)


def cubin_of(compiler: Nvcc, source: Path | str, flags: str = "") -> Path:
    cubin = compiler(source, "-w", "-cubin", *flags.split(), suffix=".cubin")
    linked = cubin.with_suffix(".linked")
    if "-rdc" in flags and not linked.exists():
        subprocess.run(["nvlink", f"-arch=sm_{compiler.arch}", cubin, "-o", linked], check=True)
    return linked if "-rdc" in flags else cubin


@pytest.fixture(params=["/", "/launch_bounds=0", "/plain_checks=1", "-rdc=true/", "-G/"])
def variants(request: pytest.FixtureRequest, standin: Runner, compiler: Nvcc) -> Kernels:
    flags, options = request.param.split("/")
    return Kernels(standin, cubin_of(compiler, SOURCE, flags), options)


@pytest.fixture
def kernels(driver: Runner, compiler: Nvcc) -> Kernels:
    return Kernels(driver, cubin_of(compiler, SOURCE))


@pytest.mark.parametrize("launch", CORRECT)
def test_a_correct_kernel_is_silent(variants: Kernels, launch: str) -> None:
    run = variants.run(launch)
    run.assert_clean()
    assert run.summary["launches_checked"] == 1


@pytest.mark.parametrize("options", ["", "launch_bounds=0"])
@pytest.mark.parametrize(("launch", "access", "space", "size", "offset"), OUT_OF_BOUNDS)
def test_an_overrun_is_found_to_the_byte(
    kernels: Kernels, options: str, launch: str, access: str, space: str, size: int, offset: int
) -> None:
    run = kernels.run(launch, options)
    run.assert_finding(kind="out-of-bounds", detector="access", access=access, space=space, offset=offset, line=None)
    assert run.finding["allocation"]["size"] == size
    assert f"at pc 0x{run.finding['pc']:x}, by thread" in run.stderr


@pytest.mark.parametrize("launch", [f"read_at 1,1 buffer:62 15 {OUT}", "library_atomic 1,1 buffer:20 5"])
def test_a_line_table_gives_the_users_line(standin: Runner, compiler: Nvcc, launch: str) -> None:
    finding = Kernels(standin, cubin_of(compiler, SOURCE, "-lineinfo")).run(launch).finding
    assert SOURCE.read_text().splitlines()[finding["line"] - 1].endswith("// BAD")
    assert "pc" in finding


@pytest.mark.parametrize(
    ("launch", "kind", "severity"),
    [
        (f"jump 1,1 buffer:64 buffer:64 {OUT} 1", "out-of-bounds", "error"),
        (f"jump 1,1 buffer:64+8 buffer:64 {OUT} 1", "out-of-bounds", "warning"),
        (f"read_at 1,1 freed:64 0 {OUT}", "use-after-free", "error"),
        (f"read_at 1,1 0 3 {OUT}", "wild-access", "error"),
        (f"read_at 1,1 0x123400000000 3 {OUT}", "wild-access", "error"),
        ("misaligned 1,1 buffer:64 2", "misaligned", "error"),
    ],
)
def test_the_verdicts_are_those_of_the_ptx_checks(kernels: Kernels, launch: str, kind: str, severity: str) -> None:
    kernels.run(launch).assert_finding(kind=kind, severity=severity, detector="access")


def test_without_provenance_any_live_buffer_will_do(kernels: Kernels) -> None:
    kernels.run(f"jump 1,1 buffer:64 buffer:64 {OUT} 1", "provenance=0").assert_clean()


@pytest.mark.parametrize("options", ["", "launch_bounds=0", "plain_checks=1"])
@pytest.mark.parametrize("flags", ["", "-rdc=true"])
def test_warps_calls_and_tiles_work_as_they_do_bare(driver: Runner, compiler: Nvcc, flags: str, options: str) -> None:
    run = Kernels(driver, cubin_of(compiler, SELF_CHECKING, flags), options).run("check 1,64 print:4 buffer:1024")
    run.assert_clean()
    assert (run.stdout.split(), run.summary["launches_checked"]) == (["0"], 1)


@pytest.mark.parametrize("options", ["", "launch_bounds=0", "plain_checks=1"])
def test_a_kernel_with_no_register_to_spare(driver: Runner, compiler: Nvcc, options: str) -> None:
    crowded = Kernels(driver, cubin_of(compiler, CROWDED), options)
    crowded.assert_as_bare("crowded 1,1 0 3 print:160")
    crowded.run("crowded 1,1 0 26 buffer:160").assert_finding(kind="out-of-bounds", access="read")


def test_a_spilled_pointer_keeps_its_root(driver: Runner, compiler: Nvcc) -> None:
    if "release 12." in subprocess.check_output(["nvcc", "--version"], text=True):
        pytest.skip("only CUDA 13 marks spills")
    kernels = Kernels(driver, cubin_of(compiler, CROWDED))
    for swaps in (2, 3):
        kernels.assert_as_bare(f"spilled 1,1 print:4 print:4 print:160 {swaps} 0")
    jump = kernels.run("spilled 1,1 buffer:4 buffer:8 buffer:160 2 1")
    jump.assert_finding(kind="out-of-bounds", severity="error", access="write")
    assert jump.findings[0]["allocation"]["size"] == 4


@pytest.mark.parametrize(
    ("correct", "faulty", "space"),
    [
        ("unrolled 1,1 buffer:32 print:32 1", "unrolled 1,1 buffer:32 buffer:32 2", "global"),
        ("column 1,1 buffer:256 9 print:4", f"column 1,1 buffer:256 10 {OUT}", "global"),
        ("column 1,1 buffer:256+252 -9 print:4", f"column 1,1 buffer:256+252 -10 {OUT}", "global"),
        ("far_column 1,1 buffer:256 36 print:4", f"far_column 1,1 buffer:256 40 {OUT}", "global"),
        (f"through_slot 1,1 {OUT} print:8 {OUT} 0", f"through_slot 1,1 {OUT} buffer:8 {OUT} 1", "global"),
        ("anywhere 1,1 1 3 print:4", f"anywhere 1,1 1 4 {OUT}", "shared"),
        ("anywhere 1,1 2 0 print:4", f"anywhere 1,1 2 -8 {OUT}", "local"),
        (f"deep 1,1 15 {OUT}", f"deep 1,1 -1 {OUT}", "local"),
        ("filter 1,1 print:64 8", "filter 1,1 buffer:64 9", "constant"),
    ],
)
def test_one_bug_is_one_finding(driver: Runner, compiler: Nvcc, correct: str, faulty: str, space: str) -> None:
    kernels = Kernels(driver, cubin_of(compiler, CROWDED))
    kernels.assert_as_bare(correct)
    kernels.run(faulty).assert_finding(kind="out-of-bounds", space=space)


def test_a_small_atomic_may_work_on_its_whole_word(driver: Runner, compiler: Nvcc) -> None:
    Kernels(driver, cubin_of(compiler, CROWDED)).assert_as_bare("small_atomics 1,1 2 print:4")


def test_a_large_variable_is_not_allocated_for_each_kernel(standin: Runner, compiler: Nvcc) -> None:
    source = SOURCE.with_name("proxies.cu").read_text() + "__device__ char large[1 << 20];"
    run = standin.guarded("proxies", "share_variable", cubin_of(compiler, source), "module", 1, options="verbosity=2")
    run.assert_clean()
    assert "has access checks for" in run.stderr


def test_a_misaligned_step_is_found_though_both_ends_are_aligned(standin: Runner, compiler: Nvcc) -> None:
    source = CROWDED.replace("i < 8; i++, in += step", "i < 5; i++, in += step")
    run = Kernels(standin, cubin_of(compiler, source)).run(f"far_column 1,1 buffer:256 5 {OUT}")
    run.assert_finding(kind="misaligned")


@pytest.mark.parametrize("loader", ["module", "library"])
@pytest.mark.parametrize(
    "scenario",
    [
        "share_variable",
        "set_attribute_late",
        "first_launch_in_capture",
        "build_graph",
        "load_again",
        "reset_between_launches",
    ],
)
def test_a_large_modules_kernels_get_proxies(driver: Runner, compiler: Nvcc, scenario: str, loader: str) -> None:
    large = Kernels(driver, cubin_of(compiler, SOURCE.with_name("proxies.cu")))
    correct, faulty = (
        driver.guarded("proxies", scenario, large.cubin, loader, index, options="machine_code=all:verbosity=2")
        for index in (1, 2)
    )
    correct.assert_clean()
    assert correct.summary["launches_checked"] == correct.summary["launches"] > 0
    assert "has access checks for" not in correct.stderr
    faulty.assert_finding(kind="out-of-bounds", detector="access")


@pytest.mark.parametrize(
    ("options", "checked"),
    [("machine_code=auto", 1), ("machine_code=all", 1), ("machine_code=off", 0), ("access_checks=0", 0)],
)
def test_the_options_choose_whether_to_patch(standin: Runner, compiler: Nvcc, options: str, checked: int) -> None:
    run = Kernels(standin, cubin_of(compiler, SOURCE)).run(f"read_at 1,1 buffer:64 0 {OUT}", options)
    assert run.summary["launches_checked"] == checked


def test_a_cached_cubin_reports_as_a_new_one_does(standin: Runner, compiler: Nvcc) -> None:
    first, second = (
        Kernels(standin, cubin_of(compiler, SOURCE)).run(f"read_at 1,1 buffer:62 15 {OUT}", "verbosity=2")
        for _ in range(2)
    )
    assert "from the cache" in second.stderr
    assert first.finding["pc"] == second.finding["pc"]


def test_a_kernel_with_an_unknown_branch_runs_as_it_was(standin: Runner, compiler: Nvcc, tmp_path: Path) -> None:
    """The instruction that is changed is the endless loop that ptxas puts after each kernel."""
    loop = bytes.fromhex("4779fc00fcffffffffff830300c00f00")
    damaged = tmp_path / "damaged.cubin"
    damaged.write_bytes(cubin_of(compiler, CROWDED).read_bytes().replace(loop, b"\x5f" + loop[1:]))
    run = Kernels(standin, damaged).run("unrolled 1,1 buffer:32 buffer:32 1")
    run.assert_clean()
    assert [row["reason"] for row in run.summary["unchecked"]] == ["code-not-understood"]


@pytest.mark.parametrize(
    ("write", "verdict"),
    [("24780101", "checked"), ("24780102", "code-not-understood"), ("19780101", "code-not-understood")],
)
def test_a_kernel_that_borrows_the_stack_pointer_is_left_alone(
    build: Path, compiler: Nvcc, tmp_path: Path, write: str, verdict: str
) -> None:
    """The alloca's subtraction from R1 becomes one from R2, or a shift. ptxas does both where registers are short."""
    source = 'extern "C" __global__ void grow(int *out) { volatile int *p = (int *)alloca(*out); *out = p[out[1]]; }'
    code, subtraction = cubin_of(compiler, source).read_bytes(), bytes.fromhex("2478010101000000")
    assert code.count(subtraction) == 1
    cubin = tmp_path / "changed.cubin"
    cubin.write_bytes(code.replace(subtraction, bytes.fromhex(write) + subtraction[4:]))
    command = [build / "tests/tools/patch_cubin", cubin, tmp_path / "patched.cubin"]
    assert subprocess.check_output(command, text=True).split()[:2] == ["grow", verdict]


def test_only_a_loaded_pointer_needs_the_table(standin: Runner, compiler: Nvcc, tmp_path: Path) -> None:
    tool = standin.build / "tests/tools/patch_cubin"
    listing = standin.bare(tool, cubin_of(compiler, PICKED_ROWS), tmp_path / "patched.cubin").stdout
    lookups = {name: int(count) for name, *_, count in map(str.split, listing.splitlines())}
    loaded = dict.fromkeys(["loaded_before_division", "loaded_in_call", "loaded_as_a_number"], 1)
    assert lookups == {"divided": 0, "converted": 0, **loaded}


@pytest.mark.skipif(not shutil.which("nvdisasm"), reason="needs nvdisasm")
@pytest.mark.parametrize("arch", [75, 80, 86, 89, 90])
@pytest.mark.parametrize(
    "source",
    [TESTS / "bench/workloads.cu", TESTS / "cases/clean_what_the_compiler_does.cu", CONVERSIONS],
    ids=["workloads", "varied", "conversions"],
)
def test_nvdisasm_reads_patched_code_as_the_decoder_does(
    standin: Runner, compiler: Nvcc, tmp_path: Path, source: Path | str, arch: int
) -> None:
    tools, patched = standin.build / "tests/tools", tmp_path / "patched.cubin"
    listing = standin.bare(tools / "patch_cubin", cubin_of(compiler, source, f"-arch=sm_{arch}"), patched).stdout
    assert {row.split()[1] for row in listing.splitlines()} == {"checked"}
    run = standin.bare(sys.executable, TESTS / "corpus/decoder.py", "--tool", tools / "decode_sass", patched)
    assert run.stdout == "0 complaints about 1 cubins\n"
