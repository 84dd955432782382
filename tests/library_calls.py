#!/usr/bin/env python3
"""Reads the tables of shim/extents, and builds their proofs and the mock libraries. As a script, it prints the list of
functions for docs/libraries.md."""

import re
import shutil
import subprocess
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLKIT = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parent.parent
PROOFS = ROOT / "tests/gpu/libraries"
# Each proof's source, with the header and the libraries that it needs.
PROOF_NEEDS = {
    "blas_vectors": ("cublas_v2.h", ["cublas"]),
    "blas_matrices": ("cublasLt.h", ["cublas", "cublasLt"]),
    "networks": ("cudnn.h", ["cudnn"]),
    "fft": ("cufftXt.h", ["cufft"]),
    "sparse": ("cusparse.h", ["cusparse"]),
    "solver": ("cusolverDn.h", ["cusolver"]),
    "random": ("curand.h", ["curand"]),
    "collectives": ("nccl.h", ["nccl"]),
}
PROOF_OPTIONS = "fence=end:error_exitcode=0:print_limit=0"
# NCCL's one rank needs no network.
PROOF_ENV = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_NET_PLUGIN": "none", "NCCL_RAS_ENABLE": "0"}
LIBRARIES = {
    "cublasLt": "cuBLASLt",
    "cublas": "cuBLAS",
    "cudnn": "cuDNN",
    "cufft": "cuFFT",
    "cusparse": "cuSPARSE",
    "cusolverDn": "cuSOLVER",
    "curand": "cuRAND",
    "nccl": "NCCL",
}
MOCK_ALIASES = {
    "mock_create": r"(cublas|cusolverDn|cusparse|cudnn)Create(_v2)?",
    "mock_new_plan": r"cufft(Create|Plan\w+)",
    "mock_get_stream": r"\w+GetStream(_v2)?",
    "mock_get_mode": r"\w+GetPointerMode(_v2)?",
}
GETTERS = [
    "cublasGetStream_v2",
    "cublasGetPointerMode_v2",
    "cusparseGetStream",
    "cusparseGetPointerMode",
    "cusolverDnGetStream",
]


@dataclass
class Function:
    symbol: str
    row: str
    parameters: list[tuple[str, str]]  # each one's kind and name
    is_wide: bool
    checks: bool  # or it only keeps track of plans and descriptors

    @property
    def prefix(self) -> str:
        return next(prefix for prefix in LIBRARIES if self.symbol.lstrip("_").startswith(prefix))


def output_of(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


@cache
def functions() -> list[Function]:
    found = []
    for source in sorted((ROOT / "shim/extents").glob("*.c")):
        text = output_of("cc", "-E", "-P", f"-I{ROOT}", f"-I{TOOLKIT}/include", source)
        rows = {row: rest for row, *rest in re.findall(r'row_(\w+) = \{"\((.*?)\)", [^,]+, (\w+)\}', text)}
        for symbol, row, wide in re.findall(r'"(\w+)", &library, &row_(\w+), \w+, \d+, \d+, (\w+)', text):
            parameters = re.findall(r"(\w+) (\w+)", rows[row][0])
            checks = rows[row][1] == "CG_CHECKS"
            found.append(Function(symbol, f"{source.stem}/{row}", parameters, wide in ("1", "true"), checks))
    return found


def coverage_list() -> str:
    """Each library's checked functions, without its prefix. A star stands for a form that has a _64 twin."""
    paragraphs = []
    symbols = {function.symbol for function in functions()}
    for prefix, library in sorted(LIBRARIES.items(), key=lambda item: item[1].lower()):
        own = [each.symbol for each in functions() if each.prefix == prefix and each.checks]
        names = [
            name.removeprefix(prefix) + "*" * (f"{name}_64" in symbols) for name in own if not name.endswith("_64")
        ]
        families: dict[str, str] = {}
        for name in names:
            is_typed = name[0] in "SDCZ" and any(
                other[1:] == name[1:] and other[0] in "SDCZ" and other != name for other in names
            )
            key = name[1:] if is_typed else name
            families[key] = families.get(key, "") + (name[0] if is_typed else "")
        listed = ", ".join(f"`[{types}]{name}`" if types else f"`{name}`" for name, types in families.items())
        paragraphs.append(textwrap.fill(f"**{library}** ({len(own)}, after `{prefix}`): {listed}", 120))
    return "\n\n".join(paragraphs) + "\n"


def has_library(proof: str) -> bool:
    header, libraries = PROOF_NEEDS[proof]
    return (TOOLKIT / "include" / header).exists() and all(
        (TOOLKIT / f"lib64/lib{name}.so").exists() for name in libraries
    )


def build_proof(proof: str, build: Path, folder: Path) -> Path:
    """The program finds its libraries by the library path."""
    flags = [
        "-std=gnu++17",
        "-fmax-errors=3",
        "-Wall",
        "-Wno-deprecated-declarations",
        f"-I{ROOT}/libguard/include",
        "-isystem",
        f"{TOOLKIT}/include",
    ]
    if not (folder / "proof.o").exists():
        output_of("c++", *flags, "-O1", "-fPIC", "-c", PROOFS / "proof.cpp", "-o", folder / "proof.o")
    libraries = [
        f"-L{TOOLKIT}/lib64",
        f"-Wl,-rpath-link,{TOOLKIT}/lib64",
        *(f"-l{name}" for name in PROOF_NEEDS[proof][1]),
    ]
    output_of(
        "c++",
        *flags,
        PROOFS / f"{proof}.cpp",
        folder / "proof.o",
        *libraries,
        build / "standin/libcuda.so.1",
        "-o",
        folder / proof,
    )
    return folder / proof


def build_mock(path: Path, build: Path, names: Iterable[str], *, version: str = "", flags: Sequence[str] = ()) -> Path:
    """Makes tests/mocks/libraries.c a library that exports `names`, and its own state as `mock`."""
    source = ROOT / "tests/mocks/libraries.c"
    working = {function.symbol for function in functions() if function.checks}
    exported, text = sorted({*names}), source.read_text()
    for name in (name for name in exported if f"int {name}(" not in text):
        targets = [target for target, pattern in MOCK_ALIASES.items() if re.fullmatch(pattern, name)]
        target = targets[0] if targets else "mock_work" if name in working else "mock_nothing"
        text += f'__asm__(".globl {name}\\n.set {name}, {target}");\n'
    path.parent.mkdir(parents=True, exist_ok=True)
    script = path.with_suffix(".map")
    script.write_text(f"{version} {{ global: mock; {'; '.join(exported)}; local: *; }};")
    link = [
        f"-Wl,-soname,{path.name},--version-script={script},-Bsymbolic-functions",
        str(build / "standin/libcuda.so.1"),
        *flags,
    ]
    output_of(
        "cc",
        "-shared",
        "-fPIC",
        "-O1",
        f"-I{ROOT}",
        f"-I{TOOLKIT}/include",
        "-xc",
        "-",
        "-xnone",
        *link,
        "-ldl",
        "-o",
        path,
        text=text,
    )
    return path


if __name__ == "__main__":
    print(coverage_list(), end="")
