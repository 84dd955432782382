"""Findings point at the user's code, and rules that name the library's place still match."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import ERROR_STATUS, STANDIN_ARCH, TESTS, Nvcc, Run, Runner

PROGRAMS = TESTS / "integration/programs"
HEADER = "/usr/local/cuda/bin/../targets/x86_64-linux/include/cuda_pipeline_helpers.h"
# void cub::for_each<ops::fill>(unsigned int*, long, unsigned int), and the same for ops::iota.
FILL, IOTA = (f"_ZN3cub8for_eachIN3ops4{name}EEEvPjlj" for name in ("fill", "iota"))
# produce(unsigned int*, long, unsigned int) and consume(unsigned int*, unsigned int const*, long)
PRODUCE, CONSUME = "_Z7producePjlj", "_Z7consumePjPKjl"


def write_ptx(runner: Runner, store: str, file: str) -> Path:
    text = (PROGRAMS / "words.ptx").read_text().replace("store_words", store).replace("load_words", CONSUME)
    (runner.folder / "kernels.ptx").write_text(text.replace("words.cu", file))
    return runner.folder / "kernels.ptx"


def overrun(runner: Runner, kernel: str = FILL, file: str = HEADER, rule: str = "") -> Run:
    (runner.folder / "rules").write_text(rule)
    ptx = write_ptx(runner, kernel, file)
    return runner.guarded(
        "blame", "overrun_from_two_lines", ptx, kernel, options="suppressions=rules:gen_suppressions=1"
    )


def line_of(mark: str) -> int:
    return (PROGRAMS / "blame.c").read_text().split(f"// {mark}")[0].count("\n") + 1


def report(runner: Runner, records: list[dict], *flags: str) -> Run:
    (runner.folder / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return runner.bare(runner.build / "cudaguard", "report", f"--root={PROGRAMS}", *flags, "log.jsonl")


def as_in_version_0_1(record: dict) -> dict:
    """That release logged the header's line as the finding's own."""
    old = {key: value for key, value in record.items() if not key.startswith("header_")}
    return {**old, "file": record["header_file"], "line": record["header_line"]} if "header_file" in record else old


def test_an_access_in_a_header_is_placed_at_each_call(standin: Runner) -> None:
    run = overrun(standin)
    assert [(Path(found["file"]).name, found["line"]) for found in run.findings] == [
        ("blame.c", line_of("FIRST")),
        ("blame.c", line_of("SECOND")),
    ]
    assert {(found["header_file"], found["header_line"]) for found in run.findings} == {(HEADER, 3)}
    assert re.search(rf"\n  at \S*blame.c:\d+, by thread.*\n.*// FIRST\n.*library's code, at {HEADER}:3\n", run.stderr)


def test_an_access_in_the_users_kernel_stays_there(standin: Runner) -> None:
    run = overrun(standin, file="functor.cuh")
    run.assert_finding(file="functor.cuh", line=3, header_file=None)


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("file=blame.c", 0),
        ("kind=out-of-bounds kernel=cub::for_each file=cuda_pipeline_helpers.h", 0),
        ("file=other.c", ERROR_STATUS),
    ],
)
def test_a_rule_may_name_either_place(standin: Runner, rule: str, status: int) -> None:
    records = overrun(standin).records
    assert overrun(standin, rule=rule).status == status
    for log in (records, list(map(as_in_version_0_1, records))):
        assert report(standin, log, "--suppressions=rules").status == status


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("flag", ["-lineinfo", "-G"])
@pytest.mark.parametrize("statement", ["*to += 1", "atomicAdd(to, 1)"])
def test_a_rule_may_name_a_header_of_kokkos(standin: Runner, statement: str, flag: str) -> None:
    header = standin.folder / "Kokkos_Count.hpp"
    header.write_text(f"__device__ inline void count(int *to) {{ {statement}; }}")
    source = f'#include "{header}"\nextern "C" __global__ void tally(int *to) {{ count(to + 4); }}'
    command = ["run_kernel", Nvcc(standin.folder, STANDIN_ARCH).ptx(source, flag), "tally", "1,1", "buffer:16"]
    finding = standin.guarded(*command).finding
    assert (finding["header_file"], finding["header_line"]) == (str(header), 1)
    assert Path(finding["file"]).name == ("run_kernel.c" if flag == "-G" else "kernel.cu")
    (standin.folder / "rules").write_text("file=Kokkos_Count.hpp")
    standin.guarded(*command, options="suppressions=rules").assert_clean()


def test_sarif_files_it_under_the_users_source(standin: Runner) -> None:
    records = overrun(standin).records
    for log in (records, list(map(as_in_version_0_1, records))):
        results = json.loads(report(standin, log, "--format=sarif").stdout)["runs"][0]["results"]
        places = [result["locations"][0]["physicalLocation"] for result in results]
        assert [(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in places] == [
            ("blame.c", line_of("FIRST")),
            ("blame.c", line_of("SECOND")),
        ]


def test_a_generated_rule_spares_the_frameworks_other_operations(standin: Runner) -> None:
    (rule,) = set(re.findall(r"^ +(kind=.*)", overrun(standin).stderr, re.MULTILINE))
    assert rule == "kind=out-of-bounds kernel='cub::for_each<ops::fill>' file=blame.c"
    overrun(standin, rule=rule).assert_clean()
    assert overrun(standin, kernel=IOTA, rule=rule).status == ERROR_STATUS


def test_a_kernel_that_only_reads_the_buffer_is_the_later_suspect(standin: Runner) -> None:
    command = ["blame", "overrun_then_read", write_ptx(standin, PRODUCE, "kernels.cu"), PRODUCE, CONSUME]
    run = standin.guarded(*command, options="access_checks=0")
    assert [suspect["mangled"] for suspect in run.finding["suspects"]] == [PRODUCE, CONSUME]
    for kernel, status in [("produce", 0), ("consume", 0), ("other", ERROR_STATUS)]:
        (standin.folder / "rules").write_text(f"kernel={kernel}")
        assert standin.guarded(*command, options="access_checks=0:suppressions=rules").status == status
        assert report(standin, run.records, "--suppressions=rules").status == status
