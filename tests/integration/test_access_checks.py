"""What rewritten kernels report, and what they don't, on the stand-in driver."""

import shutil
from pathlib import Path

import pytest
from harness import STANDIN_ARCH, Nvcc, Run, Runner

SOURCE = Path(__file__).parent / "programs" / "access_checks.cu"
OUT = "buffer:8"

CORRECT = [
    f"shared_by_call 1,1 7 {OUT}",
    f"local_by_call 1,1 2 {OUT}",
    f"constant_by_call 1,1 4 {OUT}",
    f"by_name_and_by_pointer 1,1 3 {OUT}",
    f"trigonometry 1,1 1000.0d {OUT}",
    f"device_variable 1,1 5 {OUT}",
    f"two_local_arrays 1,1 3 7 {OUT}",
    f"inside_local_objects 1,1 2 {OUT}",
    f"chosen_shared_array 1,1 1 15 {OUT}",
    "swapped_buffers 1,1 buffer:64 buffer:16 1 15",
    "mixed_spaces 1,1 0 15 buffer:64",
    "mixed_spaces 1,1 1 3 buffer:4",
    f"aliased_dynamic_arrays 1,1,24 5 {OUT}",
    f"read_at 1,1 buffer:64+64 -16 {OUT}",
    f"read_at 1,1 buffer:64-4 16 {OUT}",
    f"jump 1,1 buffer:64+64 buffer:64 {OUT} 0",
    f"rebased 1,1 buffer:16 buffer:64 15 {OUT}",
    f"disguised 1,1 buffer:64 buffer:64 1 {OUT}",
    "blended_buffers 1,1 buffer:4 buffer:4 1",
    "blended_in_floating_point 1,1 buffer:4 buffer:4 1",
    f"stride_between_arrays 1,4 1 {OUT}",
    f"position_as_index 1,8 3 {OUT}",
    f"returned_reference 1,1 1 {OUT}",
    "returned_variable 1,1,24 4",
    "returned_choice 1,1 buffer:4 buffer:4 0",
    "returned_choice 1,1 buffer:4 buffer:4 1",
    "flag_in_byte 1,1 buffer:5 4",
    f"table_of_arrays 1,1 1 7 {OUT}",
    f"table_of_arrays 1,1 2 1 {OUT}",
    f"table_of_parts 1,1,32 1 -4 {OUT}",
    f"table_of_ends 1,1 1 -1 {OUT}",
    f"table_of_ends 1,1 3 -1 {OUT}",
    f"length_as_index 1,1 2 9 {OUT}",
    "byte_atomic 1,1 buffer:5 4",
    "word_around_byte 1,1 buffer:5 4",
    f"widened_load 1,3 {OUT}",
    "partial_copy 1,1 buffer:20 16 4",
    "partial_copy 1,1 buffer:20 4096 0",
    f"scoped_assembly 1,1 buffer:16 400 0 {OUT}",
    f"gather 1,1 buffer:44 11 buffer:44 {OUT}",
    "endless_overrun 1,1 buffer:4 0",
    f"indexed_parameter 1,1 0 1 {OUT}",
    f"sized_at_run_time 1,1 9 8 {OUT}",
    f"variable_through_memory 1,1 2 {OUT}",
    f"ends_of_variables 1,1 buffer:24 {OUT}",
]

# The launch; then the finding's access, space, array size and offset.
OUT_OF_BOUNDS = [
    (f"shared_by_call 1,1 8 {OUT}", "read", "shared", 32, 32),
    (f"local_by_call 1,1 3 {OUT}", "read", "local", 12, 12),
    (f"constant_by_call 1,1 5 {OUT}", "read", "constant", 20, 20),
    (f"device_variable 1,1 -1 {OUT}", "read", "global", 24, -4),
    (f"two_local_arrays 1,1 4 0 {OUT}", "read", "local", 16, 16),
    (f"chosen_shared_array 1,1 0 4 {OUT}", "read", "shared", 16, 16),
    ("swapped_buffers 1,1 buffer:64 buffer:16 2 15", "write", "global", 16, 60),
    ("mixed_spaces 1,1 0 2 buffer:8", "write", "global", 8, 8),
    ("mixed_spaces 1,1 1 4 buffer:64", "write", "shared", 16, 16),
    (f"aliased_dynamic_arrays 1,1,24 6 {OUT}", "write", "shared", 24, 27),
    (f"read_at 1,1 buffer:64+64 0 {OUT}", "read", "global", 64, 64),
    (f"read_at 1,1 buffer:62 15 {OUT}", "read", "global", 62, 60),
    (f"rebased 1,1 buffer:128 buffer:64 16 {OUT}", "read", "global", 64, 64),
    (f"position_as_index 1,8 4 {OUT}", "read", "shared", 16, 16),
    (f"returned_reference 1,1 2 {OUT}", "write", "local", 16, 16),
    ("returned_variable 1,1,24 5", "write", "shared", 24, 24),
    (f"table_of_arrays 1,1 0 4 {OUT}", "read", "shared", 16, 16),
    (f"table_of_arrays 1,1 1 -1 {OUT}", "read", "shared", 32, -4),
    (f"table_of_arrays 1,1 2 2 {OUT}", "read", "global", 8, 8),
    (f"table_of_parts 1,1,24 1 2 {OUT}", "read", "shared", 24, 24),
    ("library_atomic 1,1 buffer:20 5", "atomic", "global", 20, 20),
    ("partial_copy 1,1 buffer:20 16 5", "read", "global", 20, 16),
    (f"scoped_assembly 1,1 buffer:16 4 1 {OUT}", "read", "global", 16, 16),
    (f"gather 1,1 buffer:44 11 buffer:40 {OUT}", "read", "global", 40, 40),
    (f"sized_at_run_time 1,1 9 9 {OUT}", "read", "local", 36, 36),
]


class Kernels:
    def __init__(self, runner: Runner, module: Path, options: str) -> None:
        self.runner, self.module, self.options = runner, module, options

    def run(self, launch: str, options: str = "") -> Run:
        return self.runner.guarded("run_kernel", self.module, *launch.split(), options=f"{self.options}:{options}")


@pytest.fixture(scope="module")
def compiler(tmp_path_factory: pytest.TempPathFactory) -> Nvcc:
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    return Nvcc(tmp_path_factory.mktemp("kernels"), STANDIN_ARCH)


@pytest.fixture(params=["-lineinfo plain_checks=0", "-lineinfo plain_checks=1", "-G plain_checks=0"])
def kernels(request: pytest.FixtureRequest, standin: Runner, compiler: Nvcc) -> Kernels:
    flag, options = request.param.split()
    return Kernels(standin, compiler.ptx(SOURCE, "-w", flag), options)


@pytest.mark.parametrize("launch", CORRECT)
def test_a_correct_kernel_is_silent(kernels: Kernels, launch: str) -> None:
    run = kernels.run(launch)
    run.assert_clean()
    assert run.summary["launches_checked"] == 1


@pytest.mark.parametrize(("launch", "access", "space", "size", "offset"), OUT_OF_BOUNDS)
def test_an_access_is_blamed_on_its_own_array(
    kernels: Kernels, launch: str, access: str, space: str, size: int, offset: int
) -> None:
    run = kernels.run(launch)
    run.assert_finding(kind="out-of-bounds", detector="access", access=access, space=space, offset=offset)
    assert run.finding["allocation"]["size"] == size
    assert SOURCE.read_text().splitlines()[run.finding["line"] - 1].endswith("// BAD")


def test_a_variable_whose_address_is_stored_is_in_the_table(kernels: Kernels) -> None:
    """Once the pointer has been loaded again, only the table can give its bounds."""
    assert kernels.run(f"variable_through_memory 1,1 0x1000000 {OUT}").finding["allocation"]["size"] == 32


def test_a_jump_from_the_start_of_a_buffer_is_an_error(kernels: Kernels) -> None:
    kernels.run(f"jump 1,1 buffer:64 buffer:64 {OUT} 1").assert_finding(kind="out-of-bounds", severity="error")


def test_a_jump_from_inside_a_buffer_is_a_warning(kernels: Kernels) -> None:
    assert kernels.run(f"jump 1,1 buffer:64+8 buffer:64 {OUT} 1").finding["severity"] == "warning"


def test_a_function_whose_address_is_taken_gets_roots_from_direct_calls(standin: Runner, compiler: Nvcc) -> None:
    run = Kernels(standin, compiler.ptx(SOURCE, "-w", "-lineinfo"), "").run(f"by_name_and_by_pointer 1,1 4 {OUT}")
    run.assert_finding(kind="out-of-bounds", space="shared", offset=16)


def test_a_difference_of_parameters_is_an_index_into_a_local_array(standin: Runner, compiler: Nvcc) -> None:
    run = Kernels(standin, compiler.ptx(SOURCE, "-w", "-lineinfo"), "").run(f"length_as_index 1,1 2 10 {OUT}")
    run.assert_finding(kind="out-of-bounds", space="local", offset=8)


def test_without_provenance_any_live_buffer_will_do(kernels: Kernels) -> None:
    kernels.run(f"jump 1,1 buffer:64 buffer:64 {OUT} 1", "provenance=0").assert_clean()


def test_a_small_atomic_may_not_leave_the_last_word(kernels: Kernels) -> None:
    findings = kernels.run("word_around_byte 1,1 buffer:5 8").findings
    assert {(finding["kind"], finding["offset"]) for finding in findings} == {("out-of-bounds", 8)}


@pytest.mark.parametrize(
    ("launch", "kind"),
    [
        (f"read_at 1,1 freed:64 0 {OUT}", "use-after-free"),
        (f"read_at 1,1 0 3 {OUT}", "wild-access"),
        (f"read_at 1,1 0x123400000000 3 {OUT}", "wild-access"),
        ("misaligned 1,1 buffer:64 2", "misaligned"),
        ("endless_overrun 1,1 buffer:4 0x100000000000", "out-of-bounds"),
    ],
)
def test_other_kinds_are_told_apart(kernels: Kernels, launch: str, kind: str) -> None:
    finding = kernels.run(launch).finding
    assert (finding["kind"], finding["detector"]) == (kind, "access")
