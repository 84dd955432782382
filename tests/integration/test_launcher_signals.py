"""To whoever started it, the launcher behaves as the program would have."""

import fcntl
import os
import pty
import signal
import subprocess
import sys
import termios
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from harness import Runner

# Names each signal that it gets, until SIGTERM.
LISTENER = """
import signal as s
signals = {s.SIGHUP, s.SIGINT, s.SIGQUIT, s.SIGUSR1, s.SIGUSR2, s.SIGWINCH, s.SIGRTMIN, s.SIGTERM}
s.pthread_sigmask(s.SIG_BLOCK, signals)
print("ready", flush=True)
while (number := s.sigwait(signals)) != s.SIGTERM:
    print(int(number), flush=True)
"""
SLEEPER = "import time; print('ready', flush=True); time.sleep(100)"

Start = Callable[..., subprocess.Popen[str]]


@pytest.fixture
def start(build: Path) -> Iterator[Start]:
    """Starts a Python script under the launcher, and waits until it is ready."""
    started: list[subprocess.Popen[str]] = []

    def start_script(script: str, **popen: Any) -> subprocess.Popen[str]:
        command = [build / "cudaguard", "--verbosity=0", sys.executable, "-c", script]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen))
        assert started[-1].stdout.readline() == "ready\n"
        return started[-1]

    yield start_script
    for launcher in started:
        launcher.kill()
        launcher.wait()


def test_signals_are_passed_on(start: Start) -> None:
    launcher = start(LISTENER)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGWINCH, signal.SIGRTMIN):
        launcher.send_signal(number)
        assert int(launcher.stdout.readline()) == number
    launcher.terminate()
    assert launcher.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGSEGV, signal.SIGKILL])
def test_the_signal_that_ends_one_ends_both(start: Start, tmp_path: Path, number: int) -> None:
    launcher = start(SLEEPER, cwd=tmp_path)
    launcher.send_signal(number)
    assert launcher.communicate(timeout=50)[0] == ""  # the pipe closes only when the program has gone
    assert launcher.returncode == -number


def test_the_terminals_interrupt_comes_once_and_its_hangup_comes(start: Start) -> None:
    keyboard, terminal = pty.openpty()
    launcher = start(
        LISTENER, stdin=terminal, start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    )
    # While the launcher is stopped, a second SIGINT from it can't merge with the terminal's.
    launcher.send_signal(signal.SIGSTOP)
    os.waitpid(launcher.pid, os.WUNTRACED)
    os.write(keyboard, b"\x03")
    assert int(launcher.stdout.readline()) == signal.SIGINT
    launcher.send_signal(signal.SIGCONT)
    launcher.send_signal(signal.SIGRTMIN)
    assert int(launcher.stdout.readline()) == signal.SIGRTMIN

    os.close(terminal)
    os.close(keyboard)
    assert int(launcher.stdout.readline()) == signal.SIGHUP


def test_a_job_stops_and_continues(start: Start) -> None:
    launcher = start(LISTENER, preexec_fn=os.setpgrp)
    for _ in range(2):
        launcher.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(launcher.pid, os.WUNTRACED)[1])
        launcher.send_signal(signal.SIGCONT)
        launcher.send_signal(signal.SIGUSR2)
        assert int(launcher.stdout.readline()) == signal.SIGUSR2


def test_ignored_and_blocked_signals_are_inherited(standin: Runner) -> None:
    arranged = ["env", "--ignore-signal=HUP,CHLD", "--block-signal=USR1"]
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    run = standin.bare(*arranged, standin.build / "cudaguard", *show)
    assert (run.status, run.stdout) == (0, standin.bare(*arranged, *show).stdout)


@pytest.mark.parametrize("status", [0, 1, 127, 255])
def test_the_exit_status_is_passed_on_with_no_standard_streams(standin: Runner, status: int) -> None:
    script = f"exec \"$0\" sh -c 'exit {status}' <&- >&- 2>&-"
    assert standin.bare("sh", "-c", script, standin.build / "cudaguard").status == status
