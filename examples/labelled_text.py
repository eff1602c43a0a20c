"""Reads the file that the spam and splice examples take as their argument."""

import argparse
from collections import Counter
from pathlib import Path

FOLDS = 5


def read_argument(description: str | None) -> tuple[list[str], list[str]]:
    """The texts and their labels. Quotation marks are part of a text, so this is no CSV."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("file", type=Path, help="UTF-8 lines of a label, a tab and a text")
    path = parser.parse_args().file
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {path} as UTF-8 text: {error}")
    rows = {}
    for number, line in enumerate(lines, 1):
        fields = [field.strip() for field in line.rstrip().split("\t")]
        if len(fields) == 2 and all(fields) and not fields[0].startswith('"'):
            rows[number] = fields
        elif any(fields):
            parser.error(f"{path}, line {number}: expected an unquoted label, one tab and a text")
    counts = Counter(label for label, _ in rows.values())
    for number, (label, _) in rows.items():
        if counts[label] < FOLDS:
            parser.error(
                f"{path}, line {number}: fewer than {FOLDS} lines have the label {label!r:.40}. "
                "Is it a heading, or misspelt?"
            )
    if len(counts) < 2:
        parser.error(f"{path} needs lines of at least two labels")
    return [text for _, text in rows.values()], [label for label, _ in rows.values()]
