#!/usr/bin/env python3
"""Compare the machine-code decoder with nvdisasm, on every instruction of some cubins. Needs no GPU.

    decoder.py --tool build/tests/tools/decode_sass CUBIN ...

Give it only code that you or an open project compiled, never that of NVIDIA's libraries.
"""

import argparse
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

FIRST_REGISTER = {"GPR": 0, "UGPR": 256, "PRED": 320}
INSTRUCTION = re.compile(r"\s+/\*([0-9a-f]+)\*/\s+(@\S+ )?(.*?) ?;.*// \|(.*)")
ADDRESS = re.compile(r"(?:desc\[\w+\]|c\[\w+\] ?)?\[([^\]]*)\]")
SIZES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "S64": 8, "F64": 8, "128": 16, "M88": 16, "MT88": 16}
SIZES |= {"F32x2": 8, "F32x4": 16, "F16x4": 8, "F16x8": 16, "BF16x4": 8, "BF16x8": 16}


def listing(cubin: Path) -> Iterator[tuple[str, int, bool, str, int, int]]:
    """Each instruction's section and offset, whether it has a guard, its text, and the registers read and written."""
    command = ["nvdisasm", "-c", "-plr", "-lrm", "narrow", str(cubin)]
    section, kinds, header, columns = "", [""], [[""]], [[0]]
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        cells = line.partition("// |")[2].split("|")[:-1]
        if found := re.match(r"\s+\.section\s+([^,]+),", line):
            section, header = found[1], []
        elif cells and not line.partition("//")[0].strip() and not any("#" in "".join(row) for row in header):
            header.append(cells)
            kinds = [cell.strip() for cell in header[0]]
            digits = [["".join(place) for place in zip(*cell, strict=True)] for cell in zip(*header[1:], strict=True)]
            columns = [[int(text) if text.strip().isdigit() else -1 for text in cell] for cell in digits]
        elif found := INSTRUCTION.match(line):
            reads = writes = 0
            for kind, numbers, cell in zip(kinds, columns, cells, strict=True):
                for mark in re.finditer("[v^x]", cell if kind in FIRST_REGISTER else ""):
                    register = 1 << FIRST_REGISTER[kind] + numbers[mark.start()]
                    reads |= register * (mark[0] != "^")
                    writes |= register * (mark[0] != "v")
            yield section, int(found[1], 16), bool(found[2]), found[3], reads, writes


def addresses_in(text: str) -> list[tuple[int, ...]]:
    """The base, its shift, the uniform register, the offset and the size of each, with a copy's source first."""
    size = next((SIZES[word] for word in text.split()[0].split(".") if word in SIZES), 4)
    found = []
    for address in reversed(ADDRESS.findall(text)):
        base, uniform = re.search(r"(?<!U)R(\d+)", address), re.search(r"UR(\d+)", address)
        scale, offset = re.search(r"\.X(\d+)", address), re.search(r"-?0x\w+", address)
        shift = int(scale[1]).bit_length() - 1 if scale else 0
        found.append((int(base[1]) if base else 255, shift, int(uniform[1]) if uniform else 63))
        found[-1] += (int(offset[0], 16) if offset else 0, size)
    return found


def complaints(tool: Path, cubin: Path) -> Iterator[tuple[str, str]]:
    """What is wrong, and the instruction. An opcode that the decoder doesn't know is "unknown"."""
    rows = subprocess.run([tool, cubin], capture_output=True, text=True, check=True).stdout.splitlines()
    decoded = {(row[0], int(row[1], 16)): row[2:] for row in map(str.split, rows)}
    for section, offset, is_guarded, text, reads, writes in listing(cubin):
        known, *sets = decoded[section, offset][:4]
        our_reads, our_writes, sure_writes = (int(digits, 16) for digits in sets)
        if known == "unknown":
            yield "unknown", text
        # nvdisasm gives a call the registers of its callee, and counts what a guard may leave alone as read.
        elif not text.startswith(("CALL", "RET")):
            # It also misses R2P's results, and takes the predicate of LDGSTS for one.
            writes = sure_writes if text.startswith(("R2P", "LDGSTS")) else writes
            if reads & ~our_reads & ~(our_writes * is_guarded):
                yield "a read is missed", text
            if writes & ~our_writes:
                yield "a write is missed", text
            if sure_writes & ~writes:
                yield "a write is made up", text
        ours = [tuple(map(int, address.split(","))) for address in decoded[section, offset][4:]]
        if ours and "`" not in text and [(a[0], *a[2:]) for a in ours] != addresses_in(text):
            yield "the address differs", text
        if ours and (".U32" in text.partition("[")[2]) and ours[0][1]:
            yield "the base isn't wide", text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cubins", nargs="+", type=Path)
    parser.add_argument("--tool", type=Path, required=True, help="decode_sass")
    args = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    for cubin in args.cubins:
        for problem, text in complaints(args.tool, cubin):
            counts[problem, text.split()[0]] += 1
            if counts[problem, text.split()[0]] == 1:
                print(f"{cubin}: {problem}: {text}", flush=True)
    print(f"{counts.total()} complaints about {len(args.cubins)} cubins")
    return int(any(problem != "unknown" for problem, _ in counts))


if __name__ == "__main__":
    sys.exit(main())
