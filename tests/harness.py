"""Runs programs bare or under the library, and reads what the library logged. conftest.py makes fixtures of these."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parent
ERROR_STATUS = 86
STANDIN_ARCH = 90
TIME_LIMIT_S = 120
# Multiplies the rounds, seeds and samples of the tests that have them.
EFFORT = int(os.environ.get("CUDAGUARD_TEST_EFFORT", "1"))
# How the stand-in driver starts a line about a call that a real driver might answer with a crash.
STANDIN_COMPLAINT = "standin: undefined:"
INTERNAL_ERROR = "cudaguard: internal error"

Record = dict[str, Any]
Command = Sequence[str | Path | int]


@dataclass
class Run:
    status: int  # negative for a signal
    stdout: str
    stderr: str
    records: list[Record]

    def of_type(self, wanted: str) -> list[Record]:
        return [record for record in self.records if record["type"] == wanted]

    @property
    def findings(self) -> list[Record]:
        return self.of_type("finding")

    @property
    def finding(self) -> Record:
        """The only finding."""
        assert len(self.findings) == 1, self.stderr
        return self.findings[0]

    @property
    def summary(self) -> Record:
        """The only summary."""
        assert len(self.of_type("summary")) == 1, self.stderr
        return self.of_type("summary")[0]

    def assert_clean(self) -> None:
        assert (self.status, self.findings) == (0, []), self.stderr

    def assert_finding(self, **expected: object) -> None:
        """There is exactly one finding, and it has these values."""
        assert {key: self.finding.get(key) for key in expected} == expected, self.stderr


@cache
def sanitizer_runtimes(library: Path) -> list[str]:
    """Those that a sanitized library needs, which must be preloaded ahead of it."""
    listing = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    return re.findall(r"=> (\S+/lib[at]san\.so\S*)", listing)


def preloading(*libraries: Path) -> dict[str, str]:
    return {"LD_PRELOAD": ":".join([*sanitizer_runtimes(libraries[0]), *map(str, libraries)])}


@dataclass
class Runner:
    """Runs commands on one driver. A command may start with the name of a program from integration/programs."""

    build: Path
    folder: Path
    env: dict[str, str] = field(default_factory=dict)
    time_limit_s: float | None = TIME_LIMIT_S
    is_standin: bool = False

    @property
    def library(self) -> Path:
        return self.build / "libcudaguard.so"

    def program(self, name: str | Path | int) -> str:
        built = self.build / "tests/programs" / str(name)
        return str(built if built.is_file() else name)

    def scenarios(self, program: str) -> list[str]:
        names = self.bare(program).stdout.split()
        assert names
        return names

    def bare(self, *command: str | Path | int, env: Mapping[str, str] | None = None) -> Run:
        return self.run(command, env or {})

    def guarded(self, *command: str | Path | int, options: str = "", env: Mapping[str, str] | None = None) -> Run:
        """With the library preloaded. An LD_PRELOAD in `env` is used instead, so it must name the library."""
        return self.logged(command, options, {**preloading(self.library), **(env or {})})

    def launched(self, *command: str | Path, flags: Sequence[str] = (), env: Mapping[str, str] | None = None) -> Run:
        """Through the launcher."""
        return self.logged([self.build / "cudaguard", *flags, "--", self.program(command[0]), *command[1:]], "", env)

    def logged(self, command: Command, options: str, env: Mapping[str, str] | None) -> Run:
        logs = Path(tempfile.mkdtemp(prefix="logs", dir=self.folder))
        settings = ":".join(filter(None, [f"json_file={logs}/%p.jsonl", options]))
        run = self.run(command, {"CUDAGUARD_OPTIONS": settings, **(env or {})})
        run.records = [json.loads(line) for log in sorted(logs.iterdir()) for line in log.read_text().splitlines()]
        return run

    def run(self, command: Command, env: Mapping[str, str]) -> Run:
        inherited = {name: value for name, value in os.environ.items() if name != "CUDAGUARD_OPTIONS"}
        done = subprocess.run(
            [self.program(command[0]), *map(str, command[1:])],
            env={**inherited, "XDG_CACHE_HOME": str(self.folder / "cache"), **self.env, **env},
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=self.time_limit_s,
            check=False,
        )
        assert STANDIN_COMPLAINT not in done.stderr, done.stderr
        assert INTERNAL_ERROR not in done.stderr, done.stderr
        return Run(done.returncode, done.stdout, done.stderr, [])


def build_folder() -> Path:
    return Path(os.environ.get("CUDAGUARD_BUILD", TESTS.parent / "build")).resolve()


def standin_runner(build: Path, folder: Path) -> Runner:
    search_path = ":".join(filter(None, [str(build / "standin"), os.environ.get("LD_LIBRARY_PATH")]))
    race_settings = f"suppressions={TESTS / 'standin/races.supp'}:{os.environ.get('TSAN_OPTIONS', '')}"
    return Runner(build, folder, {"LD_LIBRARY_PATH": search_path, "TSAN_OPTIONS": race_settings}, is_standin=True)


@dataclass
class Nvcc:
    """Compiles each source once for each set of flags."""

    folder: Path
    arch: int

    def __call__(self, source: Path | str, *flags: str, suffix: str = "") -> Path:
        """`source` is a file, or CUDA C text. The architecture is `arch` unless the flags name one."""
        key = hashlib.sha256(repr((source, flags)).encode()).hexdigest()[:16]
        folder = self.folder / key
        folder.mkdir(exist_ok=True)
        if isinstance(source, str):
            (folder / "kernel.cu").write_text(source)
            source = folder / "kernel.cu"
        output = folder / (source.stem + suffix)
        if not output.exists():
            arch = [] if any(flag.startswith(("-arch", "-gencode")) for flag in flags) else [f"-arch=sm_{self.arch}"]
            includes = [f"-I{TESTS / 'cases'}", f"-I{TESTS.parent / 'libguard/include'}"]
            subprocess.run(["nvcc", *arch, *includes, str(source), "-o", str(output), *flags], check=True)
        return output

    def ptx(self, source: Path | str, *flags: str) -> Path:
        return self(source, "-ptx", *flags, suffix=".ptx")


@cache
def gpu_arch() -> int | None:
    """The first GPU's compute capability, such as 90, or None if there is no GPU."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, check=True).stdout
        return int(listing.split()[0].replace(".", ""))
    except (OSError, subprocess.CalledProcessError, ValueError, IndexError):
        return None
