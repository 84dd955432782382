"""Shortcuts to a buffer's bounds, on the stand-in driver."""

import pytest
from harness import Runner
from shortcut_cases import ShortcutCases


class TestShortcuts(ShortcutCases):
    @pytest.fixture
    def runner(self, standin: Runner) -> Runner:
        return standin
