"""Reads the file that the spam and splice examples take as their argument."""

import argparse
from pathlib import Path


def read_argument(description: str | None) -> tuple[list[str], list[str]]:
    """The texts and their labels. Quotation marks are part of a text, so this is no CSV."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("file", type=Path, help="UTF-8 lines of a label, a tab and a text")
    path = parser.parse_args().file
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {path} as UTF-8 text: {error}")
    texts, labels = [], []
    for number, line in enumerate(lines, 1):
        label, tab, text = line.partition("\t")
        if tab and label.strip():
            texts.append(text.strip())
            labels.append(label.strip())
        elif line.strip():
            parser.error(f"{path}, line {number}: expected a label, a tab and a text")
    if len(set(labels)) < 2:
        parser.error(f"{path} needs lines of at least two labels")
    return texts, labels
