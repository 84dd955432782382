"""`ctest -T memcheck`, the flags of CI scripts, and the headers for test frameworks."""

import re
import shutil
import signal
import xml.etree.ElementTree as ET
from collections import Counter
from pathlib import Path

import pytest
from consumers import EXAMPLES, build_project, compile_with_helpers, install_and_move, need, succeed
from harness import ERROR_STATUS, STANDIN_ARCH, TESTS, Runner, standin_runner

USAGE_STATUS = 125
MORE_TESTS = "-DCMAKE_PROJECT_INCLUDE=" + str(TESTS / "integration/frameworks/more_tests.cmake")


def memcheck(runner: Runner, folder: Path) -> dict[str, Counter[str]]:
    """The defects that CTest counts for each test, by their names. It leaves out tests that passed with none."""
    run = runner.bare("ctest", "--test-dir", folder, "-T", "memcheck")
    assert "Cannot find memory tester output" not in run.stdout + run.stderr
    tag = (folder / "Testing/TAG").read_text().split()[0]
    tests = ET.parse(folder / "Testing" / tag / "DynamicAnalysis.xml").iterfind("DynamicAnalysis/Test")
    return {
        str(test.findtext("Name")): Counter({d.attrib["type"]: int(str(d.text)) for d in test.iter("Defect")})
        for test in tests
    }


@pytest.fixture(scope="module")
def project(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """examples/testing, built against an installed copy. Its library is then swapped for one that the stand-in runs."""
    need("nvcc")
    runner = standin_runner(build, tmp_path_factory.mktemp("project"))
    prefix = install_and_move(build, runner.folder / "my tools")
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CUDA_ARCHITECTURES={STANDIN_ARCH}", MORE_TESTS]
    folder = build_project(EXAMPLES / "testing", runner.folder / "out", *settings)
    by_driver = compile_with_helpers(runner, TESTS / "integration/iota_by_driver.c", "-shared", "-fPIC")
    shutil.copy(by_driver, folder / "libiota.so")
    return folder


def failures_in(report: Path) -> dict[str, list[str]]:
    """The failures of each test in a JUnit file."""
    cases = ET.parse(report).iter("testcase")
    return {case.attrib["name"]: [str(failure.text) for failure in case.iter("failure")] for case in cases}


def counts(failures: dict[str, list[str]]) -> dict[str, int]:
    return {name: len(texts) for name, texts in failures.items()}


def test_ctest_counts_the_defects_of_the_example(standin: Runner, project: Path) -> None:
    overrun = {"Out-of-bounds write": 1}
    assert memcheck(standin, project) == {
        "gtest_iota": overrun,
        "catch2_iota": overrun,
        "check_iota": overrun,
    }
    assert "100% tests passed" in standin.bare("ctest", "--test-dir", project).stdout


def test_google_test_fails_the_guilty_test(standin: Runner, project: Path) -> None:
    run = standin.bare(project / "gtest_iota", "--gtest_output=xml:report.xml")
    failures = failures_in(standin.folder / "report.xml")
    assert (run.status, counts(failures)) == (1, {"RaggedCount": 1, "WholeBlocks": 0, "KnownOverrun": 0})
    assert re.match(r"words.cu:3\n.*out-of-bounds write of 4 bytes", failures["RaggedCount"][0], re.DOTALL)


def test_google_test_with_repeats_and_errors_between_tests(standin: Runner, project: Path) -> None:
    run = standin.bare(project / "gtest_more", "--gtest_output=xml:report.xml", "--gtest_brief=1", "--gtest_repeat=2")
    assert counts(failures_in(standin.folder / "report.xml")) == {
        "RaggedCount": 1,
        "WholeBlocks": 0,
        "KnownOverrun": 0,
        "SameLineAgain": 1,
        "Innocent": 0,
        "Dies": 0,
        "": 2,  # the nameless one is kept across repeats
    }
    assert re.findall(r"FAILED  \] \w+\.(\w+)", run.stdout).count("RaggedCount") == 2


def test_catch2_fails_the_guilty_section(standin: Runner, project: Path) -> None:
    run = standin.bare(project / "catch2_iota", "--reporter=junit", "--out=report.xml")
    failures = failures_in(standin.folder / "report.xml")
    assert run.status not in (0, ERROR_STATUS)
    assert {name: count for name, count in counts(failures).items() if count} == {"iota/ragged count": 1}
    assert "out-of-bounds write" in failures["iota/ragged count"][0]
    assert failures["iota/whole blocks"] == []


@pytest.mark.parametrize(
    ("test", "reporter", "failures"), [("asserts nothing", "junit", 1), ("throws", "xml", 1), ("is ended", "xml", 0)]
)
def test_catch2_with_other_endings(standin: Runner, project: Path, test: str, reporter: str, failures: int) -> None:
    run = standin.bare(project / "catch2_more", test, "--abort", f"--reporter={reporter}")
    assert run.status not in (0, ERROR_STATUS, -signal.SIGABRT), run.stderr
    assert run.stdout.count("out-of-bounds write") == failures, run.stdout


def test_the_headers_need_no_library_when_it_is_optional(standin: Runner, project: Path) -> None:
    (standin.folder / "optional.c").write_text(
        "#include <cudaguard_check.h>\nint main(void) { return (int)cudaguard_test_boundary(); }\n"
    )
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-fPIE", "-pie", f"-I{project.parent / 'my tools/include'}"]
    succeed("cc", *flags, "-DCUDAGUARD_OPTIONAL", standin.folder / "optional.c", "-o", standin.folder / "optional")
    assert standin.bare(standin.folder / "optional").status == 0


@pytest.mark.parametrize(
    ("flags", "leaks"), [("", 1), ("--leak-check no --print-limit 0 --target-processes all --error-exitcode 3", 0)]
)
def test_ctest_counts_each_error_once(standin: Runner, flags: str, leaks: int) -> None:
    folder = standin.folder / "100% of: a build"
    folder.mkdir()
    (folder / "DartConfiguration.tcl").write_text(
        f"SourceDirectory: {folder}\nBuildDirectory: {folder}\nMemoryCheckType: CudaSanitizer\n"
        f"MemoryCheckCommand: {standin.build / 'cudaguard'}\nMemoryCheckCommandOptions: {flags}\n"
    )
    endings, logging = standin.program("endings"), standin.program("logging")
    (folder / "CTestTestfile.cmake").write_text(f"""
        add_test(no_cuda true)
        add_test(clean "{endings}" clean)
        add_test(leaky "{logging}" long_copy)
        add_test(children sh -c [["$0" overrun; "$0" overrun_and_be_killed; true]] "{endings}")""")
    for _ in range(2):
        assert memcheck(standin, folder) == {
            "leaky": +Counter({"Out-of-bounds read": 1, "Leak": leaks}),
            "children": {"Out-of-bounds write": 2},
        }


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--tool memcheck --leak-check full", "ctest_defects=1:leak_check=1"),
        ("--tool=memcheck --leak-check=full --leak-check no", "ctest_defects=1:leak_check=1:leak_check=0"),
        ("--error-exitcode 1 --padding 32 --leak-check", "error_exitcode=1:padding=32:leak_check=1"),
        ("--target-processes application-only --launch-timeout 0 --report-api-errors no", "child_errors=0"),
        ("--kernel-name kns=a,kne=b --kernel-name=kernel_substring=c", "kernel_name=*a*,b:kernel_name=*a*,b,*c*"),
        ("--kernel-name-exclude kernel_name=a --kernel-name kns", "kernel_name_exclude=a:kernel_name=kns"),
    ],
)
def test_flags_become_options(standin: Runner, flags: str, settings: str) -> None:
    run = standin.bare(standin.build / "cudaguard", *flags.split(), "printenv", "CUDAGUARD_OPTIONS")
    assert run.stdout.replace("'", "") == f"{settings}\n", run.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--tool racecheck true", "can't stand in for --tool racecheck; that flag takes only memcheck"),
        ("--tool", "--tool needs a value: memcheck"),
        ("--target-processes=some true", "takes only all or application-only"),
        ("--launch-timeout true", "takes only a number"),
        ("--kernel-name regex=^scan true", "can't use the filter 'regex=^scan'"),
        ("--kernel-name kns=a,b true", "can't use the filter 'b'"),
        ("--kernel-name kns= true", "can't use the filter 'kns='"),
        ("--log-file absent/Testing/Temporary/MemoryChecker.1.log true", "can't write CTest's log absent/"),
    ],
)
def test_refusals(standin: Runner, words: str, message: str) -> None:
    run = standin.bare(standin.build / "cudaguard", *words.split())
    assert (run.status, message in run.stderr) == (USAGE_STATUS, True), run.stderr
