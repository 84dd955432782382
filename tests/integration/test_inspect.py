"""`cudaguard inspect`, which needs no driver."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import ERROR_STATUS, TESTS, Nvcc, Record, Run, Runner

USAGE_STATUS = 125
SOURCE = """
__global__ void add_next(float *out, const float *x) { out[threadIdx.x] = x[threadIdx.x] + x[threadIdx.x + 1]; }
__global__ void idle() {}
int main() { add_next<<<1, 1>>>(nullptr, nullptr); idle<<<1, 1>>>(); }
"""
ADD_NEXT = "add_next(float*, float const*)"
MACHINE_CODE = "-gencode=arch=compute_90,code=sm_90"


@pytest.fixture
def runner(build: Path, tmp_path: Path) -> Runner:
    return Runner(build, tmp_path)


def inspect(runner: Runner, *words: str | Path) -> Run:
    return runner.bare(runner.build / "cudaguard", "inspect", *words)


def kernels(runner: Runner, *words: str | Path) -> dict[str, Record]:
    run = inspect(runner, "--json", *words)
    assert run.status == 0, run.stderr
    rows = [json.loads(line) for line in run.stdout.splitlines()]
    assert len(rows) == 2
    return {row["kernel"]: row for row in rows}


def test_the_manual_has_the_current_reasons(runner: Runner) -> None:
    table = inspect(runner, "--help=markdown").stdout
    assert "`no-table`" in table
    manual = (TESTS.parent / "docs/builds.md").read_text()
    assert f"\n\n{table}\n" in manual, "paste in `cudaguard inspect --help=markdown`"


def test_the_table_counts_each_kernels_accesses(runner: Runner, nvcc: Nvcc) -> None:
    lines = [" ".join(line.split()) for line in inspect(runner, nvcc(SOURCE, "-arch=sm_90")).stdout.splitlines()]
    assert lines[0].endswith(" on sm_90")
    assert lines[2:] == [
        f"checked 3 {ADD_NEXT}",
        "checked 0 idle()",
        "2 of 2 kernels get access checks, on 3 of 3 accesses.",
    ]


@pytest.mark.parametrize(
    ("flags", "arch", "reason"),
    [
        (["-arch=sm_90"], "sm_120", None),
        (["-arch=sm_90"], "sm_80", "no-code"),
        (["-arch=sm_80", "-rdc=true"], "sm_80", None),
        (["-arch=sm_80", "-rdc=true"], "90", None),
        (["-arch=sm_90", "-lib"], "sm_90", None),
        (["-arch=sm_90", "-dc"], "sm_90", None),
        ([MACHINE_CODE, "-c"], "sm_90", None),
        (["-gencode=arch=compute_80,code=sm_80", "-c"], "sm_80", "no-ptx"),
        ([MACHINE_CODE, "-cubin", "-lineinfo"], "sm_90a", None),
        ([MACHINE_CODE, "-gencode=arch=compute_80,code=compute_80", "-fatbin"], "sm_90", None),
        (
            ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_75,code=compute_75", "-fatbin"],
            "sm_80",
            "ptx-mismatch",
        ),
    ],
)
def test_the_answer_follows_the_build_and_the_gpu(
    runner: Runner, nvcc: Nvcc, flags: list[str], arch: str, reason: str | None
) -> None:
    row = kernels(runner, "--arch", arch, nvcc(SOURCE, *flags))[ADD_NEXT]
    assert (row.get("reason"), row.get("checked", False), row["accesses"]) == (reason, not reason, 0 if reason else 3)


def test_advice_names_the_flag_and_require_fails(runner: Runner, nvcc: Nvcc) -> None:
    run = inspect(runner, "--require=access", "--machine-code=off", nvcc(SOURCE, MACHINE_CODE, "-c"))
    assert run.status == ERROR_STATUS
    assert "-lineinfo" in run.stdout.splitlines()[-1]


def test_a_row_says_whether_its_machine_code_is_patched(runner: Runner, nvcc: Nvcc) -> None:
    older = nvcc(SOURCE, "-gencode=arch=compute_80,code=sm_80", "-c")
    assert kernels(runner, "--machine-code=all", older)[ADD_NEXT]["patched"]
    assert "patched" not in kernels(runner, nvcc(SOURCE, "-arch=sm_90"))[ADD_NEXT]
    run = inspect(runner, "--machine-code=all", "--ptx", older)
    assert (run.stdout, "no PTX to show" in run.stderr) == ("", True)


def test_a_static_copy_of_nccl_is_left_alone(runner: Runner, nvcc: Nvcc) -> None:
    linked = nvcc("__global__ void ncclDevKernel_Generic(int *out) { *out = 1; }", MACHINE_CODE, "-c")
    assert json.loads(inspect(runner, "--json", linked).stdout)["reason"] == "vendor-library"


def test_filters_apply(runner: Runner, nvcc: Nvcc) -> None:
    rows = kernels(runner, "--require=access", "--kernel-name", "idle*", nvcc(SOURCE, "-arch=sm_90"))
    assert (rows[ADD_NEXT]["reason"], rows["idle()"]["checked"]) == ("excluded", True)


def test_the_printed_ptx_assembles(runner: Runner, nvcc: Nvcc) -> None:
    text = inspect(runner, "--ptx", nvcc(SOURCE, MACHINE_CODE, "-cubin", "-lineinfo")).stdout
    assert "cudaguard" in text.split("\n", 1)[1]
    (runner.folder / "checked.ptx").write_text(text)
    subprocess.run(["ptxas", "-arch=sm_90", "checked.ptx"], cwd=runner.folder, check=True)


def test_a_kernel_that_is_not_understood_has_its_own_reason(runner: Runner, nvcc: Nvcc) -> None:
    (runner.folder / "two.ptx").write_text(
        nvcc.ptx(SOURCE).read_text().replace("_Z4idlev()\n{", "_Z4idlev()\n{ .novel;")
    )
    rows = kernels(runner, "two.ptx")
    assert (rows["idle()"]["reason"], rows[ADD_NEXT]["checked"]) == ("ptx-not-understood", True)
    assert "PTX line " in rows["idle()"]["detail"]
    assert "detail" not in rows[ADD_NEXT]


def test_ptx_that_is_not_understood_is_located(runner: Runner) -> None:
    (runner.folder / "bad.ptx").write_text(".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {\n")
    run = inspect(runner, "bad.ptx")
    assert "ptx-not-understood" in run.stdout
    assert "PTX line " in run.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no file to inspect"),
        (["missing"], "missing: No such file"),
        (["."], "Is a directory"),
        (["pipe"], "not a regular file"),
        (["empty"], "not a 64-bit program"),
        (["/bin/sh"], "holds no device code"),
        (["--arch=hopper", "empty"], "such as sm_90, not 'hopper'"),
        (["empty", "--arch"], "such as sm_90"),
        (["--kernel-nam=x", "empty"], "--kernel-name"),
    ],
)
def test_bad_input_is_named(runner: Runner, words: list[str], message: str) -> None:
    os.mkfifo(runner.folder / "pipe")
    (runner.folder / "empty").touch()
    run = inspect(runner, *words)
    assert (run.status, run.stdout) == (USAGE_STATUS, "")
    assert message in run.stderr
