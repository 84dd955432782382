"""Drivers and headers that are newer than those that the library was built with."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from consumers import ROOT
from harness import Run, Runner

HERE = Path(__file__).parent
HEADERS_VARIABLE = "CUDAGUARD_TEST_NEWEST_HEADERS"
each_default_stream = pytest.mark.parametrize("flags", [0, 2], ids=["legacy", "per-thread"])


def on_new_driver(standin: Runner, *arguments: str | int) -> Run:
    return standin.guarded("new_versions", *arguments, env={"LD_LIBRARY_PATH": str(standin.build / "standin/new")})


@each_default_stream
def test_each_version_of_a_function_gets_all_its_arguments(standin: Runner, flags: int) -> None:
    run = on_new_driver(standin, "host_function", flags)
    run.assert_clean()
    assert "warning" not in run.stderr


@each_default_stream
def test_an_unknown_version_is_passed_through_and_named_once(standin: Runner, flags: int) -> None:
    run = on_new_driver(standin, "unknown_version", flags)
    run.assert_clean()
    assert run.stderr.count("warning: the program looked up cuStreamSynchronize as of CUDA 13.9") == 1


@each_default_stream
def test_a_recaptured_kernel_is_checked_when_its_graph_runs(standin: Runner, flags: int) -> None:
    correct = on_new_driver(standin, "recapture", flags, 20)
    correct.assert_clean()
    assert (correct.summary["launches"], correct.summary["launches_checked"]) == (1, 1)
    on_new_driver(standin, "recapture", flags, 24).assert_finding(kind="out-of-bounds", detector="access", offset=20)


def test_a_capture_for_graphics_is_mentioned(standin: Runner) -> None:
    run = on_new_driver(standin, "capture_for_graphics", 0)
    run.assert_clean()
    assert "a graphics API will run some of the program's kernels" in run.stderr


@each_default_stream
def test_new_copies_and_fills_are_checked(standin: Runner, flags: int) -> None:
    if "transfers" not in standin.scenarios("new_versions"):
        pytest.skip("needs a build with the headers of CUDA 12.8 or newer")
    correct, faulty = (on_new_driver(standin, "transfers", flags, size) for size in (20, 22))
    correct.assert_clean()
    assert (correct.stdout, faulty.stdout) == ("00000", "11111")
    assert [(finding["api"], finding["access"], finding["size"]) for finding in faulty.findings] == [
        (api, "write", 22)
        for api in (
            "cuMemcpyWithAttributesAsync",
            "cuMemcpy3DWithAttributesAsync",
            "cuFabricCpyBatchAsync",
            "cuGraphAddNode",
            "cuGraphNodeSetParams",
        )
    ]


@pytest.fixture
def headers() -> Path:
    if not os.environ.get(HEADERS_VARIABLE):
        pytest.skip(f"needs {HEADERS_VARIABLE}, the folder of the newest cuda.h; .ci/run installs one")
    return Path(os.environ[HEADERS_VARIABLE])


def declared_symbols(header: Path) -> set[str]:
    """Those of the present, of the per-thread default stream, and of all earlier releases."""
    symbols = set()
    for macro in ("NONE", "CUDA_API_PER_THREAD_DEFAULT_STREAM", "__CUDA_API_VERSION_INTERNAL"):
        text = subprocess.check_output(["cc", "-E", "-P", f"-D{macro}", header], text=True)
        symbols |= set(re.findall(r"\bCUresult\s+(cu\w+)\s*\([^;{]*\)\s*;", text))
    return symbols


def test_each_function_is_hooked_or_passed_through_on_purpose(headers: Path) -> None:
    hooked = {name for name in (HERE / "exports.txt").read_text().split() if re.match("cu[A-Z]", name)}
    passed = re.sub("#.*", "", (HERE / "passed_through.txt").read_text()).split()
    declared = declared_symbols(headers / "cuda.h")
    unhooked = {re.sub("_pt(sz|ds)$", "", symbol) for symbol in declared - hooked}
    assert sorted(unhooked - set(passed)) == [], "hook these, or give a reason in passed_through.txt"
    assert sorted(passed) == sorted(unhooked), "passed_through.txt has a name twice, or one that is hooked or gone"
    assert sorted(hooked & unhooked) == [], "the per-thread variants of these have no hook"
    assert sorted(hooked - declared) == [], "the driver has no such functions"


def test_the_hooks_agree_with_the_newest_signatures(headers: Path, build: Path) -> None:
    folders = [headers, ROOT, ROOT / "libguard/include", build / "dependencies"]
    command = ["cc", "-fsyntax-only", "-Werror", "-D_GNU_SOURCE", *(f"-I{folder}" for folder in folders)]
    done = subprocess.run([*command, *ROOT.glob("shim/hooks/*.c")], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
