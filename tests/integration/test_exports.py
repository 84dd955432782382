"""The library brings into a process only what it means to."""

import re
import subprocess
from pathlib import Path

LISTED = Path(__file__).with_name("exports.txt")
# Older headers declare fewer driver functions, so a build against them hooks fewer.
NEWEST_HOOK = "cuCtxSynchronize_v2"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_exported_symbols_match_the_list(build: Path) -> None:
    exported = set(output_of("nm", "-D", "--defined-only", "--format=just-symbols", build / "libcudaguard.so").split())
    # test_library_tables.py checks those that have the versions of NVIDIA's libraries. nm lists each version too.
    exported = {name for name in exported if not re.search(r"(^|@)libcu|^cudaguard$", name)}
    listed = set(LISTED.read_text().split())
    assert sorted(exported - listed) == []
    missing = {name for name in listed - exported if NEWEST_HOOK in exported or not re.match("cu[A-Z]", name)}
    assert sorted(missing) == []


def test_it_needs_only_glibc_and_libgcc(build: Path) -> None:
    needed = re.findall(r"NEEDED.*\[(.+?)\.so", output_of("readelf", "-d", build / "libcudaguard.so"))
    assert "libc" in needed
    assert set(needed) <= {"libc", "libdl", "libpthread", "libgcc_s", "ld-linux-x86-64", "ld-linux-aarch64"} | {
        f"lib{sanitizer}san" for sanitizer in ("a", "t", "ub")
    }
