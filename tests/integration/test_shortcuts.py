"""Shortcuts to a buffer's bounds, on the stand-in driver."""

import pytest
from harness import Runner
from shortcut_cases import ShortcutCases


class TestShortcuts(ShortcutCases):
    @pytest.fixture
    def runner(self, standin: Runner) -> Runner:
        return standin

    def test_a_module_that_stays_loaded_keeps_no_old_one(self, runner: Runner, how: str) -> None:
        run = runner.guarded("shortcuts", "write_after_refused_unloading", how)
        run.assert_finding(kind="use-after-free", detector="access")

    @pytest.mark.parametrize("memory", ["plain", "ordered"])
    def test_no_stream_waits_for_one(self, runner: Runner, how: str, memory: str) -> None:
        runner.guarded("shortcuts", "add_no_wait", how, memory).assert_clean()
