"""NVIDIA's libraries are left as they are, and the program's own code beside them keeps its checks.

The libraries are mocks with those names, on the stand-in driver. The last tests use the real static archives.
"""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from code_routes import HERE, assert_caught, assert_unchecked, image, static_archives, toolkit_libraries
from harness import ERROR_STATUS, Nvcc, Record, Run, Runner

VENDOR = "vendor-library"
ROUTES = ["registered", "plain", "heap", "file", "link"]
# nvcc names an object's host source so. NVIDIA's builds keep their intermediate files, which gives the second form.
USERS_SOURCE, VENDORS_SOURCE = "tmpxft_00000a1b_00000000-6_app.compute_90.cudafe1.cpp", "gen.compute_120.cudafe1.cpp"
CURAND, CURAND_TEXT = "curandGenerate", "_Z13gen_sequencedIfEvv"


@dataclass
class Builder:
    """Builds programs from loader.c, and runs them."""

    runner: Runner
    fatbin: Path

    def cc(self, *words: str | Path) -> None:
        subprocess.run(["cc", *map(str, words)], cwd=self.runner.folder, check=True)

    def compile(self, source_name: str, function: str, library: str, *flags: str, text: str = "") -> str:
        shutil.copy(HERE / "loader.c", self.runner.folder / source_name)
        include = toolkit_libraries().parent / "include"
        macros = [f"-DLOAD={function}", f"-DLIBRARY={library}", f'-DIMAGE="{self.fatbin}"', f'-DTEXT="{text}"']
        self.cc("-xc", "-c", "-fPIC", f"-I{include}", *macros, *flags, source_name, "-o", f"{function}.o")
        return f"{function}.o"

    def link(self, *inputs: str) -> None:
        self.cc(*inputs, self.runner.build / "standin/libcuda.so.1", "-Wl,-rpath,$ORIGIN", "-o", "app")

    def shared(self, name: str, soname: str = "") -> None:
        self.cc("-shared", self.compile("mock.c", "mock", "mock"), f"-Wl,-soname,{soname or name}", "-o", name)
        self.link(self.compile("app.c", "own", "mock", "-DMAIN"), name)

    def static(
        self, function: str = CURAND, text: str = CURAND_TEXT, *flags: str, user_last: bool = False, source: str = ""
    ) -> None:
        objects = [
            self.compile(USERS_SOURCE, "own", function, "-DMAIN"),
            self.compile(source or VENDORS_SOURCE, function, function, text=text),
        ]
        self.link(*(reversed(objects) if user_last else objects), *flags)

    def run(self, caller: str, route: str, options: str = "") -> Run:
        return self.runner.guarded("./app", caller, route, options=options)

    def assert_left_alone(self, caller: str, route: str) -> None:
        shutil.rmtree(self.runner.folder / "cache", ignore_errors=True)
        run = self.run(caller, route)
        assert_unchecked(run, VENDOR)
        run.assert_finding(detector="canary")
        assert not list(self.runner.folder.glob("cache/cudaguard/*"))


@pytest.fixture
def builder(standin: Runner, nvcc: Nvcc) -> Builder:
    return Builder(standin, image(nvcc, "fatbin", "-lineinfo"))


def inspect(runner: Runner, *words: str | Path) -> Run:
    return runner.bare(runner.build / "cudaguard", "inspect", *words)


def rows(runner: Runner, file: str | Path) -> list[Record]:
    run = inspect(runner, "--json", file)
    assert run.status == 0, run.stderr
    return [json.loads(line) for line in run.stdout.splitlines()]


def statuses(runner: Runner, file: str | Path) -> list[str]:
    return [row.get("reason", "checked") for row in rows(runner, file)]


@pytest.mark.parametrize(
    "name",
    [
        "libcublas.so.13",
        "libcublas-1a2b3c4d.so.12",
        "libcublasLt.so.12",
        "libcudnn_engines_precompiled.so.9",
        "libcudnn_cnn_infer-0f1e2d3c.so.8",
        "libcufftw.so.12",
        "libcurand.so.10",
        "libcusolverMg.so.12",
        "libcusparseLt.so.0",
        "libcutensor.so.2",
        "libnppig.so.13",
        "libnvjpeg.so.13",
        "libnvinfer.so.10",
        "libnvoptix.so.1",
        "libnvidia-opticalflow.so.1",
        "libnccl.so.2",
        "libnvshmem_host.so.3",
    ],
)
def test_a_library_is_known_by_its_name(builder: Builder, name: str) -> None:
    builder.shared(name)
    builder.assert_left_alone("library", "registered")
    assert statuses(builder.runner, name) == [VENDOR]


@pytest.mark.parametrize("name", ["libtorch_cuda.so", "libcublas_helpers.so", "libmycufft.so", "libnppilot.so"])
def test_a_similar_name_is_the_users(builder: Builder, name: str) -> None:
    builder.shared(name)
    assert_caught(builder.run("library", "registered"))
    assert_caught(builder.run("library", "heap"))
    assert statuses(builder.runner, name) == ["checked"]


def test_a_renamed_library_is_known_by_its_soname(builder: Builder) -> None:
    builder.shared("libblas.so", soname="libcublas.so.13")
    assert statuses(builder.runner, "libblas.so") == [VENDOR]


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_every_route_tells_the_two_apart(builder: Builder, linking: str) -> None:
    if linking == "shared":
        builder.shared("libcufft.so.12")
    else:
        builder.static()
    for route in ROUTES:
        builder.assert_left_alone("library", route)
        assert_caught(builder.run("user", route))
    # Eager loading has each side load the other's modules.
    builder.assert_left_alone("user", "given")
    assert_caught(builder.run("library", "given"))
    assert_caught(builder.run("library", "callback"))


def test_options_keep_their_meaning(builder: Builder) -> None:
    builder.shared("libcublas.so.13")
    assert_unchecked(builder.run("library", "heap", "access_checks=0"), "access-checks-off")
    assert_unchecked(builder.run("library", "heap", "kernel_name=store*"), VENDOR)
    for filters, reason in [("", VENDOR), (":kernel_name=mine*", "excluded")]:
        run = builder.run("library", "heap", f"require=access{filters}")
        assert_unchecked(run, reason)
        assert ("required_but_unchecked" in run.summary) == (reason == VENDOR), run.stderr


def test_inspect_prints_only_the_users_ptx(builder: Builder) -> None:
    builder.static()
    assert statuses(builder.runner, "app") == ["checked", VENDOR]
    run = inspect(builder.runner, "--ptx", "app")
    assert run.stdout.count(".entry store_words") == 1
    assert VENDOR in run.stderr
    assert inspect(builder.runner, "--require=access", "app").status == ERROR_STATUS
    assert inspect(builder.runner, "--require=access", "--kernel-name=store*", "app").status == 0


def test_a_stripped_program_with_a_static_copy_is_all_in_doubt(builder: Builder) -> None:
    builder.static(CURAND, CURAND_TEXT, "-s")
    for caller in ["library", "user"]:
        builder.assert_left_alone(caller, "registered")
        builder.assert_left_alone(caller, "heap")
    assert statuses(builder.runner, "app") == [VENDOR]


@pytest.mark.parametrize("flags", [[], ["-s"]], ids=["symbols", "stripped"])
def test_a_stub_with_a_librarys_name_is_no_static_copy(builder: Builder, flags: list[str]) -> None:
    builder.static("cublasCreate_v2", "", *flags)
    assert_caught(builder.run("library", "registered"))
    assert_caught(builder.run("library", "heap"))


def test_the_users_objects_may_follow_the_archive(builder: Builder) -> None:
    builder.static(user_last=True)
    assert_caught(builder.run("user", "registered"))
    assert_caught(builder.run("user", "heap"))
    builder.assert_left_alone("library", "registered")


def test_an_archive_whose_objects_look_like_the_users_is_told_by_its_place(builder: Builder) -> None:
    builder.static("cudnnCreate", "_ZN5cudnn3ops4fillEv", source=f"{USERS_SOURCE}.2")
    assert_caught(builder.run("user", "registered"))
    builder.assert_left_alone("library", "registered")


def test_our_own_stripped_binaries_are_not_taken_for_a_library(standin: Runner) -> None:
    for file in [standin.build / "cudaguard", standin.library]:
        subprocess.run(["strip", "-o", standin.folder / "stripped", file], check=True)
        assert "holds no device code" in inspect(standin, "stripped").stderr


OWN_KERNEL = """
#include <curand_kernel.h>
__global__ void cublas_like(curandState *state, float *to) { to[threadIdx.x] = curand_uniform(state); }
int main() { cublas_like<<<1, 1>>>(nullptr, nullptr); }
"""


@pytest.mark.parametrize(
    ("function", "names"),
    [
        ("curandCreateGenerator", ["curand"]),
        ("cublasCreate_v2", ["cublas", "cublasLt"]),
        ("cusparseSpMV", ["cusparse"]),
        ("cufftPlan1d", ["cufft"]),
        ("nppiResize_8u_C1R_Ctx", ["nppig", "nppc"]),
    ],
)
def test_the_toolkits_static_archives(standin: Runner, nvcc: Nvcc, function: str, names: list[str]) -> None:
    archives = static_archives(*names)
    # The program is never run, so the archives may be from another toolkit than the runtime.
    linker_flags = f"-Xlinker=--undefined={function},--unresolved-symbols=ignore-all"
    program = nvcc(OWN_KERNEL, linker_flags, *map(str, archives), "-lculibos")
    own, vendor = (row for row in rows(standin, program) if row["type"] != "device-functions")
    assert (own["kernel"].split("(")[0], own["checked"], vendor["reason"]) == ("cublas_like", True, VENDOR)
    subprocess.run(["strip", program], check=True)
    assert statuses(standin, program) == statuses(standin, archives[0]) == [VENDOR]
    program.unlink()
