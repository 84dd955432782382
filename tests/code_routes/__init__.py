"""Tests of the driver's ways to load code. They are run both on the stand-in driver and on a GPU."""

import os
import shutil
from pathlib import Path

import pytest
from harness import Nvcc, Run, Runner

HERE = Path(__file__).resolve().parent
STORE_LINE = 3
KERNEL = """
extern "C" __global__ void store_words(unsigned *to, long long first, unsigned value) {
    to[first + threadIdx.x] = value;
}
"""
CALLER = """
extern __device__ void store(unsigned *to, unsigned value);
extern "C" __global__ void store_words(unsigned *to, long long first, unsigned value) { store(to + first, value); }
"""
CALLEE = """
__device__ void store(unsigned *to, unsigned value) {
    *to = value;
}
"""
SCENARIOS = [
    "module_data",
    "module_file",
    "module_fat_binary",
    "library_kernel",
    "library_file",
    "library_module",
    "library_function_after_reset",
    "library_enumerated",
    "module_enumerated",
    "during_capture",
]
PATCHED, UNPATCHED = "machine_code=all", "machine_code=off"
JIT_INPUT = {"cubin": 0, "ptx": 1, "fatbin": 2}


def image(nvcc: Nvcc, kind: str, *flags: str, source: str = KERNEL) -> Path:
    return nvcc(source, f"-{kind}", *flags, suffix=f".{kind}")


def toolkit_libraries() -> Path:
    return Path(shutil.which("nvcc") or "nvcc").resolve().parent.parent / "lib64"


def static_archives(*names: str) -> list[Path]:
    """Such as libcurand_static.a, from the toolkit or $LIBRARY_PATH. Skips the test if one is missing."""
    for folder in [toolkit_libraries(), *map(Path, os.environ.get("LIBRARY_PATH", "").split(":"))]:
        archives = [folder / f"lib{name}_static.a" for name in names]
        if all(archive.exists() for archive in archives):
            return archives
    pytest.skip(f"needs lib{names[0]}_static.a")


def assert_caught(run: Run, line: int | None = STORE_LINE) -> None:
    run.assert_finding(detector="access", access="write", offset=400, mangled="store_words", line=line)
    assert run.summary["launches_checked"] == run.summary["launches"], run.stderr


def assert_unchecked(run: Run, reason: str) -> None:
    assert [kernel["reason"] for kernel in run.summary["unchecked"]] == [reason], run.stderr
    assert run.summary["launches_checked"] == 0
    assert not [finding for finding in run.findings if finding["detector"] == "access"]


class DriverRoutes:
    """A subclass gives the `runner` fixture."""

    @pytest.mark.parametrize("scenario", SCENARIOS)
    def test_every_call_that_loads(self, runner: Runner, nvcc: Nvcc, scenario: str) -> None:
        if scenario not in runner.scenarios("code_routes"):
            pytest.skip("needs newer CUDA headers")
        run = runner.guarded("code_routes", scenario, image(nvcc, "fatbin", "-lineinfo"))
        assert_caught(run)
        assert run.stdout == "stored 7\n"

    @pytest.mark.parametrize("scenario", ["module_data", "library_file"])
    @pytest.mark.parametrize(("kind", "flag"), [("ptx", "-lineinfo"), ("cubin", "-lineinfo"), ("cubin", "-G")])
    def test_every_kind_of_image(self, runner: Runner, nvcc: Nvcc, scenario: str, kind: str, flag: str) -> None:
        assert_caught(runner.guarded("code_routes", scenario, image(nvcc, kind, flag)))

    @pytest.mark.parametrize("scenario", SCENARIOS[:2] + SCENARIOS[3:])
    def test_machine_code_alone_is_patched(self, runner: Runner, nvcc: Nvcc, scenario: str) -> None:
        assert_caught(runner.guarded("code_routes", scenario, image(nvcc, "cubin"), options=PATCHED), line=None)

    def test_machine_code_can_be_left_as_it_is(self, runner: Runner, nvcc: Nvcc) -> None:
        run = runner.guarded("code_routes", "module_data", image(nvcc, "cubin"), options=UNPATCHED)
        assert_unchecked(run, "no-ptx")
        assert "-lineinfo" in run.stderr

    def test_handles_that_come_again_name_the_new_module(self, runner: Runner, nvcc: Nvcc) -> None:
        images = image(nvcc, "fatbin", "-lineinfo"), image(nvcc, "cubin")
        run = runner.guarded("code_routes", "alternate", *images, options=UNPATCHED)
        run.assert_finding(detector="access", line=STORE_LINE)
        assert (run.summary["launches"], run.summary["launches_checked"]) == (42, 22)

    def test_the_compilers_logs_are_as_bare(self, runner: Runner, nvcc: Nvcc) -> None:
        command = ["code_routes", "module_with_logs", str(image(nvcc, "ptx", "-lineinfo"))]
        env = {"CUDA_CACHE_DISABLE": "1"}
        run = runner.guarded(*command, env=env)
        assert_caught(run)
        assert without_times(run.stdout) == without_times(runner.bare(*command, env=env).stdout)

    @pytest.mark.parametrize("text", ["", "not code at all", ".version 8.0\n.target sm_75\n.entry store_words( {"])
    def test_a_bad_image_gets_the_drivers_error(self, runner: Runner, text: str) -> None:
        (runner.folder / "bad.ptx").write_text(text)
        run = runner.guarded("code_routes", "module_with_logs", "bad.ptx")
        run.assert_clean()
        assert not run.stdout.startswith("result 0")
        assert run.stdout == runner.bare("code_routes", "module_with_logs", "bad.ptx").stdout

    @pytest.mark.parametrize("kind", JIT_INPUT)
    def test_the_drivers_linker(self, runner: Runner, nvcc: Nvcc, kind: str) -> None:
        caller = image(nvcc, "ptx", "-rdc=true", source=CALLER)
        callee = image(nvcc, kind, "-rdc=true", "-lineinfo", source=CALLEE)
        assert_caught(runner.guarded("code_routes", "driver_link", caller, callee, JIT_INPUT[kind]))

    @pytest.mark.parametrize(
        ("mode", "sources"),
        [("nvrtc", [KERNEL]), ("link", [CALLER, CALLEE]), ("lto", [CALLER, CALLEE])],
        ids=["nvrtc", "link", "lto"],
    )
    def test_a_cubin_made_at_run_time_is_known_in_later_runs(
        self, runner: Runner, nvcc: Nvcc, mode: str, sources: list[str]
    ) -> None:
        libraries = toolkit_libraries()
        if not (libraries / "libnvJitLink.so").exists() or not (libraries / "libnvrtc.so").exists():
            pytest.skip("needs NVRTC and nvJitLink")
        flags = ["-cudart=none", "-lcuda", "-lnvrtc", "-lnvJitLink", f"-Xlinker=--disable-new-dtags,-rpath,{libraries}"]
        compiler = nvcc(HERE / "compile.c", *flags)
        runner.bare(compiler, mode, nvcc.arch, "bare.cubin", *sources).assert_clean()
        assert_unchecked(runner.guarded("code_routes", "module_file", "bare.cubin", options=UNPATCHED), "no-ptx")
        assert_caught(runner.guarded("code_routes", "module_file", "bare.cubin", options=PATCHED), line=None)

        run = runner.guarded(compiler, mode, nvcc.arch, "guarded.cubin", *sources, options="verbosity=2")
        run.assert_clean()
        assert "has access checks" in run.stderr
        assert_caught(runner.guarded("code_routes", "module_file", "guarded.cubin", options=UNPATCHED), line=None)


def without_times(log: str) -> list[str]:
    return [line for line in log.splitlines() if "time" not in line and not line.startswith("info ")]
