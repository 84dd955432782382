"""The assembler runs in a process of its own, which the program can't notice and whose faults don't harm it.

The stand-in's assembler misbehaves on kernels with names such as `crashes`, once they have checks.
"""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from code_routes import CALLEE, CALLER, JIT_INPUT, KERNEL, STORE_LINE, UNPATCHED, assert_caught, assert_unchecked, image
from harness import ERROR_STATUS, TIME_LIMIT_S, Nvcc, Run, Runner, preloading, sanitizer_runtimes

LIMITS = "verbosity=2:assembler_timeout=1:assembler_memory=200M"


def module(nvcc: Nvcc, *names: str, flags: tuple[str, ...] = ()) -> Path:
    """Has store_words, and copies of it under these names."""
    source = KERNEL + "".join(KERNEL.replace("store_words", name) for name in names)
    return image(nvcc, "fatbin", "-lineinfo", *flags, source=source)


def reasons(run: Run) -> dict[str, str]:
    """The bug in store_words was found, and these other kernels had no checks."""
    run.assert_finding(detector="access", mangled="store_words", line=STORE_LINE)
    assert run.status == ERROR_STATUS, run.stderr
    assert "the assembler prints" not in run.stdout + run.stderr
    return {kernel["mangled"]: kernel["reason"] for kernel in run.summary.get("unchecked", [])}


@pytest.mark.parametrize(
    ("name", "reason", "detail"),
    [
        ("refused", "not-assembled", "ptxas fatal"),
        ("crashes", "not-assembled", "died of signal 11"),
        ("exits", "not-assembled", "exited with status 0"),
        ("spins", "assembler-limit", "limit of 1 s"),
        ("grows", "assembler-limit", "MiB"),
    ],
)
def test_a_fault_costs_one_kernel_its_checks_once(
    standin: Runner, nvcc: Nvcc, name: str, reason: str, detail: str
) -> None:
    command = ["hosting", "ignoring_children", str(module(nvcc, name, "sound")), name, "sound"]
    for origin in ["newly built", "from the cache"]:
        run = standin.guarded(*command, options=LIMITS)
        assert reasons(run) == {name: reason}
        assert origin in run.stderr
        assert detail in run.stderr
    assert not list(standin.folder.glob("core*"))


def test_a_crash_over_frequency_pragmas_costs_no_checks(standin: Runner, nvcc: Nvcc) -> None:
    run = standin.guarded("hosting", "plainly", module(nvcc, "fragile"), "fragile", options="verbosity=2")
    assert reasons(run) == {}
    assert "again after: the assembler died" in run.stderr


@pytest.mark.parametrize("name", ["sleeps", "stops"])
def test_an_assembler_that_uses_no_time_is_ended_too(standin: Runner, nvcc: Nvcc, name: str) -> None:
    # An older driver takes no frequency pragmas, which saves the second try without them.
    env = {"LD_LIBRARY_PATH": str(standin.build / "standin/old")}
    run = standin.guarded(
        "hosting", "plainly", module(nvcc, name), name, options=f"{LIMITS}:kernel_name={name}:{UNPATCHED}", env=env
    )
    assert {kernel["reason"] for kernel in run.summary["unchecked"]} == {"assembler-limit", "excluded"}, run.stderr


@pytest.mark.parametrize("flags", [(), ("-rdc=true",)], ids=["whole", "relocatable"])
def test_the_kernels_at_fault_are_found_among_many(standin: Runner, nvcc: Nvcc, flags: tuple[str, ...]) -> None:
    names = [f"sound_{number}" for number in range(40)]
    names[3], names[30] = "crashes", "refused"
    run = standin.guarded("hosting", "plainly", module(nvcc, *names, flags=flags), *names)
    assert reasons(run) == {"crashes": "not-assembled", "refused": "not-assembled"}
    assert "ptxas" not in run.stderr


def test_many_tiny_kernels_are_assembled_in_parts(driver: Runner, nvcc: Nvcc) -> None:
    names = [f"sound_{number}" for number in range(200)]
    run = driver.guarded("hosting", "plainly", module(nvcc, *names), *names, options="verbosity=2")
    assert reasons(run) == {}
    assert "201 sites in 3 units" in run.stderr


def test_a_fault_in_one_part_costs_one_kernel(standin: Runner, nvcc: Nvcc) -> None:
    names = ["crashes", *(f"sound_{number}" for number in range(200))]
    assert reasons(standin.guarded("hosting", "plainly", module(nvcc, *names), *names)) == {"crashes": "not-assembled"}


def test_a_fault_in_a_linked_function_costs_only_its_unit(standin: Runner, nvcc: Nvcc) -> None:
    caller = image(nvcc, "ptx", "-rdc=true", source=CALLER + KERNEL.replace("store_words", "sound"))
    callee = image(nvcc, "ptx", "-rdc=true", "-lineinfo", source=CALLEE)
    faulty = standin.folder / "faulty.ptx"
    first = standin.folder / "first.ptx"
    faulty.write_text(callee.read_text().replace("_Z5storePjj", "crashes"))
    first.write_text(caller.read_text().replace("_Z5storePjj", "crashes"))
    run = standin.guarded("code_routes", "driver_link", first, faulty, JIT_INPUT["ptx"], options="verbosity=2")
    assert run.stdout == "stored 7\n"
    assert "1 sites in 2 units" in run.stderr
    assert "unit 2 is left without checks (not-assembled)" in run.stderr
    assert run.summary["unchecked_instructions"] == 1


def test_an_assembler_that_was_killed_from_outside_is_tried_again(standin: Runner, nvcc: Nvcc) -> None:
    assert_unchecked(standin.guarded("hosting", "plainly", module(nvcc, "killed")), "out-of-memory")
    assert not list(standin.folder.glob("cache/cudaguard/*"))


def test_a_higher_limit_tries_again(standin: Runner, nvcc: Nvcc) -> None:
    command = ["hosting", "plainly", str(module(nvcc, "dawdles")), "dawdles"]
    assert reasons(standin.guarded(*command, options="assembler_memory=1K")) == {"dawdles": "assembler-limit"}
    assert reasons(standin.guarded(*command, options="assembler_memory=0:assembler_timeout=0")) == {}


@pytest.mark.parametrize("scenario", ["watching_for_children", "ignoring_children", "with_no_free_descriptor"])
def test_the_program_notices_nothing(driver: Runner, nvcc: Nvcc, scenario: str) -> None:
    assert reasons(driver.guarded("hosting", scenario, module(nvcc))) == {}


@pytest.mark.parametrize("flags", [(), ("-rdc=true", "-dlink", "-cudadevrt=none")], ids=["whole", "linked"])
def test_a_thread_with_a_small_stack_loads_a_module(driver: Runner, nvcc: Nvcc, flags: tuple[str, ...]) -> None:
    if sanitizer_runtimes(driver.library):
        pytest.skip("sanitizers need more stack")
    file = image(nvcc, "cubin", "-lineinfo", *flags)
    for _ in ["newly built", "from the cache"]:
        assert_caught(driver.guarded("hosting", "on_a_small_stack", file, options="verbosity=2:kernel_name=store*"))


def test_a_librarys_constructor_loads_a_module(driver: Runner, nvcc: Nvcc) -> None:
    if sanitizer_runtimes(driver.library):
        pytest.skip("sanitizers object to the work that this does in a signal handler")
    source = "#include <signal.h>\n__attribute__((constructor)) void start(void) { raise(SIGUSR1); }"
    subprocess.run(
        ["cc", "-xc", "-shared", "-o", driver.folder / "plugin.so", "-"], input=source, text=True, check=True
    )
    linked = module(nvcc, *(f"sound_{number}" for number in range(200)))
    assert_caught(driver.guarded("hosting", "in_a_constructor", linked, options="kernel_name=store*"))


def test_a_copy_of_the_library_is_all_that_it_needs(driver: Runner, nvcc: Nvcc) -> None:
    copy = driver.folder / "renamed.so"
    shutil.copyfile(driver.library, copy)
    env = {"LD_PRELOAD": preloading(driver.library)["LD_PRELOAD"].replace(str(driver.library), "./renamed.so")}
    assert reasons(driver.guarded("hosting", "in_another_folder", module(nvcc), env=env)) == {}


def test_with_no_child_the_module_runs_as_it_was(driver: Runner, nvcc: Nvcc) -> None:
    run = driver.guarded("hosting", "in_a_sandbox", module(nvcc), options=f"verbosity=2:{UNPATCHED}")
    assert_unchecked(run, "no-assembler")
    assert "Operation not permitted" in run.stderr
    assert reasons(driver.guarded("hosting", "plainly", module(nvcc))) == {}


@pytest.mark.parametrize(("contents", "detail"), [(None, "there is no libnvidia-ptx"), ("junk", "file too short")])
def test_with_no_assembler_the_module_runs_as_it_was(
    standin: Runner, nvcc: Nvcc, contents: str | None, detail: str
) -> None:
    shutil.copy(standin.build / "standin/libcuda.so.1", standin.folder)
    if contents:
        (standin.folder / "libnvidia-ptxjitcompiler.so.1").write_text(contents)
    env = {"LD_LIBRARY_PATH": str(standin.folder)}
    run = standin.guarded("hosting", "plainly", module(nvcc), options=f"verbosity=2:{UNPATCHED}", env=env)
    assert_unchecked(run, "no-assembler")
    assert detail in run.stderr
    assert "pc" in standin.guarded("hosting", "plainly", module(nvcc), env=env).finding


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIME_LIMIT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def live_processes(group: int) -> dict[str, Path]:
    """The /proc folders of a process group's members, by their names."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            name, rest = (folder / "stat").read_text().split("(", 1)[1].rsplit(")", 1)
            state, _, its_group = rest.split()[:3]
            if int(its_group) == group and state != "Z":
                found[name] = folder
    return found


@contextmanager
def assembling(standin: Runner, scenario: str, file: Path) -> Iterator[subprocess.Popen[str]]:
    """Starts a program in a process group of its own, and waits until its assembler runs."""
    env = {**os.environ, **standin.env, **preloading(standin.library), "CUDAGUARD_OPTIONS": "cache_dir="}
    command = [standin.program("hosting"), scenario, str(file)]
    with (
        file.open() as extra,
        subprocess.Popen(
            command, env=env, stderr=subprocess.PIPE, text=True, pass_fds=[extra.fileno()], start_new_session=True
        ) as program,
    ):
        try:
            eventually(lambda: "cudaguard-ptxas" in live_processes(program.pid))
            yield program
        finally:
            program.kill()


def test_the_children_hold_no_descriptor_of_the_programs_and_die_with_it(standin: Runner, nvcc: Nvcc) -> None:
    with assembling(standin, "plainly", module(nvcc, "sleeps")) as program:
        processes = live_processes(program.pid)
        assert set(processes) == {"hosting", "cudaguard", "cudaguard-ptxas"}
        # The assembler inherits only from the process between, whose descriptors any user may list.
        eventually(lambda: len(list(processes["cudaguard"].glob("fd/*"))) == 1)
        assert os.readlink(processes["cudaguard"] / "fd/1").startswith("socket:")
        program.kill()
        eventually(lambda: not live_processes(program.pid))


def test_ctrl_c_is_for_the_program_alone(standin: Runner, nvcc: Nvcc) -> None:
    with assembling(standin, "surviving_interrupts", module(nvcc, "dawdles")) as program:
        os.killpg(program.pid, signal.SIGINT)
        _, errors = program.communicate(timeout=TIME_LIMIT_S)
        assert program.returncode == ERROR_STATUS, errors
        assert "1 of 1 launches had access checks" in errors


@pytest.mark.parametrize("kind", ["fatbin", "ptx"])
@pytest.mark.parametrize("name", ["refused", "crashes"])
def test_a_kernel_whose_checks_do_not_assemble_is_patched(standin: Runner, nvcc: Nvcc, kind: str, name: str) -> None:
    standin.env.update(LD_LIBRARY_PATH=str(standin.build / "standin/ptxas"), STANDIN_MACHINE_CODE="1")
    two = image(nvcc, kind, source=KERNEL.replace("store_words", name) + KERNEL)
    for kernel, is_patched in [(name, True), ("store_words", False)]:
        finding = standin.guarded("run_kernel", two, kernel, "1,1", "buffer:8", "2", "7").finding
        assert (finding["offset"], "pc" in finding) == (8, is_patched)
