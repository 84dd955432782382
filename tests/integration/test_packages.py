"""Installed copies and packages, and other projects' builds that use them."""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from consumers import (
    EXAMPLES,
    build_project,
    compile_c,
    cuda_include,
    git_url,
    install_and_move,
    install_deb,
    make_package,
    need,
    pkg_config,
    succeed,
)
from harness import ERROR_STATUS, Nvcc, Runner, standin_runner

NOBODY = 65534
DRIVER_API = EXAMPLES / "driver_api.c"

# The driver is named before cudaguard, and the linker drops unused libraries. `{find}` gets cudaguard.
PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(consumer C CXX)
enable_testing()
{find}
add_executable(plain "{source}")
add_executable(linked "{source}")
foreach(program plain linked)
  target_include_directories(${{program}} PRIVATE "{include}")
  target_link_options(${{program}} PRIVATE LINKER:--as-needed)
  target_link_libraries(${{program}} PRIVATE "{driver}")
endforeach()
target_link_libraries(linked PRIVATE cudaguard::cudaguard)

file(WRITE ${{CMAKE_BINARY_DIR}}/version.cpp "#include <cudaguard.h>\\nint main() {{ return !cudaguard_version(); }}")
add_executable(version ${{CMAKE_BINARY_DIR}}/version.cpp)
target_link_libraries(version PRIVATE cudaguard::cudaguard)

add_test(NAME passes.header COMMAND version)
add_test(NAME passes.linked COMMAND linked fixed)
add_test(NAME fails.linked COMMAND linked)
cudaguard_add_test(NAME passes.clean COMMAND plain fixed)
cudaguard_add_test(NAME fails.error COMMAND plain)
cudaguard_add_test(NAME passes.options COMMAND plain OPTIONS error_exitcode=0 kernel_name=ns::f*)
cudaguard_add_test(NAME passes.expected COMMAND plain EXPECT out-of-bounds)
cudaguard_add_test(NAME passes.expected_and_linked COMMAND linked EXPECT out-of-bounds OPTIONS json_file=own.jsonl)
cudaguard_add_test(NAME passes.words EXPECT out-of-bounds WORKING_DIRECTORY / COMMAND
                   sh -c [[test "$PWD|$1|$2|$3" = "/||a;b|--" && "$0"]] $<TARGET_FILE:plain> "" "a;b" --)
cudaguard_add_test(NAME fails.unmet COMMAND plain fixed EXPECT out-of-bounds)
cudaguard_add_test(NAME fails.other_kind COMMAND plain EXPECT double-free)
"""


@pytest.fixture(scope="module")
def prefix(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return install_and_move(build, tmp_path_factory.mktemp("installed") / "my tools")


def write_project(standin: Runner, find: str) -> Path:
    driver = standin.build / "standin/libcuda.so.1"
    text = PROJECT.format(find=find, source=DRIVER_API, include=cuda_include(), driver=driver)
    (standin.folder / "CMakeLists.txt").write_text(text)
    return standin.folder


def assert_tests_do_as_named(standin: Runner, folder: Path) -> None:
    output = standin.bare("ctest", "--test-dir", folder, "--output-on-failure").stdout
    results = re.findall(r"Test +#\d+: (passes|fails)\.\w+ \.+[ *]+(\w+)", output)
    assert sorted(results) == [("fails", "Failed")] * 4 + [("passes", "Passed")] * 7, output


def assert_reports_the_bugs(standin: Runner, *command: str | Path) -> None:
    run = standin.logged(command, "", None)
    assert (run.status, [finding["detector"] for finding in run.findings]) == (ERROR_STATUS, ["api", "access"])
    standin.logged([*command, "fixed"], "", None).assert_clean()


def test_what_is_installed(prefix: Path) -> None:
    names = {path.name for path in prefix.rglob("*")}
    assert names >= {"cudaguard.h", "cudaguard.1", "sitecustomize.py", "LICENSE", "THIRD_PARTY_NOTICES.md"}
    assert {name for name in names if ".so" in name or name.endswith((".a", ".pyc"))} == {"libcudaguard.so"}


def test_find_package(standin: Runner, prefix: Path) -> None:
    source = write_project(standin, "find_package(cudaguard 0.1 REQUIRED)")
    folder = build_project(source, standin.folder / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert_tests_do_as_named(standin, folder)
    standin.launched("ctest", "--test-dir", folder, "-R", "passes.expected$").assert_clean()


def test_an_unknown_kind_is_refused_at_configure_time(standin: Runner, prefix: Path) -> None:
    find = "find_package(cudaguard REQUIRED)\ncudaguard_add_test(NAME a COMMAND true EXPECT overflow)"
    run = standin.bare("cmake", "-S", write_project(standin, find), "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run.status == 1
    assert "EXPECT takes one of out-of-bounds" in run.stderr


def test_fetch_content(standin: Runner) -> None:
    find = f"""include(FetchContent)
               FetchContent_Declare(cudaguard GIT_REPOSITORY {git_url(standin.folder / "origin")} GIT_TAG main)
               FetchContent_MakeAvailable(cudaguard)"""
    folder = build_project(write_project(standin, find), standin.folder / "out")
    assert_tests_do_as_named(standin, folder)
    succeed("cmake", "--install", folder, "--prefix", standin.folder / "theirs")
    assert not (standin.folder / "theirs").exists()


@pytest.fixture(scope="module")
def plain_prefix(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """pkg-config's output is split at spaces."""
    return install_and_move(build, tmp_path_factory.mktemp("installed") / "tools")


def test_pkg_config(standin: Runner, plain_prefix: Path) -> None:
    flags = pkg_config(plain_prefix, "--cflags", "--libs")
    assert_reports_the_bugs(
        standin, compile_c(standin, "-include", "cudaguard.h", "-Wl,--as-needed", *flags, DRIVER_API)
    )


def test_pkg_config_with_the_static_runtime(nvcc: Nvcc, plain_prefix: Path) -> None:
    program = nvcc(EXAMPLES / "saxpy.cu", "-Xlinker=--as-needed", *pkg_config(plain_prefix, "--cflags", "--libs"))
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", succeed("readelf", "--dynamic", program))
    assert needed[0] == "libcudaguard.so"


def test_the_tarball(standin: Runner) -> None:
    with tarfile.open(make_package(standin.build, "TGZ", standin.folder / "packages")) as tarball:
        assert any(name.endswith("/THIRD_PARTY_NOTICES.md") for name in tarball.getnames())
        succeed("tar", "-xf", tarball.name, "-C", standin.folder)
    (launcher,) = standin.folder.glob("cudaguard-*/bin/cudaguard")
    assert_reports_the_bugs(standin, launcher, compile_c(standin, DRIVER_API))


def test_the_deb(standin: Runner) -> None:
    launcher = install_deb(standin.build, standin.folder / "root")
    assert (launcher.parents[1] / "share/doc/cudaguard/THIRD_PARTY_NOTICES.md").is_file()
    assert_reports_the_bugs(standin, launcher, compile_c(standin, DRIVER_API))


@pytest.fixture
def public(build: Path) -> Iterator[Runner]:
    """Runs in a folder that any user can reach, unlike pytest's."""
    with tempfile.TemporaryDirectory() as folder:
        yield standin_runner(build, Path(folder))


@pytest.mark.parametrize("env", [{}, {"TMPDIR": "/nonexistent"}], ids=["tmp", "no-tmp"])
def test_read_only_as_an_ordinary_user_with_no_environment(public: Runner, prefix: Path, env: dict[str, str]) -> None:
    shutil.copytree(prefix, public.folder / "mounted here")
    for library in public.build.glob("standin/*.so.1"):
        shutil.copy(library, public.folder)
    program = compile_c(public, DRIVER_API, f"-Wl,-rpath,{public.folder}")
    succeed("chmod", "-R", "a+rX,a-w", public.folder)
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

    command = [public.folder / "mounted here/bin/cudaguard", "/bin/sh", "-c", '"$0"; exit 0', program]
    run = subprocess.run(command, env=env, cwd="/", capture_output=True, text=True, check=False, **user)
    assert run.returncode == ERROR_STATUS, run.stderr
    assert "2 errors. 1 of 1 launches had access checks" in run.stderr
    assert "ld.so" not in run.stderr


def test_the_packaged_build_runs_on_glibc_2_28(standin: Runner) -> None:
    need("micromamba")
    folder = standin.build / "portable"
    succeed(EXAMPLES.parent / "cmake/portable-build", folder, "-DCUDAGUARD_TESTS=ON")
    targets = ["cudaguard_launcher", "cudaguard_man_page", "cg_anchor", "standin", "program_endings"]
    succeed("cmake", "--build", folder, "--parallel", str(os.cpu_count()), "--target", *targets)
    prefix = install_and_move(folder, standin.folder / "portable")

    for file in (prefix / "bin/cudaguard", next(prefix.rglob("libcudaguard.so"))):
        versions = re.findall(r"Name: GLIBC_2\.(\d+)", succeed("readelf", "--version-info", file))
        assert max(map(int, versions)) <= 28
        needed = set(re.findall(r"\(NEEDED\).*\[(?:lib)?([a-z_]+)", succeed("readelf", "--dynamic", file)))
        assert needed <= {"c", "dl", "pthread", "rt", "m", "ld", "gcc_s"}

    (old,) = folder.glob("sysroot/*/sysroot/lib64")
    loader = [old / "ld-2.28.so", "--library-path", f"{old}:{folder}/sysroot/lib:{folder}/standin"]
    run = standin.logged(
        [*loader, prefix / "bin/cudaguard", *loader, folder / "tests/programs/endings", "overrun"], "", None
    )
    assert run.status == ERROR_STATUS, run.stderr
    run.assert_finding(kind="out-of-bounds", detector="access", line=3)
