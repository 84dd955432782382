"""Finds the lines that test programs mark with a comment, and the same places in a finding's stacks."""

from pathlib import Path

from harness import Record

Place = tuple[str, int]


def marked(source: Path, mark: str) -> Place:
    lines = source.read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f" {mark}"))
    return source.name, number


def place(record: Record) -> Place:
    """Of a finding or a frame."""
    return Path(record.get("file", "")).name, record.get("line", 0)


def places(stack: list[Record]) -> list[Place]:
    return [place(frame) for frame in stack]
