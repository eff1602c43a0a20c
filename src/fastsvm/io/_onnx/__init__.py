"""Models as ONNX graphs of plain operators. The extra is imported only when it is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fastsvm.io._onnx.loading import load_skl2onnx

if TYPE_CHECKING:
    from onnx import ModelProto


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if (package := (error.name or "").partition(".")[0]) not in ("onnx", "skl2onnx"):
            raise
        raise ImportError(
            f"Exporting to ONNX needs {package}. Install the extra fastsvm[onnx].", name=package
        ) from error


def to_onnx(model: Any, X: Any) -> "ModelProto":
    """A fitted model as ONNX, which predicts without fastsvm or Python.

    The graph has plain operators that compute in float64, and not ONNX's own SVM operators, which
    round to float32. It needs the `onnx` extra.

    Parameters
    ----------
    model : estimator
        An SVM, a linear machine, ridge, PCA or `MercerFeatures`, with any kernel on vectors. Or a
        pipeline, search, `OneVsRestClassifier` or `MultiOutputRegressor` that holds one. A
        pipeline's other steps are converted by skl2onnx.
    X : array-like, sparse matrix or data frame
        Some rows, which give the input's width and type. A matrix becomes one dense input named
        "X". A data frame becomes an input of shape (n_samples, 1) for each column, by its name.
        If onnxruntime is installed, the steps that skl2onnx converts are checked on these rows.

    Returns
    -------
    onnx.ModelProto
        Its outputs have the names and shapes of the model's methods. The first is "predict", or
        for a transformer "transform". Any of "predict_proba", "decision_function" and
        "score_samples" follow.

    Raises
    ------
    ValueError
        With the name of the part that cannot be exported, such as a kernel on strings or a Python
        function; or if the model would be larger than 2 GB.
    """
    with _needing_the_extra():
        from fastsvm.io._onnx.export import export

        return export(model, X)


def register_onnx() -> None:
    """Teach skl2onnx fastsvm's classes, so that its own `to_onnx` and `convert_sklearn` take them.

    The outputs follow skl2onnx's conventions, and classifiers take its options `zipmap`,
    `raw_scores`, `nocl` and `output_class_labels`. It replaces any converter that one of these
    classes had, and may be called again. It needs the `onnx` extra.

    Call it before importing skl2onnx: version 1.20 cannot be imported beside scikit-learn 1.10
    otherwise.
    """
    with _needing_the_extra():
        load_skl2onnx()
        from fastsvm.io._onnx.converters import register

        register()
