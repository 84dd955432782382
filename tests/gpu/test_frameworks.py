"""Python frameworks on a GPU. Each test is skipped where its framework isn't installed."""

import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from harness import ERROR_STATUS, Nvcc, Run, Runner
from marks import marked, place, places

FOLDER = Path(__file__).parent / "frameworks"
TORCH, ARRAYS, EXTENSION = FOLDER / "torch_scenarios.py", FOLDER / "array_scenarios.py", FOLDER / "extension.cu"
ALLOCATORS = {
    "stock": {},
    "expandable": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    "async": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    "uncached": {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
}


def needs(package: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(not find_spec(package), reason=f"needs {package}")


def assert_overrun(run: Run, access: str, size: int) -> None:
    run.assert_finding(kind="out-of-bounds", access=access, offset=size)
    assert (run.status, run.finding["allocation"]["size"]) == (ERROR_STATUS, size), run.stderr
    assert not run.summary.get("opaque_pools")


@needs("torch")
class TestTorch:
    @pytest.mark.parametrize("allocator", ALLOCATORS)
    @pytest.mark.parametrize(("machine_code", "detector"), [("all", "access"), ("off", "canary")])
    def test_write_by_its_own_kernel(self, gpu: Runner, allocator: str, machine_code: str, detector: str) -> None:
        options = f"machine_code={machine_code}"
        run = gpu.guarded(sys.executable, TORCH, "overfill", options=options, env=ALLOCATORS[allocator])
        run.assert_finding(kind="out-of-bounds", detector=detector, access="write")
        assert (run.status, run.finding["allocation"]["size"]) == (ERROR_STATUS, 3960), run.stderr
        assert 3960 <= run.finding["offset"] < 4000  # any of the ten threads may write the record
        assert marked(TORCH, "SHRINK") in places(run.finding["allocation"]["stack"])

    @pytest.mark.parametrize("scenario", ["overread_first_tensor", "overread_in_thread"])
    def test_read_by_triton(self, gpu: Runner, scenario: str) -> None:
        run = gpu.guarded(sys.executable, TORCH, scenario)
        assert_overrun(run, "read", 4000)
        assert place(run.finding) == marked(TORCH, "TRITON_LOAD")
        assert marked(TORCH, "TRITON_LAUNCH") in places(run.finding["stack"])
        assert "{}:{}".format(*marked(TORCH, "FIRST_TENSOR")) in run.stderr

    @pytest.mark.parametrize("allocator", ALLOCATORS)
    def test_tensor_as_allocated(self, gpu: Runner, allocator: str) -> None:
        run = gpu.guarded(sys.executable, TORCH, "overread_first_tensor", env=ALLOCATORS[allocator])
        assert "  tensor, as allocated: float32, shape (1000,), strides (1,)\n" in run.stderr

    def test_operator(self, gpu: Runner) -> None:
        gpu.guarded(sys.executable, TORCH, "overfill").assert_finding(operator="aten::fill_", tensor=None)

    def test_compiled_kernel_has_the_users_line(self, gpu: Runner) -> None:
        run = gpu.launched(sys.executable, TORCH, "overread_when_compiled")
        assert (place(run.finding), run.finding["argument"]) == (marked(TORCH, "TRITON_LOAD"), "source")
        assert run.finding["generated_file"] != run.finding["file"]

    def test_tensor_over_several_mappings(self, gpu: Runner) -> None:
        run = gpu.guarded(sys.executable, TORCH, "overread_large_tensor", env=ALLOCATORS["expandable"])
        assert_overrun(run, "read", 120 << 20)

    def test_use_after_free(self, gpu: Runner) -> None:
        run = gpu.guarded(sys.executable, TORCH, "read_freed_storage")
        run.assert_finding(kind="use-after-free", access="read")
        assert marked(TORCH, "FREE") in places(run.finding["allocation"]["freed_stack"])

    @pytest.mark.parametrize(
        ("scenario", "allocator"),
        [
            *((name, "stock") for name in ("side_streams", "out_of_memory", "reduce_overhead", "sharing", "profiler")),
            *((name, allocator) for name in ("recycle", "graphs") for allocator in ("stock", "expandable")),
        ],
    )
    def test_correct_program(self, gpu: Runner, scenario: str, allocator: str) -> None:
        gpu.launched(sys.executable, TORCH, scenario, env=ALLOCATORS[allocator]).assert_clean()

    @pytest.mark.parametrize("scenario", ["side_streams", "graphs", "reduce_overhead"])
    def test_correct_program_with_fences(self, gpu: Runner, scenario: str) -> None:
        gpu.guarded(sys.executable, TORCH, scenario, options="fence=end").assert_clean()

    def test_torchrun_with_nccl(self, gpu: Runner) -> None:
        torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=1"]
        run = gpu.launched(sys.executable, *torchrun, TORCH, "nccl")
        run.assert_finding(kind="out-of-bounds", access="write", rank=0)

    def test_extension(self, gpu: Runner, nvcc: Nvcc) -> None:
        library = nvcc(EXTENSION, "-shared", "-Xcompiler=-fPIC", "-g", "-lineinfo", suffix=".so")
        run = gpu.guarded(sys.executable, TORCH, "extension", library)
        assert_overrun(run, "write", 4000)
        assert place(run.finding) == marked(EXTENSION, "EXTENSION_STORE")
        assert {marked(EXTENSION, "EXTENSION_LAUNCH"), marked(TORCH, "EXTENSION_CALL")} <= {
            *places(run.finding["stack"])
        }


@needs("cupy")
class TestCupy:
    @pytest.mark.parametrize("pool", ["", "_in_own_pool", "_without_pool"])
    def test_read(self, gpu: Runner, pool: str) -> None:
        run = gpu.launched(sys.executable, ARRAYS, f"cupy_overread{pool}")
        assert_overrun(run, "read", 400)
        assert run.finding["line"] == 3
        assert "out[threadIdx.x] = in[threadIdx.x];" in run.stderr
        assert marked(ARRAYS, "CUPY_LAUNCH") in places(run.finding["stack"])
        assert marked(ARRAYS, "CUPY_ARRAY") in places(run.finding["allocation"]["stack"])

    @pytest.mark.parametrize("fence", ["off", "end"])
    def test_correct_program(self, gpu: Runner, fence: str) -> None:
        run = gpu.launched(sys.executable, ARRAYS, "cupy_correct", flags=[f"--fence={fence}"])
        run.assert_clean()
        assert run.summary["launches_checked"] > 0

    def test_pool_is_named_without_the_launcher(self, gpu: Runner) -> None:
        run = gpu.guarded(sys.executable, ARRAYS, "cupy_correct")
        run.assert_clean()
        assert "CuPy's memory pool" in run.stderr


@needs("numba_cuda")
def test_numba_read(gpu: Runner) -> None:
    run = gpu.launched(sys.executable, ARRAYS, "numba_overread")
    assert_overrun(run, "read", 400)
    assert place(run.finding) == marked(ARRAYS, "NUMBA_LOAD")


@pytest.mark.parametrize(
    ("script", "scenario"),
    [
        pytest.param(TORCH, "overread_of_view", marks=needs("torch")),
        pytest.param(ARRAYS, "cupy_overread_of_view", marks=needs("cupy")),
        pytest.param(ARRAYS, "numba_overread_of_view", marks=needs("numba_cuda")),
    ],
)
def test_leaving_a_view_is_a_warning(gpu: Runner, script: Path, scenario: str) -> None:
    run = gpu.launched(sys.executable, script, scenario)
    run.assert_finding(kind="out-of-bounds", severity="warning", offset=400)
    assert (run.status, run.finding["allocation"]["size"]) == (0, 400)


@needs("jax")
class TestJax:
    def test_kernels_are_checked(self, gpu: Runner) -> None:
        run = gpu.launched(sys.executable, ARRAYS, "jax_correct")
        run.assert_clean()
        assert run.summary["launches_checked"] > 0
        assert all("stream_executor::" in kernel["kernel"] for kernel in run.summary.get("unchecked", []))  # XLA's own
        assert not run.summary.get("opaque_pools")

    def test_pool_is_named_without_the_launcher(self, gpu: Runner) -> None:
        run = gpu.guarded(sys.executable, ARRAYS, "jax_correct", env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
        run.assert_clean()
        assert "XLA's memory pool" in run.stderr
