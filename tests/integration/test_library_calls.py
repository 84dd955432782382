"""Calls into NVIDIA's libraries are checked by their arguments. The libraries are mocks, on the stand-in driver."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest
from harness import ERROR_STATUS, Run, Runner
from library_calls import GETTERS, ROOT, TOOLKIT, build_mock, functions, output_of

SOURCE = Path(__file__).with_name("library_caller.c")
EXTRAS = [*GETTERS, "cublasSetPointerMode_v2", "cublasRotmEx", "ncclCommInitAll", "ncclCommCount", "ncclCommUserRank"]
BLAS, NCCL = "libcublas.so.13", "libnccl.so.2"
# A program that loads each plugin with RTLD_LOCAL, as Python does, and then runs them.
HOST = """#include <dlfcn.h>
    int main(int count, char **words) {
        void *plugins[2] = {dlopen(words[3], RTLD_NOW), dlopen(words[4], RTLD_NOW)};
        for (int index = 0; index < 2; index++)
            if (!plugins[index] || ((int (*)(int, char **))dlsym(plugins[index], "main"))(3, words))
                return 1;
    }"""
PROBE = """#include <dlfcn.h>
    #include <stdio.h>
    __attribute__((weak)) int NAME(void);
    int main(void) {
        void *found = dlsym(RTLD_DEFAULT, QUOTED);
        printf("%d %d %d", !!NAME, !!found, !!dlerror());
        printf(" %d %d", !!dlsym(dlopen(0, RTLD_NOW), QUOTED), !!dlsym(RTLD_NEXT, QUOTED));
    }"""

Linker = Callable[..., Path]


@pytest.fixture(scope="module")
def linked(build: Path, tmp_path_factory: pytest.TempPathFactory) -> Linker:
    """Builds the caller with a mock of this file name. `version` is its symbols', which is normally the name."""

    @cache
    def link(library: str, *flags: str, version: str | None = None, name: str = "caller") -> Path:
        folder = tmp_path_factory.mktemp("linked")
        prefix = library.removeprefix("lib").split(".")[0].split("-")[0]
        names = [each for each in [*(function.symbol for function in functions()), *EXTRAS] if each.startswith(prefix)]
        mock = build_mock(folder / library, build, names, version="" if library == NCCL else version or library)
        libraries: list[str | Path] = [
            "-Wl,--no-as-needed",
            mock,
            f"-Wl,-rpath,{folder}",
            build / "standin/libcuda.so.1",
            "-ldl",
        ]
        output_of(
            "cc",
            "-g",
            "-fPIC",
            "-D_GNU_SOURCE",
            f"-I{ROOT}",
            f"-I{TOOLKIT}/include",
            SOURCE,
            *flags,
            *libraries,
            "-o",
            folder / name,
        )
        return folder / name

    return link


def counts(run: Run) -> tuple[int, int]:
    return run.summary["launches_in_checked_calls"], run.summary["launches"]


@pytest.mark.parametrize("library", ["libcublas.so.12", BLAS])
def test_a_finding_names_the_call_the_argument_and_its_sizes(standin: Runner, linked: Linker, library: str) -> None:
    run = standin.guarded(linked(library), "product", "short")
    line = next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if "/* the call */" in text)
    run.assert_finding(
        kind="out-of-bounds", detector="api", api="cublasSgemm_v2", argument="A", access="read", size=148, line=line
    )
    assert (run.status, run.finding["allocation"]["size"], run.summary["counts"][0]["count"]) == (ERROR_STATUS, 144, 2)
    assert "out-of-bounds read of 148 bytes in cublasSgemm_v2, argument A\n" in run.stderr
    assert "The extent of A follows from transa=0, m=5, k=3, lda=16.\n" in run.stderr


def test_launches_in_checked_calls_meet_the_requirement(standin: Runner, linked: Linker) -> None:
    run = standin.launched(linked(BLAS), "product", flags=["--require=access"])
    assert (run.status, run.stderr.count("\n")) == (0, 1), run.stderr
    assert "0 of 2 launches had access checks, and 2 were in library calls whose arguments were checked;" in run.stderr
    summary = standin.guarded(linked(BLAS), "product").summary
    assert [(each["reason"], each["launches"], each["launches_in_checked_calls"]) for each in summary["unchecked"]] == [
        ("vendor-library", 2, 2)
    ]


def test_the_summary_puts_the_users_kernels_first(standin: Runner, linked: Linker) -> None:
    run = standin.guarded(linked(BLAS), "own_kernel", options="kernel_name_exclude=mine:require=access:json_file=log")
    for text in run.stderr, standin.bare(standin.build / "cudaguard", "report", "log").stdout:
        assert "0 of 3 launches had access checks, and 1 was in library calls" in text
        assert text.index("mine: 1 launch") < text.index("1 launch had neither access checks nor checked arguments")
    assert run.status == ERROR_STATUS


@pytest.mark.parametrize(
    ("variant", "kind", "argument"),
    [
        ("overwrite", "out-of-bounds", "C"),
        ("fault", "out-of-bounds", "C"),
        ("freed", "use-after-free", "C"),
        ("piece", "out-of-bounds", "A"),
    ],
)
def test_what_follows_is_not_reported_again(
    standin: Runner, linked: Linker, variant: str, kind: str, argument: str
) -> None:
    standin.guarded(linked(BLAS), "product", variant).assert_finding(kind=kind, detector="api", argument=argument)


def test_the_checks_can_be_turned_off(standin: Runner, linked: Linker) -> None:
    run = standin.guarded(linked(BLAS), "product", "overwrite", options="library_checks=0")
    run.assert_finding(detector="canary")
    assert counts(run) == (0, 2)


@pytest.mark.parametrize(
    "variant", ["zero", "minus_zero", "device_alpha", "empty", "backwards", "host", "unlisted", "rejected"]
)
def test_a_call_in_doubt_is_neither_reported_nor_counted(standin: Runner, linked: Linker, variant: str) -> None:
    run = standin.guarded(linked(BLAS), "doubt", variant)
    run.assert_clean()
    assert counts(run) == (0, variant != "rejected")


def test_sizes_that_overflow_saturate(standin: Runner, linked: Linker) -> None:
    standin.guarded(linked(BLAS), "huge").assert_finding(api="cublasScopy_v2_64", argument="x", size=2**63 - 1)


@pytest.mark.parametrize("interprets", ["0", "1"])
def test_pointer_arrays_are_read_on_the_device(standin: Runner, linked: Linker, interprets: str) -> None:
    env = {"STANDIN_INTERPRET_ALL": interprets}
    for variant, checked in ("exact", 1), ("freed_later", 1), ("captured", 0):
        run = standin.guarded(linked(BLAS), "batch", variant, env=env)
        run.assert_clean()
        assert counts(run) == (checked, checked)
    for variant, kind in ("short", "out-of-bounds"), ("freed", "use-after-free"):
        run = standin.guarded(linked(BLAS), "batch", variant, env=env)
        run.assert_finding(kind=kind, argument="Carray", access="write", size=140)
        assert run.finding["note"].startswith("The pointer is Carray[1].")


def test_each_group_of_a_product_has_its_own_sizes(standin: Runner, linked: Linker) -> None:
    for variant, checked in ("exact", 1), ("zero", 0):
        run = standin.guarded(linked(BLAS), "groups", variant)
        run.assert_clean()
        assert counts(run) == (checked, 1)
    run = standin.guarded(linked(BLAS), "groups", "short")
    run.assert_finding(kind="out-of-bounds", argument="Carray", access="write", size=16)
    assert run.finding["note"].startswith("The pointer is Carray[2]. The extent of Carray follows from group 2:")


def test_a_library_may_read_the_padding_of_a_last_column(standin: Runner, linked: Linker) -> None:
    standin.guarded(linked(BLAS), "padded_copy").assert_clean()


@pytest.mark.parametrize(("variant", "severity"), [("back", "warning"), ("alone", "error"), ("by_program", "error")])
def test_other_copies_of_that_padding_are_reported(
    standin: Runner, linked: Linker, variant: str, severity: str
) -> None:
    """Past a buffer of its own, the driver refuses the copy, so the library's call fails bare too."""
    run = standin.guarded(linked(BLAS), "padded_copy", variant)
    run.assert_finding(kind="out-of-bounds", api="cuMemcpyDtoD", severity=severity, size=192)


def test_a_wrong_index_explains_the_fault(standin: Runner, linked: Linker) -> None:
    standin.guarded(linked("libcusolver.so.11"), "pivots").assert_clean()
    run = standin.guarded(linked("libcusolver.so.11"), "pivots", "wrong")
    run.assert_finding(kind="out-of-bounds", api="cusolverDnSgetrs", argument="devIpiv")
    assert "devIpiv[1] is 0, but must be from 1 to 3." in run.stderr


def test_a_captured_call_is_checked_once_and_counted_at_each_replay(standin: Runner, linked: Linker) -> None:
    run = standin.guarded(linked(BLAS), "capture")
    run.assert_clean()
    assert counts(run) == (4, 4)
    standin.guarded(linked(BLAS), "capture", "overwrite").assert_finding(detector="api", argument="C")


@pytest.mark.parametrize("library", ["libcurand.so.10", "libcudnn.so.9"])
def test_every_argument_reaches_the_library(standin: Runner, linked: Linker, library: str) -> None:
    run = standin.guarded(linked(library), "forwarding")
    run.assert_clean()
    assert run.summary["launches"] == 1


def test_a_plan_is_remembered_until_it_changes(standin: Runner, linked: Linker) -> None:
    program = linked("libcufft.so.11")
    standin.guarded(program, "transform").assert_finding(
        argument="idata", note="The extent of idata follows from the plan: n=16, batch=2."
    )
    for variant, checked in ("remade", 1), ("callback", 0):
        run = standin.guarded(program, "transform", variant)
        run.assert_clean()
        assert counts(run) == (checked, 1)


def test_a_graph_is_checked_only_if_all_its_attributes_are_known(standin: Runner, linked: Linker) -> None:
    program = linked("libcudnn.so.9")
    run = standin.guarded(program, "graph_of_tensors")
    run.assert_finding(api="cudnnBackendExecute", argument="MATMUL_ADESC", size=72)
    assert "uid 42: dimensions=2x8, strides=10,1." in run.stderr
    for variant in "by_value", "ragged", "lengths", "overridden":
        run = standin.guarded(program, "graph_of_tensors", variant)
        run.assert_clean()
        assert counts(run) == (0, 1)


@pytest.mark.parametrize("flags", [["-Wl,-z,lazy"], ["-Wl,-z,now,-z,relro"], ["-fno-plt"]])
def test_collectives_in_groups(standin: Runner, linked: Linker, flags: list[str]) -> None:
    program = linked(NCCL, *flags)
    run = standin.guarded(program, "collective")
    run.assert_clean()
    assert counts(run) == (1, 1)
    run = standin.guarded(program, "collective", "short")
    run.assert_finding(api="ncclAllGather", argument="recvbuff")
    assert "sendcount=8, datatype=7, and 4 ranks." in run.stderr
    standin.guarded(program, "collective", "root").assert_finding(api="ncclReduce", argument="recvbuff")


@pytest.mark.parametrize("where", ["", BLAS])
def test_calls_arrive_by_dlsym(standin: Runner, linked: Linker, where: str) -> None:
    standin.guarded(linked(BLAS), "product", "short", env={"LOOK_UP_IN": where}).assert_finding(argument="A")


@pytest.mark.parametrize("env", [{}, {"LOOK_UP_IN": ""}])
def test_an_unknown_release_is_left_alone(standin: Runner, linked: Linker, env: dict[str, str]) -> None:
    run = standin.guarded(linked("libcublas.so.11"), "product", "short", env=env)
    run.assert_clean()
    assert counts(run) == (0, 2)


def run_plugins(standin: Runner, plugins: list[Path], *scenario: str) -> Run:
    output_of("cc", "-xc", "-", "-ldl", "-o", standin.folder / "host", text=HOST)
    return standin.guarded(standin.folder / "host", *scenario, *plugins)


@pytest.mark.parametrize(("other", "version"), [("libcublas.so.12", None), ("libcublas-1a2b3c4d.so.13", BLAS)])
def test_each_plugin_reaches_its_own_copy(standin: Runner, linked: Linker, other: str, version: str | None) -> None:
    """The scenario requires that its own mock has counted the calls."""
    run = run_plugins(standin, [linked(BLAS, "-shared"), linked(other, "-shared", version=version)], "product", "exact")
    run.assert_clean()
    assert counts(run) == (4, 4)


def test_plugins_reach_nccl(standin: Runner, linked: Linker) -> None:
    run = run_plugins(standin, [linked(NCCL, "-shared"), linked(NCCL, "-shared", "-Wl,-z,now")], "collective", "exact")
    run.assert_clean()
    assert counts(run) == (2, 2)


def test_a_call_from_another_of_the_libraries_is_left_alone(standin: Runner, linked: Linker) -> None:
    plugins = [linked(library, "-shared", name="libcusolver.so.12") for library in (BLAS, "libcublas.so.12")]
    run = run_plugins(standin, plugins, "product", "short")
    run.assert_clean()
    assert counts(run) == (0, 4)


@pytest.mark.parametrize(
    "name", ["cublasSgemm_v2", "cublasLtMatmul", "cudnnBackendExecute", "cufftPlan1d", "ncclAllReduce"]
)
def test_a_program_without_the_library_finds_nothing(standin: Runner, name: str) -> None:
    probe = standin.folder / "probe"
    output_of(
        "cc",
        "-D_GNU_SOURCE",
        f"-DNAME={name}",
        f'-DQUOTED="{name}"',
        "-fPIC",
        "-xc",
        "-",
        "-ldl",
        "-o",
        probe,
        text=PROBE,
    )
    assert standin.guarded(probe).stdout == standin.bare(probe).stdout == "0 0 1 0 0"
