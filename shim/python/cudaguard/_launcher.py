"""Replaces this process with the launcher, which the wheel holds in this package's folder."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

LAUNCHER = Path(__file__).parent / "bin/cudaguard"
LAUNCHER_FAILED = 125


def started_with(what: str) -> list[bytes]:
    """Returns this process's "cmdline" or "environ", as it was before Python changed anything."""
    return Path("/proc/self", what).read_bytes().split(b"\0")[:-1]


def become(arguments: Sequence[str | bytes]) -> NoReturn:
    """The program would inherit the two signals that Python ignores, and the LC_CTYPE that it sets in the C locale."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        entries = (entry.partition(b"=") for entry in started_with("environ"))
        os.execve(LAUNCHER, ["cudaguard", *arguments], {name: value for name, _, value in entries if name})
    except OSError as error:
        print(f"cudaguard: can't start {LAUNCHER}, which the pip package installs: {error}", file=sys.stderr)
        sys.exit(LAUNCHER_FAILED)


def main() -> NoReturn:
    become(sys.argv[1:])
