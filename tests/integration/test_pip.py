"""What pip installs, from the wheel and from a git URL, in a fresh virtual environment outside the checkout."""

import os
import re
import sys
from pathlib import Path

import pytest
from consumers import EXAMPLES, ROOT, compile_c, git_url, need, succeed
from harness import ERROR_STATUS, Runner
from plugin_checks import ENV, assert_the_guilty_tests_fail, results, run_suite


def install(folder: Path, *what: str | Path) -> Path:
    """Returns the bin folder of a new environment that holds `what`."""
    succeed(sys.executable, "-m", "venv", folder)
    succeed(folder / "bin/python", "-m", "pip", "install", "--no-compile", *what)
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel(build: Path) -> Path:
    need("micromamba")
    succeed(ROOT / "cmake/build-wheel", build / "wheel")
    (built,) = (build / "wheel").glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return install(tmp_path_factory.mktemp("pip") / "my venv", wheel, "pytest", "pytest-xdist")


def assert_reports_the_demos_bug(standin: Runner, scripts: Path) -> None:
    program = compile_c(standin, EXAMPLES / "driver_api.c")
    for command in ([scripts / "cudaguard"], [scripts / "python", "-m", "cudaguard"]):
        run = standin.logged([*command, program], "", {"PATH": str(scripts)})
        assert (run.status, [finding["detector"] for finding in run.findings]) == (ERROR_STATUS, ["api", "access"])
        standin.logged([*command, program, "fixed"], "", {"PATH": str(scripts)}).assert_clean()


def test_the_wheel(standin: Runner, wheel: Path, installed: Path) -> None:
    version = standin.bare(installed / "cudaguard", "--version").stdout.split()[1]
    assert wheel.name == f"cudaguard-{version}-py3-none-manylinux_2_28_{os.uname().machine}.whl"
    assert list(installed.parent.glob("lib/*/site-packages/cudaguard/py.typed"))
    assert_reports_the_demos_bug(standin, installed)
    nested = standin.logged([installed / "cudaguard", installed / "cudaguard", "doctor", "--planted-bug"], "", None)
    nested.assert_finding(kind="out-of-bounds")


def test_a_git_url(standin: Runner) -> None:
    # Without optimisation the build takes half the time.
    quick = "--config-settings=cmake.build-type=Debug"
    assert_reports_the_demos_bug(
        standin, install(standin.folder / "venv", f"git+{git_url(standin.folder / 'git')}", quick)
    )


def test_the_command_passes_on_nothing_of_pythons(standin: Runner, installed: Path) -> None:
    show = ["sh", "-c", 'grep SigIgn /proc/self/status; echo "${LC_CTYPE-unset}" "$0"', "\udcff"]
    in_the_c_locale = ["env", "-u", "LC_ALL", "-u", "LC_CTYPE", "LANG=C"]
    through_python = standin.bare(*in_the_c_locale, installed / "cudaguard", *show)
    assert (through_python.status, through_python.stdout) == (0, standin.bare(*in_the_c_locale, *show).stdout)


@pytest.mark.parametrize("command", ["pytest --cudaguard", "python -m pytest --cudaguard -n2", "cudaguard pytest -n2"])
def test_the_guilty_tests_fail(standin: Runner, installed: Path, command: str) -> None:
    standin.env["PATH"] = f"{installed}:{os.environ['PATH']}"
    assert_the_guilty_tests_fail(standin, run_suite(standin, *command.split()))


def test_the_flag_may_be_in_the_configuration(standin: Runner, installed: Path) -> None:
    (standin.folder / "pytest.ini").write_text("[pytest]\naddopts = --cudaguard\n")
    run_suite(standin, installed / "pytest", "-k", "failed_overrun").assert_finding(kind="out-of-bounds")


def test_the_plugin_is_silent_when_not_asked_for(standin: Runner, installed: Path) -> None:
    run = run_suite(standin, installed / "pytest", "-q")
    assert (run.status, run.stderr, run.records, "cudaguard" in run.stdout) == (0, "", [], False), run.stdout
    assert {outcome for outcome, _ in results(standin).values()} == {"passed", "skipped"}


def test_the_module_does_nothing_unguarded(standin: Runner, installed: Path) -> None:
    script = """from cudaguard import *
with expect("leak"), paused():
    print(is_active(), version(), sweep(), findings(), name_buffer(8, "x"), name_test("t"))"""
    assert standin.bare(installed / "python", "-c", script).stdout == "False None 0 [] False None\n"


def test_what_the_flag_cannot_restart(standin: Runner, installed: Path) -> None:
    script = "import pytest; print('once'); raise SystemExit(pytest.main(['--cudaguard']))"
    run = standin.bare(installed / "python", "-c", script, env=ENV)
    assert (run.status, run.stdout) == (pytest.ExitCode.USAGE_ERROR, "once\n")
    assert "Start it with `cudaguard python ...`" in run.stderr
    run = standin.bare(installed / "cudaguard", "env", "-u", "LD_PRELOAD", installed / "pytest", "--cudaguard")
    assert re.search("--cudaguard: .*LD_PRELOAD was cleared", run.stderr)
