"""The flags that the single benchmarks share."""

import argparse
from pathlib import Path


def parser_of(name: str, description: str | None, repeats: int = 5) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m bench.{name}", description=description)
    add = parser.add_argument
    add("--data", type=Path, help="the folder of real data sets; else generated rows")
    add("--repeats", type=int, default=repeats, help="the best of this many counts")
    add("--rows", type=int, help="in place of each case's own number")
    return parser
