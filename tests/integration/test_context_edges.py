"""Contexts of the program's own making."""

from pathlib import Path

from harness import ERROR_STATUS, Runner, preloading


def test_the_last_detach_ends_a_context(standin: Runner) -> None:
    run = standin.guarded(
        "context_edges", "detach", env=preloading(standin.library, Path(standin.program("detach.so")))
    )
    assert run.status == ERROR_STATUS, run.stderr
    run.assert_finding(kind="out-of-bounds", detector="canary", offset=100)


def test_a_free_does_not_wait_for_another_context(standin: Runner) -> None:
    standin.guarded("context_edges", "free_beside_held_context", options="quarantine=8K").assert_clean()
