"""The launcher's command line, and how it judges a run. test_launcher_signals.py has signals and terminals."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from consumers import ROOT, compile_c, need
from harness import ERROR_STATUS, Run, Runner

USAGE_STATUS = 125
NO_TEMPORARY_FOLDER = {"TMPDIR": "/nonexistent"}


def cudaguard(runner: Runner, *words: str | Path, **env: str) -> Run:
    return runner.bare(runner.build / "cudaguard", *words, env=env)


def ignoring_status(runner: Runner, scenario: str) -> list[str]:
    """A command whose grandchild runs the scenario, and which succeeds whatever that does."""
    return ["sh", "-c", 'sh -c \'"$0" "$1"; true\' "$0" "$1"; true', runner.program("endings"), scenario]


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        (["--leak-check"], "leak_check=1"),
        (["--leak_check=0", "--no-provenance"], "leak_check=0:provenance=0"),
        (["--fence", "end", "--"], "fence=end"),
        (["--kernel-name=ns::f*"], "kernel_name='ns::f*'"),
        (["--cache-dir="], "cache_dir="),
    ],
)
def test_flags_add_to_the_variable(standin: Runner, flags: list[str], settings: str) -> None:
    run = cudaguard(standin, *flags, "printenv", "CUDAGUARD_OPTIONS", CUDAGUARD_OPTIONS="poison=1")
    assert run.stdout == f"poison=1:{settings}\n"


def test_words_after_the_program_are_its_own(standin: Runner) -> None:
    assert cudaguard(standin, "printf", "[%s]", "--help", "", "a b", "--").stdout == "[--help][][a b][--]"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no program to run"),
        (["--poison", "--"], "no program to run"),
        (["--leak-chek", "true"], "unknown flag '--leak-chek'; the nearest is --leak-check"),
        (["-poison", "true"], "unknown flag '-poison'; the nearest is --poison"),
        (["--no-fence", "true"], "unknown flag '--no-fence'"),
        (["--fence=edn", "true"], "fence takes off, end or start, not 'edn'"),
        (["--json-file"], "--json-file needs a value"),
        (["--json-file", "--poison", "true"], "--json-file needs a value"),
        (["--suppressions=absent.supp", "true"], "absent.supp"),
        (["--cache-dir=~nobody_here/x", "true"], "cache_dir is '~nobody_here/x', but that home folder is unknown"),
        (["doctor", "--thorough"], "doctor doesn't take '--thorough'"),
    ],
)
def test_usage_errors(standin: Runner, words: list[str], message: str) -> None:
    run = cudaguard(standin, *words)
    assert (run.status, run.stdout) == (USAGE_STATUS, "")
    assert message in run.stderr


def test_a_bad_variable_is_named(standin: Runner) -> None:
    run = cudaguard(standin, "true", CUDAGUARD_OPTIONS="verfy=exit")
    assert run.status == USAGE_STATUS
    assert "in CUDAGUARD_OPTIONS: unknown option 'verfy'; the nearest is verify" in run.stderr


@pytest.mark.parametrize(
    ("program", "status", "hint"),
    [
        ("absent", 127, "No such file"),
        ("orphan", 127, "write ./ before"),
        ("./orphan", 127, "its interpreter is missing"),
        ("./plain", 126, "Permission denied"),
        ("/", 126, "Permission denied"),
    ],
)
def test_a_program_that_cannot_run(standin: Runner, program: str, status: int, hint: str) -> None:
    (standin.folder / "plain").touch()
    (standin.folder / "orphan").write_text("#!/nonexistent\n")
    (standin.folder / "orphan").chmod(0o755)
    run = cudaguard(standin, "--require=cuda", program, PATH="/usr/bin")
    assert run.status == status
    assert re.fullmatch(f"cudaguard: can't run '{program}': .*{hint}.*\n", run.stderr)


def test_help_and_the_man_page_describe_every_option(standin: Runner) -> None:
    names = re.findall(r"^CG_OPTION\([^,]+, (\w+),", (ROOT / "libguard/options/options.def").read_text(), re.MULTILINE)
    (standin.folder / "page.1").write_text(cudaguard(standin, "--help=man").stdout)
    page = standin.bare("groff", "-man", "-ww", "-Tascii", "-P-cbu", "page.1")
    assert (page.status, page.stderr) == (0, "")
    for text in (cudaguard(standin, "--help").stdout, page.stdout):
        flags = text[text.index("\nFLAGS") :]
        assert set(re.findall(r"^ +--([a-z-]+)", flags, re.MULTILINE)) >= {name.replace("_", "-") for name in names}


def test_the_manual_has_the_current_table(standin: Runner) -> None:
    table = cudaguard(standin, "--help=markdown").stdout
    assert f"\n\n{table}\n" in (ROOT / "docs/options.md").read_text(), "paste in `cudaguard --help=markdown`"


def test_version(standin: Runner) -> None:
    assert re.fullmatch(r"cudaguard \d+\.\d+\.\d+\n", cudaguard(standin, "--version").stdout)


@pytest.mark.parametrize(
    ("command", "flags", "status"),
    [
        (["clean"], [], 0),
        (["clean"], ["--require=both"], 0),
        (["overrun"], [], ERROR_STATUS),
        (["overrun"], ["--error-exitcode=0"], 0),
        (["overrun_and_fail", "7"], [], 7),
        (["overrun_and_exit_at_once"], ["--error-exitcode=9"], 9),
        (["overrun_and_exit_at_once"], ["--no-child-errors"], ERROR_STATUS),
        (["overrun_and_be_killed"], [], -9),
    ],
)
def test_exit_status(standin: Runner, command: list[str], flags: list[str], status: int) -> None:
    run = standin.launched("endings", *command, flags=flags)
    assert (run.status, len(run.findings)) == (status, int(command != ["clean"])), run.stderr
    assert "child process" not in run.stderr


@pytest.mark.parametrize("env", [{}, NO_TEMPORARY_FOLDER], ids=["tmp", "no-tmp"])
@pytest.mark.parametrize(
    "scenario", ["overrun", "overrun_and_exit_at_once", "overrun_and_be_killed", "overrun_as_a_daemon"]
)
def test_an_error_in_any_descendant_fails_the_run(standin: Runner, scenario: str, env: dict[str, str]) -> None:
    run = standin.launched(*ignoring_status(standin, scenario), env=env)
    assert run.status == ERROR_STATUS
    assert f"cudaguard: child process {run.finding['pid']} had errors\n" in run.stderr


def test_child_errors_can_be_left_to_the_parent(standin: Runner) -> None:
    run = standin.launched(*ignoring_status(standin, "overrun"), flags=["--child-errors=0"])
    assert (run.status, len(run.findings)) == (0, 1)


def test_many_children_are_counted(standin: Runner) -> None:
    script = 'for i in 1 2 3 4 5; do "$0" overrun & "$0" clean & done; wait'
    run = standin.launched("sh", "-c", script, standin.program("endings"))
    assert run.status == ERROR_STATUS
    assert "cudaguard: 5 child processes had errors\n" in run.stderr


def test_a_run_without_cuda_warns_or_fails(standin: Runner) -> None:
    warned, failed = standin.launched("true"), standin.launched("true", flags=["--require=cuda"])
    assert (warned.status, failed.status) == (0, ERROR_STATUS)
    assert "warning: no process used CUDA" in warned.stderr
    assert "require=cuda is not met" in failed.stderr
    assert standin.launched("true", flags=["--require=cuda", "--error-exitcode=0"]).status == 1
    assert standin.launched("true", flags=["--verbosity=0"]).stderr == ""
    standin.launched(*ignoring_status(standin, "clean"), flags=["--require=cuda"]).assert_clean()


def test_a_descendant_that_misses_a_requirement_fails_the_run(standin: Runner) -> None:
    command = ignoring_status(standin, "launch_unchecked")
    assert standin.launched(*command, flags=["--require=access", "--error-exitcode=0"]).status == 1
    assert [standin.launched(*command, flags=flags).status for flags in ([], ["--require=access"])] == [0, ERROR_STATUS]


def test_a_child_that_outlives_the_program_is_mentioned(standin: Runner) -> None:
    script = 'mkfifo ready; exec 3<&0; "$0" use_cuda_and_linger <&3 >ready 2>&1 & read line <ready'
    command = [standin.build / "cudaguard", "--log-file=/dev/null", "sh", "-c", script, standin.program("endings")]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=standin.folder, env={**os.environ, **standin.env}, **pipes) as launcher:
        assert re.search(rb"warning: process \d+ still runs", launcher.stderr.read())
    assert launcher.returncode == 0


def test_nested_launchers(standin: Runner) -> None:
    inner = ["sh", "-c", '"$@"; echo $?', "sh", standin.build / "cudaguard"]
    run = standin.launched(*inner, "endings_is_absent")
    assert (run.status, run.stdout) == (0, "127\n")
    run = standin.launched(*inner, standin.program("endings"), "overrun_and_exit_at_once", flags=["--require=cuda"])
    assert (run.status, run.stdout, len(run.findings)) == (ERROR_STATUS, f"{ERROR_STATUS}\n", 1)
    assert "no process used CUDA" not in run.stderr


def test_the_users_preload_is_kept_and_ours_is_there_once(standin: Runner) -> None:
    run = cudaguard(standin, "printenv", "LD_PRELOAD", LD_PRELOAD=f"libm.so.6 {standin.library}:libdl.so.2")
    assert run.stdout == f"{standin.library}:libm.so.6:libdl.so.2\n"


def test_a_build_under_the_launcher_carries_its_ptx(standin: Runner) -> None:
    build = [
        need("nvcc"),
        "-cubin",
        "-gencode=arch=compute_90a,code=sm_90a",
        ROOT / "tests/gpu/frameworks/extension.cu",
    ]
    for prefix, has_ptx in (([], False), ([standin.build / "cudaguard"], True)):
        assert standin.bare(*prefix, *build).status == 0
        assert (".entry" in cudaguard(standin, "inspect", "--ptx", "extension.cubin").stdout) == has_ptx


def test_relative_paths_hold_for_a_child_that_moves(standin: Runner) -> None:
    start = standin.folder / "100% it's: here"
    start.mkdir()
    (start / "empty.supp").touch()
    flags = ["--json-file=run.%p.jsonl", "--log-file=run.log", "--suppressions=empty.supp"]
    command = ["sh", "-c", 'cd .. && "$0" overrun', standin.program("endings")]
    assert cudaguard(Runner(standin.build, start, standin.env), *flags, *command).status == ERROR_STATUS
    assert "out-of-bounds" in (start / "run.log").read_text()
    assert len(list(start.glob("run.[0-9]*.jsonl"))) == 1


@pytest.mark.parametrize("form", ["flags", "variable"])
def test_a_tilde_is_the_home_folder_in_every_path(standin: Runner, form: str) -> None:
    home = standin.folder / "100%p [home]"
    home.mkdir()
    (home / "rules").write_text("kind=leak")
    settings = ["cache_dir=~/cache", "log_file=~/log", "json_file=~/%p.jsonl", "suppressions=~/rules"]
    if form == "flags":
        command = ["env", "--unset=HOME", standin.program("endings"), "overrun"]
        run = cudaguard(standin, *(f"--{setting}" for setting in settings), *command, HOME=str(home))
    else:
        run = standin.guarded("endings", "overrun", options=":".join(settings), env={"HOME": str(home)})
    assert (run.status, run.stderr) == (ERROR_STATUS, "")
    assert "Unused suppression" in (home / "log").read_text()
    assert (home / "cache").is_dir()
    assert len(list(home.glob("[0-9]*.jsonl"))) == 1
    assert not (standin.folder / "~").exists()


def test_a_tilde_may_name_a_user_or_start_a_files_name(standin: Runner) -> None:
    run = cudaguard(standin, "--cache-dir=~root/x", "--log-file=~notes.txt", "printenv", "CUDAGUARD_OPTIONS")
    assert run.stdout.endswith(f":log_file={standin.folder}/~notes.txt:cache_dir={Path('~root/x').expanduser()}\n")


def twice_from_python(runner: Runner, scenario: str) -> list[str]:
    """A command whose two children run the scenario. They inherit no descriptor above 2."""
    script = "import subprocess, sys; sys.exit(max(subprocess.call(sys.argv[1:]) for _ in range(2)))"
    return [sys.executable, "-c", script, runner.program("endings"), scenario]


@pytest.mark.parametrize(
    "script",
    [
        'cudaguard --suppressions=<(cat rules) "$@"',
        'cat rules | cudaguard --suppressions=/dev/stdin "$@"',
        'cudaguard --suppressions=/dev/fd/5 "$@" 5<rules',
        'mkfifo fifo; cat rules >fifo & cudaguard --suppressions=fifo "$@"',
        'cudaguard --suppressions=<(echo kind=leak) bash -c \'cudaguard --suppressions=<(cat rules) "$@"\' - "$@"',
        'CUDAGUARD_OPTIONS=suppressions=/dev/fd/5 LD_PRELOAD="$LIBRARY" "$@" 5< <(cat rules)',
        'CUDAGUARD_OPTIONS=suppressions=/dev/fd/5 LD_PRELOAD="$LIBRARY" bash -c \'"$@"; exit\' - "$@" 5< <(cat rules)',
    ],
    ids=["substitution", "stdin", "descriptor", "fifo", "nested", "preload", "preloaded shell"],
)
def test_rules_from_a_pipe_reach_every_process(standin: Runner, script: str) -> None:
    (standin.folder / "rules").write_text("# mine\nkernel=store_words\n")
    env = {"PATH": f"{standin.build}:{os.environ['PATH']}", "LIBRARY": str(standin.library)}
    run = standin.bare("bash", "-c", script, "-", *twice_from_python(standin, "overrun"), env=env)
    assert (run.status, run.stderr.count("0 errors, 1 suppressed.")) == (0, 2), run.stderr


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('mkfifo fifo; "$0" --suppressions=fifo true', "fifo: it is a FIFO that nothing writes to"),
        ('"$0" --suppressions=<(yes kind=leak | head -n 20000) true', "120 KiB at most; put them in a file"),
        ('"$0" --suppressions=<(echo; echo kernal=f) true', ":2: 'kernal' is not a field"),
    ],
    ids=["no writer", "too long", "bad rule"],
)
def test_a_pipe_whose_rules_cannot_be_used_stops_the_run(standin: Runner, script: str, message: str) -> None:
    run = standin.bare("bash", "-c", script, standin.build / "cudaguard")
    assert run.status == USAGE_STATUS
    assert message in run.stderr


def test_a_log_that_is_a_descriptor_serves_every_process(standin: Runner) -> None:
    script = '"$0" --json-file=/dev/fd/5 "$@" 5>&1'
    run = standin.bare("sh", "-c", script, standin.build / "cudaguard", *twice_from_python(standin, "overrun"))
    assert (run.status, run.stdout.count('{"type":"finding"')) == (ERROR_STATUS, 2), run.stderr


@pytest.mark.parametrize("env", [{}, NO_TEMPORARY_FOLDER], ids=["tmp", "no-tmp"])
@pytest.mark.parametrize("name", ["my tools", "a:b", "$LIB"])
def test_a_folder_that_ld_preload_cannot_name(standin: Runner, name: str, env: dict[str, str]) -> None:
    folder = standin.folder / name
    folder.mkdir()
    for file in (standin.library, standin.build / "cudaguard"):
        shutil.copy(file, folder)
    (standin.folder / "link").symlink_to(folder / "cudaguard")
    env = {"TMPDIR": str(standin.folder), **env}
    run = standin.bare("./link", *ignoring_status(standin, "overrun_and_exit_at_once"), env=env)
    assert run.status == ERROR_STATUS, run.stderr
    assert "ld.so" not in run.stderr


def test_a_launcher_without_its_library_says_so(standin: Runner) -> None:
    shutil.copy(standin.build / "cudaguard", standin.folder)
    run = standin.bare("./cudaguard", "true")
    assert run.status == USAGE_STATUS
    assert f"can't find a readable libcudaguard.so in {standin.folder}" in run.stderr


def test_the_status_file_is_removed_and_its_loss_is_noticed(standin: Runner) -> None:
    kept = cudaguard(standin, "printenv", "CUDAGUARD_STATUS_FILE", TMPDIR=str(standin.folder))
    assert kept.stdout.startswith(str(standin.folder))
    assert not Path(kept.stdout.strip()).exists()
    removed = cudaguard(standin, "sh", "-c", 'rm "$CUDAGUARD_STATUS_FILE"', TMPDIR=str(standin.folder))
    assert "the status file was removed" in removed.stderr


def test_a_folder_that_others_can_write_is_not_used(standin: Runner) -> None:
    open_to_all = standin.folder / f"cudaguard-{os.geteuid()}"
    open_to_all.mkdir()
    open_to_all.chmod(0o777)
    run = cudaguard(standin, "printenv", "CUDAGUARD_STATUS_FILE", TMPDIR=str(standin.folder))
    assert run.stdout.startswith("/proc/")


def test_the_program_inherits_no_descriptor_of_ours(standin: Runner) -> None:
    assert cudaguard(standin, "ls", "/proc/self/fd").stdout == standin.bare("ls", "/proc/self/fd").stdout


@pytest.mark.parametrize("how", ["launcher", "launcher, with ASAN_OPTIONS replaced", "preload"])
def test_address_sanitizer_and_cudaguard_each_report_their_bug(standin: Runner, how: str) -> None:
    overflow = standin.folder / "overflow.c"
    overflow.write_text(
        "#include <stdlib.h>\n"
        "int example(int argc, char **argv);\n"
        "#undef main\n"
        "int main(int argc, char **argv) { example(argc, argv); return ((volatile char *)malloc(argc))[argc]; }\n"
    )
    program = compile_c(standin, ROOT / "examples/driver_api.c", overflow, "-Dmain=example", "-fsanitize=address")
    replaced = ["env", "ASAN_OPTIONS=detect_leaks=0"] if "replaced" in how else []
    run = standin.guarded(program) if how == "preload" else standin.launched(*replaced, program)
    assert "AddressSanitizer: heap-buffer-overflow" in run.stderr
    assert (run.status, [finding["detector"] for finding in run.findings]) == (1, ["api", "access"])


def test_doctor_catches_its_planted_bug(standin: Runner) -> None:
    standin.env["LD_LIBRARY_PATH"] = str(standin.build / "standin/ptxas")
    run = cudaguard(standin, "doctor", CUDAGUARD_OPTIONS="access_checks=0")
    assert run.status == 0, run.stdout + run.stderr
    for subject in ("library", "driver", "GPU", "planted bug", "patcher"):
        assert re.search(f"^ok +{subject} ", run.stdout, re.MULTILINE), run.stdout
    standin.launched(standin.build / "cudaguard", "doctor").assert_clean()


def test_doctor_fails_when_machine_code_gets_no_checks(standin: Runner) -> None:
    """The plain stand-in's assembler makes no machine code."""
    run = cudaguard(standin, "doctor")
    assert run.status == 1
    assert re.search("^ok +planted bug .*\nFAIL +patcher ", run.stdout, re.MULTILINE), run.stdout


def test_the_planted_bug_is_a_read_past_five_floats(standin: Runner) -> None:
    run = standin.launched(standin.build / "cudaguard", "doctor", "--planted-bug")
    run.assert_finding(kind="out-of-bounds", access="read", offset=20)


def test_doctor_fails_without_a_driver(standin: Runner) -> None:
    (standin.folder / "libcuda.so.1").write_text("not a library")
    run = cudaguard(standin, "doctor", LD_LIBRARY_PATH=str(standin.folder))
    assert run.status == 1
    assert re.search(r"^FAIL +driver .*libcuda\.so\.1", run.stdout, re.MULTILINE)


def test_doctor_fails_when_the_bug_goes_unseen(standin: Runner) -> None:
    shutil.copy(standin.build / "cudaguard", standin.folder)
    standin.bare("cc", "-shared", "-x", "c", "/dev/null", "-o", "libcudaguard.so")
    run = standin.bare("./cudaguard", "doctor")
    assert run.status == 1
    assert re.search("^FAIL +planted bug ", run.stdout, re.MULTILINE)
