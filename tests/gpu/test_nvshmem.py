"""NVSHMEM on a GPU, as one PE and as two. It is looked for in $NVSHMEM_HOME, then among Python's packages."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import TESTS, Nvcc, Run, Runner
from marks import marked, place

RING_PUT, HOST_PUT = TESTS / "cases/nvshmem/ring_put.cu", TESTS / "gpu/frameworks/host_put.cu"
SETTINGS = {"NVSHMEM_REMOTE_TRANSPORT": "none"}
HEAPS = {"mapped": {}, "one-buffer": {"NVSHMEM_DISABLE_CUDA_VMM": "1", "NVSHMEM_SYMMETRIC_SIZE": "64M"}}


@pytest.fixture(scope="module")
def home() -> Path:
    folders = [Path(os.environ.get("NVSHMEM_HOME", "")), *(Path(entry, "nvidia/nvshmem") for entry in sys.path)]
    return next((f for f in folders if (f / "include/nvshmem.h").exists()), None) or pytest.skip("needs NVSHMEM")


def compiled(nvcc: Nvcc, home: Path, source: Path) -> Path:
    libraries = [f"-L{home}/lib", f"-Xlinker=-rpath={home}/lib", "-l:libnvshmem_host.so.3", "-lnvshmem_device"]
    return nvcc(source, "-rdc=true", "-g", "-lineinfo", f"-I{home}/include", *libraries)


def run_on(gpu: Runner, home: Path, pes: int, heap: str, *command: str | Path) -> Run:
    search_path = os.pathsep.join(filter(None, [f"{home}/lib", os.environ.get("LD_LIBRARY_PATH")]))
    env = {**SETTINGS, **HEAPS[heap], "LD_LIBRARY_PATH": search_path}
    if pes == 1:
        return gpu.launched(*command, env=env)
    if not shutil.which("mpirun"):
        pytest.skip("needs mpirun")
    env |= {"NVSHMEM_BOOTSTRAP": "MPI", "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return gpu.launched("mpirun", "-np", str(pes), *command, env=env)


@pytest.mark.parametrize(("pes", "heap"), [(1, "mapped"), (2, "mapped"), (2, "one-buffer")])
@pytest.mark.parametrize(("source", "size"), [(RING_PUT, 512), (HOST_PUT, 400)], ids=["device", "host"])
def test_put(gpu: Runner, nvcc: Nvcc, home: Path, source: Path, size: int, pes: int, heap: str) -> None:
    program = compiled(nvcc, home, source)
    run_on(gpu, home, pes, heap, program, "fixed").assert_clean()

    run = run_on(gpu, home, pes, heap, program)
    assert run.status != 0, run.stderr
    seen = {(f["kind"], f["access"], f["space"], f["allocation"]["size"]) for f in run.findings}
    assert seen == {("out-of-bounds", "write", "global", size)}, run.stderr
    if pes > 1:
        assert {finding["rank"] for finding in run.findings} == set(range(pes))
    assert marked(source, "HERE") in map(place, run.findings), run.stderr
