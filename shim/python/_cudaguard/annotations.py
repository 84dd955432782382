"""Writes the texts that libguard/stack/annotations.h describes."""

from collections.abc import Iterable

from _cudaguard.library import Library

LONGEST_FIELD = 4096
SEPARATORS = str.maketrans("\t\n\0", "   ")


def keep(library: Library, lines: Iterable[Iterable[object]]) -> int:
    """Each line is given as its fields. Returns the annotation's number."""
    rows = ("\t".join(str(field)[:LONGEST_FIELD].translate(SEPARATORS) for field in line) for line in lines)
    number: int = library.keep_annotation("".join(f"{row}\n" for row in rows).encode(errors="backslashreplace"))
    return number
