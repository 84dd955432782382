"""The tables of shim/extents agree with NVIDIA's headers and libraries, with the proofs' sizes, and with the manual."""

import re
from functools import cache
from pathlib import Path

import pytest
from harness import Runner, preloading
from library_calls import (
    GETTERS,
    PROOF_NEEDS,
    PROOF_OPTIONS,
    ROOT,
    TOOLKIT,
    Function,
    build_mock,
    build_proof,
    coverage_list,
    functions,
    has_library,
    output_of,
)

needs_libraries = pytest.mark.skipif(
    not all(map(has_library, PROOF_NEEDS)) or not (TOOLKIT / "lib64/libcublas.so.13").exists(),
    reason="needs all the libraries and headers, for CUDA 13",
)
INCLUDES = "".join(f"#include <{header}>\n" for header, _ in PROOF_NEEDS.values())
# Each of these is missing from one of CUDA 12 and 13.
NOT_IN_ALL_RELEASES = {"__cufftXtSetJITCallback_12_7", "cufftXtSetJITCallback"}
# These work without a GPU, so the proofs use the real ones beside the mock.
DESCRIPTOR_CALLS = (
    r"cublasLt(MatmulDesc|MatrixLayout)\w+|cusparseCreate\w+|"
    r"cudnn(Create|Set)\w+Descriptor\w*"
)


def compile_text(*flags: str, text: str) -> str:
    return output_of("c++", f"-I{TOOLKIT}/include", f"-I{ROOT}", "-w", "-xc++", *flags, "-", text=text)


@cache
def headers() -> str:
    return " ".join(compile_text("-E", "-P", text=INCLUDES).split())


def declared_parameters(function: Function) -> list[str]:
    # A C++ overload comes after the function itself, and has a body.
    declaration = re.search(rf" {function.symbol} ?\(([^()]*)\) ?;", headers())
    assert declaration, function.symbol
    return [parameter.strip() for parameter in declaration[1].split(",") if parameter.strip() not in ("", "void")]


def width_check(function: Function, kind: str, parameter: str) -> str:
    """A C++ condition that holds if the header's parameter is passed as the table says."""
    declared = f"parameter<void({parameter})>"
    if kind in ("ptr", "real"):
        return f"std::is_{'pointer' if kind == 'ptr' else 'floating_point'}_v<{declared}>"
    is_long = kind == "wide" or (kind != "int" and function.is_wide)
    return f"is_number<{declared}> && (sizeof({declared}) == 8) == {int(is_long)}"


@needs_libraries
def test_signatures_match_the_headers() -> None:
    text = f"""{INCLUDES}#include <type_traits>
        template <class T> T first(void (*)(T));
        template <class F> using parameter = decltype(first((F *)nullptr));
        template <class T> constexpr bool is_number = std::is_integral_v<T> || std::is_enum_v<T>;
        """
    for function in (each for each in functions() if each.symbol not in NOT_IN_ALL_RELEASES):
        declared = declared_parameters(function)
        assert len(declared) == len(function.parameters), function.symbol
        for (kind, name), parameter in zip(function.parameters, declared, strict=True):
            text += f'static_assert({width_check(function, kind, parameter)}, "{function.symbol}: {name}");\n'
    assert text.count("static_assert") > len(functions())
    compile_text("-std=c++17", "-fsyntax-only", text=text)


@needs_libraries
def test_parameters_have_the_headers_names() -> None:
    """The functions of a family may spell one differently, so it is enough that one has the table's name."""
    spellings: dict[tuple[str, int, str], set[str]] = {}
    for function in (each for each in functions() if each.symbol not in NOT_IN_ALL_RELEASES):
        for index, ((_, name), parameter) in enumerate(
            zip(function.parameters, declared_parameters(function), strict=True)
        ):
            spellings.setdefault((function.row, index, name), set()).add(re.findall(r"\w+", parameter)[-1])
    assert {key: names for key, names in spellings.items() if key[2] not in names} == {}


@needs_libraries
def test_constants_match_the_headers() -> None:
    constants = re.findall(r"(\w+) = (\w+),", (ROOT / "shim/extents/constants.h").read_text())
    assert len(constants) > 100
    checks = "".join(f'static_assert({name} == {value}, "{name}");\n' for name, value in constants)
    compile_text("-fsyntax-only", text=INCLUDES + checks)


def exports(library: Path) -> set[str]:
    return set(output_of("nm", "-D", "--defined-only", "--format=just-symbols", library).split())


@needs_libraries
def test_the_libraries_have_our_symbols_and_versions(build: Path) -> None:
    ours = exports(build / "libcudaguard.so")
    theirs = set().union(
        *(exports(TOOLKIT / f"lib64/lib{name}.so") for _, names in PROOF_NEEDS.values() for name in names)
    )
    versions = {name: version for name, _, version in (symbol.partition("@@") for symbol in theirs)}
    for symbol in {function.symbol for function in functions()} - NOT_IN_ALL_RELEASES:
        assert not versions[symbol] or f"{symbol}@{versions[symbol]}" in ours


def test_only_the_tables_functions_are_exported_and_never_by_default(build: Path) -> None:
    versioned = [symbol for symbol in exports(build / "libcudaguard.so") if "@" in symbol]
    assert not [symbol for symbol in versioned if "@@" in symbol]
    expected = {function.symbol for function in functions() if function.prefix != "nccl"}
    assert {symbol.partition("@")[0] for symbol in versioned} == expected


def test_every_call_fits_the_entry_point() -> None:
    for function in functions():
        reals = sum(kind == "real" for kind, _ in function.parameters)
        assert reals <= 2 and len(function.parameters) - reals <= 32, function.symbol


def test_the_manual_has_the_current_list() -> None:
    assert f"\n\n{coverage_list()}\n" in (ROOT / "docs/libraries.md").read_text(), "paste in `tests/library_calls.py`"


@pytest.fixture(scope="module")
def proofs(build: Path, tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    folder = tmp_path_factory.mktemp("proofs")
    return {proof: build_proof(proof, build, folder) for proof in PROOF_NEEDS}


def imports(program: Path) -> set[str]:
    listing = output_of("nm", "-D", "--undefined-only", "--format=just-symbols", program)
    return set(re.findall(r"^(?!cudaguard)(?:cu[a-z]{3}|nccl)\w+", listing, re.MULTILINE))


@needs_libraries
def test_every_checked_function_has_a_proof(proofs: dict[str, Path]) -> None:
    called = set().union(*map(imports, proofs.values()))
    assert sorted({function.symbol for function in functions() if function.checks} - called) == []


@needs_libraries
@pytest.mark.parametrize("proof", PROOF_NEEDS)
def test_the_proofs_pass_with_mock_kernels(
    standin: Runner, proofs: dict[str, Path], tmp_path: Path, proof: str
) -> None:
    """The mock comes between us and the real library, as another tool would. NCCL's takes the library's place."""
    names = [name for name in imports(proofs[proof]) if not re.fullmatch(DESCRIPTOR_CALLS, name)]
    env = {"LD_LIBRARY_PATH": f"{tmp_path}:{standin.env['LD_LIBRARY_PATH']}:{TOOLKIT}/lib64", "STANDIN_DELAY_US": "0"}
    if proof == "collectives":
        build_mock(tmp_path / "libnccl.so.2", standin.build, [*names, "ncclCommCount", "ncclCommUserRank"])
    else:
        flags = ["-Wl,--no-as-needed", f"-L{TOOLKIT}/lib64", *(f"-l{name}" for name in PROOF_NEEDS[proof][1])]
        env |= preloading(
            standin.library, build_mock(tmp_path / "libtool.so", standin.build, names + GETTERS, flags=flags)
        )
    run = standin.guarded(proofs[proof], options=PROOF_OPTIONS, env=env)
    assert re.findall("FAIL.*", run.stdout) == []
    assert run.status == 0, run.stderr
    assert run.stdout.endswith(" cases, 0 failures\n")
