"""The library's text and JSON, whatever the program does and wherever they are sent."""

import json
import signal
import socket
import time
from pathlib import Path

import pytest
from harness import ERROR_STATUS, Runner

each_detector = pytest.mark.parametrize(
    ("scenario", "options"), [("long_copy", ""), ("overrun", ""), ("overrun", "access_checks=0")]
)


def test_every_record_says_where_it_is_from(standin: Runner) -> None:
    run = standin.guarded("logging", "overrun", options="leak_check=0", env={"RANK": "5"})
    start, finding, summary = run.records
    assert (start["type"], start["version"], start["command"]) == ("start", 1, [standin.program("logging"), "overrun"])
    assert start["options"]["leak_check"] == "0"
    for record in run.records:
        assert (record["pid"], record["host"], record["rank"]) == (start["pid"], socket.gethostname(), 5)
        assert 0 < start["time"] <= record["time"] <= time.time()
    assert (finding["id"], finding["file"], finding["line"], finding["offset"]) == (1, "words.cu", 3, 20)
    assert (summary["errors"], summary["launches"], summary["launches_checked"]) == (1, 1, 1)
    assert run.stderr.startswith("cudaguard: [rank 5] out-of-bounds write of 4 bytes in kernel store_words\n")


@pytest.mark.parametrize(
    ("scenario", "status"),
    [("then_abort", -signal.SIGABRT), ("then_exit_at_once", None), ("then_be_killed", -signal.SIGKILL)],
)
def test_findings_outlive_a_sudden_end(standin: Runner, scenario: str, status: int | None) -> None:
    run = standin.guarded("logging", scenario)
    run.assert_finding(kind="out-of-bounds")
    assert "out-of-bounds write" in run.stderr
    assert status in (None, run.status)
    assert standin.launched("logging", scenario).status != 0


def test_a_daemon_keeps_its_files_and_we_keep_ours(standin: Runner, tmp_path: Path) -> None:
    run = standin.guarded("logging", "as_a_daemon", options="json_file=%q{NAME}.jsonl", env={"NAME": "run"})
    records = [json.loads(line) for line in (tmp_path / "run.jsonl").read_text().splitlines()]
    assert (run.status, [record["type"] for record in records]) == (ERROR_STATUS, ["start", "finding", "summary"])
    assert (tmp_path / "elsewhere/data").read_text() == ""


def test_a_full_disk_loses_nothing(standin: Runner) -> None:
    run = standin.guarded("logging", "long_copy", options="json_file=/dev/full:log_file=/dev/full")
    records = [json.loads(line) for line in run.stderr.splitlines() if line.startswith("{")]
    assert (run.status, [record["type"] for record in records]) == (ERROR_STATUS, ["start", "finding", "summary"])
    assert "can't write to /dev/full (No space left on device)" in run.stderr
    assert "cudaguard: out-of-bounds read of 28 bytes" in run.stderr


def test_ten_thousand_damaged_buffers(standin: Runner) -> None:
    run = standin.guarded("logging", "damage_buffers", 10_000, options="access_checks=0")
    assert len(run.findings) == run.summary["errors"] == 10_000
    assert run.stderr.count("cudaguard: out-of-bounds") == 100
    assert "cudaguard: 10000 errors." in run.stderr


def test_ranks_share_a_pipe_and_a_log(standin: Runner, tmp_path: Path) -> None:
    ranks, buffers = 6, 50
    flags = ["--json-file=all.jsonl", "--access-checks=0"]
    script = f'for rank in $(seq {ranks}); do RANK=$rank "$0" damage_buffers {buffers} & done; wait'
    run = standin.launched("sh", "-c", script, standin.program("logging"), flags=flags)
    assert run.status == ERROR_STATUS
    findings = [text for text in run.stderr.split("cudaguard: ") if "] out-of-bounds" in text]
    assert len(findings) == ranks * buffers
    assert {text.count("  buffer allocated at") for text in findings} == {1}
    records = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    assert len(records) == ranks * (buffers + 2)
    merged = standin.bare(standin.build / "cudaguard", "report", "all.jsonl")
    assert merged.stdout.count(f"seen {ranks} times") == buffers


@each_detector
def test_a_log_gives_the_same_text_again(standin: Runner, scenario: str, options: str) -> None:
    run = standin.guarded("logging", scenario, options=f"{options}:json_file=run.jsonl")
    again = standin.bare(standin.build / "cudaguard", "report", "run.jsonl")
    assert again.status == ERROR_STATUS
    assert again.stdout[: again.stdout.index("  seen 1 time")] in run.stderr


@each_detector
def test_generated_rules_make_a_run_pass(standin: Runner, tmp_path: Path, scenario: str, options: str) -> None:
    first = standin.guarded("logging", scenario, options=f"{options}:gen_suppressions=1:leak_check=1")
    (tmp_path / "rules").write_text("\r\n".join(line for line in first.stderr.splitlines() if " kind=" in line))
    second = standin.guarded("logging", scenario, options=f"{options}:suppressions=rules:leak_check=1")
    second.assert_clean()
    assert (second.summary["suppressed"], second.summary["unused_suppressions"]) == (len(first.findings), [])


@pytest.mark.parametrize(
    ("options", "message"),
    [("leak_chek=1", "the nearest is leak_check"), ("suppressions=rules", "rules:2: 'kernal' is not a field")],
)
def test_bad_settings_stop_the_run(standin: Runner, tmp_path: Path, options: str, message: str) -> None:
    (tmp_path / "rules").write_text("# mine\nkernal=f\n")
    run = standin.guarded("logging", "overrun", options=options)
    assert (run.status, run.records) == (125, [])
    assert message in run.stderr
