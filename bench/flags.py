"""The flags that the single benchmarks share."""

import argparse
from pathlib import Path

from bench import cases


def parser_of(name: str, description: str | None, repeats: int = 5) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m bench.{name}", description=description)
    add = parser.add_argument
    add("--data", type=Path, help="the folder of real data sets; else generated rows")
    add("--repeats", type=int, default=repeats, help="the best of this many counts")
    add("--rows", type=int, help="in place of each case's own number")
    return parser


def parse_with_cases(
    parser: argparse.ArgumentParser, arguments: list[str] | None
) -> argparse.Namespace:
    """Adds --json, and checks the cases' names and the folders before any time is spent."""
    parser.add_argument(
        "--json", type=Path, default=Path("bench-results.json"), help="default: %(default)s"
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.cases if name not in cases.CASES]:
        parser.error(f"unknown case: {', '.join(unknown)}")
    for folder in (options.data, options.json.parent):
        if folder and not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    return options


def baseline_folder(text: str) -> Path:
    """Another version of fastsvm, from pip install --target."""
    if not Path(text, "fastsvm").is_dir():
        raise argparse.ArgumentTypeError(f"fastsvm is not installed in {text}")
    return Path(text).resolve()
