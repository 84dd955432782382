#!/usr/bin/env python3
"""Draw the table that `compare.py --peer --save` wrote, as SVG on standard output."""

import argparse
import json
import math
from pathlib import Path
from xml.sax.saxutils import escape

COLUMNS = {"default": ("cudaguard", "#1f6fb2"), "peer": ("compute-sanitizer", "#c8801e")}
WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 760, 190, 60, 56, 30, 11


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(table: dict[str, dict[str, float]]) -> str:
    rows = [row for row in table["default"] if row != "share checked"]
    decades = max(1, math.ceil(math.log10(max(table[column][row] for column in COLUMNS for row in rows))))
    bottom = TOP + ROW * len(rows)

    def position(ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * math.log10(max(ratio, 1)) / decades

    parts = [f'<rect width="{WIDTH}" height="{bottom + 30}" fill="white"/>', text(10, 22, "Time over bare, log scale")]
    for decade in range(decades + 1):
        x = position(10**decade)
        parts.append(f'<path d="M{x:.1f} {TOP - 8}V{bottom}" stroke="#ddd"/>')
        parts.append(text(x, bottom + 18, f"{10**decade}\N{MULTIPLICATION SIGN}", "middle"))
    parts += [text(LEFT - 10, TOP + ROW * index + BAR + 4, row, "end") for index, row in enumerate(rows)]
    for order, (column, (name, color)) in enumerate(COLUMNS.items()):
        parts.append(f'<rect x="{LEFT + 120 * order}" y="12" width="{BAR}" height="{BAR}" fill="{color}"/>')
        parts.append(text(LEFT + 120 * order + BAR + 5, 22, name))
        for index, row in enumerate(rows):
            ratio, y = table[column][row], TOP + ROW * index + (BAR + 1) * order
            length = max(position(ratio) - LEFT, 1)
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="{BAR}" fill="{color}"/>')
            parts.append(text(LEFT + length + 4, y + BAR - 1, f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"))
    size = f'width="{WIDTH}" height="{bottom + 30}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, *parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    print(draw(json.loads(parser.parse_args().table.read_text())))


if __name__ == "__main__":
    main()
