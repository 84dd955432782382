"""Installs cudaguard and builds programs against it, as its users do."""

import os
import re
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness import TESTS, Run, Runner

ROOT = TESTS.parent
EXAMPLES = ROOT / "examples"
BUILD_LIMIT_S = 900


def succeed(*command: str | Path, env: dict[str, str] | None = None) -> str:
    """The output of a step that must work."""
    done = subprocess.run(
        command,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=BUILD_LIMIT_S,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def need(tool: str) -> str:
    return shutil.which(tool) or pytest.skip(f"needs {tool}")


def cuda_include() -> Path:
    return Path(need("nvcc")).resolve().parents[1] / "include"


def compile_c(standin: Runner, *arguments: str | Path, name: str = "program") -> Path:
    """Links with the stand-in driver."""
    output = standin.folder / name
    succeed("cc", "-g", f"-I{cuda_include()}", *arguments, standin.build / "standin/libcuda.so.1", "-o", output)
    return output


def compile_with_helpers(standin: Runner, *arguments: str | Path, name: str = "program") -> Path:
    """Also links the helpers of program.h."""
    programs = TESTS / "integration/programs"
    folders = [f"-I{folder}" for folder in (ROOT, programs, standin.build / "tests/integration/programs")]
    helpers = [programs / "program.c", programs / "words.S"]
    return compile_c(standin, "-D_GNU_SOURCE", *folders, *arguments, *helpers, name=name)


def install_and_move(build: Path, prefix: Path) -> Path:
    """So that nothing can work by remembering where it was installed."""
    first = prefix.with_name("first-home")
    succeed("cmake", "--install", build, "--prefix", first)
    return first.rename(prefix)


def make_package(build: Path, generator: str, folder: Path) -> Path:
    succeed("cpack", "--config", build / "CPackConfig.cmake", "-G", generator, "-B", folder)
    (package,) = folder.glob("cudaguard*")
    return package


def install_deb(build: Path, root: Path) -> Path:
    """Has dpkg install the package into an empty root, and returns the launcher."""
    package = make_package(build, "DEB", root / "packages")
    (root / "var/lib/dpkg").mkdir(parents=True)
    forced = "--force-depends,not-root,bad-path"
    succeed(need("dpkg"), f"--root={root}", f"--log={root}/dpkg.log", forced, "--install", package)
    return root / "usr/bin/cudaguard"


def git_url(folder: Path) -> str:
    """A new repository that holds the sources as they are now, committed or not."""
    for part in ("cmake", "kernels", "libguard", "shim"):
        shutil.copytree(ROOT / part, folder / part)
    shutil.copytree(ROOT / "docs", folder / "docs")
    for file in ("CMakeLists.txt", "pyproject.toml", "README.md", "LICENSE", "THIRD_PARTY_NOTICES.md", ".gitignore"):
        shutil.copy(ROOT / file, folder)
    git = [need("git"), "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Sources"]):
        succeed(*git, *step)
    return folder.as_uri()


def build_project(source: Path, folder: Path, *settings: str) -> Path:
    succeed("cmake", "-S", source, "-B", folder, *settings)
    succeed("cmake", "--build", folder, "--parallel", str(os.cpu_count()))
    return folder


def pkg_config(prefix: Path, *query: str) -> list[str]:
    folder = next(prefix.glob("**/pkgconfig"))
    return shlex.split(succeed(need("pkg-config"), *query, "cudaguard", env={"PKG_CONFIG_PATH": str(folder)}))


def nsys_forms(runner: Runner, trace: str) -> dict[str, list[str]]:
    """The ways to profile a guarded program, as words to put before it. Each writes profile.nsys-rep."""
    profile = [need("nsys"), "profile", f"--trace={trace}", "--sample=none", "--cpuctxsw=none", "--output=profile"]
    launcher = str(runner.build / "cudaguard")
    return {
        "outside": [launcher, *profile],
        "inside": [*profile, launcher],
        "preload": ["env", f"LD_PRELOAD={runner.library}", *profile],
    }


def query_profile(runner: Runner, query: str) -> list[tuple]:
    database = runner.folder / "profile.sqlite"
    if not database.exists():
        succeed("nsys", "export", "--type=sqlite", f"--output={database}", runner.folder / "profile.nsys-rep")
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(query).fetchall()


def assert_on_the_timeline(runner: Runner, finding_text: str) -> None:
    """Our domain holds ranges for sweeps, and one red mark with this text."""
    events = query_profile(
        runner,
        """SELECT coalesce(event.text, StringIds.value), event.color, event.end FROM NVTX_EVENTS event
           LEFT JOIN StringIds ON StringIds.id = event.textId
           JOIN NVTX_EVENTS domain USING (domainId) WHERE domain.text = 'cudaguard'""",
    )
    assert any("sweep" in text and end for text, _, end in events), events
    marks = [(color & 0xFFFFFF, end) for text, color, end in events if finding_text in text]
    assert marks == [(0xFF0000, None)], events


def run_to_the_breakpoint(runner: Runner, debugger: str, *command: str | Path) -> Run:
    """Runs the command to its end under the debugger, which must stop at an out-of-bounds finding on the way."""
    script = ["set breakpoint pending on", "break cudaguard_on_finding", "run", "print finding->kind", "continue"]
    flags = ["--batch", "--nx", *(f"--eval-command={line}" for line in script)]
    run = runner.launched(need(debugger), *flags, "--args", *command)
    assert re.search(r'Breakpoint 1, .*cudaguard_on_finding.*\$1 = \w+ "out-of-bounds"', run.stdout, re.DOTALL), run
    return run
