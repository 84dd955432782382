"""The saxpy example's bug, reported through each way of working."""

import re
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from consumers import (
    EXAMPLES,
    ROOT,
    assert_on_the_timeline,
    build_project,
    git_url,
    install_and_move,
    install_deb,
    need,
    nsys_forms,
    pkg_config,
    query_profile,
    run_to_the_breakpoint,
    succeed,
)
from harness import ERROR_STATUS, TESTS, Nvcc, Run, Runner, gpu_arch

SAXPY = EXAMPLES / "saxpy.cu"
BUGGY_LINE = next(number for number, line in enumerate(SAXPY.read_text().splitlines(), 1) if line.endswith(" HERE"))


@pytest.fixture
def saxpy(nvcc: Nvcc) -> Path:
    return nvcc(SAXPY, "-g", "-lineinfo")


def assert_names_the_line(run: Run, status: int = ERROR_STATUS) -> None:
    assert run.status == status, run.stdout + run.stderr
    run.assert_finding(kind="out-of-bounds", access="read", line=BUGGY_LINE)
    assert Path(run.finding["file"]).name == SAXPY.name


@pytest.mark.parametrize("order", [[], ["y-first"]], ids=["x-first", "y-first"])
@pytest.mark.parametrize(("size", "elements"), [([], 5), (["large"], 1 << 20)], ids=["small", "large"])
def test_saxpy(gpu: Runner, saxpy: Path, size: list[str], elements: int, order: list[str]) -> None:
    run = gpu.launched(saxpy, *size, *order)
    assert_names_the_line(run)
    assert run.finding["allocation"]["size"] == elements * 4
    fixed = gpu.launched(saxpy, *size, *order, "fixed")
    fixed.assert_clean()
    assert fixed.stdout == f"out[0] = 5, out[{elements - 3}] = 5\n"


def test_every_example_does_as_its_header_says(gpu: Runner) -> None:
    run = gpu.bare(
        sys.executable, TESTS / "score.py", f"--lib={gpu.library}", f"--sm={gpu_arch()}", "--verbose", EXAMPLES
    )
    assert run.status == 0, run.stdout + run.stderr


def test_the_demo(gpu: Runner) -> None:
    run = Runner(gpu.build, ROOT).bare("examples/demo", "gpu", gpu.build)
    assert run.status == 0, run.stdout + run.stderr
    bare, guarded, _ = run.stdout.split("\n# ")[1:]
    assert "cudaguard:" not in bare
    assert f"saxpy.cu:{BUGGY_LINE}" in guarded


def test_doctor(gpu: Runner) -> None:
    run = gpu.bare(gpu.build / "cudaguard", "doctor")
    assert run.status == 0, run.stdout + run.stderr


def test_from_the_deb(gpu: Runner, saxpy: Path) -> None:
    assert_names_the_line(gpu.logged([install_deb(gpu.build, gpu.folder / "root"), saxpy], "", None))


def test_linked_by_pkg_config(gpu: Runner, nvcc: Nvcc) -> None:
    flags = pkg_config(install_and_move(gpu.build, gpu.folder / "tools"), "--libs")
    assert_names_the_line(gpu.logged([nvcc(SAXPY, "-lineinfo", "-Xlinker=--as-needed", *flags)], "", None))


def test_fetched_by_another_project(gpu: Runner) -> None:
    (gpu.folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(consumer LANGUAGES CUDA)
        enable_testing()
        include(FetchContent)
        FetchContent_Declare(cudaguard GIT_REPOSITORY {git_url(gpu.folder / "origin")} GIT_TAG main)
        FetchContent_MakeAvailable(cudaguard)
        add_executable(saxpy "{SAXPY}")
        set_target_properties(saxpy PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
        target_compile_options(saxpy PRIVATE -lineinfo)
        target_link_options(saxpy PRIVATE $<HOST_LINK:LINKER:--as-needed>)
        target_link_libraries(saxpy PRIVATE cudaguard::cudaguard)
        cudaguard_add_test(NAME bug COMMAND saxpy EXPECT out-of-bounds)
        cudaguard_add_test(NAME fix COMMAND saxpy fixed)
    """)
    folder = build_project(gpu.folder, gpu.folder / "out", f"-DCMAKE_CUDA_ARCHITECTURES={gpu_arch()}")
    assert_names_the_line(gpu.logged([folder / "saxpy"], "", None))
    assert succeed("ctest", "--test-dir", folder, "--output-on-failure").count(" Passed ") == 2


def test_the_testing_example(gpu: Runner) -> None:
    prefix = install_and_move(gpu.build, gpu.folder / "my tools")
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CUDA_ARCHITECTURES={gpu_arch()}"]
    folder = build_project(EXAMPLES / "testing", gpu.folder / "out", *settings)
    # There is one linked test, with one defect, for each framework that is installed.
    linked = len(list(folder.glob("*_iota")))
    assert succeed("ctest", "--test-dir", folder, "--output-on-failure").count(" Passed ") == 2 + linked
    checked = gpu.bare("ctest", "--test-dir", folder, "-T", "memcheck").stdout
    assert checked.endswith(f"Memory checking results:\nOut-of-bounds write - {linked}\n"), checked
    if not (folder / "gtest_iota").exists():
        pytest.skip("needs GoogleTest")
    gpu.bare(folder / "gtest_iota", "--gtest_output=xml:results.xml")
    failed = ET.parse(gpu.folder / "results.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["RaggedCount"]
    tests = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", EXAMPLES / "testing/test_iota.py"]
    output = Runner(gpu.build, folder).launched(*tests).stdout
    assert re.search(r"FAILED \S*::test_ragged_count.*1 failed, 1 passed", output, re.DOTALL), output


@pytest.mark.parametrize("form", ["outside", "inside", "preload"])
def test_nsight_systems(gpu: Runner, saxpy: Path, form: str) -> None:
    run = gpu.logged([*nsys_forms(gpu, "cuda,nvtx,osrt")[form], saxpy], "", None)
    assert_names_the_line(run)
    assert "timings" in run.stdout + run.stderr
    assert_on_the_timeline(gpu, "out-of-bounds read")
    kernels = "SELECT value FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = shortName"
    assert ("saxpy",) in query_profile(gpu, kernels)


def test_nsight_compute(gpu: Runner, saxpy: Path) -> None:
    run = gpu.launched(need("ncu"), "--clock-control=none", "--kernel-name=saxpy", "--section=LaunchStats", saxpy)
    assert_names_the_line(run)
    assert "Registers Per Thread" in run.stdout


def test_cuda_gdb_stops_at_a_finding(gpu: Runner, saxpy: Path) -> None:
    run = run_to_the_breakpoint(gpu, "cuda-gdb", saxpy)
    assert_names_the_line(run)
    assert not re.search("ParamInfo|API error|Driver error", run.stdout + run.stderr)


def test_address_sanitizer_and_cudaguard_each_report_their_bug(gpu: Runner, nvcc: Nvcc) -> None:
    source = f"""#define main example
        #include "{SAXPY}"
        #undef main
        int main(int argc, char **argv) {{ example(argc, argv); return ((volatile char *)malloc(argc))[argc]; }}"""
    run = gpu.launched(nvcc(source, "-w", "-g", "-lineinfo", "-Xcompiler=-fsanitize=address"))
    assert_names_the_line(run, status=1)
    assert "AddressSanitizer: heap-buffer-overflow" in run.stderr


@pytest.mark.parametrize("starter", ["mpirun", "torchrun"])
def test_each_rank_names_itself(gpu: Runner, saxpy: Path, starter: str) -> None:
    rank = [str(saxpy)]
    if starter == "mpirun":
        command = [need("mpirun"), "--allow-run-as-root", "--oversubscribe", "-np", "2", *rank]
    else:
        pytest.importorskip("torch")
        local = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "--no-python"]
        command = [sys.executable, "-m", "torch.distributed.run", *local, *rank]
    run = gpu.launched(*command)
    assert run.status == ERROR_STATUS, run.stderr
    assert sorted((finding["rank"], finding["line"]) for finding in run.findings) == [(0, BUGGY_LINE), (1, BUGGY_LINE)]
    assert (len(run.of_type("summary")) >= 2, run.stderr.count("launches had access checks")) == (True, 1), run.stderr
