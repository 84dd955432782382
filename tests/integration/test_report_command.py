"""`cudaguard report`, on logs written here."""

import json
import os
import xml.etree.ElementTree as ET
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import ERROR_STATUS, Record, Run, Runner

INCOMPLETE_STATUS = 1
USAGE_STATUS = 125
AWKWARD = 'f<"a&b">{0}\x1b]]>\ufffe é \U0001f600'

MAIN = {"function": "main", "file": "../src/saxpy.cu", "line": 15, "module": "/ci/build/saxpy", "offset": "0x8d9a"}
OVER_READ: Record = {
    "severity": "error",
    "kind": "out-of-bounds",
    "detector": "access",
    "access": "read",
    "space": "global",
    "size": 4,
    "offset": 20,
    "address": "0x7f59c0800014",
    "kernel": "add_next(float*)",
    "mangled": "_Z8add_nextPf",
    "file": "/ci/src/my kernels.cu",
    "line": 8,
    "block": [2047, 0, 0],
    "thread": [511, 0, 0],
    "stack": [MAIN],
    "allocation": {"size": 20, "address": "0x7f59c0800000", "stack": [MAIN], "freed_stack": []},
}
CANARY: Record = {
    **{key: OVER_READ[key] for key in ("severity", "kind", "address", "allocation", "stack")},
    "detector": "canary",
}


def process(pid: int, *findings: Record, count: int = 1, **summary: object) -> list[Record]:
    """The records of one process, whose rank is its pid less 100."""
    common = {"pid": pid, "host": "node", "time": 1.5e9, "rank": pid - 100}
    totals = {
        "errors": sum(finding["severity"] == "error" for finding in findings),
        "counts": [{"id": number + 1, "count": count} for number in range(len(findings))],
        "launches": 3,
        "launches_checked": 1,
        "unchecked": [{"kernel": "sgemm", "reason": "no-ptx", "launches": 2}],
    }
    return [
        {"type": "start", **common, "version": 1, "command": ["./saxpy"], "folder": "/ci/build", "options": {}},
        *({"type": "finding", **common, "id": number + 1, **finding} for number, finding in enumerate(findings)),
        {"type": "summary", **common, **totals, **summary},
    ]


def lines(records: list[Record]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


Report = Callable[..., Run]


@pytest.fixture
def report(standin: Runner, tmp_path: Path) -> Report:
    """Takes flags, and the contents of each log by its name."""

    def run(*flags: str, **logs: str) -> Run:
        for name, text in logs.items():
            (tmp_path / name).write_bytes(text.encode(errors="surrogateescape"))
        return standin.bare(standin.build / "cudaguard", "report", *flags, *logs)

    return run


def test_ranks_merge_into_one_list(report: Report) -> None:
    elsewhere = {**OVER_READ, "address": "0x1014", "allocation": {"size": 20, "address": "0x1000"}}
    run = report("--root=/ci", a=lines(process(100, OVER_READ, count=5)), b=lines(process(101, elsewhere, count=2)))
    assert (run.status, run.stderr) == (ERROR_STATUS, "")
    assert run.stdout.splitlines() == [
        "cudaguard: out-of-bounds read of 4 bytes in kernel add_next(float*)",
        "  at src/my kernels.cu:8, by thread (511,0,0) of block (2047,0,0)",
        "  0 bytes past the end of a 20-byte buffer (index 5; the last valid one is 4)",
        "      [0x7f59c0800000 ...................... 0x7f59c0800014)^^^^",
        "  buffer allocated at main (../src/saxpy.cu:15)",
        "  kernel launched at main (../src/saxpy.cu:15)",
        "  seen 7 times, in rank 0, rank 1",
        "cudaguard: 1 error. 2 of 6 launches had access checks; 0 buffers were guarded.",
        "  Merged from 2 processes.",
        "  4 launches had no access checks (no-ptx)",
        "      sgemm: 4 launches",
    ]


def test_what_a_process_kept_apart_stays_apart(report: Report) -> None:
    first, second = process(100, CANARY, CANARY, CANARY), process(101, CANARY, CANARY)
    run = report("--print-limit=2", shared=lines(first[:2] + second + first[2:]))
    assert "cudaguard: 3 errors." in run.stdout
    assert run.stdout.count("seen 2 times") == 2
    assert "Not printed: 1 finding " in run.stdout


def test_warnings_alone_pass(report: Report) -> None:
    run = report(log=lines(process(100, {**OVER_READ, "severity": "warning"})))
    assert run.status == 0
    assert "0 errors, 1 warning." in run.stdout


def test_a_folder_is_read_and_no_file_twice(report: Report, tmp_path: Path) -> None:
    (tmp_path / "notes.txt").write_text("not a log")
    run = report(".", **{f"{pid}.jsonl": lines(process(pid)) for pid in (100, 101)})
    assert run.status == 0
    assert "Merged from 2 processes." in run.stdout


def test_subfolders_are_read_and_what_is_skipped_is_named(report: Report, tmp_path: Path) -> None:
    for name, text in {
        "logs/node.json/deep/1.jsonl": lines(process(100, OVER_READ)),
        "logs/other/2.jsonl": lines(process(101)),
        "logs/other/settings.json": '{\n"a": 1\n}\n',
        "logs/.hidden/3.jsonl": lines(process(102)),
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "logs/other/loop").symlink_to("..")
    (tmp_path / "logs/other/dangling").symlink_to("absent")
    run = report("logs")
    assert run.status == ERROR_STATUS
    assert "Merged from 2 processes." in run.stdout
    assert run.stderr.startswith("cudaguard: skipped: logs/other/settings.json is not a log")


def test_a_fifo_in_a_folder_is_refused(report: Report, tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "live.jsonl")
    run = report(".")
    assert run.status == USAGE_STATUS
    assert "./live.jsonl is a pipe or a device" in run.stderr


def test_a_tilde_is_the_home_folder(standin: Runner, tmp_path: Path) -> None:
    (tmp_path / "log").write_text(lines(process(100, OVER_READ)))
    (tmp_path / "rules").write_text("kind=leak")
    flags = ["--format=sarif", "--output=~/out", "--root=~", "--suppressions=~/rules"]
    run = standin.bare(standin.build / "cudaguard", "report", *flags, "log", env={"HOME": str(tmp_path)})
    assert run.status == ERROR_STATUS, run.stderr
    (only,) = json.loads((tmp_path / "out").read_text())["runs"]
    assert only["originalUriBaseIds"]["SRCROOT"]["uri"] == f"{tmp_path.as_uri()}/"


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \n\n\t"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.rstrip(),
        lambda text: text + "\0" * 100,
        lambda text: text.replace('"pid"', '"later": {"deep": [1e-3, null, {"type": "x"}]}, "pid"'),
        lambda text: text + '{"type": "heartbeat"}\n',
        lambda text: text.replace('"pid"', '"later": ' + "[" * 63 + "1" + "]" * 63 + ', "pid"'),
        lambda text: text.replace('"line": 8', '"line": 008, "line\\u0000": 9'),
        lambda text: text.replace('"size": 4', '"size": 4.0, "suspects": 7, "api": 7, "note": ""'),
    ],
)
def test_spellings_and_additions_read_alike(report: Report, respell: Callable[[str], str]) -> None:
    text = lines(process(100, OVER_READ))
    assert report(log=respell(text)) == report(log=text)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (r"\"\\\/\t\u00e9", '"\\/\té'),
        (r"\ud83d\ude00 \uD876\uDC00", "\U0001f600 \U0002d800"),
        (r"\ud800 \udc00 \ud800\ud800\udc00", "\ufffd \ufffd \ufffd\U00010000"),
        (r"a\u0000b \\u0000", "a\ufffdb \\u0000"),
        ("a\udcffb", "a\ufffdb"),
        (r"\", 007", '", 007'),
    ],
    ids=["escapes", "pairs", "lone surrogates", "NUL", "not UTF-8", "zeros"],
)
def test_strings_are_read_whole(report: Report, written: str, read: str) -> None:
    log = lines(process(100, OVER_READ)).replace("add_next(float*)", written)
    (result,) = json.loads(report("--format=sarif", log=log).stdout)["runs"][0]["results"]
    assert result["locations"][0]["logicalLocations"][0]["fullyQualifiedName"] == read


def test_numbers_keep_all_64_bits(report: Report) -> None:
    largest = 2**64 - 1
    run = report(log=lines(process(100, OVER_READ, count=largest, launches=largest - 1)))
    assert f"seen {largest} times" in run.stdout
    assert f"1 of {largest - 1} launches" in run.stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"type": "start"', "it is cut off"),
        ('{"type" "start"}', "':' was expected"),
        (r'{"type": "\u12"}', "a string holds a bad escape"),
        ('{"type": "start",}', "unexpected character"),
        ('{"type": "start"} x', "unexpected character"),
        ('{"type": 1}', "it has no type"),
        ("null", "it has no type"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(report: Report, line: str, cause: str) -> None:
    run = report(log=lines(process(100)) + line + "\n")
    assert run.status == INCOMPLETE_STATUS
    assert f"log:3 is not a record ({cause})" in run.stdout


def test_a_cut_off_log_keeps_its_findings(report: Report) -> None:
    run = report(log=lines(process(100, OVER_READ))[:-30])
    assert run.status == ERROR_STATUS
    assert "add_next" in run.stdout
    assert "log:3, the last line, is cut off" in run.stdout
    assert "log: saxpy (rank 0, process 100 on node) wrote no summary" in run.stdout


def test_a_record_after_a_torn_one_is_found(report: Report) -> None:
    whole = process(101, OVER_READ)
    run = report(log=lines(whole[:1]) + lines(process(100))[:20] + lines(whole[1:]))
    assert "log:2 is not a record" in run.stdout
    assert "cudaguard: 1 error." in run.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lines(process(100)[:1]), "wrote no summary"),
        (lines(process(100)[:1] + process(100)), "wrote no summary"),
        ("", "log holds no record"),
        ('{"type": "metric"}\n', "log holds no record"),
        ('{"type":"sta', "is cut off"),
        (lines(process(100)) + "[" * 100_000 + "\n", "log:3 is not a record (it nests more than 64 deep)"),
        (lines(process(100)).replace('"version": 1', '"version": 2'), "wrote version 2 of the format"),
    ],
    ids=["killed", "reused pid", "empty", "foreign", "cut off", "nested", "newer"],
)
def test_an_incomplete_log_does_not_pass(report: Report, text: str, message: str) -> None:
    run = report(log=text)
    assert run.status == INCOMPLETE_STATUS
    assert message in run.stdout
    assert report("--allow-incomplete", log=text).status == 0


@pytest.mark.parametrize("key", ["errors", "unmet_expectations", "required_but_unchecked"])
def test_a_run_that_failed_without_a_finding_fails(report: Report, key: str) -> None:
    records = process(100)
    records[-1][key] = 2
    run = report("--allow-incomplete", "--error-exitcode=9", log=lines(records))
    assert run.status == 9
    assert "(rank 0, process 100 on node) had 2 " in run.stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "name at least one log"),
        (["absent"], "can't read absent: No such file"),
        (["text"], "text is not a log"),
        (["."], "holds no *.jsonl"),
        (["--format=html", "log"], "--format takes text, sarif or junit"),
        (["--colour", "log"], "--colour is not understood"),
        (["log", "--output"], "--output needs a value"),
        (["--output=/dev/full", "log"], "can't write /dev/full"),
        (["-o", "log", "log"], "won't be overwritten"),
        (["--suppressions=text", "log"], "text:1: "),
    ],
)
def test_usage_errors(report: Report, tmp_path: Path, flags: list[str], message: str) -> None:
    (tmp_path / "text").write_text("cudaguard: 0 errors.\n")
    (tmp_path / "log").write_text(lines(process(100)))
    run = report(*flags)
    assert (run.status, run.stdout) == (USAGE_STATUS, "")
    assert message in run.stderr


def test_generated_rules_suppress_and_unused_ones_are_listed(report: Report, tmp_path: Path) -> None:
    log = lines(process(100, OVER_READ, CANARY))
    rules = [line for line in report("--gen-suppressions", log=log).stdout.splitlines() if "kind=" in line]
    (tmp_path / "rules").write_text("\n".join([*rules, "kind=leak"]))
    run = report("--suppressions=rules", log=log)
    assert run.status == 0
    assert "0 errors, 2 suppressed." in run.stdout
    assert "Unused suppression at rules:3: kind=leak" in run.stdout


def test_a_rule_is_unused_only_if_no_process_used_it(report: Report) -> None:
    unused = [{"line": 1, "rule": "kind=leak"}, {"line": 2, "rule": "kernel=f"}]
    run = report(log=lines(process(100, unused_suppressions=unused) + process(101, unused_suppressions=unused[:1])))
    assert "no process used: kind=leak" in run.stdout
    assert "kernel=f" not in run.stdout


def test_sarif(report: Report, tmp_path: Path) -> None:
    log = lines(process(100, OVER_READ, CANARY, {**OVER_READ, "mangled": "f", "kernel": AWKWARD}, count=4)[:-1])
    run = report("--format=sarif", "--root=/ci/", "-o", "out.sarif", log=log)
    assert (run.status, run.stdout) == (ERROR_STATUS, "")
    assert "wrote no summary" in run.stderr
    sarif = json.loads((tmp_path / "out.sarif").read_text())
    (only,) = sarif["runs"]
    assert sarif["version"] == "2.1.0"
    assert only["originalUriBaseIds"] == {"SRCROOT": {"uri": "file:///ci/"}}
    assert only["invocations"][0]["executionSuccessful"] is False
    read, canary, awkward = only["results"]
    assert (read["ruleId"], read["level"]) == ("out-of-bounds", "error")
    assert read["ruleId"] in [rule["id"] for rule in only["tool"]["driver"]["rules"]]
    assert read["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/my%20kernels.cu", "uriBaseId": "SRCROOT"},
        "region": {"startLine": 8},
    }
    assert canary["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "src/saxpy.cu"
    assert awkward["locations"][0]["logicalLocations"][0]["fullyQualifiedName"] == AWKWARD
    assert "{{0}}" in awkward["message"]["text"]
    assert len({result["partialFingerprints"]["cudaguard/v1"] for result in only["results"]}) == 3


@pytest.mark.parametrize("stack", [[], [{"offset": "0x10"}]], ids=["no stack", "unknown frame"])
@pytest.mark.parametrize(("first_record", "uri"), [(0, "build/saxpy"), (1, "log")], ids=["program", "no start"])
def test_every_sarif_result_has_a_file(report: Report, stack: list[Record], first_record: int, uri: str) -> None:
    fault = {"severity": "error", "kind": "fault", "detector": "device", "stack": stack}
    run = report("--format=sarif", "--root=/ci", log=lines(process(100, fault)[first_record:]))
    (result,) = json.loads(run.stdout)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == uri
    assert '"location":{}' not in run.stdout


def test_junit(report: Report) -> None:
    findings = [CANARY, CANARY, {**OVER_READ, "kernel": AWKWARD}, {**OVER_READ, "severity": "warning"}]
    run = report("--format=junit", "--color=always", log=lines(process(100, *findings) + process(101)[:1]))
    (suite,) = ET.fromstring(run.stdout)
    counts = [len(suite.findall(path)) for path in ("testcase", "*/failure", "*/error")]
    assert counts == [int(suite.attrib[name]) for name in ("tests", "failures", "errors")] == [6, 3, 1]
    assert len({case.attrib["name"] for case in suite}) == 6
    assert 'f<"a&b">{0}?]]>\ufffd é \U0001f600' in suite[2].attrib["name"]
    assert "0 bytes past the end of a 20-byte buffer" in suite[2].findtext("failure", "")
