"""`fastsvm predict`."""

import warnings
from argparse import Namespace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsvm import _devices
from fastsvm._cli import data, flags, paths, verdicts
from fastsvm._cli.range_check import check_scaling
from fastsvm._core.evaluation import NewRows, pair_values
from fastsvm._csr import Csr
from fastsvm._files import kind_of, writing
from fastsvm._native import Card, Floats
from fastsvm._progress import counter
from fastsvm._resources import threads_for
from fastsvm.io._lines import exact
from fastsvm.io._model_reader import ModelFile, read_model_file
from fastsvm.io._plain import DENSITY_MARKS, REGRESSORS, PlainSVM
from fastsvm.io._ranges import Ranges, read_ranges, stretched

if TYPE_CHECKING:
    from fastsvm.io._tables.layout import Layout

_ROWS_AT_ONCE = 4096
_LEAST_PROBABILITY = 0.001  # of one class


def _outputs(svm: PlainSVM, rows: NewRows, probability: bool) -> tuple[Floats, Floats]:
    if probability and svm.classes is not None:
        return svm.likeliest(rows)
    if probability and svm.kind == "one_class":
        marks: Any = svm.model.calibration
        shares = np.searchsorted(marks, pair_values(svm.model, rows), "right") / DENSITY_MARKS
        inside = shares.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return svm.predict(rows), np.hstack([inside, 1 - inside])
    return svm.predict(rows), np.empty((rows.X.shape[0], 0))


def predicted(
    svm: PlainSVM, X: Any, options: Namespace, device: Card | None, probability: bool = False
) -> tuple[Floats, Floats]:
    """The labels, and any probabilities. A feature that the rows or the vectors lack is 0."""
    if isinstance(X, Csr):
        X = X.with_width(max(X.shape[1], svm.vectors.shape[1]))
    packed, parts = svm.packed(X.shape[1], device), []
    threads = threads_for(X.shape[0], options.threads)
    with counter(X.shape[0], "row", flags.shows_progress(options)) as done:
        for first in range(0, X.shape[0], _ROWS_AT_ONCE):
            rows = NewRows(X[first : first + _ROWS_AT_ONCE], packed, threads)
            parts.append(_outputs(svm, rows, probability))
            done(rows.X.shape[0])
    labels, probabilities = map(np.concatenate, zip(*parts, strict=True))
    return labels, probabilities


def _read_rows(model: ModelFile, ranges: Ranges | None, options: Namespace) -> tuple[Any, Floats]:
    svm, path = model.svm, options.test_file
    start = 0 if svm.kernel.is_precomputed else data.first_index(options)
    if not isinstance(found := data.read_rows_or_table(path, options, start), data.Data):
        raise ValueError(
            f"{options.model_file} was trained on a LIBSVM file, so it knows no names by which to "
            f"match the columns of {path}. Train on a table, with --target."
        )
    if svm.kernel.is_precomputed:
        return data.kernel_values(found.X, path, int(svm.model.support.max(initial=0)) + 1), found.y
    if not options.no_range_check:
        check_scaling(found.X, model, ranges, options)
    return ranges.transform(found.X) if ranges else found.X, found.y


def _in_raw_units(
    svm: PlainSVM, values: Floats, ranges: Ranges, options: Namespace
) -> tuple[PlainSVM, Floats]:
    """The model with its scale of noise, and its values, where the ranges scale y too."""
    if svm.kind not in REGRESSORS:
        raise ValueError(
            f"{options.ranges} scales the labels, which are classes. Scale without -y, and train "
            "again."
        )
    lower, upper, least, most = ranges.targets
    values = stretched(values, least, most, lower, upper)
    if (noise := svm.model.calibration) is not None:
        noise = noise * (most - least) / (upper - lower)
    return svm._replace(model=svm.model._replace(calibration=noise)), values


def _write_lines(path: str, svm: PlainSVM, labels: Floats, probabilities: Floats) -> None:
    with writing(path) as file:
        if probabilities.size and svm.classes is not None:
            file.write(f"labels{exact(svm.classes[svm.model.class_order])}\n")
        elif probabilities.size:
            file.write("label normal outlier\n")
        line = "%.17g" + " %g" * probabilities.shape[1] + "\n"
        file.writelines(line % (*row.tolist(),) for row in np.column_stack([labels, probabilities]))


def _write_table(
    options: Namespace, svm: PlainSVM, layout: "Layout", labels: Floats, probabilities: Floats
) -> None:
    from fastsvm.io._tables.files import is_formula, listed, write_table
    from fastsvm.io._tables.labelled import typed

    is_outlier_model = svm.kind == "one_class"
    texts = ["inlier" if is_outlier_model else layout.target or "", *layout.labels]
    formulas = [*filter(is_formula, texts)]
    has_types = kind_of(options.output_file) == ".parquet"
    if formulas and not (options.verbatim or has_types):
        warnings.warn(
            f"a spreadsheet would run {listed(formulas)} as a formula, so a ' goes before it. "
            "--verbatim leaves that out",
            stacklevel=1,
        )
        texts = ["'" * is_formula(text) + text for text in texts]
    column: Any = labels.astype(int) if is_outlier_model else labels
    names = ["inlier", "outlier"]
    if svm.classes is not None:
        classes = typed(layout.labels) if has_types else np.array(texts[1:], object)
        column, names = classes[labels.astype(int)], [*layout.labels]
        probabilities = probabilities[
            :, np.argsort(svm.model.class_order)[: probabilities.shape[1]]
        ]
    header = [texts[0], *(f"P({name})" for name in names[: probabilities.shape[1]])]
    write_table(options.output_file, header, [column, *probabilities.T])


def run(options: Namespace) -> None:
    device = _devices.require(options.device)
    inputs = [options.test_file, options.model_file, options.ranges]
    paths.refuse_overwriting([options.output_file], inputs)
    svm, layout, _ = model = read_model_file(options.model_file, None, data.first_index(options))
    regresses, probability = svm.kind in REGRESSORS, bool(options.probability)
    if probability and not svm.has_probabilities:
        raise ValueError(f"{options.model_file} has no probabilities. Train it with -b 1.")
    if options.ranges and (layout or svm.kernel.is_precomputed):
        cause = "scales its rows itself" if layout else "has a precomputed kernel"
        raise ValueError(f"{options.model_file} {cause}, so it takes no --ranges.")
    if layout:
        target = None if svm.kind == "one_class" else options.target or layout.target
        X, y = data.new_table(options.test_file, options, layout, target)
        if y is None and target and options.target:
            raise ValueError(f"{options.test_file} has no values for {options.target!r}.")
        labels, probabilities = predicted(svm, X, options, device, probability)
        _write_table(options, svm, layout, labels, probabilities)
    else:
        ranges = read_ranges(options.ranges, data.first_index(options)) if options.ranges else None
        X, y = _read_rows(model, ranges, options)
        labels, probabilities = predicted(svm, X, options, device, probability)
        if ranges and ranges.targets and svm.kind != "one_class":
            svm, labels = _in_raw_units(svm, labels, ranges, options)
        _write_lines(options.output_file, svm, labels, probabilities)
    if options.quiet:
        return
    if svm.has_probabilities and not probability:
        print("Model supports probability estimates, but disabled in prediction.")
    elif regresses and svm.model.calibration is not None:
        print(verdicts.noise_model(svm.model.calibration))
    if y is not None:
        print(verdicts.verdict(regresses, y, labels))
