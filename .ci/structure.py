#!/usr/bin/env python3
"""Checks the shape that docs/architecture.md describes: who may include whom, who may write what, and no cycles.

    structure.py BUILD

Calls between files are read from the object files in BUILD.
"""

import graphlib
import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORE = ["core/state", "core/mirror", "core/findings", "core/heap", "core/calls"]
PTX = ["ptx/ir", "ptx/analysis", "ptx/emit", "ptx/checks", "ptx"]
BELOW_CORE = ["options", "driver", "stack", "report", "modules", "instrument", "include"]

# What each folder of libguard may include, besides itself, support and kernels.
MAY_INCLUDE = {
    "support": [],
    "driver": [],
    "include": [],
    "instrument": [],
    "options": [],
    "stack": [],
    "image": ["instrument"],
    "sass": ["instrument", "image"],
    "report": ["options", "stack", "include", "instrument"],
    "modules": ["options", "driver", "stack", "report", "instrument", "image", "ptx", "sass"],
    **{folder: ["instrument", *PTX[:index]] for index, folder in enumerate(PTX)},
    **{folder: [*BELOW_CORE, *CORE[:index]] for index, folder in enumerate(CORE)},
}
CORE_FOR_SHIM = ["core/heap", "core/calls"]

# The parts of cg_block, cg_stream and cg_context, by the start of the paths in libguard/core that may write to them.
OWNERS = {
    "state/block.": "blame",
    "state/order.": "order",
    "state/streams.": "progress",
    "mirror/": "canaries backlog marker updates memory mailbox table zones sites textures sweeps",
    "findings/": "end waits records",
    "heap/": "held pool fence shared",
}


def sources(folder: str) -> list[Path]:
    return sorted(path.relative_to(ROOT) for path in (ROOT / folder).rglob("*") if path.suffix in (".c", ".h", ".def"))


def includes(source: Path) -> list[Path]:
    return [Path(name) for name in re.findall(r'#include "((?:libguard|shim)/[^"]+)"', (ROOT / source).read_text())]


def folder_of(path: Path) -> str:
    return str(path.parent).removeprefix("libguard/")


def wrong_includes() -> Iterator[str]:
    for source in sources("libguard"):
        allowed = [folder_of(source), "support", *MAY_INCLUDE[folder_of(source)]]
        yield from (f"{source} includes {other}" for other in includes(source) if folder_of(other) not in allowed)
    for source in sources("shim"):
        for other in includes(source):
            if folder_of(other) in CORE and folder_of(other) not in CORE_FOR_SHIM:
                yield f"{source} includes {other}"


def wrong_writes() -> Iterator[str]:
    for source in sources("libguard/core"):
        text = (ROOT / source).read_text()
        for owner, parts in OWNERS.items():
            member = rf"->(?:{parts.replace(' ', '|')})\.[\w.]+(?:\[[^]]*\])?"
            writes = re.findall(rf"{member}(?: [-+|&]?= |\+\+|--)|(?:\+\+|--)\w+{member}", text)
            if writes and not str(source).startswith(f"libguard/core/{owner}"):
                yield f"{source} writes to '{writes[0].strip()}', which belongs to {owner}"


def calls(build: Path) -> Iterator[tuple[Path, Path]]:
    """Pairs of source files, of which the first uses a function or a variable that the second defines."""
    definer: dict[str, Path] = {}
    uses: list[tuple[Path, str]] = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if not Path(entry["file"]).is_relative_to(ROOT / "libguard"):
            continue
        source = Path(entry["file"]).relative_to(ROOT)
        output = Path(entry["directory"], re.findall(r" -o (\S+)", entry["command"])[0])
        listing = subprocess.run(["nm", "--extern-only", "--portability", output], stdout=subprocess.PIPE, check=True)
        for name, kind, *_ in map(str.split, listing.stdout.decode().splitlines()):
            if kind == "U":
                uses.append((source, name))
            else:
                definer[name] = source
    return ((source, definer[name]) for source, name in uses if name in definer)


def cycles(build: Path) -> Iterator[str]:
    """A source file and its header count as one."""
    needs = defaultdict(set)
    for user, used in [*calls(build), *((each, other) for each in sources("libguard") for other in includes(each))]:
        if user.with_suffix("") != used.with_suffix(""):
            needs[str(user.with_suffix(""))].add(str(used.with_suffix("")))
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        yield "a cycle: " + " uses ".join(reversed(error.args[1]))


if __name__ == "__main__":
    sys.exit("\n".join([*wrong_includes(), *wrong_writes(), *cycles(Path(sys.argv[1]))]) or None)
