"""Each command's flags: LIBSVM's, and a few long ones."""

import argparse
import math
import re
import sys
import unicodedata
from collections.abc import Callable
from typing import Any, NoReturn


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version  # which is slow to import

        print(f"fastsvm {version('fastsvm')}")
        parser.exit()


class Parser(argparse.ArgumentParser):
    """LIBSVM's -h is shrinking, so help is only --help."""

    def __init__(self, **options: Any) -> None:
        super().__init__(add_help=False, allow_abbrev=False, **options)
        self.add_argument("--help", action="help", help="show this and exit")
        self.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
        self.set_defaults(program=self.prog)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def _number(words: str, accepts: Callable[[float], bool], kind: type = float) -> Any:
    def read(text: str) -> Any:
        try:
            if math.isfinite(value := float(text)) and accepts(value) and kind(value) == value:
                return kind(value)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {words}, not {text.strip()!r}")

    return read


def _below(count: int) -> Any:
    return _number(f"from 0 to {count - 1}", lambda value: 0 <= value < count, int)


_REAL = _number("a number", lambda value: True)
_POSITIVE = _number("above 0", lambda value: value > 0)
_NON_NEGATIVE = _number("0 or more", lambda value: value >= 0)
_NATURAL = _number("an integer from 0 up", lambda value: value >= 0, int)
_FOLDS = _number("an integer from 2 up", lambda value: value >= 2, int)
_SHARE = _number("above 0, and at most 1", lambda value: 0 < value <= 1)


def _device(text: str) -> str:
    if not re.fullmatch("cpu|cuda(:[0-9]{1,9})?", text):
        raise argparse.ArgumentTypeError(f"must be cpu, cuda, or such as cuda:1, not {text!r}")
    return text


def _column(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("must be a column's name")
    return unicodedata.normalize("NFC", text).strip()


def _encoding(name: str) -> str:
    try:
        b"    ".decode(name, "ignore")
    except LookupError:
        raise argparse.ArgumentTypeError(
            f"must be such as cp1252 or utf-16, not {name!r}"
        ) from None
    return name


class _Weight(argparse.Action):
    def __call__(self, parser: Any, options: Any, values: Any, *_: Any) -> None:
        try:
            options.weights = [*options.weights, (values[0], _REAL(values[1]))]
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, f"the weight {error}") from None


def _flag(parser: Parser, flag: str, name: str, kind: Any, default: Any, text: str) -> None:
    text += "" if default is None else f" (default {default:g})"
    parser.add_argument(flag, dest=name, type=kind, default=default, help=text)


def _common(parser: Parser, solves: bool = True) -> None:
    add = parser.add_argument
    add("--zero-based", action="store_true", help="indices start at 0, in every file")
    if solves:
        add("-q", dest="quiet", action="store_true", help="print only what was asked for")
        count = _number("an integer from 1 up", lambda value: value >= 1, int)
        _flag(parser, "--threads", "threads", count, None, "default: all that may be used")
        add("--device", type=_device, default="cpu", help="cpu (the default), cuda, or cuda:1")


def _tables(parser: Parser, learns: bool = True) -> None:
    add = parser.add_argument_group("tables: CSV, TSV and Parquet").add_argument
    target = "the column to predict" if learns else "the true values (default: as in training)"
    add("--target", type=_column, metavar="COLUMN", help=target)
    if learns:
        some: Any = {"type": _column, "action": "append", "default": [], "metavar": "COLUMN"}
        add("--ignore", help="leave this out; may be repeated", **some)
        add("--categories", help="read this as categories, and not as numbers; likewise", **some)
    add("--encoding", type=_encoding, metavar="NAME", help="of the text (default: UTF-8)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' (the default) or ','")


def _model(parser: Parser, kernels: int) -> None:
    machines = "0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR"
    names = "0 linear, 1 polynomial, 2 RBF, 3 sigmoid" + ", 4 precomputed" * (kernels > 4)
    _flag(parser, "-s", "svm_type", _below(5), 0, machines)
    _flag(parser, "-t", "kernel_type", _below(kernels), 2, names)
    _flag(parser, "-d", "degree", _NATURAL, 3, "of the polynomial")
    _flag(parser, "-r", "coef0", _REAL, 0, "of the polynomial and the sigmoid")
    _flag(parser, "-n", "nu", _SHARE, 0.5, "of nu-SVC, one-class and nu-SVR")
    _flag(parser, "-m", "cache_size", _POSITIVE, None, "in MB (default: a quarter of the memory)")
    _flag(parser, "-e", "tol", _POSITIVE, 1e-3, "the KKT gap to certify")
    _flag(parser, "-h", "shrinking", _below(2), 1, "0 or 1")
    _flag(parser, "-b", "probability", _below(2), 0, "1 fits a model of probabilities too")
    parser.add_argument(
        "-w",
        dest="weights",
        nargs=2,
        action=_Weight,
        default=[],
        metavar=("LABEL", "WEIGHT"),
        help="multiplies that class's C in C-SVC; also as -w1 5 or -w-1 5",
    )


def _train(parser: Parser) -> None:
    _model(parser, 5)
    _flag(parser, "-g", "gamma", _NON_NEGATIVE, None, "default, or 0: 1 / the largest index")
    _flag(parser, "-c", "C", _POSITIVE, 1, "of C-SVC, epsilon-SVR and nu-SVR")
    _flag(parser, "-p", "epsilon", _NON_NEGATIVE, 0.1, "of epsilon-SVR's loss")
    _flag(parser, "-v", "folds", _FOLDS, None, "cross-validate, and write no model")
    _common(parser)
    _tables(parser)
    parser.add_argument("training_file")
    parser.add_argument("model_file", nargs="?", help="default: here, as that file's name + .model")


def _predict(parser: Parser) -> None:
    _flag(parser, "-b", "probability", _below(2), 0, "1 gives probabilities")
    add = parser.add_argument
    add("--ranges", metavar="FILE", help="scale raw rows by these, from search or scale -s")
    add("--no-range-check", action="store_true", help="take rows that look wrongly scaled")
    add("--verbatim", action="store_true", help="put no ' before a label that looks like a formula")
    _common(parser)
    _tables(parser, learns=False)
    for name in "test_file", "model_file", "output_file":
        parser.add_argument(name)


def _scale(parser: Parser) -> None:
    _flag(parser, "-l", "lower", _REAL, -1, "the features' new least value")
    _flag(parser, "-u", "upper", _REAL, 1, "and their greatest")
    parser.add_argument(
        "-y", dest="targets", nargs=2, type=_REAL, metavar=("LOWER", "UPPER"), help="scale y too"
    )
    ranges = parser.add_mutually_exclusive_group()
    ranges.add_argument("-s", dest="save", help="write the ranges to this file")
    ranges.add_argument("-r", dest="restore", help="use the ranges of this file")
    _common(parser, solves=False)
    _tables(parser)
    parser.add_argument("data_file")


def _search(parser: Parser) -> None:
    add = parser.add_argument
    _model(parser, 4)
    _flag(parser, "-p", "epsilon", _NON_NEGATIVE, None, "of epsilon-SVR (default: searched for)")
    _flag(parser, "-v", "folds", _FOLDS, 5, "of the cross-validation")
    _flag(parser, "-l", "lower", _REAL, None, "default: -1, or 0 if that keeps sparse data so")
    _flag(parser, "-u", "upper", _REAL, 1, "the scaled features' greatest value")
    add("--model", help="default: here, as the training file's name + .model")
    add("--ranges", help="for predict --ranges; default: likewise, with .range; not for a table")
    add("--heat-map", metavar="PICTURE", help="draw the scores to this .png, .svg or .pdf")
    _common(parser)
    _tables(parser)
    add("training_file")
    add("test_file", nargs="?")


COMMANDS: dict[str, tuple[Callable[[Parser], None], str]] = {
    "train": (_train, "Fit a model, or cross-validate, as svm-train does."),
    "predict": (_predict, "Predict from a model file, as svm-predict does."),
    "scale": (_scale, "Print the rows with their features scaled, as svm-scale does."),
    "search": (_search, "Scale inside the folds, search for C and gamma, refit, test and save."),
    "run": (lambda parser: None, "Run a Python program with our classes as scikit-learn's."),
    "info": (lambda parser: None, "Print the instruction set, threads, cache, GPU and versions."),
}


def _separated(arguments: list[str]) -> list[str]:
    """argparse takes -1e-3 for a flag unless it holds a space, and knows no -wLABEL."""
    words = []
    for word in arguments:
        words += ["-w", word[2:]] if re.match(r"-w[-+\d]", word) else [word]
    return [" " * bool(re.fullmatch(r"-[\d.]+([eE][-+]?\d+)?", word)) + word for word in words]


def shows_progress(options: argparse.Namespace) -> bool:
    return sys.stderr.isatty() and not options.quiet


def parse(arguments: list[str], command: str | None) -> argparse.Namespace:
    if command:
        parser = Parser(prog=f"fastsvm-{command}", description=COMMANDS[command][1])
        COMMANDS[command][0](parser)
        parser.set_defaults(command=command)
    else:
        parser = Parser(prog="fastsvm", description="SVMs on LIBSVM's files and on tables.")
        commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
        for name, (add_flags, text) in COMMANDS.items():
            add_flags(commands.add_parser(name, help=text, description=text))
    return parser.parse_args(_separated(arguments))
